"""Real models against their own libraries, on a few frames, and folders of tiny random ones."""

import json
import shutil
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import ExifTags, Image

import vidkit
import vidkit_builtins.models
from tests.decoders import sounding
from tests.hub import RESNET, hub_model
from vidkit.demo import scene as street
from vidkit.errors import OptionError, SourceError, UnavailableError
from vidkit.testing import check_model, write_video
from vidkit_builtins.models import files

torch = pytest.importorskip("torch")
transformers = pytest.importorskip("transformers")
hub = pytest.importorskip("huggingface_hub")
pytestmark = pytest.mark.slow

TINY = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "image_size": 32}


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.fixture(scope="module")
def scene(tmp_path_factory):
    backdrop = street.backdrop(np.random.default_rng(0))
    frames = [street.draw(backdrop, street.walker(x, ground=262)) for x in (200, 400)]
    return write_video(tmp_path_factory.mktemp("scene") / "scene.mp4", frames, fps=1)


def images(source, result):
    with vidkit.open(source) as video:
        return [Image.fromarray(frame) for frame in video[result.indices].pixels]


def assert_alike(rows, expected):
    assert torch.cosine_similarity(torch.from_numpy(rows), expected).min() > 0.999


def test_a_timm_model(scene):
    import timm

    result = vidkit.embed(scene, model=hub_model(RESNET))
    module = timm.create_model(f"hf-hub:{RESNET}", pretrained=True, num_classes=0).eval()
    transform = timm.data.create_transform(**timm.data.resolve_model_data_config(module))
    assert_alike(result.features, module(torch.stack([*map(transform, images(scene, result))])))
    cached = hub.try_to_load_from_cache(RESNET, "config.json")
    assert result.facts()["revision"] == Path(cached).parent.name


def test_the_default_model(scene):
    name = hub_model("facebook/dinov2-small")
    result = vidkit.embed(scene)
    given = transformers.AutoImageProcessor.from_pretrained(name)(
        images(scene, result), return_tensors="pt"
    )
    assert_alike(
        result.features, transformers.AutoModel.from_pretrained(name)(**given).pooler_output
    )


@pytest.mark.parametrize("name", ["facebook/wav2vec2-base-960h", "openai/whisper-tiny"])
def test_a_sound_model(name, monkeypatch):
    monkeypatch.setattr("tests.embed.fakes.Reading.prepare", vidkit.RunningModel.prepare)
    samples = sounding.tune(2, 16000, 1)
    sounding.write(Path("a.mkv"), "flac", samples, 16000)
    result = vidkit.embed("a.mkv", model="numbers", sound_model=hub_model(name), start_seconds=1)
    given = transformers.AutoFeatureExtractor.from_pretrained(name)(
        samples[0, 16000:], sampling_rate=16000, return_tensors="pt"
    )
    module = transformers.AutoModel.from_pretrained(name)
    with torch.inference_mode():
        states = (module.encoder if "whisper" in name else module)(**given).last_hidden_state
    assert_alike(result.audio, states[:, :50].mean(1))
    with pytest.raises(OptionError, match="for embed's sound_model"):
        vidkit.embed("a.mkv", model=name)


def saved(module, processor, folder="tiny"):
    module.save_pretrained(folder)
    processor.save_pretrained(folder)
    return module.eval(), processor


def tiny_vit():
    module = transformers.ViTForImageClassification(transformers.ViTConfig(**TINY))
    return saved(module, transformers.ViTImageProcessor(size={"height": 32, "width": 32}))


def test_a_classifiers_folder_gives_what_its_head_reads_not_a_random_pooler(scene):
    module, processor = tiny_vit()
    result = vidkit.embed(scene, model="tiny")
    logits = module(**processor(images(scene, result), return_tensors="pt")).logits
    torch.testing.assert_close(module.classifier(torch.from_numpy(result.features)), logits)
    check_model({"name": "huggingface", "location": "tiny"}, (2, 32, 32))
    tiny_vit()
    again = vidkit.embed(scene, model="tiny")
    assert again.facts()["revision"] != result.facts()["revision"]
    assert not np.allclose(again.features, result.features)


def test_a_model_of_pictures_and_text(scene):
    config = transformers.CLIPConfig(text_config=TINY, vision_config=TINY, projection_dim=8)
    processor = transformers.CLIPImageProcessor(size=32, crop_size=32)
    module, _ = saved(transformers.CLIPModel(config), processor)
    result = vidkit.embed(scene, model="tiny")
    pooled = module.vision_model(**processor(images(scene, result), return_tensors="pt"))
    assert_alike(result.features, module.visual_projection(pooled.pooler_output))


