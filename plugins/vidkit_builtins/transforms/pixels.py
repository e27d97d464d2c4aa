"""The steps that the built-in transforms share."""

from collections.abc import Iterable, Sequence
from typing import Annotated, Any, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

import vidkit
from vidkit.errors import OptionError

Pixels = NDArray[np.uint8]
Normalization = tuple[Sequence[float], Sequence[float]]
#: Left, top, right and bottom.
Region = tuple[float, float, float, float]

_Mean = Annotated[float, Field(ge=0, le=1)]
_Deviation = Annotated[float, Field(ge=0.001, le=1)]


class StagedTransform(vidkit.Transform):
    """A transform that is its `prepare` on each frame, then its `finish`."""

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

    def normalization(self) -> Normalization | None:
        return (self.mean, self.std) if self.normalize and not self.keeps_bytes() else None

    def scaled(self, frames: Iterable[Pixels], shape: tuple[int, int, int]) -> NDArray[Any]:
        return as_clip(frames, shape, self.normalization(), self.dtype)


def resized(frame: Pixels, height: int, width: int, *, antialias: bool = False) -> Pixels:
    """Bilinear, with half-pixel centres."""
    import cv2

    if frame.shape[:2] == (height, width):
        return frame
    if antialias:
        from PIL import Image

        return np.asarray(Image.fromarray(frame).resize((width, height), Image.Resampling.BILINEAR))
    return np.asarray(cv2.resize(frame, (width, height), interpolation=cv2.INTER_LINEAR))


def planes_of(frame: Pixels, *, flip: bool = False) -> Pixels:
    """`(H, W, 3)` as `(3, H, W)`. OpenCV does it several times faster than a transposed copy."""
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
    normalization: Normalization | None,
    dtype: str = "float32",
) -> NDArray[Any]:
    """Frames of `(3, h, w)` bytes as `(3, T, h, w)`; floats are in [0, 1], then normalised."""
    clip = np.empty((3, *shape), dtype)
    mean, std = np.reshape(normalization or ([0] * 3, [1] * 3), (2, 3, 1, 1))
    gain, offset = (1 / (255 * std)).astype(np.float32), (mean / std).astype(np.float32)
    # Frame by frame, so that each step finds its values in the processor's cache.
    for values, planes in zip(clip.swapaxes(0, 1), frames, strict=True):
        values[:] = planes
        if normalization:
            values *= gain
            values -= offset
        elif dtype != "uint8":
            values /= 255
    return clip


def in_source(region: Region, resized: tuple[int, int], source: tuple[int, int]) -> Region:
    """A region of a resized frame in the source's pixels. Sizes are `(height, width)`."""
    left, top, right, bottom = region
    down, across = source[0] / resized[0], source[1] / resized[1]
    return left * across, top * down, min(right * across, source[1]), min(bottom * down, source[0])
