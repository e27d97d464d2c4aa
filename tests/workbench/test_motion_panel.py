"""Second passes through the motion panel."""

import shutil
import threading
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from PIL.ImageColor import getrgb

from tests.motion.footage import record, record_anamorphic
from tests.motion.test_bursts import visit
from tests.workbench.media import SQUARE_FRAMES, edit, pixels, press
from vidkit import detect_motion
from vidkit.errors import OptionError
from vidkit.jobs.motion.verdict import Doubt
from vidkit.jobs.motion.widgets import EventMenu
from vidkit.testing import write_video
from vidkit.widgets import MotionPanel
from vidkit.widgets.latest import Superseded
from vidkit.widgets.parts import Stepper

MOST_PIXELS_UNASKED = "vidkit.jobs.motion.panel._MOST_PIXELS_UNASKED"
EVENT, DOUBT, FAILED = "#2b7de9", "#f2b53c", "#e0443a"


@pytest.fixture
def unscanned(square, monkeypatch):
    """A panel on a video that counts as long."""
    monkeypatch.setattr(MOST_PIXELS_UNASKED, 0)
    with MotionPanel(shutil.copy(square, "a.mp4")) as panel:
        panel.wait()
        yield panel


def draw(panel, tool, *points):
    panel.regions.tools[tool].value = True
    panel.regions.pointer.pointed(points)
    panel.wait()


def box(left, top, right, bottom):
    return (left, top), (right, top), (right, bottom), (left, bottom)


def still(path, height=96, width=160):
    return write_video(path, np.full((40, height, width, 3), 90, np.uint8), fps=20)


def test_regions_are_drawn_on_what_a_player_shows_and_kept_in_stored_pixels(tmp_path):
    with MotionPanel(record_anamorphic(tmp_path / "a.mov")) as panel:
        panel.wait()
        draw(panel, "ignore", *box(0.25, 0.5, 0.5, 1))
        assert panel.job.ignore == (box(48, 40, 72, 64),)
        for figure in (panel.regions.figure, panel.current.overlay, panel.current.background):
            assert pixels(figure).shape[:2] == (160, 640)
        is_shaded = pixels(panel.regions.figure)[140, :, 1] < 75
        assert np.flatnonzero(is_shaded)[[0, -1]] == pytest.approx([160, 320], abs=5)
        edit(panel, "as_stored", True)
        assert pixels(panel.current.background).shape[:2] == (360, 640)


def test_one_region_is_removed_and_each_change_undone(unscanned):
    panel = unscanned
    draw(panel, "watch", *box(0, 0, 1, 0.5))
    draw(panel, "ignore", *box(0, 0, 0.25, 0.25))
    draw(panel, "watch", *box(0, 0.75, 1, 1))
    all_three = panel.job
    draw(panel, "remove", (0.1, 0.1))
    assert (panel.job.watch, panel.job.ignore) == (all_three.watch, ())
    press(panel, panel.regions.undo)
    assert panel.job == all_three
    press(panel, panel.regions.undo)
    assert (panel.job.watch, panel.job.ignore) == (all_three.watch[:1], all_three.ignore)


@pytest.mark.parametrize("since", ["reset", "load", "typing", "another size"])
def test_undo_brings_back_no_regions_from_before_they_were_set_otherwise(unscanned, since):
    panel, exported = unscanned, unscanned.export()
    draw(panel, "watch", *box(0, 0, 1, 0.5))
    press(panel, panel.regions.clear)
    {
        "reset": panel.inputs.reset_button.click,
        "load": lambda: panel.load(exported),
        "typing": lambda: edit(panel, "ignore", "[[[0, 0], [9, 0], [9, 9]]]"),
        "another size": lambda: edit(panel, "source", str(still("small.mp4", 48, 80))),
    }[since]()
    panel.wait()
    job = panel.job
    press(panel, panel.regions.undo)
    assert (panel.job, panel.regions.undo.disabled) == (job, True)
    draw(panel, "watch", *box(0, 0, 0.5, 0.5))
    edit(panel, "padding_seconds", 2)
    press(panel, panel.regions.undo)
    assert (panel.job.watch, panel.job.ignore) == ((), job.ignore)