@pytest.mark.usefixtures("in_process")
def test_a_search_gives_the_cosines_of_transformers(scene):
    words = {word: at for at, word in enumerate(["[PAD]", "[UNK]", "a", "person", "waving"])}
    tokenizer = transformers.BertTokenizer(words, model_input_names=["input_ids"])
    config = transformers.SiglipConfig(text_config=TINY, vision_config=TINY)
    processor = transformers.SiglipImageProcessor(size={"height": 32, "width": 32})
    module, _ = saved(transformers.SiglipModel(config), processor)
    tokenizer.save_pretrained("tiny")
    shots = [vidkit.Entry(scene, frame_range=(at, at + 1)) for at in range(2)]
    vidkit.run_batch({"name": "embed", "model": "tiny"}, shots, "rows", progress=False)
    frames = [Image.fromarray(each) for each in vidkit.open(scene)[:].pixels]
    photo, exif = frames[0].crop((0, 0, 200, 100)), Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    photo.rotate(90, expand=True).save("turned.png", exif=exif)

    tokens = tokenizer(
        ["a person waving"], padding="max_length", max_length=64, return_tensors="pt"
    )
    output = module(**tokens, **processor([*frames, photo], return_tensors="pt"))
    by_text, by_photo = output.text_embeds[0], output.image_embeds[2]
    for query, row in [
        ({"text": "a person waving"}, by_text),
        ({"like": "turned.png"}, by_photo),
        ({"like": Image.open("turned.png")}, by_photo),
    ]:
        hits = vidkit.search("rows", **query)
        scores = {hit.frame_range.start: hit.columns["score"] for hit in hits}
        expected = dict(enumerate((output.image_embeds[:2] @ row).tolist()))
        assert scores == pytest.approx(expected, abs=1e-5)


def embedded(scene, module):
    """The rows for a module that is saved with a plain processor, and that processor's pixels."""
    _, processor = saved(module, transformers.ViTImageProcessor(size={"height": 32, "width": 32}))
    result = vidkit.embed(scene, model="tiny")
    pixels = processor(images(scene, result), return_tensors="pt").pixel_values
    return torch.from_numpy(result.features), pixels


def test_a_masked_autoencoder_sees_every_patch(scene):
    config = transformers.ViTMAEConfig(patch_size=8, decoder_num_hidden_layers=1, **TINY)
    rows, pixels = embedded(scene, transformers.ViTMAEForPreTraining(config))
    unmasked = transformers.ViTMAEModel.from_pretrained("tiny", mask_ratio=0.0)
    torch.testing.assert_close(rows, unmasked(pixels).last_hidden_state[:, 0])
    assert np.array_equal(rows, vidkit.embed(scene, model="tiny").features)


def test_a_model_without_a_class_token_gives_no_single_patch(scene):
    config = transformers.HieraConfig(
        embed_dim=8, image_size=[32, 32], depths=[1, 1], num_heads=[1, 1], num_query_pool=1,
        masked_unit_size=[4, 4], masked_unit_attention=[True, False],
        decoder_hidden_size=8, decoder_depth=1, decoder_num_heads=1,
    )  # fmt: skip
    rows, pixels = embedded(scene, transformers.HieraForPreTraining(config))
    expected = transformers.HieraModel.from_pretrained("tiny")(pixels).pooler_output
    torch.testing.assert_close(rows, expected)


def test_a_vision_tower_keeps_its_projection(scene):
    config = transformers.CLIPVisionConfig(projection_dim=8, **TINY)
    rows, pixels = embedded(scene, module := transformers.CLIPVisionModelWithProjection(config))
    torch.testing.assert_close(rows, module(pixels).image_embeds)


@pytest.mark.parametrize(
    ("kind", "settings"),
    [
        ("ijepa", TINY),
        ("vit_msn", TINY),
        ("data2vec-vision", TINY),
        ("segformer", {"hidden_sizes": [40] * 4, "sr_ratios": [1] * 4}),
        ("swin", {"embed_dim": 8, "depths": [1], "num_heads": [1], "image_size": 32}),
        ("cvt", {"embed_dim": [8] * 3, "depth": [1, 2, 3], "num_heads": [1] * 3}),
    ],
)  # fmt: skip
def test_rows_are_what_the_models_own_classifier_starts_from(scene, kind, settings):
    config = transformers.AutoConfig.for_model(kind, **settings)
    module = transformers.AutoModelForImageClassification.from_config(config)
    rows, pixels = embedded(scene, module)
    if kind == "cvt":
        rows = module.layernorm(rows)
    torch.testing.assert_close(module.classifier(rows), module(pixels).logits)


