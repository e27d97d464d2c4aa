"""Installing the example plugin, and nothing else, brings its components to every face."""

import json
import os
import re
import tomllib

import numpy as np
import pytest

from tests.interpreter import run_python, run_script
from tests.material import ROOT
from vidkit.testing import write_video

EXAMPLE = ROOT / "plugins/example"
# The numbered video has a keyframe every 30 frames.
CLIPS = [[0, 1, 2], [270, 271, 272]]


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """An environment whose Python has the example, in a folder of its own."""
    target = tmp_path_factory.mktemp("site")
    offline = ["--no-index", "--no-deps", "--no-build-isolation"]
    run_python(["-m", "pip", "install", *offline, "--target", target, EXAMPLE], target)
    return os.environ | {"PYTHONPATH": str(target)}


@pytest.fixture(scope="module")
def faint_box(tmp_path_factory):
    """A box, 60 grey levels from its background, that crosses in frames 30 to 49."""
    frames = np.full((60, 96, 128, 3), 90, np.uint8)
    for step in range(20):
        frames[30 + step, 30:60, 5 * step : 5 * step + 20] = 150
    return write_video(tmp_path_factory.mktemp("media") / "box.mp4", frames, fps=10)


def events_in(folder):
    (report,) = folder.rglob("events.json")
    return [
        (each["start_frame"], each["end_frame"])
        for each in json.loads(report.read_text())["events"]
    ]


def foreground_in(folder):
    """The frames in which the subtractor saw anything. Events do not come from it alone."""
    (scores,) = folder.rglob("scores.npz")
    return np.flatnonzero(np.load(scores)["scores"]).tolist()


def test_it_does_not_depend_on_the_strangers_package():
    project = tomllib.loads((EXAMPLE / "pyproject.toml").read_text())["project"]
    assert project["name"] == "vidkit-example"
    assert not [each for each in project["dependencies"] if "vidkit" in each]


def test_its_own_tests_pass(installed, tmp_path):
    arguments = ["-m", "pytest", "-q", "-p", "no:cacheprovider", "-c", EXAMPLE / "pyproject.toml"]
    assert " passed" in run_python([*arguments, EXAMPLE / "tests"], tmp_path, installed)


def test_it_is_listed_with_its_package(installed, tmp_path):
    listed = run_python(["-m", "vidkit", "plugins"], tmp_path, installed)
    assert re.search(r"keyframes +vidkit-example", listed)
    assert re.search(r"running_median +vidkit-example", listed)


def test_the_sampler_has_flags(installed, numbered, tmp_path):
    flags = ["--sampler", "keyframes", "--sampler-clips", 2, "--sampler-frames-per-clip", 3]
    run_python(["-m", "vidkit", "clips", numbered, "--out", "out", *flags], tmp_path, installed)
    assert np.load(tmp_path / "out/numbered.mp4.npz")["indices"].tolist() == CLIPS


@pytest.mark.parametrize(("threshold", "frames"), [(30, [*range(30, 50)]), (90, [])])
def test_the_subtractor_has_flags(installed, faint_box, tmp_path, threshold, frames):
    flags = ["--subtractor", "running_median", "--subtractor-threshold", threshold]
    run_python(["-m", "vidkit", "motion", faint_box, "--out", "out", *flags], tmp_path, installed)
    assert foreground_in(tmp_path / "out") == frames
    assert events_in(tmp_path / "out") == [(30, 49)]


def papermill(notebook, folder, environment, **parameters):
    given = [word for name, value in parameters.items() for word in ("-p", name, value)]
    notebooks = [ROOT / "notebooks" / notebook, "executed.ipynb"]
    arguments = ["-m", "papermill", *notebooks, "-p", "output_dir", "out", *given]
    run_python(arguments, folder, environment)


def test_the_sampler_is_a_papermill_parameter(installed, numbered, tmp_path):
    chosen = {"sampler": "keyframes", "sampler_options": "{clips: 2, frames_per_clip: 3}"}
    papermill("clips.ipynb", tmp_path, installed, source=numbered, **chosen)
    assert np.load(tmp_path / "out/numbered.mp4.npz")["indices"].tolist() == CLIPS


def test_the_subtractor_is_a_papermill_parameter(installed, faint_box, tmp_path):
    chosen = {"subtractor": "running_median", "subtractor_options": "{threshold: 90}"}
    papermill("motion.ipynb", tmp_path, installed, source=faint_box, **chosen)
    assert foreground_in(tmp_path / "out") == []


def test_the_panels_offer_both_with_their_options(installed, numbered, faint_box, tmp_path):
    script = f"""
from vidkit.widgets import ClipsPanel, MotionPanel

clips, motion = ClipsPanel({str(numbered)!r}), MotionPanel({str(faint_box)!r})
clips.controls["sampler"].input.value = "keyframes"
clips.controls["sampler.clips"].input.value = 2
clips.controls["sampler.frames_per_clip"].input.value = 3
motion.controls["subtractor"].input.value = "running_median"
motion.controls["subtractor.threshold"].input.value = 30
print(clips.run().indices.tolist(), len(motion.run().events), motion.settings.command())
clips.close()
motion.close()
"""
    output = run_script(script, tmp_path, installed)
    assert f"{CLIPS} 1 vidkit motion" in output
    assert "--subtractor running_median --subtractor-threshold 30" in output
