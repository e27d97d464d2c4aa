"""A setting that would fail every source is refused once, before the folder is touched."""

import os
from pathlib import Path

import pytest

from tests.jobs import job_class
from tests.runner.moody import arrays, dataset, run_vidkit
from tests.workbench.media import few_records
from vidkit import run_batch
from vidkit.errors import OptionError, UnavailableError
from vidkit.runner.trials import try_settings

pytestmark = pytest.mark.usefixtures("plugin")

ONNX = {"name": "clips", "onnx_normalizes": True}


@pytest.fixture
def data(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("junk.bin").write_bytes(b"\xff\x00 junk")
    return dataset(tmp_path / "data", a=1, b=2)


@pytest.mark.parametrize(
    ("library", "job", "cause"),
    [
        ("onnxruntime", ONNX | {"model": "junk.bin"}, "junk.bin does not load as an ONNX model"),
        ("onnxruntime", ONNX | {"model": "absent.onnx"}, "absent.onnx.* a file that exists"),
        (
            "torchvision",
            {"name": "clips", "model": "r2plus1d_18", "weights": "junk.bin"},
            "junk.bin does not load as plain tensors",
        ),
        ("cv2", {"name": "motion", "watch_image": "junk.bin"}, "watch_image cannot be read"),
        ("cv2", {"name": "motion", "ignore_image": "absent.png"}, "absent.png does not exist"),
        ("cv2", {"name": "motion", "resume": "junk.bin"}, "junk.bin"),
        ("cv2", {"name": "motion", "resume": "data"}, "holds no model.npz"),
    ],
)
def test_a_bad_file_is_refused_before_any_work(data, library, job, cause):
    pytest.importorskip(library)
    with pytest.raises(OptionError, match=cause):
        run_batch(job, data, "out")
    assert not Path("out").exists()


def test_a_missing_vocabulary_is_refused(data):
    shards = [few_records(data / f"{name}.pkl") for name in "ab"]
    with pytest.raises(OptionError, match=r"absent\.csv does not exist"):
        run_batch({"name": "features", "vocabulary": "absent.csv"}, shards, "out")


def test_class_names_are_held_against_a_sound_model(data):
    from tests.clips.test_model_onnx import mean_colour_model

    job = ONNX | {"model": mean_colour_model("colour.onnx"), "class_names": "names.txt"}
    Path("names.txt").write_text("red\ngreen\n")
    with pytest.raises(OptionError, match=r"names 2 classes, but colour\.onnx has 3"):
        run_batch(job, data, "out")
    Path("names.txt").write_text("red\ngreen\nblue\n")
    assert len(run_batch(job, data, "out").done) == 2


@pytest.mark.parametrize("source", ["data", "data/a.moody"])
def test_the_command_says_it_once_and_overwrites_nothing(data, plugin, source):
    pytest.importorskip("onnxruntime")
    run_batch("clips", data, "out")
    before = arrays(Path("out"))
    words = ["--model", "junk.bin", "--onnx-normalizes", "--overwrite"]
    result = run_vidkit("clips", source, "--out", "out", *words, env=plugin)
    assert (result.returncode, result.stderr.count("does not load as an ONNX model")) == (2, 1)
    assert arrays(Path("out")) == before


def test_a_crash_in_a_trial_is_an_error(data):
    class Crashing(job_class("motion")):
        def trials(self):
            return {"resume": lambda: os._exit(3)}

    with pytest.raises(OptionError, match=r"resume cannot be used\. It crashed"):
        run_batch(Crashing(), data, "out")


def test_a_cluster_may_have_the_gpu_that_this_machine_lacks(monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    job = job_class("motion")(subtractor={"name": "mog2", "device": "cuda"})
    try_settings(job, on_cluster=True)
    with pytest.raises(UnavailableError, match="cuda"):
        try_settings(job, on_cluster=False)
