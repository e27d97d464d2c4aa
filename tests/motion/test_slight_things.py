"""Subjects that barely show, and the light and shake that look like them."""

import cv2
import numpy as np
import pytest

import vidkit
from tests.motion import clips, weather
from vidkit.jobs.motion import MotionJob
from vidkit.jobs.motion.judging import Judge, Ruling
from vidkit.jobs.motion.objects import Blob, Look, Scene
from vidkit.jobs.motion.outlines import outlines, softened
from vidkit.jobs.motion.tracking import Tracker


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


@pytest.mark.parametrize(
    ("kind", "remedy", "setting"),
    [
        (entering_at_the_end, "min_event_seconds=0", {"min_event_seconds": 0}),
        (nodding_in_noise, "higher sensitivity", {"sensitivity": "high"}),
    ],
)
def test_a_slight_subject_is_doubted_and_the_remedy_shows_it(tmp_path, kind, remedy, setting):
    path = clips.record(tmp_path / "a.mp4", kind, 2)
    motion = vidkit.detect_motion(path)
    assert motion.verdict == "doubtful"
    assert remedy in motion.reason
    assert vidkit.detect_motion(path, sensitivity="low").verdict == "doubtful"
    assert vidkit.detect_motion(path, **setting).verdict == "motion"


def test_a_rocking_camera_is_empty(tmp_path):
    assert vidkit.detect_motion(clips.record(tmp_path / "a.mp4", rocking, 0)).verdict == "empty"


@pytest.mark.parametrize("sunlit", [True, False])
def test_sunlight_on_rough_ground_has_no_outline(sunlit):
    ground = np.uint8(
        80 + 20 * weather.texture(np.random.default_rng(0), 6)[..., None].repeat(3, 2)
    )
    patch = cv2.circle(np.zeros(ground.shape[:2], np.uint8), (200, 130), 70, 255, -1)
    fade = cv2.blur(cv2.dilate(patch, np.ones((31, 31))), (31, 31))[..., None] / 255
    frame = np.uint8(ground * (1 - fade) + 1.6 * fade * (ground if sunlit else ground[::-1]))
    look = Look(frame, Scene(ground), softened(frame))
    blob = look.measured(outlines(patch, 1)[0], 0 * patch, solid=True, moving=True)
    assert (blob.light, blob.outlined) == (sunlit, not sunlit)


@pytest.mark.parametrize(
    ("frames", "places", "noticed"),
    [
        (7, range(7), True),
        (7, (3, 6, 0, 4, 1, 5, 2), False),
        (14, (3, 6, 0, 4, 1, 5, 2), True),
    ],
    ids=["along a line", "here and there", "each going far"],
)
def test_glimpses_of_one_subject_are_not_clutter(frames, places, noticed):
    def blob(x, y, side):
        looks = dict.fromkeys(("outlined", "restless", "brighter", "glint", "light"), False)
        return Blob((x, y, x + side, y + side), side**2, side > 2, True, novelty=0, **looks)

    tracker, trails = Tracker(Judge(MotionJob(), (320, 180))), []
    for number in range(21 * len(places)):
        glimpse, step = divmod(number, 21)
        blobs = [blob(number * 97 % 310, 30, 2)]
        blobs += [blob(20 + 30 * places[glimpse] + 2 * step, 100, 10)] * (step < frames)
        trails += tracker.follow(number, number / 15, (number + 1) / 15, blobs)
    # The first few have too few others to be compared with.
    later = [each for each in trails + tracker.finish() if each.evidence.start_seconds > 4]
    assert any(each.ruling is not Ruling.NOTHING for each in later) == noticed
