"""From values of any depth to 8 bits."""

from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray
from pydantic import AfterValidator


def _rising(window: tuple[float, float] | None) -> tuple[float, float] | None:
    if window and window[0] >= window[1]:
        raise ValueError("Give the intensity for black first, then a higher one for white")
    return window


#: The type of an option that names the stored values to show as black and as white.
Window = Annotated[tuple[float, float] | None, AfterValidator(_rising)]


def windowed(stored: NDArray[Any], window: tuple[float, float]) -> NDArray[np.uint8]:
    """RGB from `(H, W, 1)` or `(H, W, 3)`. NaN is black."""
    low, high = window
    levels = np.nan_to_num((stored.astype(np.float32) - low) * (255 / (high - low)))
    return levels.clip(0, 255).round().astype(np.uint8).repeat(3 // stored.shape[-1], axis=-1)
