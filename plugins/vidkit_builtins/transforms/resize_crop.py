"""The `resize_crop` transform."""

from typing import Annotated, Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, model_validator

from vidkit.errors import OptionError
from vidkit_builtins.transforms.pixels import (
    Normalization,
    Pixels,
    Region,
    StagedTransform,
    in_source,
    resized_planes,
    to_float,
)

_LONGEST_SHORT_SIDE = 4320
_LONGEST_SIDE = 16_384

_Mean = Annotated[float, Field(ge=0, le=1)]
_Deviation = Annotated[float, Field(ge=0.001, le=1)]


class ResizeCropTransform(StagedTransform):
    """Resize by the short side, crop squares, and normalise: for TSN, TimeSformer and SlowFast."""

    name = "resize_crop"

    short_side: int = Field(256, ge=1, le=_LONGEST_SHORT_SIDE)
    """Pixels along the short side after resizing. The shape is kept."""
    crop: Literal["center", "three", "random", "none"] = "center"
    """The centre; three along the long side, each a clip; one at random; or the whole frame."""
    crop_size: int = Field(224, ge=1, le=_LONGEST_SHORT_SIDE)
    """Pixels along each side of a crop."""
    flip: bool = False
    """Mirror half of the clips, at random."""
    antialias: bool = False
    """Smooth when shrinking, as Pillow does and OpenCV does not."""
    normalize: bool = True
    """Subtract `mean` and divide by `std`. Otherwise values are in [0, 1]."""
    mean: tuple[_Mean, _Mean, _Mean] = (0.485, 0.456, 0.406)
    """For red, green and blue in [0, 1]. The default is ImageNet's."""
    std: tuple[_Deviation, _Deviation, _Deviation] = (0.229, 0.224, 0.225)
    """For red, green and blue in [0, 1]. The default is ImageNet's."""

    @model_validator(mode="after")
    def _check_crop_fits(self) -> Self:
        if self.crop != "none" and self.crop_size > self.short_side:
            raise OptionError(
                f"crop_size={self.crop_size} does not fit in short_side={self.short_side}. "
                "Lower crop_size, or raise short_side.",
                option="crop_size",
            )
        return self

    def prepare(self, frame: Pixels) -> Pixels:
        return resized_planes(frame, *self._resized(*frame.shape[:2]), antialias=self.antialias)

    def finish(self, prepared: Pixels, rng: np.random.Generator) -> NDArray[np.float32]:
        boxes = self._boxes(prepared.shape[-2], prepared.shape[-1], rng)
        crops = [prepared[..., top:bottom, left:right] for left, top, right, bottom in boxes]
        planes = np.stack(crops) if len(crops) > 1 else crops[0]
        if self.flip and rng.random() < 0.5:
            planes = planes[..., ::-1]
        return to_float(planes, self.normalization())

    def regions(self, height: int, width: int, rng: np.random.Generator) -> list[Region]:
        resized = self._resized(height, width)
        return [in_source(box, resized, (height, width)) for box in self._boxes(*resized, rng)]

    def normalization(self) -> Normalization | None:
        return (self.mean, self.std) if self.normalize else None

    def _resized(self, height: int, width: int) -> tuple[int, int]:
        long_side = self.short_side * max(height, width) // min(height, width)
        if long_side > _LONGEST_SIDE:
            raise OptionError(
                f"short_side={self.short_side} makes a {width}x{height} frame {long_side:,} "
                f"pixels long; the limit is {_LONGEST_SIDE:,}. Lower short_side.",
                option="short_side",
            )
        return (self.short_side, long_side) if height <= width else (long_side, self.short_side)

    def _boxes(
        self, height: int, width: int, rng: np.random.Generator
    ) -> list[tuple[int, int, int, int]]:
        if self.crop == "none":
            return [(0, 0, width, height)]
        size = self.crop_size
        spare_x, spare_y = width - size, height - size
        x, y = round(spare_x / 2), round(spare_y / 2)
        if self.crop == "center":
            corners = [(x, y)]
        elif self.crop == "random":
            corners = [(int(rng.integers(spare_x + 1)), int(rng.integers(spare_y + 1)))]
        elif width >= height:
            corners = [(0, y), (x, y), (spare_x, y)]
        else:
            corners = [(x, 0), (x, y), (x, spare_y)]
        return [(left, top, left + size, top + size) for left, top in corners]
