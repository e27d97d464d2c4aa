"""MOG2 against OpenCV, on the CPU, on the CUDA source run on the CPU, and on a GPU."""

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import vidkit
from tests.subtractors.reference import (
    EXACT,
    assert_same_background,
    assert_same_masks,
    footage,
    opencv_masks,
    opencv_mog2,
)


def up_to(most):
    # The GPU flushes subnormal numbers to zero, so settings stay well clear of them.
    return st.just(0) | st.floats(1e-6, most)


OPTIONS = st.fixed_dictionaries(
    {},
    optional={
        "history": st.integers(1, 60),
        "variance_threshold": up_to(100),
        "background_ratio": up_to(1.1),
        "detect_shadows": st.booleans(),
        "shadow_threshold": up_to(1),
        "shadow_value": st.integers(0, 255),
        "modes": st.sampled_from([1, 2, 7]),
        "match_threshold": up_to(100),
        "initial_variance": up_to(200),
        "min_variance": up_to(100),
        "max_variance": up_to(100),
        "complexity_reduction": up_to(1),
    },
)
RATES = st.sampled_from([None, None, -1, 0, 1, 1.5]) | st.floats(0.001, 0.999)
CALLS = st.lists(st.tuples(st.integers(1, 15), RATES), min_size=1, max_size=5)


def start(device, **options):
    return vidkit.subtractor("mog2", device=device, **options).start()


@settings(max_examples=200, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    options=OPTIONS,
    calls=CALLS,
    size=st.tuples(st.integers(1, 12), st.integers(1, 70)),
    channels=st.sampled_from([1, 3]),
    seed=st.integers(0, 1000),
)
def test_any_settings_sizes_and_rates_give_opencvs_masks(
    device, options, calls, size, channels, seed
):
    counts, rates = zip(*calls, strict=True)
    parts = np.split(footage(sum(counts), *size, channels, seed), np.cumsum(counts)[:-1])
    ours = start(device, **options)
    # Extreme settings sit on ties, which fused arithmetic breaks the other way. There the two
    # kernels answer to each other, and to OpenCV in the tests below.
    theirs = opencv_mog2(**options) if EXACT else start("cpu", **options)
    for part, rate in zip(parts, rates, strict=True):
        if EXACT:
            expected = opencv_masks(theirs, part, rate)
        else:
            expected = np.stack([theirs.apply(frame, rate) for frame in part])
        np.testing.assert_array_equal(ours.apply_many(part, rate), expected)
    background = theirs.getBackgroundImage() if EXACT else theirs.background()
    assert_same_background(ours.background(), background)


@pytest.mark.parametrize(
    ("channels", "dtype", "options"),
    [
        (3, np.uint8, {}),
        (1, np.uint8, {}),
        (3, np.float32, {}),
        (1, np.float32, {}),
        (3, np.uint8, {"modes": 32, "complexity_reduction": 0}),
        (3, np.uint8, {"history": 20, "min_variance": 60, "max_variance": 8, "shadow_value": 50}),
    ],
)
def test_long_runs_give_opencvs_masks_and_background(device, channels, dtype, options):
    frames = footage(300, channels=channels, dtype=dtype)
    ours, theirs = start(device, **options), opencv_mog2(**options)
    expected = opencv_masks(theirs, frames)
    assert len(np.unique(expected[100:])) == 3
    assert_same_masks(ours.apply_many(frames), expected)
    assert_same_background(ours.background(), theirs.getBackgroundImage())


def test_real_footage_gives_opencvs_masks(device, shared):
    ours, theirs = start(device), opencv_mog2()
    with vidkit.open(shared / "real/videos/vtest.avi") as video:
        for start_at in range(0, 96, 32):
            frames = video[start_at : start_at + 32]
            assert_same_masks(ours.apply_many(frames), opencv_masks(theirs, np.asarray(frames)))
    assert_same_background(ours.background(), theirs.getBackgroundImage())


def test_frame_by_frame_equals_all_at_once(device):
    frames = footage()
    one, many = start(device), start(device)
    np.testing.assert_array_equal([one.apply(frame) for frame in frames], many.apply_many(frames))
    assert one.frames_seen == many.frames_seen == len(frames)


def test_a_fourth_channel_is_only_averaged_into_the_background(device):
    frames = footage(channels=4)
    frames[..., 3] = frames[..., 0]
    noisy = frames.copy()
    noisy[..., 3] = np.random.default_rng(0).integers(256, size=frames.shape[:3])
    expected = start("cpu").apply_many(frames[..., :3])
    np.testing.assert_array_equal(start(device).apply_many(noisy), expected)

    model, theirs = start(device), opencv_mog2()
    model.apply_many(frames)
    opencv_masks(theirs, frames[..., :3].copy())
    assert_same_background(model.background(), theirs.getBackgroundImage()[..., [0, 1, 2, 0]])


def test_another_size_or_type_restarts_the_model(device):
    ours, theirs = start(device), opencv_mog2()
    for frames in (
        footage(9),
        footage(9, 37, 24),
        footage(9, 37, 24, 1),
        footage(9, 37, 24, 1, dtype=np.float32),
    ):
        assert_same_masks(ours.apply_many(frames), opencv_masks(theirs, frames))


def test_grey_frames_may_have_a_channel_axis_or_not(device):
    frames = footage(channels=1)
    model = start(device)
    with_axis = model.apply_many(frames[:20])
    assert model.background().shape == frames.shape[1:]
    without = model.apply_many(frames[20:, ..., 0])
    assert model.background().shape == frames.shape[1:3]
    assert_same_masks(np.concatenate([with_axis, without]), opencv_masks(opencv_mog2(), frames))


def test_settings_belong_to_each_model(device):
    frames = footage()
    options = [{}, {"variance_threshold": 200, "shadow_value": 9, "history": 5}]
    models = [start(device, **each) for each in options]
    masks = np.array([[model.apply(frame) for model in models] for frame in frames])
    for place, each in enumerate(options):
        assert_same_masks(masks[:, place], opencv_masks(opencv_mog2(**each), frames))


def test_values_that_are_not_numbers_spoil_only_their_own_pixels(device):
    frames = footage(dtype=np.float32)
    spoilt = frames.copy()
    spoilt[5, 0, 0], spoilt[7, 0, 1] = np.nan, np.inf
    found, expected = start(device).apply_many(spoilt), start(device).apply_many(frames)
    assert found[5, 0, 0] == found[7, 0, 1] == 255
    np.testing.assert_array_equal(found[:, :, 2:], expected[:, :, 2:])