@pytest.mark.parametrize(("side", "percent"), [("take_now", 50), ("take_kept", 1)])
def test_either_side_of_a_comparison_is_taken(unscanned, side, percent):
    edit(unscanned, "min_object_percent", 1)
    unscanned.compare.toggle.value = True
    edit(unscanned, "min_object_percent", 50)
    press(unscanned, getattr(unscanned.compare, side))
    assert (unscanned.job.min_object_percent, unscanned.compare.toggle.value) == (percent, False)


@pytest.mark.parametrize("cleared", [False, True])
def test_a_comparison_goes_on_with_a_smaller_video(unscanned, cleared):
    panel = unscanned
    draw(panel, "watch", *box(0.5, 0.5, 1, 1))
    panel.compare.toggle.value = True
    if cleared:
        press(panel, panel.regions.clear)
    edit(panel, "source", str(still("small.mp4", 48, 80)))
    assert (panel.status.text, panel.kept.overlay.drawn) == ("", True)
    assert panel.job.watch == (() if cleared else (box(40, 24, 80, 48),))


def test_regions_are_scaled_for_a_video_that_is_chosen_during_a_drawing(unscanned, monkeypatch):
    panel, usual, small = unscanned, unscanned.draw, str(still("small.mp4", 48, 80))
    draw(panel, "watch", *box(0.5, 0.5, 1, 1))
    drawing, chosen = threading.Event(), threading.Event()

    def held(job, entries):
        drawing.set()
        chosen.wait()
        usual(job, entries)

    monkeypatch.setattr(panel, "draw", held)
    panel.redraw()
    assert drawing.wait(120)
    panel.controls["source"].input.value = small
    chosen.set()
    panel.wait()
    assert (panel.status.text, panel.job.watch) == ("", (box(40, 24, 80, 48),))


def test_a_long_videos_events_are_marked_when_outdated_and_gone_when_it_is_replaced(unscanned):
    panel = unscanned
    assert (panel.events.menu.label, panel.scan.layout.display) == ("No scan yet", None)
    panel.scrubber.go(60)
    panel.wait()
    untracked = pixels(panel.current.overlay)
    press(panel, panel.scan)
    assert panel.events.verdict.text.startswith("Motion: 1 event")
    assert not np.array_equal(pixels(panel.current.overlay), untracked)
    assert panel.settings.would_give(panel.saving.result)
    edit(panel, "sensitivity", "low")
    assert panel.events.verdict.text.startswith("Out of date")
    assert panel.scan.layout.display is None
    still("b.mp4").replace("a.mp4")
    press(panel, panel.scrubber.back)
    assert (panel.events.menu.label, panel.events.verdict.text) == ("No scan yet", "")
    press(panel, panel.scan)
    assert panel.events.verdict.text.startswith("Empty")


def test_events_are_stepped_through_and_the_current_one_is_marked():
    frames = np.full((220, 96, 160, 3), 90, np.uint8)
    for index in (*range(40, 70), *range(140, 170)):
        left = 4 * (index % 100 - 40)
        frames[index, 10:34, left : left + 24] = 250
    with MotionPanel(write_video("two.mp4", frames, fps=20)) as panel:
        panel.wait()
        assert panel.events.menu.index == 1
        press(panel, panel.events.next)
        assert (panel.events.menu.index, 140 <= panel.scrubber.position < 170) == (2, True)
        panel.scrubber.go(210)
        panel.wait()
        assert panel.events.menu.index == 0
        press(panel, panel.events.previous)
        assert panel.events.menu.index == 2


def test_a_folders_events_are_on_one_timeline_that_leads_to_them(square):
    Path("night").mkdir()
    still("night/1.mp4")
    shutil.copy(square, "night/2.mp4")
    with MotionPanel("night", workers=1) as panel:
        press(panel, panel.saving.run)
        assert panel.folder.figure.caption.text == "Events in all 2 sources, end to end: 1"
        panel.folder.pointer.pointed([(100 / 160, 0.5)])
        panel.wait()
        assert (panel.files.label, panel.scrubber.position in SQUARE_FRAMES) == ("2.mp4", True)
        edit(panel, "sensitivity", "low")
        assert panel.folder.figure.caption.text.startswith("Out of date")


