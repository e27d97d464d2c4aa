"""Checking the frames and the learning rate that callers give to a model."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vidkit.errors import OptionError

MOST_PIXELS = 2**27


def on_gpu(frames: object) -> bool:
    return bool(getattr(frames, "is_cuda", False)) or hasattr(frames, "__cuda_array_interface__")


def host_array(frames: Any) -> NDArray[Any]:
    """Return a frame or frames as one NumPy array, copying only if needed."""
    if on_gpu(frames):
        raise OptionError(
            "The frames are on a GPU, but the model runs on the CPU. "
            'Use mog2 with device="cuda", or copy the frames to the host.'
        )
    if frames is None:
        raise OptionError("The frame is None. Has the video ended, or did it fail to open?")
    if isinstance(frames, Iterator):
        frames = list(frames)
    if isinstance(frames, list | tuple) and not frames:
        return np.empty((0, 1, 1), np.uint8)
    try:
        return np.asarray(frames)
    except (ValueError, TypeError, RuntimeError) as error:
        raise OptionError(
            f"The frames do not make one array ({error}). Give frames of one size in a call."
        ) from error


def check_frames(frames: Any, dtypes: tuple[str, ...]) -> np.dtype[Any]:
    """Check that `frames` is a stack of pictures of one of `dtypes`, and return its dtype."""
    shape, dtype = tuple(frames.shape[1:]), str(frames.dtype).removeprefix("torch.")
    if dtype not in dtypes:
        raise OptionError(
            f"A frame has the type {dtype}; this model takes {' or '.join(dtypes)}, "
            "with values from 0 to 255. Convert it first."
        )
    if len(shape) < 2 or shape[2:] not in ((), (1,), (3,), (4,)) or 0 in shape:
        raise OptionError(
            f"A frame has the shape {shape}; it must be (H, W), or (H, W, C) with 1, 3 or 4 "
            "channels. Give one frame to apply, and a stack of them to apply_many."
        )
    if shape[0] * shape[1] > MOST_PIXELS:
        raise OptionError(
            f"A frame has {shape[1]}x{shape[0]} pixels; the limit is {MOST_PIXELS:,}. Resize it."
        )
    return np.dtype(dtype)


def fixed_rate(learning_rate: float | None) -> float | None:
    """Return the learning rate, or `None` for the automatic one (negative in OpenCV)."""
    if learning_rate is None:
        return None
    if not isinstance(learning_rate, int | float | np.integer | np.floating) or math.isnan(
        learning_rate
    ):
        raise OptionError(
            f"learning_rate={learning_rate!r:.200} is not a number. Give one from 0 to 1, or None.",
            option="learning_rate",
        )
    return float(learning_rate) if learning_rate >= 0 else None


def nothing_learnt() -> OptionError:
    return OptionError("The model has seen no frame yet. Call apply first.")
