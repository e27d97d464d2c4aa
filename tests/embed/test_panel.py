from pathlib import Path

import nbformat
import numpy as np
import pytest

import vidkit
from tests.embed.fakes import colour_onnx
from tests.workbench.media import press
from vidkit.jobs.embed.search import similar_moments, thumbnail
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


def test_the_panel_searches_the_folder_before_and_after_a_run(settings):
    Path("videos/junk.mp4").write_text("junk")
    with EmbedPanel("videos", output_dir="out", **settings) as panel:
        panel.wait()
        assert (panel.status.text, panel.overview.drawn) == ("", True)
        assert "2 of 3 sources" in panel.similar.caption.text
        red = panel.similar.image.value
        panel.scrubber.go(40)
        panel.wait()
        assert panel.similar.image.value != red
        embedded = panel.settings.job.embedded(panel.settings.entries(), panel.run())
        panel.wait()
        assert panel.status.text == ""
        first, _ = embedded
        moments = similar_moments(embedded, first, 0, count=4)
        assert [each.entry.key for each in moments] == ["a.mp4", "a.mp4", "b.mp4", "b.mp4"]
        assert moments[0].frame == 0
        assert all(thumbnail(panel.job, each)[0, 0].argmax() == 0 for each in moments)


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
