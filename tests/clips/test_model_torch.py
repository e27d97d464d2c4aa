"""The published weights cannot be fetched in tests, so seeded ones stand in for them."""

import argparse
import hashlib
import warnings
from pathlib import Path
from types import SimpleNamespace
from urllib.error import URLError

import numpy as np
import pytest

import vidkit
from vidkit.errors import OptionError, SourceError, UnavailableError, VidkitWarning
from vidkit.jobs import models as model_choice
from vidkit.testing import check_model

torch = pytest.importorskip("torch")
video_models = pytest.importorskip("torchvision.models.video")

PUBLISHED = video_models.R2Plus1D_18_Weights.KINETICS400_V1
MEAN = torch.tensor(PUBLISHED.transforms().mean).reshape(3, 1, 1, 1)
STD = torch.tensor(PUBLISHED.transforms().std).reshape(3, 1, 1, 1)
SAMPLER = {"name": "uniform", "clips": 2, "frames_per_clip": 2}
SMALL = {"name": "resize_crop", "short_side": 32, "crop_size": 32, "normalize": False}


class Normalizing(torch.nn.Module):
    def forward(self, clips):
        return (clips - MEAN) / STD


def run(source, weights, transform=SMALL, model="r2plus1d_18", **settings):
    return vidkit.sample_clips(
        source, sampler=SAMPLER, transform=transform, model=model, weights=weights, **settings
    )


@pytest.fixture(scope="module", autouse=True)
def one_thread():
    """On a busy machine, torch's threads spend far longer waiting for each other than working."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(threads)


@pytest.fixture(scope="module")
def seeded(tmp_path_factory, numbered):
    """A network saved as it starts and after a step of training, with what it then outputs."""
    folder = tmp_path_factory.mktemp("weights")
    torch.manual_seed(0)
    network = video_models.r2plus1d_18()
    torch.save(network.state_dict(), folder / "untrained.pth")
    clips = Normalizing()(
        vidkit.sample_clips(numbered, sampler=SAMPLER, transform=SMALL).to_torch()
    )
    torch.nn.functional.cross_entropy(network(clips), torch.tensor([7, 7])).backward()
    torch.optim.SGD(network.parameters(), lr=1e-3).step()
    torch.save(network.state_dict(), folder / "trained.pth")
    with torch.inference_mode():
        logits = network.eval()(clips)
    yield SimpleNamespace(
        network=network,
        untrained=folder / "untrained.pth",
        trained=folder / "trained.pth",
        logits=logits,
        scores=logits.softmax(1).mean(0).numpy(),
    )
    for file in folder.iterdir():
        file.unlink()


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """torch's download cache, empty, with no way to the network."""

    def refuse(*arguments, **options):
        raise URLError("no network")

    monkeypatch.setenv("TORCH_HOME", str(tmp_path))
    monkeypatch.setattr(torch.hub, "download_url_to_file", refuse)
    model_choice._place_for.cache_clear()
    (tmp_path / "hub/checkpoints").mkdir(parents=True)
    return tmp_path / "hub/checkpoints" / Path(PUBLISHED.url).name


@pytest.mark.parametrize(
    "normalization",
    [
        {},
        {"normalize": True},
        {"normalize": True, "mean": MEAN.ravel().tolist(), "std": STD.ravel().tolist()},
    ],
)
def test_input_is_normalised_once_whatever_the_transform_did(numbered, seeded, normalization):
    prediction = run(numbered, seeded.trained, SMALL | normalization).prediction
    np.testing.assert_allclose(prediction.scores, seeded.scores, rtol=1e-4)


def test_unknown_weights_give_class_numbers_unless_names_are_given(numbered, seeded, tmp_path):
    best = np.argsort(-seeded.scores)[:3]
    clips = run(numbered, seeded.trained, top_k=3)
    assert [label for label, _ in clips.prediction.top] == [f"class {each}" for each in best]
    clips = run(numbered, seeded.trained, top_k=3, class_names="kinetics400")
    names = [PUBLISHED.meta["categories"][each] for each in best]
    assert names[0] in clips.summary()
    assert clips.facts()["top_labels"][0] == f"{names[0]} ({seeded.scores.max():.1%})"
    with np.load(clips.save(tmp_path / "clips.npz")) as saved:
        assert saved["top_labels"].tolist() == names
        np.testing.assert_allclose(saved["top_scores"], seeded.scores[best], rtol=1e-4)


def test_embeddings_are_what_the_last_layer_takes(numbered, seeded):
    prediction = run(numbered, seeded.trained, model_output="embeddings").prediction
    assert (prediction.embeddings.shape, prediction.top) == ((2, 512), ())
    logits = seeded.network.fc(torch.tensor(prediction.embeddings))
    torch.testing.assert_close(logits, seeded.logits, atol=1e-4, rtol=1e-4)


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_an_onnx_export_that_normalises_agrees_with_torch(numbered, seeded):
    pytest.importorskip("onnx")
    pytest.importorskip("onnxruntime")
    path = seeded.trained.with_suffix(".onnx")
    wrapped = torch.nn.Sequential(Normalizing(), seeded.network).eval()
    torch.onnx.export(wrapped, (torch.zeros(1, 3, 2, 32, 32),), path, dynamo=False)
    settings = {"model": path, "weights": "DEFAULT"}
    once = run(numbered, onnx_normalizes=True, **settings).prediction
    np.testing.assert_allclose(once.scores, seeded.scores, rtol=1e-3)
    twice = run(numbered, onnx_normalizes=False, **settings).prediction
    assert not np.allclose(twice.scores, seeded.scores, rtol=1e-2)


