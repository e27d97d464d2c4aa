"""What a panel shows after its source, its settings or the disk have changed."""

import shutil
import sys
from pathlib import Path

import numpy as np
import pytest

from tests.decoders.awkward import KINDS
from tests.servers import serving
from tests.workbench.cells import in_a_cell
from tests.workbench.media import edit, press
from vidkit.jobs.audit.report import AuditReport
from vidkit.testing import numbered_video
from vidkit.widgets import AuditPanel, ClipsPanel


def test_a_replaced_file_is_read_again(numbered):
    with ClipsPanel(shutil.copy(numbered, "a.mp4"), sampler="tsn") as panel:
        press(panel, panel.saving.run)
        numbered_video("b.mp4", 20).replace("a.mp4")
        press(panel, panel.scrubber.forward)
        assert (panel.scrubber.slider.max, panel.about.text[:16]) == (19, "a.mp4: 20 frames")
        assert "Out of date" in panel.saving.outdated.text


def test_a_broken_video_leaves_no_picture_and_says_what_to_do(square):
    Path("junk.mp4").write_text("not a video")
    with ClipsPanel(square) as panel:
        panel.wait()
        edit(panel, "source", "junk.mp4")
        figures = panel.source_view, panel.model_view, panel.strip, panel.timeline
        assert not any(each.drawn for each in figures)
        assert "choose another source" in panel.controls["source"].error.text
        edit(panel, "source", str(square))
        assert all(each.drawn for each in figures)


def test_a_jump_holds_while_playing_and_playing_stops_at_the_end(numbered):
    with ClipsPanel(numbered) as panel:
        panel.wait()
        scrubber = panel.scrubber
        scrubber.play.playing = True
        scrubber.play.value += 2
        scrubber.go(200)
        scrubber.play.value += 2
        panel.wait()
        assert panel.scrubber.readout.text.startswith("frame 202,")
        scrubber.play.value += 500
        assert (scrubber.position, scrubber.playing) == (299, False)


def test_a_stretch_of_a_url_is_marked_at_the_frames_on_show(numbered):
    with serving(numbered.parent) as server, ClipsPanel(sampler="tsn") as panel:
        server.secret = "sig=hush-hush"
        edit(panel, "source", f"{server.url}/{numbered.name}?{server.secret}")
        for frame, button in [(100, panel.start_here), (107, panel.end_here)]:
            panel.scrubber.go(frame)
            press(panel, button)
        assert panel.run().indices.tolist() == [list(range(100, 108))]
        panel.wait()
        np.testing.assert_allclose(panel._cursor.stretch, [100 / 300, 108 / 300], atol=1e-6)
        assert server.url in panel.exported.command.text
        assert "hush" not in panel.exported.command.text
        press(panel, panel.whole)
        assert panel.job.stretch().is_whole


@pytest.mark.usefixtures("inline")
def test_an_audits_list_outlives_a_run_and_tells_what_was_not_checked(square, monkeypatch):
    Path("set").mkdir()
    for name in ("a.mp4", "b.mp4"):
        Path("set", name).touch()
    with AuditPanel("set", workers=1) as panel:
        panel.wait()
        panel.listing.index = 1
        panel.run()
        panel.wait()
        assert panel.findings.text.startswith("b.mp4")
        panel.listing.index = 0
        panel.wait()
        assert panel.findings.text.startswith("a.mp4")

        monkeypatch.setitem(sys.modules, "decord", None)
        edit(panel, "source", str(square))
        assert "decord was not checked" in panel.headline.text
        assert "pip install decord" in panel.headline.text


@pytest.mark.usefixtures("inline")
def test_a_miscounted_file_is_not_called_misread_and_the_filter_comes_back(monkeypatch):
    monkeypatch.setitem(sys.modules, "decord", None)
    Path("set").mkdir()
    for name in ("flash.flv", "raw.h264"):
        KINDS[name](Path("set", name))
    with in_a_cell(), AuditPanel("set", probes=6) as panel:
        panel.wait()
        assert "1 miscounted by OpenCV, 1 misread by OpenCV" in panel.headline.text
        panel.kind.value = "misread by OpenCV"
        panel.wait()
        assert (len(panel.listing.options), panel.evidence.drawn) == (1, True)
        panel.kind.value, panel.search.value = "miscounted by OpenCV", "fl"
        panel.wait()
        [(line, file)] = panel.listing.options
        report = AuditReport([file])
        for text in (line, panel.findings.text, report.summary(), report.to_html()):
            assert ("miscounted by OpenCV" in text, "misread" in text) == (True, False)
    monkeypatch.setattr("vidkit.jobs.audit.panel.audit", lambda *sources, **settings: report)
    with in_a_cell(), AuditPanel("set", probes=6) as panel:
        panel.wait()
        assert (panel.kind.value, panel.search.value) == ("miscounted by OpenCV", "fl")
