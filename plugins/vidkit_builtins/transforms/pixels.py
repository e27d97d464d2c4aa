"""The steps that the built-in transforms share."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

import vidkit
from vidkit.errors import OptionError

Pixels = NDArray[np.uint8]
Normalization = tuple[Sequence[float], Sequence[float]]
#: Left, top, right and bottom.
Region = tuple[float, float, float, float]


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


def resized_planes(frame: Pixels, height: int, width: int, *, antialias: bool = False) -> Pixels:
    """`(H, W, 3)` as `(3, height, width)`: bilinear, with half-pixel centres."""
    import cv2

    if antialias:
        from PIL import Image

        frame = np.asarray(
            Image.fromarray(frame).resize((width, height), Image.Resampling.BILINEAR)
        )
    elif frame.shape[:2] != (height, width):
        frame = np.asarray(cv2.resize(frame, (width, height), interpolation=cv2.INTER_LINEAR))
    # OpenCV parts the channels several times faster than a transposed copy does.
    planes = np.empty((3, height, width), np.uint8)
    cv2.split(frame, list(planes))
    return planes


def to_float(planes: Pixels, normalization: Normalization | None) -> NDArray[np.float32]:
    """`(..., T, 3, h, w)` bytes as `(..., 3, T, h, w)` in [0, 1], then normalised."""
    clip = planes.swapaxes(-4, -3).astype(np.float32, order="C")
    if normalization is None:
        clip /= 255
        return clip
    mean, std = np.reshape(normalization, (2, 3, 1, 1, 1))
    clip *= (1 / (255 * std)).astype(np.float32)
    clip -= (mean / std).astype(np.float32)
    return clip


def in_source(region: Region, resized: tuple[int, int], source: tuple[int, int]) -> Region:
    """A region of a resized frame in the source's pixels. Sizes are `(height, width)`."""
    left, top, right, bottom = region
    down, across = source[0] / resized[0], source[1] / resized[1]
    return left * across, top * down, min(right * across, source[1]), min(bottom * down, source[0])
