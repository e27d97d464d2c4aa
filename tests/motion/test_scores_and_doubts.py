"""One score gives the verdict, and no doubt is hidden."""

import json

import numpy as np
import pytest
from PIL import Image

import vidkit
from tests.motion.footage import table
from vidkit.testing import write_video

VERDICTS = ["empty", "doubtful", "motion"]
WALK = (range(10, 40), 10, 10, 3, 16, 20)
GLIMPSE = ([25], 100, 60, 0, 12, 35)


def record(path, *visits):
    """Each visit is a square's frames, left, top, pixels a frame, side and grey level."""
    frames = np.random.default_rng(0).integers(108, 113, (50, 90, 160, 1), np.uint8).repeat(3, 3)
    for numbers, left, top, speed, side, level in visits:
        for step, number in enumerate(numbers):
            frames[number, top : top + side, left + int(speed * step) :][:, :side] = level
    path.parent.mkdir(exist_ok=True)
    return write_video(path, frames, fps=10, options={"preset": "ultrafast", "crf": "16"})


def verdict_by_score(motion):
    return VERDICTS[sum(motion.score >= least for least in motion.job.thresholds)]


@pytest.fixture(scope="module")
def review(tmp_path_factory):
    folder = tmp_path_factory.mktemp("scores")
    for name, visits in {"empty": [], "doubtful": [GLIMPSE], "motion": [WALK, GLIMPSE]}.items():
        record(folder / f"card/{name}.mp4", *visits)
    assert vidkit.run_batch("motion", folder / "card", folder / "out", workers=1, progress=False).ok
    return folder / "out"


@pytest.mark.parametrize("verdict", VERDICTS)
def test_scores_agree_with_the_verdict_and_the_tables(review, verdict):
    motion = vidkit.load_result(review / f"{verdict}.mp4.motion")
    assert motion.verdict == verdict_by_score(motion) == verdict
    doubt, least = motion.job.thresholds
    assert 0 <= motion.score <= 1
    assert all(least <= each.score <= motion.score for each in motion.events + motion.tracks)
    assert all(doubt <= each.score < least for each in motion.doubts or ())
    for name, found in ("sources", [motion]), ("events", motion.events), ("doubts", motion.doubts):
        rows = [row for row in table(review / f"{name}.csv") if row["source"] == f"{verdict}.mp4"]
        scores = [each.score for each in found]
        assert [float(row["score"]) for row in rows] == pytest.approx(scores, abs=1e-3)


@pytest.mark.parametrize("settings", [{"skim_seconds": 2}, {"end_seconds": 3}])
def test_what_was_not_all_seen_has_the_score_of_a_doubt(tmp_path, settings):
    motion = vidkit.detect_motion(record(tmp_path / "a.mp4"), **settings)
    assert motion.verdict == verdict_by_score(motion) == "doubtful"


def test_a_doubt_is_listed_while_an_event_goes_on_elsewhere(review):
    folder = review / "motion.mp4.motion"
    motion = vidkit.load_result(folder)
    [event], [doubt] = motion.events, motion.doubts
    assert event.start_seconds < doubt.start_seconds == pytest.approx(2.5)
    assert doubt.end_seconds < event.end_seconds
    assert doubt.box == pytest.approx((100, 60, 112, 72), abs=2)
    assert "0:02.50, bottom" in doubt.reason

    [stored] = json.loads((folder / "events.json").read_text())["doubts"]
    [row] = (each for each in table(review / "doubts.csv") if each["source"] == "motion.mp4")
    assert stored["start_seconds"] == float(row["start_seconds"]) == doubt.start_seconds
    sides = [int(row[side]) for side in ("left", "top", "right", "bottom")]
    assert stored["box"] == sides == list(doubt.box)
    assert stored["score"] == doubt.score
    assert folder / stored["thumbnail"] == review / row["thumbnail"]
    with Image.open(review / row["thumbnail"]) as picture:
        assert picture.getpixel((106, 66))[1] < 60


@pytest.mark.parametrize("seed", range(12))
def test_a_higher_sensitivity_never_makes_a_source_empty(tmp_path, seed):
    rng = np.random.default_rng(seed)
    first, count, left, top, side, level = rng.integers(
        (0, 1, 0, 0, 3, 40), (40, 8, 90, 70, 14, 100)
    )
    visit = range(first, first + count), left, top, rng.uniform(0, 3), side, level
    path = record(tmp_path / "a.mp4", visit)
    results = [
        vidkit.detect_motion(path, sensitivity=each, max_side_pixels=80)
        for each in ("low", "normal", "high", "highest")
    ]
    is_kept = [each.verdict != "empty" for each in results]
    assert is_kept == sorted(is_kept)
    assert [each.verdict for each in results] == [*map(verdict_by_score, results)]
