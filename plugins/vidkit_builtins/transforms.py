"""The built-in transforms, which turn a clip's frames into a model's input."""

import math
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Annotated, Any, Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, model_validator

import vidkit
from vidkit.errors import OptionError
from vidkit.support import Normalization

Pixels = NDArray[np.uint8]
#: Left, top, right and bottom.
Region = tuple[float, float, float, float]

_Mean = Annotated[float, Field(ge=0, le=1)]
_Deviation = Annotated[float, Field(ge=0.001, le=1)]

# R(2+1)D-18's frame size, its crop within that, and its normalisation.
_R2PLUS1D_RESIZED = (128, 171)
_LEFT, _TOP, _RIGHT, _BOTTOM = 30, 8, 142, 120
_KINETICS_MEAN_AND_STD = (0.43216, 0.394666, 0.37645), (0.22803, 0.22145, 0.216989)

_LONGEST_SHORT_SIDE = 4320
_LONGEST_SIDE = 16_384
_TRIES_TO_FIT = 10

_Size = tuple[int, int]
_Box = tuple[int, int, int, int]
_Side = Annotated[int, Field(ge=1, le=_LONGEST_SHORT_SIDE)]
_Share = Annotated[float, Field(gt=0, le=1)]
_Aspect = Annotated[float, Field(ge=0.01, le=100)]

_MOST_PIXELS = 2**26


class StagedTransform(vidkit.Transform):
    """A transform that runs `prepare` on each frame, and then `finish` on the clip."""

    def apply(self, frames: Pixels, rng: np.random.Generator) -> NDArray[np.float32]:
        clip = np.asarray(frames)
        # OpenCV would resize any array, and leave the planes of another layout or type unwritten.
        if clip.ndim != 4 or clip.shape[-1] != 3 or not clip.size or clip.dtype != np.uint8:
            raise OptionError(
                f"{self.name} got {clip.dtype} of shape {clip.shape}; it takes one or more RGB "
                "frames as uint8 (T, H, W, 3), as video[[0]] or video[0:16] gives them.",
                option="frames",
            )
        return self.finish(np.stack([self.prepare(frame) for frame in clip]), rng)


class ScaledTransform(StagedTransform):
    """A transform that gives bytes, values in [0, 1] or normalised values."""

    dtype: Literal["float32", "uint8"] = "float32"
    """uint8 is 0 to 255 and never normalised: a quarter as much to move to a GPU."""
    normalize: bool = True
    """Subtract `mean` and divide by `std`. Otherwise values are in [0, 1]."""
    mean: tuple[_Mean, _Mean, _Mean] = (0.485, 0.456, 0.406)
    """For red, green and blue in [0, 1]. The default is ImageNet's."""
    std: tuple[_Deviation, _Deviation, _Deviation] = (0.229, 0.224, 0.225)
    """For red, green and blue in [0, 1]. The default is ImageNet's."""

    def keeps_bytes(self) -> bool:
        return self.dtype == "uint8"

    def normalization(self) -> Normalization:
        return (self.mean, self.std) if self.normalize and not self.keeps_bytes() else None


def resized(frame: Pixels, height: int, width: int, *, antialias: bool = False) -> Pixels:
    """Resize bilinearly, with half-pixel centres."""
    if frame.shape[:2] == (height, width):
        return frame
    import cv2

    if antialias:
        from PIL import Image

        return np.asarray(Image.fromarray(frame).resize((width, height), Image.Resampling.BILINEAR))
    return np.asarray(cv2.resize(frame, (width, height), interpolation=cv2.INTER_LINEAR))


def planes_of(frame: Pixels, *, flip: bool = False) -> Pixels:
    """Convert `(H, W, 3)` to `(3, H, W)`, several times faster than a transposed copy."""
    import cv2

    planes = np.empty((3, *frame.shape[:2]), np.uint8)
    # Splitting a crop in place takes ten times as long as copying and then splitting it.
    cv2.split(np.ascontiguousarray(frame), list(planes))
    if flip:
        rows = planes.reshape(-1, planes.shape[-1])
        cv2.flip(rows, 1, rows)
    return planes


