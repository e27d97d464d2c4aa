import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

import vidkit
from vidkit.errors import OptionError

SIDES = st.integers(8, 400)
ROUNDING = 1.01 / 255


def noise(height, width, length=2):
    return np.random.default_rng(height).integers(256, size=(length, height, width, 3), dtype="u1")


def apply(frames, name="resize_crop", seed=0, **options):
    return vidkit.transform(name, **options).apply(frames, np.random.default_rng(seed))


def as_tensor(frames):
    return pytest.importorskip("torch").from_numpy(frames).permute(0, 3, 1, 2)


@given(SIDES, SIDES)
@settings(max_examples=30)
def test_r2plus1d_equals_torchvisions_preset(height, width):
    weights = pytest.importorskip("torchvision.models.video").R2Plus1D_18_Weights.KINETICS400_V1
    frames = noise(height, width)
    expected = weights.transforms()(as_tensor(frames) / 255)
    normalized = apply(frames, "r2plus1d", normalize=True)
    assert normalized.dtype == np.float32
    np.testing.assert_allclose(normalized, expected, atol=ROUNDING / 0.216989)


def test_r2plus1d_only_scales_and_crops_by_default():
    frames = noise(128, 171)
    expected = frames[:, 8:120, 30:142].transpose(3, 0, 1, 2) / np.float32(255)
    np.testing.assert_array_equal(apply(frames, "r2plus1d"), expected)


@given(SIDES, SIDES, st.booleans())
@settings(max_examples=40)
def test_resize_crop_equals_torchvisions_steps(height, width, antialias):
    steps = pytest.importorskip("torchvision.transforms.functional")
    frames = noise(height, width)
    resized = steps.resize(as_tensor(frames) / 255, 40, antialias=antialias)
    mean, std = [0.485, 0.456, 0.406], [0.229, 0.224, 0.225]
    expected = steps.normalize(steps.center_crop(resized, 33), mean, std).transpose(0, 1)
    ours = apply(frames, short_side=40, crop_size=33, antialias=antialias)
    np.testing.assert_allclose(ours, expected, atol=1.2 * ROUNDING / min(std))


@pytest.mark.parametrize("upright", [False, True])
def test_three_crops_run_along_the_long_side(upright):
    frames = noise(10, 20)
    expected = np.stack([frames[:, 1:9, left : left + 8] for left in (0, 6, 12)])
    if upright:
        frames, expected = frames.swapaxes(1, 2), expected.swapaxes(2, 3)
    crops = apply(frames, short_side=10, crop_size=8, crop="three", normalize=False)
    np.testing.assert_allclose(crops * 255, np.moveaxis(expected, -1, 1), atol=1e-4)


def test_random_crops_and_flips_reach_every_place_and_hold_for_the_whole_clip():
    y, x = np.indices((4, 5), np.uint8)
    frames = np.stack([np.dstack([x, y, x])] * 3)
    options = {"short_side": 4, "crop_size": 3, "crop": "random", "normalize": False}
    corners = set()
    for seed in range(150):
        clip = (apply(frames, seed=seed, flip=True, **options) * 255).round()
        assert (clip == clip[:, :1]).all()
        corners.add((clip[0, 0, 0, 0], clip[0, 0, 0, -1], clip[1, 0, 0, 0]))
    plain = {(left, left + 2, top) for left in range(3) for top in range(2)}
    assert corners == plain | {(right, left, top) for left, right, top in plain}


@pytest.mark.parametrize("crop", ["center", "three", "random", "none", None])
def test_regions_are_where_the_crops_came_from(crop):
    smooth = np.asarray(
        Image.fromarray(noise(6, 8)[0]).resize((640, 360), Image.Resampling.BICUBIC)
    )
    transform = vidkit.transform("r2plus1d")
    if crop:
        transform = vidkit.transform("resize_crop", crop=crop, crop_size=150, normalize=False)
    crops = transform.apply(smooth[None], np.random.default_rng(3))
    crops = crops.reshape(-1, *crops.shape[-4:])
    regions = transform.regions(360, 640, np.random.default_rng(3))
    for clip, region in zip(crops, regions, strict=True):
        seen = np.moveaxis(clip[:, 0], 0, -1) * 255
        cut = Image.fromarray(smooth).resize(seen.shape[1::-1], Image.Resampling.BILINEAR, region)
        assert np.abs(seen - cut).mean() < 1


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"crop_size": 300}, "does not fit in short_side=256"),
        ({"short_side": 10**6}, "less than or equal to 4320"),
        ({"std": (1, 0, 1)}, r"std\[1\]=0"),
        ({"mean": (123.7, 116.3, 103.5)}, "less than or equal to 1"),
    ],
)
def test_bad_options_are_refused(options, words):
    with pytest.raises(OptionError, match=words):
        vidkit.transform("resize_crop", **options)


def test_a_sliver_of_a_frame_is_not_blown_up():
    with pytest.raises(OptionError, match="the limit is 16,384"):
        apply(noise(2, 8000))


@pytest.mark.parametrize("name", ["r2plus1d", "resize_crop"])
@pytest.mark.parametrize(
    "spoil",
    [
        pytest.param(lambda clip: clip / np.float32(255), id="floats"),
        pytest.param(lambda clip: clip[0], id="no time axis"),
        pytest.param(lambda clip: clip.transpose(0, 3, 1, 2), id="channels first"),
        pytest.param(lambda clip: clip[..., :1], id="grey"),
        pytest.param(lambda clip: clip[:0], id="no frames"),
    ],
)
def test_frames_of_another_layout_or_type_are_refused(name, spoil):
    with pytest.raises(OptionError, match=r"uint8 \(T, H, W, 3\)"):
        apply(spoil(noise(40, 60)), name)


@pytest.mark.parametrize("shape", [(32, 48), (48, 32), (48, 80)])
def test_a_crop_need_not_be_square(shape):
    frames = np.random.default_rng(0).integers(0, 256, (2, 48, 64, 3), np.uint8)
    transform = vidkit.transform("resize_crop", short_side=48, crop_size=shape, dtype="uint8")
    clip = np.moveaxis(transform.apply(frames, np.random.default_rng(0)), 0, -1)
    # A frame that is too narrow grows until the crop fits.
    whole = frames[0] if shape[1] <= 64 else cv2.resize(frames[0], (80, 60))
    top, left = (np.array(whole.shape[:2]) - shape) // 2
    np.testing.assert_array_equal(clip[0], whole[top : top + shape[0], left : left + shape[1]])


def test_no_transform_gives_whole_frames(numbered):
    clips = vidkit.sample_clips(numbered, transform=None)
    frames = vidkit.open(numbered)[clips.indices[0]].pixels
    np.testing.assert_array_equal(clips.data[0], np.moveaxis(frames, -1, 0), strict=True)