def test_a_model_with_no_known_way_to_a_row_is_refused(scene):
    config = transformers.VitDetConfig(pretrain_image_size=32, **TINY)
    with pytest.raises(SourceError, match=r"vitdet model.*export it to ONNX"):
        embedded(scene, transformers.VitDetModel(config))


@pytest.mark.parametrize("absent", ["preprocessor_config.json", "model-00002-*"])
def test_a_model_that_others_cached_in_part_is_completed(scene, monkeypatch, absent):
    module, processor = tiny_vit()
    module.save_pretrained("hub", max_shard_size="100KB")
    processor.save_pretrained("hub")
    cached, commits = Path("cache", "0" * 40).absolute(), []
    shutil.copytree("hub", cached, ignore=shutil.ignore_patterns(absent))

    def download(name, *, revision, local_files_only, **options):
        if not local_files_only:
            commits.append(revision)
            shutil.copytree("hub", cached, dirs_exist_ok=True)
        return cached

    # Offline, the hub's client returns whatever it has.
    monkeypatch.setattr(hub, "snapshot_download", lambda name, **options: cached)
    with pytest.raises(SourceError, match="Go online"):
        files.fetch("some/model")
    monkeypatch.setattr(hub, "snapshot_download", download)
    rows = vidkit.embed(scene, model=f"some/model-{len(absent)}").features
    assert np.array_equal(rows, vidkit.embed(scene, model="tiny").features)
    files.fetch("some/model")
    assert commits == [cached.name]


def test_a_video_model(numbered):
    module = transformers.VideoMAEModel(transformers.VideoMAEConfig(num_frames=4, **TINY))
    _, processor = saved(module, transformers.VideoMAEImageProcessor(size=32, crop_size=32))
    result = vidkit.embed(numbered, model="tiny", end_seconds=1)
    with vidkit.open(numbered) as video:
        given = processor(list(video[[0, 2, 4, 6]].pixels), return_tensors="pt")
    assert_alike(result.features, module(**given).last_hidden_state.mean(1))


def test_a_folders_own_code_is_never_run(scene):
    tiny_vit()
    Path("tiny/own.py").write_text("open('mark', 'w')")
    classes = {"AutoConfig": "own.Config", "AutoModel": "own.Model"}
    Path("tiny/config.json").write_text(json.dumps({"model_type": "own", "auto_map": classes}))
    with pytest.raises(SourceError, match="code of its own"):
        vidkit.embed(scene, model="tiny")
    assert not Path("mark").exists()
    Path("tiny/model.safetensors").rename("tiny/pytorch_model.bin")
    with pytest.raises(SourceError, match=r"no config\.json with model\.safetensors"):
        vidkit.embed(scene, model="tiny")


def test_missing_weights_are_not_made_up(scene):
    module, _ = tiny_vit()
    module.config.num_hidden_layers = 2
    module.config.save_pretrained("tiny")
    with pytest.raises(SourceError, match="lacks weights"):
        vidkit.embed(scene, model="tiny")


class Refusal(OSError):
    response = SimpleNamespace(status_code=404)


@pytest.mark.parametrize(
    ("fault", "kind", "remedy"),
    [(Refusal(), OptionError, "Check the name"), (OSError("a\nb"), UnavailableError, "Go online")],
)
def test_a_download_is_announced_and_fails_in_one_line(monkeypatch, capsys, fault, kind, remedy):
    def download(name, *, local_files_only, **options):
        assert local_files_only or "Downloading some/model" in capsys.readouterr().err
        raise fault

    monkeypatch.setattr(hub.constants, "HF_HUB_OFFLINE", False)
    monkeypatch.setattr(hub, "snapshot_download", download)
    with pytest.raises(kind, match=remedy) as error:
        files.fetch("some/model")
    assert "\n" not in str(error.value)
    assert error.value.__cause__ is fault


def test_offline_only_the_cache_serves(monkeypatch, capsys):
    hub_model(RESNET)
    capsys.readouterr()
    monkeypatch.setattr(hub.constants, "HF_HUB_OFFLINE", True)
    assert files.fetch(RESNET).is_dir()
    with pytest.raises(UnavailableError, match="HF_HUB_OFFLINE is set"):
        files.fetch("some/model")
    assert not capsys.readouterr().err


def test_a_missing_extra_or_file_names_the_remedy(scene, monkeypatch):
    with pytest.raises(OptionError, match="a file that exists"):
        vidkit.embed(scene, model="models/absent.onnx")
    monkeypatch.setattr(vidkit_builtins.models, "find_spec", lambda name: None)
    with pytest.raises(UnavailableError, match="pip install timm transformers"):
        vidkit.embed(scene)