@pytest.mark.usefixtures("inline")
def test_the_timelines_have_the_review_pages_colours():
    def columns(figure, colour):
        """Where it is found below the legend, from 0 to 1."""
        found = (pixels(figure)[34:, :, :3] == getrgb(colour)).all(axis=-1).any(axis=0)
        return np.flatnonzero(found) / len(found)

    Path("night").mkdir()
    record(Path("night/1.mp4"), [(0.5, 2), (4, 4.2)], seconds=6)
    Path("night/2.mp4").touch()
    record(Path("night/3.mp4"), [(4, 4.2)], seconds=6)
    with MotionPanel("night", workers=1) as panel:
        press(panel, panel.saving.run)
        assert columns(panel.timeline, DOUBT).mean() == pytest.approx(4.1 / 6, abs=0.05)
        top = pixels(panel.timeline)[38, :, :3]
        assert tuple(top[len(top) // 5]) == getrgb(EVENT)
        folder = panel.folder.figure
        assert columns(folder, EVENT).max() <= 0.5 <= columns(folder, DOUBT).min()
        assert columns(folder, FAILED).mean() == pytest.approx(0.5, abs=0.01)


def test_another_video_opens_at_its_own_first_event(square):
    with MotionPanel(still("a.mp4")) as panel:
        panel.wait()
        panel.scrubber.go(7)
        edit(panel, "start_seconds", "0.1")
        assert panel.scrubber.position == 7
        edit(panel, "source", str(square))
        assert panel.scrubber.position in SQUARE_FRAMES


def test_save_takes_over_from_the_previews_scan(unscanned, monkeypatch):
    panel, run, runs = unscanned, type(unscanned.job).run, []
    scanning, abandoned = threading.Event(), threading.Event()

    def slow_at_first(job, source, *, progress):
        runs.append(job)
        if len(runs) > 1:
            panel._drawing.wait()
            return run(job, source, progress=progress)
        scanning.set()
        try:
            while panel.saving.result is None:
                progress(1, 4)
                time.sleep(0.001)
        except Superseded:
            abandoned.set()
            raise

    monkeypatch.setattr(type(panel.job), "run", slow_at_first)
    monkeypatch.setattr(MOST_PIXELS_UNASKED, 10**9)
    panel.redraw()
    assert scanning.wait(120)
    press(panel, panel.saving.save)
    assert (abandoned.is_set(), len(runs), panel.progress.text) == (True, 2, "")
    assert panel.events.verdict.text.startswith("Motion: 1 event")


def test_the_menu_has_the_doubts_of_a_video_with_an_event():
    with MotionPanel(record(Path("a.mp4"), [(0.5, 2), (4, 4.2)], seconds=6)) as panel:
        panel.wait()
        [doubt] = panel.saving.result.doubts
        heading, first, second = (label for label, _ in panel.events.menu.options)
        assert (heading, first[:2]) == ("Jump to an event (1) or a doubt (1)", "1:")
        assert second == f"Doubt: {doubt.span()}"
        assert doubt.reason not in panel.events.verdict.text
        press(panel, panel.events.next)
        assert (panel.scrubber.position, panel.events.menu.label) == (doubt.peak_frame, second)
        assert doubt.reason in panel.events.verdict.text


def test_doubts_within_an_event_are_reached(square):
    motion, scrubber = detect_motion(square), Stepper("frame", lambda: None)
    [event] = motion.events
    doubts = [
        Doubt(**vars(event) | {"peak_frame": peak}, reason=f"Something at {peak}.")
        for peak in (event.peak_frame, event.end_frame)
    ]
    motion, menu = replace(motion, doubts=doubts), EventMenu(scrubber)
    scrubber.span(len(motion.scores), 20)
    menu.show(motion)
    for index, doubt in [(1, None), (2, doubts[0]), (3, doubts[1])]:
        menu.menu.index = index
        assert menu.show(motion).reason == (doubt.reason if doubt else "")
        assert menu.menu.index == index


def test_a_burst_is_shown_by_its_photos():
    visit(Path("card"), 0, first=1)
    visit(Path("card"), 600, first=7)
    with MotionPanel("card") as panel:
        panel.wait()
        assert panel.events.menu.label == "1: IMG_0002.JPG to IMG_0005.JPG"
        assert panel.scrubber.readout.text == f"IMG_000{panel.scrubber.position + 1}.JPG"
        edit(panel, "burst_gap_seconds", 1000)
        assert len(panel.saving.result.photos) == 12
        edit(panel, "detector_labels", "fox,dog")
        with pytest.raises(OptionError, match="detector_labels needs a detector"):
            panel.run()
