"""As much of a frame as it takes to recognise it and to show it."""

import zlib
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from vidkit.host.components import Pixels

_LONGEST_SIDE = 400
_LUMA = np.array([0.299, 0.587, 0.114], np.float32)


class Glimpse(NamedTuple):
    #: The whole frame's height and width.
    size: tuple[int, int]
    checksum: int
    thumbnail: Pixels

    @classmethod
    def of(cls, pixels: Pixels) -> Self:
        pixels = np.ascontiguousarray(pixels)
        height, width = pixels.shape[:2]
        factor = -(-max(height, width) // _LONGEST_SIDE)
        thumbnail = np.asarray(Image.fromarray(pixels).reduce(factor))
        return cls((height, width), zlib.crc32(pixels.data), thumbnail)

    def luma(self) -> NDArray[np.float32]:
        return np.asarray(np.einsum("yxc,c->yx", self.thumbnail.astype(np.float32), _LUMA))

    def levels_from(self, other: "Glimpse") -> float:
        """The mean difference in brightness from a frame of the same size."""
        return float(np.abs(self.luma() - other.luma()).mean())
