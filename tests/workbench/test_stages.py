"""What each panel draws."""

import threading
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import vidkit
from tests.features.records import pickled, youtube8m_record
from tests.workbench.media import SQUARE_FRAMES, edit, few_records, pixels
from vidkit.pictures.tracks import BLUE, GREY, ORANGE, RED
from vidkit.widgets import AuditPanel, ClipsPanel, FeaturesPanel, MotionPanel


def marked_frames(timeline, colour, lane, count):
    """The frames at which marks of a colour start, in one of a timeline's lanes."""
    row = (pixels(timeline)[50 + 32 * lane] == (*colour, 255)).all(axis=-1)
    starts = np.flatnonzero(np.diff(row, prepend=False) & row)
    return np.round(starts / len(row) * count).astype(int).tolist()


def test_the_timeline_marks_keyframes_and_sampled_frames(numbered):
    with ClipsPanel(numbered) as panel:
        edit(panel, "sampler.clips", 2)
        panel.clip.forward.click()
        indices = panel.run().indices
        panel.wait()
        assert marked_frames(panel.timeline, GREY, 0, 300) == list(range(0, 300, 30))
        assert marked_frames(panel.timeline, BLUE, 1, 300) == np.unique(indices).tolist()
        assert marked_frames(panel.timeline, ORANGE, 2, 300) == indices[1].tolist()
        assert panel.scrubber.position == indices[1, 0]


def test_the_models_view_is_the_results_own_pixels_even_with_a_random_crop(numbered):
    transform = {"name": "resize_crop", "short_side": 80, "crop_size": 48, "crop": "random"}
    sampler = {"name": "uniform", "clips": 3}
    with ClipsPanel(numbered, sampler=sampler, transform=transform, seed=5) as panel:
        panel.wait()
        panel.clip.go(2)
        panel.in_clip.go(7)
        panel.wait()
        np.testing.assert_array_equal(pixels(panel.model_view), panel.run().pixels(2)[7])


def test_the_crop_is_drawn_where_the_transform_takes_it(square):
    with ClipsPanel(square) as panel:
        panel.wait()
        lit = np.flatnonzero(pixels(panel.source_view)[200, :, 0] > 70) / 640
        np.testing.assert_allclose(lit[[0, -1]], [30 / 171, 142 / 171], atol=0.01)


def test_motion_opens_on_its_first_event_and_jumps_to_it(square):
    with MotionPanel(square) as panel:
        panel.wait()
        assert panel.scrubber.position in SQUARE_FRAMES
        assert panel.current.overlay.caption.text != "Mask, 0.0%"
        assert abs(pixels(panel.current.background).mean() - 90) < 4
        panel.scrubber.go(110)
        panel.wait()
        assert panel.current.overlay.caption.text == "Mask, 0.0%"
        panel.events.menu.index = 1
        assert panel.scrubber.position in SQUARE_FRAMES


def test_a_drawn_region_becomes_a_setting_in_source_pixels(square):
    with MotionPanel(square) as panel:
        panel.wait()
        panel.regions.tools["watch"].value = True
        panel.regions.pointer.pointed([(0, 0.5), (1, 0.5), (1, 1), (0, 1)])
        panel.wait()
        assert np.array(panel.job.watch).tolist() == [[[0, 48], [160, 48], [160, 96], [0, 96]]]
        assert (panel.current.overlay.caption.text, len(panel.events.menu.options)) == (
            "Mask, 0.0%",
            1,
        )
        panel.regions.clear.click()
        panel.wait()
        assert (panel.job.watch, len(panel.events.menu.options)) == ((), 2)


def test_two_settings_are_compared_on_the_same_frame(square):
    with MotionPanel(square) as panel:
        panel.wait()
        before = pixels(panel.current.overlay)
        panel.compare.toggle.value = True
        edit(panel, "min_object_percent", 50)
        np.testing.assert_array_equal(pixels(panel.kept.overlay), before)
        assert panel.current.overlay.caption.text == "Now: Mask, 0.0%"
        assert "min_object_percent" in panel.compare.differences.text


