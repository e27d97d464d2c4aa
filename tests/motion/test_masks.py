"""The default masks, on the things that go wrong in front of real cameras."""

from pathlib import Path

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import vidkit
from tests.motion import scenes
from tests.motion.checks import f_measure
from vidkit.demo import scene as street
from vidkit.jobs.motion import MotionJob
from vidkit.jobs.motion.change import median
from vidkit.jobs.motion.cleanup import majority
from vidkit.jobs.motion.foreground import Segmenter, source_masks
from vidkit.jobs.motion.lighting import View
from vidkit.jobs.motion.reading import read
from vidkit.sources.entry import as_entry
from vidkit.testing import write_video

RELEASED = Path(__file__).parents[1] / "released/0.1.0/motion/walk.mp4.motion"


def all_masks(source, **settings):
    return np.array(list(vidkit.foreground_masks(source, **settings)))


def boxes_on(ground, count, boxes):
    """Frames of `ground()` with `boxes(index)`, each (left, top, width, height, colour)."""
    rng = np.random.default_rng(0)
    for index in range(count):
        frame, truth = np.zeros((180, 320, 3)) + ground(), np.zeros((180, 320), bool)
        for left, top, width, height, colour in boxes(index):
            box = np.s_[max(top, 0) : max(top + height, 0), max(left, 0) : max(left + width, 0)]
            frame[box], truth[box] = colour, True
        yield (frame + rng.normal(0, 2, (180, 320, 1))).clip(0, 255).astype(np.uint8), truth


@pytest.mark.parametrize(
    ("scene", "least_f"),
    [
        (scenes.pausing, 0.9),
        (lambda: scenes.pausing(arrives=5, pause=200), 0.9),
        (scenes.slow, 0.9),
        (scenes.waving_tree, 0.88),
        (scenes.long_shadow, 0.85),
        (scenes.clouds, 0.88),
        (scenes.night, 0.8),
        (scenes.in_view_from_the_start, 0.88),
    ],
    ids=["pause", "early pause", "slow", "tree", "shadow", "clouds", "night", "from the start"],
)
def test_masks_are_right(recorded, scene, least_f):
    path, truths = recorded(scene())
    assert f_measure(vidkit.foreground_masks(path), truths) >= least_f


def test_rippling_water_does_not_absorb_a_slow_boat(recorded):
    rng = np.random.default_rng(1)

    def water():
        return cv2.resize(rng.normal(0, 30, (90, 80)), (320, 180))[..., None] + (140, 165, 190)

    def boat(index):
        return [(2 * index - 360, 80, 160, 24, (140, 40, 60))]

    path, truths = recorded(boxes_on(water, 240, boat))
    assert f_measure(vidkit.foreground_masks(path, learn_seconds=4), truths) >= 0.9


def test_heavy_traffic_is_not_taken_for_flicker(recorded):
    def cars(index):
        return [
            (left, (9 * index + left) % 100 + lap + 8 * band, 50, 8, shade)
            for left in (30, 90, 150, 210)
            for lap in (-100, 0, 100)
            for band, shade in enumerate((70, 160, 120, 60, 150, 70))
        ]

    path, truths = recorded(boxes_on(lambda: (135, 125, 115), 400, cars))
    assert f_measure(all_masks(path)[300:], truths[300:]) >= 0.9


@pytest.mark.parametrize("lead_in", ["card", "dark"])
def test_a_card_or_a_dark_start_is_not_taken_for_the_scene(recorded, lead_in):
    def film():
        for index, (frame, truth) in enumerate(scenes.in_view_from_the_start()):
            if index >= 12:
                yield frame, truth
            else:
                start = frame // 8 if lead_in == "dark" else np.zeros_like(frame)
                yield cv2.putText(start, "12-25", (90, 90), 0, 1, (255,) * 3), truth & False

    path, truths = recorded(film())
    masks = all_masks(path)
    assert not masks[:12].any()
    assert f_measure(masks[12:30], truths[12:30]) >= 0.88


@pytest.mark.parametrize(
    "subject", [(6, 6, (220, 60, 40)), (30, 20, (105, 105, 105))], ids=["small", "grey as a shadow"]
)
def test_a_subject_that_stays_still_stays_in_the_mask(recorded, subject):
    path, truths = recorded(boxes_on(lambda: 140, 200, lambda i: [(150, 90, *subject)] * (i > 50)))
    assert f_measure(all_masks(path, learn_seconds=1)[150:], truths[150:]) >= 0.75


def test_a_car_that_leaves_leaves_no_ghost(recorded):
    def shapes(index):
        return street.car(np.interp(index, [280, 330], [300, -100]), ground=338)

    assert not all_masks(recorded(scenes.film(400, shapes))[0])[335:].any()


