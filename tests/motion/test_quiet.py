"""Quiet frames are spared and skims pass frames by, and neither loses a subject."""

import cv2
import numpy as np
import pytest

import vidkit
from tests.motion.checks import assert_events, spans
from tests.motion.clips import texture
from vidkit.jobs.motion.measurements import Measurements
from vidkit.jobs.motion.sampling import _skimmed_indices
from vidkit.testing import write_video

FPS, SHAPE = 20, (90, 160)
WALKS = [(130, 179), (425, 469)]


def record(path, draw, count=600, keyframes_every=2 * FPS):
    rng = np.random.default_rng(0)
    scene = (110 + 12 * texture(rng, 9, SHAPE))[..., None].repeat(3, axis=2)

    def frames():
        for index in range(count):
            frame = scene + rng.normal(0, 1.5, (*SHAPE, 1)).astype(np.float32)
            draw(frame, index)
            yield frame.clip(0, 255).astype(np.uint8)

    options = {"preset": "ultrafast", "g": str(keyframes_every)}
    return write_video(path, frames(), fps=FPS, options=options)


def walks(frame, index):
    for (first, last), top in zip(WALKS, (20, 55), strict=True):
        if first <= index <= last:
            frame[top : top + 20, 10 + 2 * (index - first) :][:, :12] = 20


def under_a_clock(frame, index):
    walks(frame, index)
    frame[:10, :40] = 0
    digits = np.zeros(SHAPE, np.uint8)
    cv2.putText(digits, f"{index // FPS:02}", (4, 7), cv2.FONT_HERSHEY_SIMPLEX, 0.25, 255)
    frame[:7] += digits[:7, :, None]


def at_dusk(frame, index):
    walks(frame, index)
    frame *= 1 - index / 1500


@pytest.fixture(scope="module")
def quiet(tmp_path_factory):
    return record(tmp_path_factory.mktemp("quiet") / "a.mp4", walks)


@pytest.fixture
def analysed(monkeypatch):
    """The numbers of the frames that scans have analysed."""
    numbers, add = [], Measurements.add

    def watched(measured, sample, *others):
        numbers.append(sample.number)
        add(measured, sample, *others)

    monkeypatch.setattr(Measurements, "add", watched)
    return numbers


def test_ten_frames_a_second_are_analysed_in_activity_and_fewer_in_quiet(quiet, analysed):
    assert_events(vidkit.detect_motion(quiet), WALKS, slack=2)
    assert np.isin(analysed, range(135, 175)).sum() == pytest.approx(20, abs=1)
    assert np.isin(analysed, range(200, 400)).sum() <= 21


def glimpsed(folder, frame_number, levels):
    def glimpse(frame, index):
        frame[40:52, 70:82] -= levels * (index == frame_number)

    count = 80 if frame_number < 80 else 400
    return vidkit.detect_motion(record(folder / "a.mp4", glimpse, count))


# From frame 300 on, the scene has long been idle.
@pytest.mark.parametrize("frame_number", [0, 1, *range(40, 51), 79, 370, 391])
def test_a_visit_of_one_frame_is_never_empty(tmp_path, frame_number):
    motion = glimpsed(tmp_path, frame_number, 90)
    assert motion.verdict != "empty"
    [found] = motion.events + motion.doubts
    assert found.peak_frame == frame_number


@pytest.mark.parametrize("frame_number", [*range(40, 45), 370])
def test_one_frame_of_something_faint_is_analysed_at_any_moment_of_a_rest(tmp_path, frame_number):
    assert np.flatnonzero(glimpsed(tmp_path, frame_number, 45).scores)[0] == frame_number


@pytest.mark.parametrize("skim_seconds", [0, 2])
def test_what_creeps_too_slowly_to_show_between_frames_is_found(tmp_path, skim_seconds):
    def creep(frame, index):
        cover = (0.06 * (index - 210) - np.arange(SHAPE[1])).clip(0, 1)[:, None]
        frame[35:55] += cover * (50 - frame[35:55])

    motion = vidkit.detect_motion(record(tmp_path / "a.mp4", creep), skim_seconds=skim_seconds)
    assert motion.verdict == "motion"
    assert motion.events[0].start_frame < 300


@pytest.mark.parametrize(
    ("draw", "keyframes_every"), [(walks, 40), (walks, 250), (under_a_clock, 30), (at_dusk, 40)]
)
def test_a_skim_finds_the_same_events_in_fewer_frames(tmp_path, analysed, draw, keyframes_every):
    path = record(tmp_path / "a.mp4", draw, keyframes_every=keyframes_every)
    assert_events(vidkit.detect_motion(path, skim_seconds=2), WALKS, slack=2)
    assert len(analysed) < 150
    assert set(np.diff(analysed)) <= set(range(1, 2 * FPS + 1))
    assert (analysed[0], analysed[-1]) == (0, 599)


def test_a_skim_keeps_to_its_stretch_and_regions(quiet, analysed):
    for settings, walk in [
        ({"start_seconds": 10.3, "end_seconds": 27}, WALKS[1]),
        ({"ignore": [0, 0, 160, 45]}, WALKS[1]),
        ({"watch": [0, 0, 160, 45]}, WALKS[0]),
    ]:
        assert_events(vidkit.detect_motion(quiet, skim_seconds=2, **settings), [walk], slack=2)
    analysed.clear()
    nothing = vidkit.detect_motion(quiet, skim_seconds=2, watch=[130, 0, 160, 90])
    assert (nothing.verdict, spans(nothing)) == ("doubtful", [])
    assert len(analysed) < 30


def test_a_skim_scans_what_was_patched(shared):
    with pytest.warns(vidkit.errors.VidkitWarning, match="damaged"):
        motion = vidkit.detect_motion(shared / "faults/motion/one_packet_lost.mp4", skim_seconds=2)
    [event] = motion.events
    assert (event.start_seconds, event.end_seconds) == pytest.approx((12.5, 17), abs=0.5)


@pytest.mark.parametrize(
    ("fps", "every", "seconds", "looks"),
    [
        (30, 60, 2, [0, 60, 120, 180, 199]),
        (30000 / 1001, 60, 2, [0, 60, 120, 180, 199]),
        (30, 60, 3, [0, 60, 120, 180, 199]),
        (30, 150, 2, [0, 60, 120, 150, 199]),
        (0.1, 60, 2, list(range(200))),
    ],
)
def test_looks_fall_on_keyframes_where_those_are_near_enough(fps, every, seconds, looks):
    info = vidkit.VideoInfo.at_constant_rate(
        name="a", frame_count=200, fps=fps, height=9, width=9, keyframes=np.arange(0, 200, every)
    )
    assert _skimmed_indices(info, range(200), seconds) == looks
