"""The `resize_crop` transform."""

import math
from typing import Annotated, Any, Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, model_validator

from vidkit.errors import OptionError
from vidkit_builtins.transforms.pixels import (
    Pixels,
    Region,
    ScaledTransform,
    in_source,
    planes_of,
    resized,
)

_LONGEST_SHORT_SIDE = 4320
_LONGEST_SIDE = 16_384
_TRIES_TO_FIT = 10

_Size = tuple[int, int]
_Box = tuple[int, int, int, int]
_Share = Annotated[float, Field(gt=0, le=1)]
_Aspect = Annotated[float, Field(ge=0.01, le=100)]


class ResizeCropTransform(ScaledTransform):
    """Resize by the short side, crop squares, and normalise: for TSN, TimeSformer and SlowFast."""

    name = "resize_crop"

    short_side: int = Field(256, ge=1, le=_LONGEST_SHORT_SIDE)
    """Pixels along the short side after resizing. The shape is kept."""
    max_short_side: int | None = Field(None, ge=1, le=_LONGEST_SHORT_SIDE)
    """Scale jitter: each clip's short side is drawn from `short_side` up to this."""
    crop: Literal["center", "three", "random", "random_resized", "none"] = "center"
    """The centre; three along the long side; one at random; one of any size; or the whole frame."""
    crop_size: int = Field(224, ge=1, le=_LONGEST_SHORT_SIDE)
    """Pixels along each side of a crop."""
    area: tuple[_Share, _Share] = (0.08, 1.0)
    """For `random_resized`: the least and the most of the frame that the crop covers."""
    aspect: tuple[_Aspect, _Aspect] = (3 / 4, 4 / 3)
    """For `random_resized`: the least and the most of the crop's width over its height."""
    flip: bool = False
    """Mirror half of the clips, at random."""
    antialias: bool = False
    """Smooth when shrinking, as Pillow does and OpenCV does not."""

    @model_validator(mode="after")
    def _check_crop_fits(self) -> Self:
        is_cut = self.crop not in ("none", "random_resized")
        if is_cut and self.crop_size > self.short_side:
            raise OptionError(
                f"crop_size={self.crop_size} does not fit in short_side={self.short_side}. "
                "Lower crop_size, or raise short_side.",
                option="crop_size",
            )
        if self.max_short_side and not (is_cut and self.max_short_side >= self.short_side):
            raise OptionError(
                f"max_short_side={self.max_short_side} must be at least short_side="
                f'{self.short_side}, and needs crop="random", "center" or "three".',
                option="max_short_side",
            )
        for option, (least, most) in {"area": self.area, "aspect": self.aspect}.items():
            if least > most:
                raise OptionError(f"{option}={least, most} must rise. Swap them.", option=option)
        return self

    def prepare(self, frame: Pixels) -> Pixels:
        return resized(frame, *self._prepared(*frame.shape[:2]), antialias=self.antialias)

    def finish(self, prepared: Pixels, rng: np.random.Generator) -> NDArray[Any]:
        size, boxes = self._draw((prepared.shape[1], prepared.shape[2]), rng)
        flip = self.flip and rng.random() < 0.5
        shape = size if self.crop == "none" else (self.crop_size, self.crop_size)

        def cut(frame: Pixels, box: _Box) -> Pixels:
            left, top, right, bottom = box
            crop = resized(frame, *size, antialias=self.antialias)[top:bottom, left:right]
            return planes_of(resized(crop, *shape, antialias=self.antialias), flip=flip)

        crops = [
            self.scaled((cut(frame, box) for frame in prepared), (len(prepared), *shape))
            for box in boxes
        ]
        return np.stack(crops) if len(crops) > 1 else crops[0]

    def regions(self, height: int, width: int, rng: np.random.Generator) -> list[Region]:
        size, boxes = self._draw(self._prepared(height, width), rng)
        return [in_source(box, size, (height, width)) for box in boxes]

    def _prepared(self, height: int, width: int) -> _Size:
        """With jitter, frames are held as they are, unless every draw would shrink them."""
        if self.max_short_side:
            return _with_short_side(min(self.max_short_side, height, width), height, width)
        return _with_short_side(self.short_side, height, width)

    def _draw(self, size: _Size, rng: np.random.Generator) -> tuple[_Size, list[_Box]]:
        """A clip's frame size, and its crops within that."""
        if self.max_short_side:
            side = rng.integers(self.short_side, self.max_short_side, endpoint=True)
            size = _with_short_side(int(side), *size)
        if self.crop == "none":
            return size, [(0, 0, size[1], size[0])]
        if self.crop == "random_resized":
            return size, [self._any_box(*size, rng)]
        return size, self._squares(*size, rng)

    def _squares(self, height: int, width: int, rng: np.random.Generator) -> list[_Box]:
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

    def _any_box(self, height: int, width: int, rng: np.random.Generator) -> _Box:
        """Inception's crop: the first draw that fits, or else the largest box in the centre."""
        areas = height * width * rng.uniform(*self.area, _TRIES_TO_FIT)
        least, most = np.log(self.aspect)
        aspects = np.exp(rng.uniform(least, most, _TRIES_TO_FIT))
        x, y = rng.random(2)
        for area, aspect in zip(areas, aspects, strict=True):
            across, down = round(math.sqrt(area * aspect)), round(math.sqrt(area / aspect))
            if 0 < across <= width and 0 < down <= height:
                break
        else:
            across = max(min(width, round(height * self.aspect[1])), 1)
            down = max(min(height, round(width / self.aspect[0])), 1)
            x = y = 0.5
        left, top = int(x * (width - across + 1)), int(y * (height - down + 1))
        return left, top, left + across, top + down


def _with_short_side(side: int, height: int, width: int) -> _Size:
    long_side = side * max(height, width) // min(height, width)
    if long_side > _LONGEST_SIDE:
        raise OptionError(
            f"short_side={side} makes a {width}x{height} frame {long_side:,} "
            f"pixels long; the limit is {_LONGEST_SIDE:,}. Lower short_side.",
            option="short_side",
        )
    return (side, long_side) if height <= width else (long_side, side)