def test_untrained_weights_show_no_labels(numbered, seeded, tmp_path):
    with pytest.warns(VidkitWarning, match="untrained"):
        clips = run(numbered, seeded.untrained, class_names="kinetics400")
    assert clips.prediction.top == ()
    assert clips.summary().endswith("no labels are shown.")
    assert "top_labels" not in clips.facts()
    with np.load(clips.save(tmp_path / "clips.npz")) as saved:
        assert "top_labels" not in saved
        assert not saved["trained"]


def test_weights_by_name_come_from_torchs_cache_with_their_class_names(numbered, seeded, hub):
    hub.symlink_to(seeded.trained)
    with pytest.warns(VidkitWarning, match="at 15 fps, and these are at 4"):
        label = run(numbered, "KINETICS400_V1").prediction.top[0][0]
    at_15 = {"sampler": SAMPLER | {"fps": 15}, "transform": SMALL}
    with warnings.catch_warnings(action="error", category=VidkitWarning):
        vidkit.sample_clips(numbered, model="r2plus1d_18", **at_15)
    assert label == PUBLISHED.meta["categories"][seeded.scores.argmax()]


def test_a_failed_download_says_where_the_file_is(numbered, hub):
    with pytest.raises(UnavailableError, match=f"Download {PUBLISHED.url}"):
        run(numbered, "KINETICS400_V1")


def test_the_published_file_is_known_by_its_hash(numbered, seeded, hub, monkeypatch):
    digest = hashlib.sha256(seeded.trained.read_bytes()).hexdigest()
    monkeypatch.setattr(PUBLISHED.value, "url", f"r2plus1d_18-{digest[:8]}.pth")
    assert run(numbered, seeded.trained).prediction.top[0][0] in PUBLISHED.meta["categories"]
    model_choice._place_for.cache_clear()


def test_embed_gives_a_window_what_torchvision_does(numbered, seeded):
    result = vidkit.embed(numbered, model="r2plus1d_18", weights=seeded.trained, end_seconds=1.5)
    assert result.window_indices.tolist() == [list(range(0, 32, 2))]
    with vidkit.open(numbered) as video, torch.inference_mode():
        frames = torch.from_numpy(video[result.window_indices].pixels).permute(0, 1, 4, 2, 3)
        expected = seeded.network(PUBLISHED.transforms()(frames))
        found = seeded.network.fc(torch.from_numpy(result.features))
    torch.testing.assert_close(found, expected, atol=0.01 * float(expected.std()), rtol=0)


def test_the_contract_holds(seeded):
    check_model({"name": "r2plus1d_18", "weights": str(seeded.trained)}, (2, 32, 32))


def test_the_model_is_loaded_once(numbered, seeded, monkeypatch):
    first = run(numbered, seeded.trained).prediction
    monkeypatch.delattr(torch, "load")
    assert run(numbered, seeded.trained).prediction.top == first.top


def test_a_fine_tuned_checkpoint_keeps_its_own_classes(numbered, seeded):
    state = seeded.network.state_dict()
    state |= {name: state[name][:3] for name in ("fc.weight", "fc.bias")}
    path = seeded.trained.with_name("checkpoint.pt")
    torch.save(
        {"args": argparse.Namespace(lr=0.1), "model": {f"module.{k}": v for k, v in state.items()}},
        path,
    )
    expected = seeded.logits[:, :3].softmax(1).mean(0)
    np.testing.assert_allclose(run(numbered, path).prediction.scores, expected, rtol=1e-4)


class LeavesAMark:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


def test_a_weights_file_runs_no_code(numbered, tmp_path):
    torch.save(LeavesAMark(tmp_path / "mark"), tmp_path / "weights.pth")
    with pytest.raises(SourceError, match="does not load as plain tensors"):
        run(numbered, tmp_path / "weights.pth")
    assert not (tmp_path / "mark").exists()


@pytest.mark.parametrize("content", [[1], {}, {"fc.weight": 1}, {"fc.weight": torch.zeros(2, 2)}])
def test_other_weights_are_refused(numbered, tmp_path, content):
    torch.save(content, tmp_path / "other.pth")
    with pytest.raises(OptionError, match="does not hold the weights"):
        run(numbered, tmp_path / "other.pth")


def test_cuda_without_a_gpu_is_an_error(numbered, seeded):
    with warnings.catch_warnings(action="ignore"):
        if torch.cuda.is_available():
            pytest.skip("this machine has a GPU")
    with pytest.raises(UnavailableError, match="finds no GPU"):
        run(numbered, seeded.trained, device="cuda")


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"model": "r2plus1d"}, "Give 'r2plus1d_18', or a file that exists"),
        ({"model": "r2plus1d_18", "weights": "kinetics"}, "Give 'KINETICS400_V1'"),
        ({"model": "r2plus1d_18", "onnx_normalizes": True}, "needs the model onnx"),
        ({"model_output": "embeddings"}, "need a model"),
        ({"weights": __file__}, "needs the model r2plus1d_18"),
    ],
)
def test_bad_settings_are_refused_before_any_work(settings, words):
    with pytest.raises(OptionError, match=words):
        vidkit.sample_clips("never opened.mp4", **settings)
