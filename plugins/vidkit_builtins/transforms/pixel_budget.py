"""The `pixel_budget` transform, for vision-language models."""

import math
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, model_validator

from vidkit.errors import OptionError
from vidkit_builtins.transforms.pixels import Pixels, ScaledTransform, planes_of, resized

_MOST_PIXELS = 2**26


class PixelBudgetTransform(ScaledTransform):
    """Whole frames, resized to a number of pixels and a multiple: for vision-language models."""

    name = "pixel_budget"

    max_pixels: int = Field(768 * 28 * 28, ge=1, le=_MOST_PIXELS)
    """The most pixels in a frame."""
    min_pixels: int = Field(0, ge=0, le=_MOST_PIXELS)
    """Smaller frames are enlarged to this many pixels, as far as the budget allows."""
    total_pixels: int | None = Field(None, ge=1)
    """The most pixels in a whole clip, so that more frames make each one smaller."""
    multiple: int = Field(28, ge=1, le=1024)
    """Height and width are multiples of this: the model's patch size, times its merge size."""
    normalize: bool = False
    """Subtract `mean` and divide by `std`. Otherwise values are in [0, 1]."""

    @model_validator(mode="after")
    def _check_budget(self) -> Self:
        if self.max_pixels < max(self.multiple**2, self.min_pixels):
            raise OptionError(
                f"max_pixels={self.max_pixels} must be at least min_pixels={self.min_pixels}, and "
                f"one square of multiple={self.multiple}. Raise it.",
                option="max_pixels",
            )
        return self

    def prepare(self, frame: Pixels) -> Pixels:
        height, width = frame.shape[:2]
        if self.total_pixels is None:
            return resized(frame, *self._size(height, width, self.max_pixels), antialias=True)
        # The size depends on the clip's length. Meanwhile, hold no more than any clip can use.
        scale = min(math.sqrt(self.max_pixels / (height * width)), 1)
        return resized(frame, math.ceil(height * scale), math.ceil(width * scale), antialias=True)

    def finish(self, prepared: Pixels, rng: np.random.Generator) -> NDArray[Any]:
        size = prepared.shape[1], prepared.shape[2]
        if self.total_pixels is not None:
            if (each := self.total_pixels // len(prepared)) < self.multiple**2:
                raise OptionError(
                    f"total_pixels={self.total_pixels} leaves each of {len(prepared)} frames less "
                    f"than one square of multiple={self.multiple}. Raise it, or take fewer frames.",
                    option="total_pixels",
                )
            size = self._size(*size, min(each, self.max_pixels))
        frames = (resized(frame, *size, antialias=True) for frame in prepared)
        return self.scaled(map(planes_of, frames), (len(prepared), *size))

    def _size(self, height: int, width: int, budget: int) -> tuple[int, int]:
        """The multiples nearest to the frame's own sides, scaled to keep within the limits."""
        sides = np.array([height, width]) / self.multiple
        most, least = budget / self.multiple**2, self.min_pixels / self.multiple**2
        squares = sides.round().clip(1)
        if squares.prod() < least:
            squares = np.ceil(sides * math.sqrt(least / sides.prod()))
        if squares.prod() > most:
            squares = np.floor(sides * math.sqrt(most / sides.prod()) + 1e-9).clip(1, int(most))
        return int(squares[0]) * self.multiple, int(squares[1]) * self.multiple
