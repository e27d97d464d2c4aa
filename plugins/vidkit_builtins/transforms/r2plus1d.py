"""The `r2plus1d` transform."""

import numpy as np
from numpy.typing import NDArray

from vidkit_builtins.transforms.pixels import (
    Normalization,
    Pixels,
    Region,
    StagedTransform,
    as_clip,
    in_source,
    planes_of,
    resized,
)

_RESIZED = (128, 171)
_LEFT, _TOP, _RIGHT, _BOTTOM = 30, 8, 142, 120
_MEAN_AND_STD = (0.43216, 0.394666, 0.37645), (0.22803, 0.22145, 0.216989)


class R2Plus1DTransform(StagedTransform):
    """R(2+1)D-18's input: resize to 128x171, then crop the centre 112x112."""

    name = "r2plus1d"

    normalize: bool = False
    """Apply the Kinetics-400 mean and deviation. Leave it off for a model that does so itself."""

    def prepare(self, frame: Pixels) -> Pixels:
        return planes_of(resized(frame, *_RESIZED)[_TOP:_BOTTOM, _LEFT:_RIGHT])

    def finish(self, prepared: Pixels, rng: np.random.Generator) -> NDArray[np.float32]:
        return as_clip(prepared, prepared[:, 0].shape, self.normalization())

    def regions(self, height: int, width: int, rng: np.random.Generator) -> list[Region]:
        return [in_source((_LEFT, _TOP, _RIGHT, _BOTTOM), _RESIZED, (height, width))]

    def normalization(self) -> Normalization | None:
        return _MEAN_AND_STD if self.normalize else None