def test_records_are_browsed_and_filtered_by_label():
    with FeaturesPanel() as panel:
        features = panel.run()
        panel.wait()
        first = pixels(panel.record_view)
        panel.record.forward.click()
        panel.wait()
        assert panel.record_view.caption.text.startswith(features.ids[1])
        assert not np.array_equal(first, pixels(panel.record_view))
        label = features.label_names[0][0]
        assert not label.isdigit()
        panel.label.value = label
        panel.wait()
        assert panel.record.slider.max + 1 == sum(label in each for each in features.label_names)


def test_the_demos_label_names_are_not_given_to_ones_own_records():
    with FeaturesPanel.from_parameters({"source": None}) as panel:
        edit(panel, "source", str(few_records("mine/few.pkl")))
        assert all(name.isdigit() for names in panel.run().label_names for name in names)


def test_records_of_many_files_are_browsed_together_despite_a_bad_one():
    Path("set").mkdir()
    for place in range(3):
        pickled(Path(f"set/{place}.pkl"), youtube8m_record(seed=place))
    Path("set/1.pkl").write_bytes(b"junk")
    with FeaturesPanel("set") as panel:
        panel.wait()
        assert panel.record.readout.text == "record 1 of 2"
        assert panel.about.text.startswith("2 of 3 files (1 left out, first: 1.pkl")


def test_problem_files_are_filtered_and_their_evidence_shown():
    with AuditPanel() as panel:
        panel.wait()

        def listed():
            panel.wait()
            return [file.name for _, file in panel.listing.options]

        assert "sound.mp4" not in listed()
        panel.kind.value = "unreadable"
        assert listed() == ["unfinished.mp4"]
        assert not panel.evidence.drawn
        panel.kind.value, panel.search.value = "misread by OpenCV", "VARIABLE"
        assert listed() == ["variable-rate.mp4"]
        assert panel.evidence.drawn
        panel.kind.value, panel.search.value = "duplicate", "cut"
        assert listed() == ["cut-off.mp4"]
        assert "same footage as raw-stream.h264" in panel.findings.text
        assert panel.evidence.drawn
        panel.kind.value, panel.search.value = "all", ""
        assert len(listed()) == 5


def test_the_last_sources_findings_are_gone_while_the_next_is_checked(square, monkeypatch):
    started, released = threading.Event(), threading.Event()

    def held(*arguments, **keywords):
        started.set()
        released.wait()
        return vidkit.audit(*arguments, **keywords)

    Path("empty.mp4").touch()
    with AuditPanel("empty.mp4", peers=False) as panel:
        panel.wait()
        assert "empty.mp4" in panel.findings.text
        monkeypatch.setattr("vidkit.jobs.audit.panel.audit", held)
        panel.controls["source"].input.value = str(square)
        assert started.wait(120)
        panel._drawing.wait()
        meanwhile = panel.findings.text, list(panel.listing.options)
        released.set()
        panel.wait()
        assert meanwhile == ("", [])
        assert "square.mp4" in panel.findings.text


@pytest.mark.filterwarnings("ignore:.*is damaged")
def test_frames_that_did_not_decode_do_not_pass_for_a_quiet_stretch():
    Path("frames").mkdir()
    for index in range(20):
        Image.new("RGB", (64, 48), "grey").save(f"frames/{index:02}.bmp")
    for index in range(10, 15):
        Path(f"frames/{index}.bmp").write_bytes(b"BM lost")
    with MotionPanel("frames") as panel:
        panel.wait()
        red = (pixels(panel.timeline)[90, :, :3] == RED).all(axis=-1)
        np.testing.assert_allclose(np.flatnonzero(red)[[0, -1]] / len(red), [0.5, 0.75], atol=0.01)
