"""Footage that exercises every branch of MOG2, and OpenCV's answers for it."""

import platform

import cv2
import numpy as np

SETTERS = {
    "history": "setHistory",
    "variance_threshold": "setVarThreshold",
    "background_ratio": "setBackgroundRatio",
    "detect_shadows": "setDetectShadows",
    "shadow_threshold": "setShadowThreshold",
    "shadow_value": "setShadowValue",
    "modes": "setNMixtures",
    "match_threshold": "setVarThresholdGen",
    "initial_variance": "setVarInit",
    "min_variance": "setVarMin",
    "max_variance": "setVarMax",
    "complexity_reduction": "setComplexityReductionThreshold",
}
#: Elsewhere OpenCV is built with fused multiply-add, and rounds differently.
EXACT = platform.machine().lower() in ("x86_64", "amd64")


def footage(count=40, height=24, width=37, channels=3, seed=0, dtype=np.uint8):
    """A noisy scene: quiet at the top, and ever more given to flicker, shadow and black below."""
    rng = np.random.default_rng(seed)
    looks = rng.uniform(0, 255, (8, height, width, channels))
    looks[1], looks[2] = looks[0] * rng.uniform(0.3, 1, (height, width, 1)), 0
    unrest = np.linspace(-0.3, 0.8, height)[:, None] if height > 1 else 0.3
    shown = rng.integers(8, size=(count, height, width))
    shown *= rng.random(shown.shape) < unrest
    frames = np.take_along_axis(looks, shown[..., None], axis=0)
    frames += rng.normal(0, 2, frames.shape) * (shown != 2)[..., None]
    return frames.clip(0, 255).astype(dtype)


def opencv_mog2(**options):
    model = cv2.createBackgroundSubtractorMOG2()
    for option, value in options.items():
        getattr(model, SETTERS[option])(value)
    return model


def opencv_masks(model, frames, rate=None):
    return np.stack([model.apply(f, learningRate=-1 if rate is None else rate) for f in frames])


def assert_same_masks(found, expected):
    assert (found.shape, found.dtype) == (expected.shape, expected.dtype)
    allowed = 0 if EXACT else np.ceil(expected.size / 10_000)
    assert np.count_nonzero(found != expected) <= allowed


def assert_same_background(found, expected):
    assert found.dtype == expected.dtype
    found = found.reshape(expected.shape)
    if EXACT:
        np.testing.assert_array_equal(found, expected)
    else:
        close = np.isclose(found, expected, atol=1, equal_nan=True)
        assert np.count_nonzero(~close) <= 3 + expected.size / 1000