@pytest.mark.parametrize("step", [1, 5])
def test_a_cut_is_a_new_scene_as_soon_when_frames_are_left_out(recorded, step):
    elsewhere = np.ascontiguousarray(scenes.backdrop()[::-1, ::-1])
    path, _ = recorded(scenes.film(100, scene=lambda i: scenes.backdrop() if i < 60 else elsewhere))
    with vidkit.open(path) as video:
        segmenter = Segmenter(MotionJob(), video.info)
        segmenter.study(read(video, range(0, 100, 4), segmenter.window))
        excerpt = read(video, range(0, 100, step), segmenter.window)
    masks, views = zip(*segmenter.apply(excerpt, [step] * (100 // step)), strict=True)
    assert views[60 // step] is View.COVERED
    assert views.index(View.NEW) * step == pytest.approx(70, abs=step)
    assert not np.any(masks)


@pytest.mark.parametrize("subtractor", ["consensus", "mog2"])
def test_resuming_gives_the_masks_of_never_stopping(tmp_path, subtractor):
    film = scenes.film(120, lambda i: scenes.crossing(i, 40, 110), light=lambda i: 1 - i / 500)
    frames = [frame for frame, _ in film]
    for name, part in {"whole": frames, "first": frames[:53], "second": frames[53:]}.items():
        write_video(tmp_path / f"{name}.avi", part, codec="rawvideo", pixel_format="bgr24")
    settings = {"learn_seconds": 1, "subtractor": subtractor}
    list(source_masks(MotionJob(**settings), as_entry(tmp_path / "first.avi"), None, tmp_path))
    resumed = all_masks(tmp_path / "second.avi", resume=tmp_path, **settings)
    assert np.array_equal(resumed, all_masks(tmp_path / "whole.avi", **settings)[53:])


def test_a_released_folder_resumes(tmp_path):
    frames = np.stack([cv2.imread(str(RELEASED / "background.png"))[..., ::-1]] * 20)
    frames[10:, 10:30, 10:30] = 255, 0, 255
    path = write_video(tmp_path / "a.mkv", frames, codec="ffv1", pixel_format="bgr0")
    masks = all_masks(path, resume=RELEASED)
    assert masks.any(axis=(1, 2)).tolist() == [False] * 10 + [True] * 10


def test_a_consensus_model_of_version_1_resumes(tmp_path):
    frames = np.stack([frame for frame, _ in scenes.film(60, lambda i: scenes.crossing(i, 40, 80))])
    model = vidkit.subtractor("consensus").start()
    model.apply_many(frames[:40])
    model.save(tmp_path / "new.npz")
    with np.load(tmp_path / "new.npz") as new:
        np.savez(tmp_path / "old.npz", **{**new, "version": 1, "known": new["known"][:, :16]})
    resumed = vidkit.subtractor("consensus").resume(tmp_path / "old.npz")
    found, expected = (each.apply_many(frames[40:]) == 255 for each in (resumed, model))
    assert f_measure(found, expected) > 0.98


def test_clean_up_settings(tmp_path):
    frames = np.full((30, 120, 160, 3), 60, np.uint8)
    cv2.circle(frames[20], (60, 60), 40, (250, 250, 250), 10)
    frames[20, 10:20, 130:140] = frames[20, 10:20, 143:153] = frames[20, 100:102, 140:142] = 250
    path = write_video(tmp_path / "a.mkv", frames, codec="ffv1", pixel_format="bgr0")

    def found(**settings):
        mask = all_masks(path, **settings)[20]
        places = {"hole": (60, 60), "square": (15, 135), "gap": (15, 141), "dot": (100, 140)}
        return {name for name, place in places.items() if mask[place]}

    assert found() == {"hole", "square", "gap"}
    assert found(fill_holes=False) == {"square", "gap"}
    assert found(closing_pixels=0) == {"hole", "square"}
    assert found(min_object_percent=2) == {"hole"}
    assert found(smoothing_pixels=0, min_object_percent=0) == {"hole", "square", "gap", "dot"}


@given(arrays(np.uint8, st.tuples(st.sampled_from([1, 3, 7, 23]), st.just(5))))
def test_the_quick_median_is_numpy_s(frames):
    assert np.array_equal(median(list(frames)), np.median(frames, axis=0))


@pytest.mark.parametrize("side", [1, 3, 5, 9])
def test_smoothing_is_a_median(side):
    mask = np.random.default_rng(0).choice(np.uint8([0, 255]), (60, 60))
    assert np.array_equal(majority(mask, side)[5:-5, 5:-5], cv2.medianBlur(mask, side)[5:-5, 5:-5])
