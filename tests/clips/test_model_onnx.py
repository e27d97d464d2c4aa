import numpy as np
import pytest

import vidkit
from vidkit.errors import OptionError, SourceError
from vidkit.testing import check_model

onnx = pytest.importorskip("onnx")
pytest.importorskip("onnxruntime")

KINETICS_MEAN, KINETICS_STD = [0.43216, 0.394666, 0.37645], [0.22803, 0.22145, 0.216989]
TWO_CLIPS = {"name": "uniform", "clips": 2}


def mean_colour_model(path, shape="N,3,T,H,W", last="Identity"):
    """A model whose three outputs are its input's mean red, green and blue."""
    model = onnx.parser.parse_model(f"""
        <ir_version: 8, opset_import: ["" : 13]>
        colour (float[{shape}] clips) => (float[?,3] out) {{
            means = ReduceMean <axes = [2, 3, 4], keepdims = 0> (clips)
            out = {last} (means)
        }}""")
    onnx.save(model, path)
    return path


@pytest.fixture
def model(tmp_path):
    return mean_colour_model(tmp_path / "colour.onnx")


@pytest.fixture(scope="module")
def colours(numbered):
    return vidkit.sample_clips(numbered, sampler=TWO_CLIPS).data.mean((2, 3, 4), np.float64)


def predict(source, model, onnx_normalizes=True, **settings):
    return vidkit.sample_clips(
        source, sampler=TWO_CLIPS, model=model, onnx_normalizes=onnx_normalizes, **settings
    ).prediction


@pytest.mark.parametrize("in_graph", [False, True])
@pytest.mark.parametrize("in_transform", [False, True])
def test_normalisation_happens_exactly_once(numbered, model, colours, in_graph, in_transform):
    transform = vidkit.transform("r2plus1d", normalize=in_transform)
    seen = predict(numbered, model, in_graph, transform=transform, model_output="embeddings")
    expected = colours if in_graph else (colours - KINETICS_MEAN) / KINETICS_STD
    np.testing.assert_allclose(seen.embeddings, expected, atol=1e-3)


def test_a_transforms_own_mean_is_kept_for_a_graph_that_does_not_normalise(numbered, model):
    settings = {"transform": "resize_crop", "onnx_normalizes": False, "model_output": "embeddings"}
    clips = vidkit.sample_clips(numbered, model=model, **settings)
    np.testing.assert_allclose(clips.prediction.embeddings, clips.data.mean((2, 3, 4)), atol=1e-3)


def test_the_contract_holds(model):
    check_model({"name": "onnx", "location": model, "onnx_normalizes": True})


def test_the_user_must_say_who_normalises(model):
    with pytest.raises(OptionError, match="exactly once") as error:
        vidkit.sample_clips("never opened.mp4", model=model)
    assert error.value.option == "onnx_normalizes"


@pytest.mark.parametrize(
    "graph", [{}, {"last": "Softmax"}, {"shape": "1,3,16,112,112"}, {"shape": "4,3,16,112,112"}]
)
def test_scores_are_probabilities_averaged_over_clips(numbered, tmp_path, colours, graph):
    prediction = predict(numbered, mean_colour_model(tmp_path / "m.onnx", **graph))
    each = np.exp(colours) / np.exp(colours).sum(1, keepdims=True)
    np.testing.assert_allclose(prediction.scores, each.mean(0), atol=1e-5)
    assert "vidkit cannot tell" in prediction.summary()


@pytest.mark.parametrize(
    "text", ["red\ngreen\nblé", "3 blé\n1 red\n2 green\n", "\ufeffred \r\ngreen\r\n\r\nblé\r\n\r\n"]
)
def test_class_names_come_from_a_file(numbered, model, tmp_path, text):
    (tmp_path / "names.txt").write_bytes(text.encode())
    prediction = predict(numbered, model, class_names=tmp_path / "names.txt")
    assert dict(prediction.top) == dict(
        zip(["red", "green", "blé"], prediction.scores, strict=True)
    )


def test_class_names_must_match_the_model(numbered, model, tmp_path):
    (tmp_path / "names.txt").write_text("name\nred\ngreen\nblue\n")
    with pytest.raises(OptionError, match=r"names 4 classes, but colour\.onnx has 3"):
        predict(numbered, model, class_names=tmp_path / "names.txt")


def test_a_changed_file_is_loaded_anew(numbered, model):
    before = predict(numbered, model, model_output="embeddings").embeddings
    mean_colour_model(model, last="Neg")
    after = predict(numbered, model, model_output="embeddings").embeddings
    np.testing.assert_array_equal(after, -before)


def test_a_model_for_other_clips_is_refused(numbered, tmp_path):
    with pytest.raises(OptionError, match=r"takes clips shaped \(3, 8, 224, 224\)"):
        predict(numbered, mean_colour_model(tmp_path / "m.onnx", "N,3,8,224,224"))


def test_files_that_are_not_onnx_are_refused(numbered, tmp_path):
    with pytest.raises(SourceError, match="does not load as an ONNX model"):
        predict(numbered, numbered)
    (tmp_path / "weights.pth").touch()
    with pytest.raises(OptionError, match="Give it as weights"):
        predict(numbered, tmp_path / "weights.pth")
