"""Subjects that barely show, and the light and shake that look like them."""

import cv2
import numpy as np
import pytest

import vidkit
from tests.motion import clips, weather
from vidkit.testing import write_video


def roughen(clip):
    """Give the ground so many edges of its own that a subject has no outline on it."""
    clip.scene += 28 * weather.texture(clip.rng, 6)[..., None]


def entering_at_the_end(clip):
    roughen(clip)
    animal = clip.animal(40, 10)
    return lambda frame, t: animal(frame, np.interp(t, [7.4, 8], [-28, -8]), 170)


def nodding_in_noise(clip):
    clip.grain *= 7 / clip.grain.std()
    animal = clip.animal(50, 24)
    return lambda frame, t: animal(frame, 200, 150, 0.3 * np.exp(-4 * (t - 3) ** 2))


def rocking(clip):
    roughen(clip)

    def draw(frame, t):
        shift = np.float32([[1, 0, 2 * np.sin(2 * t)], [0, 1, np.sin(3 * t)]])
        frame[:] = cv2.warpAffine(frame, shift, frame.shape[1::-1], borderMode=cv2.BORDER_REFLECT)

    return draw


def test_a_subject_that_enters_at_the_end_is_doubted_and_brief_events_show_it(tmp_path):
    path = clips.record(tmp_path / "a.mp4", entering_at_the_end, 2)
    assert vidkit.detect_motion(path).verdict == "doubtful"
    assert vidkit.detect_motion(path, min_event_seconds=0).verdict == "motion"


@pytest.mark.parametrize(
    ("kind", "seed"), [(nodding_in_noise, 2), (clips.herd, 0), (clips.resting, 100222)]
)
def test_a_subject_that_only_stirs_is_not_empty(tmp_path, kind, seed):
    assert vidkit.detect_motion(clips.record(tmp_path / "a.mp4", kind, seed)).verdict != "empty"


def test_a_rocking_camera_is_empty(tmp_path):
    assert vidkit.detect_motion(clips.record(tmp_path / "a.mp4", rocking, 0)).verdict == "empty"


def test_sunlight_that_comes_on_rough_ground_is_no_event(tmp_path):
    def sunlight(clip):
        roughen(clip)
        patch = cv2.circle(np.zeros(clip.scene.shape[:2], np.float32), (200, 130), 85, 1, -1)
        patch = cv2.blur(patch, (31, 31))[..., None]
        return lambda frame, t: np.multiply(
            frame, 1 + patch * np.interp(t, [3, 4], [0, 0.6]), frame
        )

    assert not vidkit.detect_motion(clips.record(tmp_path / "a.mp4", sunlight, 0)).events


def blotches(seed, level, spread):
    pattern = level + spread * weather.texture(np.random.default_rng(seed), 6)
    return np.uint8(pattern.clip(0, 255))[..., None].repeat(3, axis=2)


@pytest.mark.parametrize("count", [1, 3, 7])
def test_a_pass_that_fills_the_view_at_once_is_not_empty(tmp_path, count):
    frames = (
        [blotches(0, 120, 30)] * 40 + [blotches(1, 70, 6)] * count + [blotches(0, 120, 30)] * 30
    )
    assert vidkit.detect_motion(write_video(tmp_path / "a.mp4", frames, fps=25)).verdict != "empty"


def test_a_subject_that_covers_a_small_watched_box_is_not_taken_for_exposure(tmp_path):
    frames = np.stack([blotches(0, 120, 30)] * 70)
    for step, left in enumerate(range(0, 480, 75)):
        frames[30 + step, 30:240, left : left + 220] = 60
    path = write_video(tmp_path / "a.mp4", frames, fps=25)
    assert vidkit.detect_motion(path, watch=[230, 110, 270, 150]).verdict != "empty"


def test_darkness_in_a_tiny_watched_box_and_a_very_short_clip_are_doubtful(tmp_path):
    dark = write_video(tmp_path / "a.mp4", np.zeros((30, 180, 320, 3), np.uint8), fps=25)
    assert "too dark" in vidkit.detect_motion(dark, watch=[153, 73, 159, 79]).reason
    short = write_video(tmp_path / "b.mp4", [blotches(0, 120, 30)] * 6, fps=25)
    assert "too few frames" in vidkit.detect_motion(short).reason
