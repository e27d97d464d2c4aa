"""What real cameras add to their pictures, and a real card."""

import cv2
import numpy as np
import pytest

import vidkit
from tests.motion import clips
from tests.motion.footage import table
from tests.workbench.cells import Notebook
from vidkit.jobs.motion import MotionJob

#: The occupied clips that score lowest. All of them take half a minute.
HARD_CLIPS = [
    *("rfmanz-yard_night_50.mp4", "rfmanz-yard_night_6.mp4", "i2r-curtain_curtain_87.mp4"),
    *("goualougo-31_FID_31_Abe.avi", "grumeti-K38_09190048_H.avi", "bwi-A3_PICT0146_f.avi"),
]


def date_card(frame, t):
    if t < 0.4:
        frame[:] = cv2.putText(
            np.zeros(frame.shape, np.uint8), "2026-05-01", (120, 140), 0, 1, (255,) * 3, 2
        )


def dark_start(frame, t):
    frame *= np.interp(t, [0.3, 0.5], [0.1, 1])


def exposure_ramp(frame, t):
    frame *= np.interp(t, [0, 5], [1.9, 1])


@pytest.mark.parametrize("opening", [date_card, dark_start, exposure_ramp])
@pytest.mark.parametrize("seed", [0, 1], ids=["day", "night"])
def test_an_opening_is_no_event_and_hides_no_animal_of_the_first_second(tmp_path, opening, seed):
    clip = clips.Clip(seed, seconds=6)
    assert not vidkit.detect_motion(clip.write(tmp_path / "vacant.mp4", opening)).events
    animal = clip.animal(70, -45)
    draw = clips.both(lambda frame, t: animal(frame, 380 + 150 * t, 170), opening)
    motion = vidkit.detect_motion(clip.write(tmp_path / "occupied.mp4", draw))
    seen = [each for each in motion.events + motion.doubts if each.tracks]
    assert any(each.start_seconds < 1 and each.box[0] > 300 for each in seen), motion.reason


@pytest.mark.parametrize(("fps", "seconds", "skim"), [(10, 8, 0), (1, 40, 0), (5, 20, 2)])
@pytest.mark.parametrize("baseline", [20, 262], ids=["top", "bottom"])
def test_a_burnt_in_clock_is_no_event(tmp_path, fps, seconds, skim, baseline):
    def draw(frame, t):
        text = f"2026-12-31 23:59:{56 + int(t)}" if t < 4 else f"2027-01-01 00:00:{int(t) - 4:02}"
        ink = cv2.putText(np.zeros(frame.shape, np.uint8), text, (8, baseline), 0, 0.5, (1,) * 3)
        frame[ink > 0] = 255

    clip = clips.Clip(1, seconds=seconds)
    clip.fps = fps
    motion = vidkit.detect_motion(clip.write(tmp_path / "a.mp4", draw), skim_seconds=skim)
    assert not motion.events
    assert not motion.doubts


@pytest.mark.slow
@pytest.mark.parametrize("name", HARD_CLIPS)
def test_no_occupied_real_clip_is_empty(shared, name):
    assert vidkit.detect_motion(shared / "real/card/clips" / name).verdict != "empty"


@pytest.mark.slow
def test_no_occupied_real_burst_is_empty(shared):
    card = shared / "real/card"
    occupied = {
        card / "photos" / r["file"] for r in table(card / "photos.csv") if r["label"] == "occupied"
    }
    job, entries = (
        MotionJob(),
        Notebook("motion", source=str(card / "photos")).panel.settings.entries(),
    )
    bursts = [each for each in entries if occupied & {*each.place.photos()}]
    assert {photo for each in bursts for photo in each.place.photos()} >= occupied
    assert [each.key for each in bursts if job.run(each).verdict == "empty"] == []