def as_clip(
    frames: Iterable[Pixels],
    shape: tuple[int, int, int],
    normalization: Normalization,
    dtype: str = "float32",
) -> NDArray[Any]:
    """Stack `(3, h, w)` byte frames as `(3, T, h, w)`. Floats are in [0, 1], then normalised."""
    clip = np.empty((3, *shape), dtype)
    for values, planes in zip(clip.swapaxes(0, 1), frames, strict=True):
        _scale_into(values, planes, normalization)
    return clip


def _scale_into(values: NDArray[Any], planes: Pixels, normalization: Normalization) -> None:
    """Frame by frame, each step finds its values in the processor's cache."""
    values[:] = planes
    if normalization:
        mean, std = np.reshape(normalization, (2, 3, 1, 1))
        values *= (1 / (255 * std)).astype(np.float32)
        values -= (mean / std).astype(np.float32)
    elif values.dtype != np.uint8:
        values /= 255


def in_source(region: Region, resized: tuple[int, int], source: tuple[int, int]) -> Region:
    """Convert a region of a resized frame to source pixels. Sizes are `(height, width)`."""
    left, top, right, bottom = region
    down, across = source[0] / resized[0], source[1] / resized[1]
    return left * across, top * down, min(right * across, source[1]), min(bottom * down, source[0])


class R2Plus1DTransform(StagedTransform):
    """R(2+1)D-18's input: resize to 128x171, then crop the centre 112x112."""

    name = "r2plus1d"

    normalize: bool = False
    """Apply the Kinetics-400 mean and deviation. Leave it off for a model that does so itself."""

    def prepare(self, frame: Pixels) -> Pixels:
        return planes_of(resized(frame, *_R2PLUS1D_RESIZED)[_TOP:_BOTTOM, _LEFT:_RIGHT])

    def finish(self, prepared: Pixels, rng: np.random.Generator) -> NDArray[np.float32]:
        return as_clip(prepared, prepared[:, 0].shape, self.normalization())

    def regions(self, height: int, width: int, rng: np.random.Generator) -> list[Region]:
        return [in_source((_LEFT, _TOP, _RIGHT, _BOTTOM), _R2PLUS1D_RESIZED, (height, width))]

    def normalization(self) -> Normalization:
        return _KINETICS_MEAN_AND_STD if self.normalize else None


