"""What the built-in decoders share: the limit on frame size, and mapping deep values to 8 bits."""

from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray
from pydantic import AfterValidator

from vidkit.errors import SourceError

Pixels = NDArray[np.uint8]

MAX_FRAME_PIXELS = 8192 * 8192


def check_frame_size(name: str, height: int, width: int) -> None:
    if height * width > MAX_FRAME_PIXELS:
        raise SourceError(
            f"{name} has frames of {width}x{height}, which is too large: the limit is "
            f"{MAX_FRAME_PIXELS:,} pixels (8192x8192). Scale it down first."
        )


def _rising(window: tuple[float, float] | None) -> tuple[float, float] | None:
    if window and window[0] >= window[1]:
        raise ValueError("Give the intensity for black first, then a higher one for white")
    return window


#: The type of an option that names the stored values to show as black and as white.
IntensityWindow = Annotated[tuple[float, float] | None, AfterValidator(_rising)]


def windowed(stored: NDArray[Any], window: tuple[float, float]) -> Pixels:
    """Map `(H, W, 1)` or `(H, W, 3)` values in `window` to 8-bit RGB. NaN becomes black."""
    low, high = window
    levels = np.nan_to_num((stored.astype(np.float32) - low) * (255 / (high - low)))
    return levels.clip(0, 255).round().astype(np.uint8).repeat(3 // stored.shape[-1], axis=-1)
