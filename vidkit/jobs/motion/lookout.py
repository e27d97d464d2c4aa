"""Whether a skim has reason to scan every frame."""

import cv2
import numpy as np
from numpy.typing import NDArray

from vidkit.jobs.motion.judging import CLOCK_SHARE
from vidkit.jobs.motion.objects import Blob

_CALM_SECONDS = 1.0
# A clock's digits change in single frames. What moves in this many frames of a second is no clock.
_LIVELY_FRAMES, _DIGIT_MARGIN = 4, 4


class Lookout:
    def __init__(self, shape: tuple[int, ...]) -> None:
        self._calm_seconds = self._ticks = 0.0
        #: Where a full scan has seen what may be a recorder's clock.
        self._clock = np.zeros(shape, np.uint8)

    @property
    def is_calm(self) -> bool:
        return self._calm_seconds >= _CALM_SECONDS

    def note(
        self, mask: NDArray[np.uint8], blobs: list[Blob], seconds: float, *, settled: bool
    ) -> None:
        """Take note of each frame of a full scan."""
        digits = [blob for blob in blobs if self._may_be_digit(blob)]
        self._ticks = self._ticks * max(0, 1 - seconds) + any(blob.moving for blob in digits)
        lively = self._ticks >= _LIVELY_FRAMES or not settled
        if lively or any(_matters(blob, mask) for blob in blobs if blob not in digits):
            self._calm_seconds = 0
        else:
            self._calm_seconds += seconds
        if self._ticks >= _LIVELY_FRAMES:
            self._clock[:] = 0
        for left, top, right, bottom in (blob.box for blob in digits if not lively):
            self._clock[top:bottom, max(left - _DIGIT_MARGIN, 0) : right + _DIGIT_MARGIN] = 255

    def is_roused_by(self, mask: NDArray[np.uint8], blobs: list[Blob]) -> bool:
        """Whether a look shows anything but leaves and the clock."""
        return any(
            _matters(blob, mask) and not (self._may_be_digit(blob) and _touches(blob, self._clock))
            for blob in blobs
        )

    def _may_be_digit(self, blob: Blob) -> bool:
        strip, (_, top, _, bottom) = CLOCK_SHARE * len(self._clock), blob.box
        return (bottom <= strip or top >= len(self._clock) - strip) and bottom - top < strip * 2 / 3


def _matters(blob: Blob, mask: NDArray[np.uint8]) -> bool:
    return (blob.moving and not blob.restless) or _touches(blob, mask)


def _touches(blob: Blob, mask: NDArray[np.uint8]) -> bool:
    left, top, right, bottom = blob.box
    return cv2.hasNonZero(mask[top:bottom, left:right])