class ResizeCropTransform(ScaledTransform):
    """Resize by the short side, crop, and normalise: for TSN, TimeSformer and SlowFast."""

    name = "resize_crop"

    short_side: int = Field(256, ge=1, le=_LONGEST_SHORT_SIDE)
    """Pixels along the short side after resizing. The shape is kept."""
    max_short_side: int | None = Field(None, ge=1, le=_LONGEST_SHORT_SIDE)
    """Scale jitter: each clip's short side is drawn from `short_side` up to this."""
    crop: Literal["center", "three", "random", "random_resized", "none"] = "center"
    """The centre; three along the long side; one at random; one of any size; or the whole frame."""
    crop_size: _Side | tuple[_Side, _Side] = 224
    """Pixels along each side of a crop, or its height and width."""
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
        if is_cut and min(self._crop_shape) > self.short_side:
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

    @property
    def _crop_shape(self) -> _Size:
        size = self.crop_size
        return (size, size) if isinstance(size, int) else size

    def prepare(self, frame: Pixels) -> Pixels:
        return resized(frame, *self._prepared(*frame.shape[:2]), antialias=self.antialias)

    def finish(self, prepared: Pixels, rng: np.random.Generator) -> NDArray[Any]:
        return self.finish_stream(iter(prepared), len(prepared), rng)

    def finish_stream(
        self, prepared: Iterator[Pixels], length: int, rng: np.random.Generator
    ) -> NDArray[Any]:
        first = next(prepared)
        size, boxes = self._draw((first.shape[0], first.shape[1]), rng)
        flip = self.flip and rng.random() < 0.5
        shape = size if self.crop == "none" else self._crop_shape
        crops = np.empty((len(boxes), 3, length, *shape), self.dtype)
        for place, held in enumerate(chain([first], prepared)):
            frame = resized(held, *size, antialias=self.antialias)
            for clip, (left, top, right, bottom) in zip(crops, boxes, strict=True):
                crop = resized(frame[top:bottom, left:right], *shape, antialias=self.antialias)
                _scale_into(clip[:, place], planes_of(crop, flip=flip), self.normalization())
        return crops if len(crops) > 1 else crops[0]

    def regions(self, height: int, width: int, rng: np.random.Generator) -> list[Region]:
        size, boxes = self._draw(self._prepared(height, width), rng)
        return [in_source(box, size, (height, width)) for box in boxes]

    def _prepared(self, height: int, width: int) -> _Size:
        """Return the size at which frames are held. With jitter they are never enlarged here."""
        if self.max_short_side:
            return _with_short_side(min(self.max_short_side, height, width), height, width)
        return _with_short_side(self.short_side, height, width)

    def _draw(self, size: _Size, rng: np.random.Generator) -> tuple[_Size, list[_Box]]:
        """Draw a clip's frame size, and its crops within that."""
        if self.max_short_side:
            side = rng.integers(self.short_side, self.max_short_side, endpoint=True)
            size = _with_short_side(int(side), *size)
        if self.crop == "none":
            return size, [(0, 0, size[1], size[0])]
        if self.crop == "random_resized":
            return size, [self._any_box(*size, rng)]
        # A wide crop may not fit in an upright frame, which then grows until it does.
        growth = max(1, *np.divide(self._crop_shape, size))
        size = round(size[0] * growth), round(size[1] * growth)
        return size, self._boxes(*size, rng)

    def _boxes(self, height: int, width: int, rng: np.random.Generator) -> list[_Box]:
        down, across = self._crop_shape
        spare_x, spare_y = width - across, height - down
        x, y = round(spare_x / 2), round(spare_y / 2)
        if self.crop == "center":
            corners = [(x, y)]
        elif self.crop == "random":
            corners = [(int(rng.integers(spare_x + 1)), int(rng.integers(spare_y + 1)))]
        elif spare_x >= spare_y:
            corners = [(0, y), (x, y), (spare_x, y)]
        else:
            corners = [(x, 0), (x, y), (x, spare_y)]
        return [(left, top, left + across, top + down) for left, top in corners]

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
        return as_clip(
            map(planes_of, frames), (len(prepared), *size), self.normalization(), self.dtype
        )

    def _size(self, height: int, width: int, budget: int) -> tuple[int, int]:
        """Return the multiples nearest to the frame's sides, scaled to keep within the limits."""
        sides = np.array([height, width]) / self.multiple
        most, least = budget / self.multiple**2, self.min_pixels / self.multiple**2
        squares = sides.round().clip(1)
        if squares.prod() < least:
            squares = np.ceil(sides * math.sqrt(least / sides.prod()))
        if squares.prod() > most:
            squares = np.floor(sides * math.sqrt(most / sides.prod()) + 1e-9).clip(1, int(most))
        return int(squares[0]) * self.multiple, int(squares[1]) * self.multiple


class NoTransform(StagedTransform):
    """Whole frames as they are, in bytes."""

    name = "none"

    def finish(self, prepared: Pixels, rng: np.random.Generator) -> NDArray[Any]:
        return as_clip(map(planes_of, prepared), prepared.shape[:3], None, "uint8")

    def keeps_bytes(self) -> bool:
        return True


@vidkit.hookimpl
def vidkit_transforms() -> list[type[vidkit.Transform]]:
    return [R2Plus1DTransform, ResizeCropTransform, PixelBudgetTransform, NoTransform]
