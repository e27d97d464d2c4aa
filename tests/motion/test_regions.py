import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import vidkit
from tests.interpreter import run_python
from tests.jobs import job_class
from vidkit.errors import OptionError
from vidkit.jobs.motion.regions import region_map
from vidkit.testing import numbered_video

MotionJob = job_class("motion")
BOX = ((10, 20), (30, 20), (30, 40), (10, 40))


@pytest.mark.parametrize(
    "typed",
    [
        [10, 20, 30, 40],
        [[10, 20, 30, 40]],
        BOX,
        [BOX],
        np.array(BOX),
        "10,20,30,40",
        "[10, 20, 30, 40]",
        "010,020,030,040\r\n",
        "(10,20), (30,20), (30,40), (10,40)",
        "[[[10,20],[30,20],[30,40],[10,40]]]",
    ],
)
def test_every_spelling_gives_the_same_polygon(typed):
    job = MotionJob(watch=typed)
    assert job.watch == (BOX,)
    assert MotionJob.from_parameters(job.parameters()) == job


def settings_from(folder, *flags):
    numbered_video(folder / "a.mp4", 3)
    run_python(["-m", "vidkit", "motion", "a.mp4", "--out", "out", *flags], folder)
    return vidkit.load_result(folder / "out/a.mp4.motion").job


def test_zeros_in_front_change_no_number_in_a_flag(tmp_path):
    job = settings_from(tmp_path, "--watch", "[[010,020],[030,020],[030,040],[010,040]]")
    assert job.watch == (BOX,)


def test_repeated_regions_add_up(tmp_path):
    job = settings_from(tmp_path, "--ignore", "0,0,9,9", "--ignore", "[5,5,20,20], [30,30,40,40]")
    assert job == MotionJob(ignore=[[0, 0, 9, 9], [5, 5, 20, 20], [30, 30, 40, 40]])


@pytest.mark.parametrize("nothing", [None, "", "[]", []])
def test_no_region(nothing):
    assert MotionJob(ignore=nothing).ignore == ()


def test_boxes_and_polygons_mix():
    job = MotionJob(ignore="[10,20,30,40], [[0,0],[9,0],[0,9]]")
    assert job.ignore == (BOX, ((0, 0), (9, 0), (0, 9)))


@pytest.mark.parametrize(
    ("typed", "advice"),
    [
        ("mask.png", "watch_image"),
        ("[[1, 2]", "Give a box"),
        ([[1, 2], [3, 4]], "Give a box"),
        ([100, 100, 50, 50], "not a corner and a size"),
        ("0,0,1:10,40", "Give a box"),
        ("[Infinity, 0, 5, 5]", "must be numbers"),
        ([0, 0, 1e9, 5], "100,000"),
        ([0, 0, float("nan"), 5], "100,000"),
        ([[0, 0], [5, 5], [9, 9]], "no area"),
    ],
)
def test_a_bad_region_is_explained(typed, advice):
    with pytest.raises(OptionError, match=advice) as caught:
        MotionJob(watch=typed)
    assert caught.value.option == "watch"


@given(st.text("[](){},:.-&*! 019e", max_size=30))
def test_any_text_is_a_region_or_a_clear_error(text):
    try:
        assert all(len(polygon) >= 3 for polygon in MotionJob(watch=text).watch)
    except OptionError as error:
        assert error.option == "watch"  # noqa: PT017


@pytest.mark.parametrize("scale", [1, 2])
def test_a_box_covers_exactly_its_pixels(scale):
    expected = np.zeros((60 // scale, 80 // scale), bool)
    expected[20 // scale : 40 // scale, 10 // scale : 30 // scale] = True
    drawn = region_map("watch", [BOX], None, (80, 60), (80 // scale, 60 // scale))
    assert np.array_equal(drawn > 0, expected)


def test_polygons_and_images_watch_and_ignore_alike(two_walks, tmp_path):
    left = np.zeros((180, 320), np.uint8)
    left[:, :100] = 255
    Image.fromarray(left).save(tmp_path / "left.png")
    clear = np.dstack([np.full_like(left, 255)] * 3 + [~left])
    Image.fromarray(clear).resize((640, 360), 0).save(tmp_path / "right.png")

    def masks(**regions):
        return np.array(list(vidkit.foreground_masks(two_walks, **regions)))

    watched = masks(watch=[0, 0, 100, 180])
    assert watched[:, :, :100].any()
    assert not watched[:, :, 100:].any()
    assert np.array_equal(masks(watch_image=tmp_path / "left.png"), watched)
    ignored = masks(ignore=[100, 0, 320, 180])
    assert (ignored != watched).sum() < 0.02 * watched.sum()
    assert np.array_equal(masks(ignore_image=tmp_path / "right.png"), ignored)


def test_regions_are_in_source_pixels_at_a_reduced_size(two_walks):
    motion = vidkit.detect_motion(two_walks, watch=[200, 0, 320, 180], max_side_pixels=160)
    assert motion.events[0].box[::2] == (200, 320)


def test_regions_that_cannot_be_meant_are_refused(two_walks, tmp_path):
    Image.new("L", (100, 100), 255).save(tmp_path / "square.png")
    Image.new("L", (320, 180)).save(tmp_path / "black.png")
    (tmp_path / "text.png").write_text("not an image")
    for regions, message in [
        ({"watch": [400, 0, 500, 100]}, "outside"),
        ({"ignore": [400, 0, 500, 100]}, "outside"),
        ({"ignore": [0, 0, 320, 180]}, "nothing"),
        ({"ignore": [0.1, 0.1, 0.5, 0.5]}, "fractions"),
        ({"watch_image": tmp_path / "square.png"}, "100x100"),
        ({"watch_image": tmp_path / "black.png"}, "all black"),
        ({"ignore_image": tmp_path / "text.png"}, "cannot be read"),
        ({"ignore_image": tmp_path / "absent.png"}, "does not exist"),
    ]:
        with pytest.raises(OptionError, match=message):
            vidkit.detect_motion(two_walks, **regions)
