from contextlib import suppress

import cv2
import numpy as np
import pytest

from tests.decoders.awkward import KINDS
from vidkit.compat import VideoCapture
from vidkit.errors import DamagedFrameError, SourceError, VidkitWarning
from vidkit.testing import read_number

FACTS = "FRAME_COUNT FRAME_WIDTH FRAME_HEIGHT FPS FOURCC ORIENTATION_META CONVERT_RGB BACKEND"


def use(capture):
    """The frames, and the numbers, that a program that was written for OpenCV sees."""
    frames, seen = [], [capture.get(getattr(cv2, f"CAP_PROP_{name}")) for name in FACTS.split()]

    def note(result):
        seen.extend([result[0], capture.get(cv2.CAP_PROP_POS_FRAMES)])
        if result[0]:
            seen.append(capture.get(cv2.CAP_PROP_POS_MSEC))
        frames.append(result[1])

    note(capture.read()), note(capture.read())
    seen.extend([capture.grab(), capture.grab()])
    note(capture.retrieve()), note(capture.retrieve())
    frames_at, milliseconds = cv2.CAP_PROP_POS_FRAMES, cv2.CAP_PROP_POS_MSEC
    for place in [
        (frames_at, 25),
        (milliseconds, 520),
        (milliseconds, 510),
        (frames_at, -4),
        (frames_at, seen[0] - 1),
    ]:
        seen.append(capture.set(*place))
        note(capture.read())
    note(capture.read())
    capture.release()
    return frames, [*seen, capture.isOpened(), capture.read()[0], capture.set(frames_at, 0)]


@pytest.mark.parametrize("name", ["b_frames.mp4", "turned_90.mp4", "motion_jpeg.avi", "vp9.webm"])
def test_a_program_sees_what_it_does_with_opencv(tmp_path, name):
    KINDS[name](path := tmp_path / name)
    (frames, seen), (real_frames, real_seen) = use(VideoCapture(path)), use(cv2.VideoCapture(path))
    assert seen == pytest.approx(real_seen)
    np.testing.assert_equal(frames, real_frames)


def test_frames_are_bgr_and_can_fill_an_array(shared):
    path = shared / "real/videos/R6llTwEh07w.mp4"
    expected = cv2.VideoCapture(path).read()[1]
    target = np.zeros_like(expected)
    assert VideoCapture(path, cv2.CAP_FFMPEG, [cv2.CAP_PROP_N_THREADS, 1]).read(target)[1] is target
    assert np.array_equal(target, expected)


def test_seeking_by_time_is_exact_at_a_variable_rate(tmp_path):
    KINDS["variable_rate.mp4"](path := tmp_path / "a.mp4")
    capture, seen = VideoCapture(path), []
    while (frame := capture.read()[1]) is not None:
        seen.append((capture.get(cv2.CAP_PROP_POS_MSEC), read_number(frame)))
    assert len(seen) == capture.get(cv2.CAP_PROP_FRAME_COUNT) > 20
    for milliseconds, number in seen[::-7]:
        capture.set(cv2.CAP_PROP_POS_MSEC, milliseconds)
        assert read_number(capture.read()[1]) == number


@pytest.mark.filterwarnings("ignore::vidkit.errors.VidkitWarning")
def test_a_lost_frame_is_not_taken_for_the_end(damaged):
    capture, numbers = VideoCapture(damaged), []
    for _ in range(60):
        with suppress(DamagedFrameError):
            numbers.append(read_number(capture.read()[1]))
    assert (20 in numbers, numbers[-1], capture.read()) == (False, 59, (False, None))


def test_a_missing_file_is_not_opened_and_says_why():
    with pytest.warns(VidkitWarning, match=r"missing\.mp4"):
        capture = VideoCapture("missing.mp4")
    assert (capture.isOpened(), capture.read()) == (False, (False, None))
    capture.setExceptionMode(True)
    with pytest.raises(SourceError):
        capture.open("missing.mp4")


def test_what_it_cannot_do_is_an_error(numbered):
    capture = VideoCapture(numbered)
    for call in (
        lambda: VideoCapture(0),
        lambda: VideoCapture(numbered, cv2.CAP_GSTREAMER),
        lambda: VideoCapture(numbered, cv2.CAP_ANY, [cv2.CAP_PROP_FORMAT, -1]),
        lambda: capture.set(cv2.CAP_PROP_CONVERT_RGB, 0),
        lambda: capture.set(cv2.CAP_PROP_ORIENTATION_AUTO, 0),
        lambda: capture.get(cv2.CAP_PROP_FRAME_TYPE),
    ):
        with pytest.raises(NotImplementedError):
            call()
    with pytest.warns(VidkitWarning):
        assert capture.set(cv2.CAP_PROP_FRAME_WIDTH, 64) is False
