import re
from pathlib import Path

import nbformat
import numpy as np
import pytest

import vidkit
from tests.embed.fakes import colour_onnx, painted
from tests.workbench.media import press
from vidkit.lab import run_notebook
from vidkit.lab.settings import Settings
from vidkit.testing import write_video
from vidkit.widgets import EmbedPanel

RED, GREEN, BLUE = np.eye(3, dtype=np.uint8) * 200


@pytest.fixture
def settings():
    pytest.importorskip("onnxruntime")
    Path("videos").mkdir()
    for name, colours in {"a": [RED, GREEN, BLUE], "b": [BLUE, BLUE, RED + GREEN // 9]}.items():
        frames = np.tile(np.repeat(colours, 15, 0)[:, None, None], (1, 48, 64, 1))
        write_video(f"videos/{name}.mp4", frames, fps=5)
    return {"model": colour_onnx("colour.onnx"), "onnx_normalizes": True, "workers": 1}


def hits(panel):
    """The name, time and score on each tile."""
    shown = (tile for tile in panel.tiles if tile.widget.layout.display != "none")
    found = (re.fullmatch(r"(.*)\n(.*) s, score (.*)", tile.label.text) for tile in shown)
    return [(each[1], float(each[2]), float(each[3])) for each in found]


@pytest.mark.usefixtures("in_process")
def test_the_panel_searches_the_folder_before_and_after_a_run(settings):
    Path("videos/junk.mp4").write_text("junk")
    with EmbedPanel("videos", output_dir="out", **settings) as panel:
        panel.wait()
        assert (panel.status.text, panel.overview.drawn) == ("", True)
        assert panel.searched.text == "This moment: the best matches in 2 of 3 sources"
        assert [each[:2] for each in hits(panel)[:2]] == [("a.mp4", 0), ("b.mp4", 6)]
        panel.scrubber.go(20)
        panel.run()
        panel.wait()
        assert panel.status.text == ""
        saved = vidkit.search("out", like=vidkit.open("videos/a.mp4")[20], top=8)
        assert hits(panel) == [
            (hit.key, hit.columns["peak_seconds"], round(hit.columns["score"], 3)) for hit in saved
        ]


def test_a_text_finds_hits_and_a_click_goes_to_one():
    name = "day one/a <b>rather long name for a video.mp4"
    painted("videos/a.mp4", "rgr")
    painted(f"videos/{name}", "ggbbg")
    with EmbedPanel("videos", model="colours") as panel:
        panel.text.value = "blue"
        panel.wait()
        assert hits(panel)[0] == (name, 2, 1)
        assert "<b>" not in panel.tiles[0].label.widget.value
        press(panel, panel.tiles[0].button)
        assert (panel.files.value.key, panel.scrubber.position) == (name, 10)
        assert all(tile.picture.drawn for tile in panel.tiles[: len(hits(panel))])
        panel.scrubber.go(0)
        press(panel, panel.tiles[0].button)
        assert (panel.files.value.key, panel.scrubber.position) == (name, 10)


def test_a_text_for_a_model_without_a_text_side_is_explained(settings):
    with EmbedPanel("videos", **settings) as panel:
        panel.text.value = "red"
        panel.wait()
        assert "siglip" in panel.refusal.text
        assert (panel.status.text, hits(panel)[0]) == ("", ("a.mp4", 0, 1))
        panel.text.value = ""
        panel.wait()
        assert panel.refusal.text == ""


@pytest.mark.parametrize("length", [1, 2])
def test_this_moment_is_the_frame_on_show_though_no_row_is_near(length):
    painted("videos/a.mp4", "rrbrr")
    painted("videos/b.mp4", "b")
    options = {"model_options": {"length": length}, "clip_fps": 5}
    with EmbedPanel("videos", model="colours", fps=0.25, **options) as panel:
        panel.wait()
        panel.scrubber.go(11)
        panel.wait()
        assert hits(panel)[0] == ("b.mp4", 0, 1)


@pytest.mark.parametrize("replaced", ["a.mp4", "b.mp4"])
@pytest.mark.parametrize("has_run", [False, True])
@pytest.mark.usefixtures("in_process")
def test_a_replaced_file_gets_new_scores(replaced, has_run):
    for name in "ab":
        painted(f"videos/{name}.mp4", "rr")
    with EmbedPanel("videos", model="colours") as panel:
        panel.text.value = "green"
        if has_run:
            panel.run()
        panel.wait()
        assert hits(panel)[0][2] < 0.1
        painted(f"videos/{replaced}", "rrg")
        panel.scrubber.go(1)
        panel.wait()
        assert hits(panel)[0] == (replaced, 2, 1)


@pytest.mark.slow
def test_the_notebook_leaves_pictures_and_features(settings):
    [ran] = run_notebook("embed", settings | {"source": "videos", "output_dir": "out"})
    outputs = [each for cell in nbformat.read(ran, 4).cells for each in cell.get("outputs", ())]
    assert sum("image/png" in each.get("data", ()) for each in outputs) == 3
    assert vidkit.load_features("out")["rgb_data"].shape == (2, 9, 3)


def test_a_run_is_not_taken_for_that_of_settings_changed_meanwhile(settings, monkeypatch):
    with EmbedPanel("videos/a.mp4", output_dir="out", **settings) as panel:
        panel.wait()
        run = Settings.run

        def changed_meanwhile(*given, **named):
            panel.controls["fps"].input.value = 2
            return run(*given, **named)

        monkeypatch.setattr(Settings, "run", changed_meanwhile)
        press(panel, panel.saving.run)
        assert panel.saving.summary.text.startswith("a.mp4: 9 rows")
        assert panel.overview.caption.text.startswith("a.mp4: 18 rows")
