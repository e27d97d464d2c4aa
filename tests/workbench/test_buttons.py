"""Run, Save and Cancel in a panel, and the model step through them."""

import re
import shutil
import threading
from pathlib import Path

import numpy as np
import pytest

import vidkit
from tests.jobs import job_class
from tests.workbench.media import edit, press
from vidkit.testing import write_video
from vidkit.widgets import ClipsPanel

ClipsJob = job_class("clips")


def links(panel):
    pages = [each["data"]["text/html"] for each in panel.saving.links.outputs]
    return re.findall(r'href="\./([^"]*)"', "".join(pages))


@pytest.fixture
def panel(square, no_preview):
    with ClipsPanel(shutil.copy(square, "a b.mp4"), sampler="tsn") as panel:
        yield panel


@pytest.fixture
def runs(monkeypatch):
    seen, run = [], ClipsJob.run

    def counted(job, *given, **options):
        seen.append(job)
        return run(job, *given, **options)

    monkeypatch.setattr(ClipsJob, "run", counted)
    return seen


def test_save_takes_the_result_on_show_only_while_it_is_current(panel, runs, numbered):
    press(panel, panel.saving.run)
    assert "1 clip of 8 frames" in panel.saving.summary.text
    assert not Path("out").exists()
    edit(panel, "output_dir", "elsewhere")
    assert panel.saving.outdated.text == ""
    press(panel, panel.saving.save)
    assert (len(runs), links(panel)) == (1, ["elsewhere", "elsewhere/a%20b.mp4.npz"])

    edit(panel, "sampler.segments", 3)
    assert "Out of date" in panel.saving.outdated.text
    press(panel, panel.saving.save)
    assert np.load("elsewhere/a b.mp4.npz")["indices"].shape == (1, 3)
    assert panel.saving.outdated.text == ""
    shutil.copy(numbered, "a b.mp4")
    press(panel, panel.saving.save)
    assert np.load("elsewhere/a b.mp4.npz")["indices"].max() > 120


def test_a_refusal_is_shown_and_costs_no_second_run(panel, runs, numbered):
    press(panel, panel.saving.save)
    Path("other").mkdir()
    edit(panel, "source", shutil.copy(numbered, "other/a b.mp4"))
    press(panel, panel.saving.save)
    assert ("press Replace" in panel.saving.error.text, links(panel)) == (True, [])
    press(panel, panel.saving.replace)
    assert (panel.saving.error.text, len(runs)) == ("", 2)
    assert np.load("out/clips/a b.mp4.npz")["indices"].max() > 120


def test_a_run_shows_progress_and_can_be_cancelled(panel, monkeypatch):
    going = threading.Event()

    def endless(job, source, *, progress):
        while True:
            progress(1, 4)
            going.set()

    monkeypatch.setattr(ClipsJob, "run", endless)
    panel.saving.save.click()
    assert going.wait(120)
    meanwhile = panel.saving.bar.value, panel.saving.save.disabled
    press(panel, panel.saving.cancel)
    assert meanwhile == (0.25, True)
    assert "Cancelled" in panel.saving.error.text
    assert not panel.saving.save.disabled
    assert not Path("out").exists()


def test_a_batch_links_to_what_it_wrote_and_names_what_failed(panel):
    Path("junk.mp4").write_text("junk")
    Path("out/clips").mkdir(parents=True)
    Path("out/clips/mine.csv").write_text("not the batch's")
    edit(panel, "source", "*.mp4")
    edit(panel, "workers", "1")
    press(panel, panel.saving.save)
    assert "1 done, 1 failed" in panel.saving.summary.text
    assert links(panel) == ["out/clips", "out/clips/manifest.csv", "out/clips/a%20b.mp4.npz"]


def test_the_model_step_is_set_run_and_saved_in_its_panel():
    onnx = pytest.importorskip("onnx")
    pytest.importorskip("onnxruntime")
    graph = """<ir_version: 8, opset_import: ["" : 13]>
        colour (float[N,3,T,H,W] clips) => (float[N,3] out) {
            out = ReduceMean <axes = [2, 3, 4], keepdims = 0> (clips)
        }"""
    onnx.save(onnx.parser.parse_model(graph), "colour.onnx")
    Path("names.txt").write_text("red\ngreen\nblue\n")
    write_video("lawn.mp4", np.full((10, 48, 64, 3), (60, 200, 20), np.uint8))

    with ClipsPanel("lawn.mp4", sampler="tsn") as panel:
        edit(panel, "model", "colour.onnx")
        press(panel, panel.saving.run)
        assert "onnx_normalizes" in panel.saving.error.text
        for name, value in {
            "onnx_normalizes": True,
            "class_names": "names.txt",
            "top_k": 2,
        }.items():
            edit(panel, name, value)
        press(panel, panel.saving.run)
        assert re.findall(r"%  (\w+)", panel.saving.summary.text) == ["green", "red"]
        press(panel, panel.saving.save)
        assert np.load("out/clips/lawn.mp4.npz")["top_labels"].tolist() == ["green", "red"]

        edit(panel, "model_output", "embeddings")
        colour = panel.run().prediction.embeddings * 255
        np.testing.assert_allclose(colour, [[60, 200, 20]], atol=4)
        panel.load("out/clips/lawn.mp4.npz")
        again = vidkit.sample_clips("lawn.mp4", **dict(panel.job))
        assert [label for label, _ in again.prediction.top] == ["green", "red"]
