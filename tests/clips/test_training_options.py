"""Random scales, bytes, the sampler and transform for vision-language models, and JPEGs."""

import json
import shutil

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import vidkit
from tests.clips.fakes import WHOLE_FRAME, choose
from tests.clips.test_transforms import apply, noise
from vidkit.errors import OptionError
from vidkit.testing import check_transform, read_number

SCALES = [{"crop": "random_resized"}, {"crop": "random", "max_short_side": 90}]


@pytest.mark.parametrize("options", SCALES)
@pytest.mark.parametrize("size", [(60, 200), (240, 150)])
def test_a_random_scale_cuts_the_region_that_it_reports(options, size):
    options = options | {"short_side": 60, "crop_size": 48, "dtype": "uint8"}
    y, x = np.mgrid[: size[0], : size[1]].astype(np.uint8)
    transform, widths = vidkit.transform("resize_crop", **options), set()
    check_transform(transform)
    for seed in range(12):
        clip = apply(np.dstack([x, y, x])[None], seed=seed, **options)
        [region] = transform.regions(*size, np.random.default_rng(seed))
        assert clip.shape == (3, 1, 48, 48)
        seen = [*clip[:2, 0, 0, 0], *clip[:2, 0, -1, -1]]
        np.testing.assert_allclose(seen, region, atol=3.5)
        widths.add(round(region[2] - region[0]))
    assert len(widths) > 5


def test_random_resized_boxes_are_spread_as_torchvisions_are():
    crop = pytest.importorskip("torchvision.transforms").RandomResizedCrop
    torch = pytest.importorskip("torch")
    torch.manual_seed(0)
    image, rng = torch.zeros(3, 256, 455), np.random.default_rng(0)
    theirs = np.array([crop.get_params(image, (0.08, 1), (3 / 4, 4 / 3)) for _ in range(1500)])
    transform = vidkit.transform("resize_crop", crop="random_resized")
    left, top, right, bottom = np.array([transform.regions(256, 455, rng)[0] for _ in theirs]).T
    ours = np.array([top, left, bottom - top, right - left]).T
    for measure in (np.mean, np.std):
        np.testing.assert_allclose(measure(ours, axis=0), measure(theirs, axis=0), rtol=0.08)


def test_bytes_are_the_floats_before_scaling(numbered, tmp_path):
    floats = vidkit.sample_clips(numbered, transform=WHOLE_FRAME)
    clips = vidkit.sample_clips(numbered, transform=WHOLE_FRAME | {"dtype": "uint8"})
    np.testing.assert_array_equal(clips.data / np.float32(255), floats.data)
    np.testing.assert_array_equal(clips.pixels(), floats.pixels())
    assert np.load(clips.save(tmp_path / "a.npz"))["data"].dtype == np.uint8


@pytest.mark.parametrize(
    ("make", "name", "options"),
    [
        (vidkit.transform, "resize_crop", {"max_short_side": 255}),
        (vidkit.transform, "resize_crop", {"max_short_side": 320, "crop": "none"}),
        (vidkit.transform, "resize_crop", {"area": (0.9, 0.5)}),
        (vidkit.transform, "pixel_budget", {"max_pixels": 700}),
        (vidkit.sampler, "rate", {"max_frames": 5, "min_frames": 5}),
    ],
)
def test_options_that_cannot_hold_are_refused(make, name, options):
    with pytest.raises(OptionError, match=next(iter(options))):
        make(name, **options)


def test_rate_keeps_within_its_limits():
    assert choose("rate", 91) == [[0, 18, 36, 54, 72, 90]]
    assert choose("rate", 2) == [[0, 0, 1, 1]]
    assert len(choose("rate", 10**6, max_frames=33)[0]) == 32
    assert len(choose("rate", 30, min_frames=5)[0]) == 6


@given(st.integers(1, 300), st.integers(1, 300), st.integers(64, 20_000), st.booleans())
@settings(max_examples=60)
def test_a_pixel_budget_holds_at_any_shape(height, width, budget, is_total):
    limit = {"total_pixels": 2 * budget} if is_total else {"max_pixels": budget}
    _, _, down, across = apply(noise(height, width), "pixel_budget", multiple=8, **limit).shape
    assert down * across <= budget
    assert down % 8 == across % 8 == 0
    scale = min(1, (budget / height / width) ** 0.5)
    if min(height, width) * scale >= 8:
        np.testing.assert_allclose([down, across], [height * scale, width * scale], atol=8)


def test_small_frames_grow_to_min_pixels():
    assert apply(noise(30, 60), "pixel_budget", min_pixels=5000).shape[2:] == (56, 112)


def test_jpegs_and_their_list_are_laid_out_for_mmaction2(numbered, tmp_path):
    sampler = {"name": "strided", "clips": 2, "frames_per_clip": 3}
    job = {"name": "clips", "sampler": sampler, "transform": WHOLE_FRAME, "save_as": "jpeg"}
    rows = [vidkit.Entry(numbered, labels=["swim"])]
    [folder] = vidkit.run_batch(job, rows, tmp_path, workers=1).outputs
    assert (tmp_path / "rawframes-classes.txt").read_text() == "swim\n"
    lines = (tmp_path / "rawframes.txt").read_text().splitlines()
    used = json.loads((folder / "clips.json").read_text())["indices"]
    for line, indices in zip(lines, used, strict=True):
        name, count, label = line.split()
        files = [tmp_path / name / f"img_{n:05}.jpg" for n in range(1, int(count) + 1)]
        assert ([read_number(cv2.imread(str(each))) for each in files], label) == (indices, "0")
    again = vidkit.run_batch(job, rows, tmp_path)
    assert again.already_done
    assert "spaces" not in again.report.summary()
    spaced = vidkit.run_batch(job, shutil.copy(numbered, tmp_path / "a b.mp4"), tmp_path, workers=1)
    assert "spaces, such as 'a b.mp4.rawframes'" in spaced.report.summary()
