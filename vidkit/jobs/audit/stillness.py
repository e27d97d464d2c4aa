"""Telling sources that are black or frozen from those that are only dark or still."""

import cv2
import numpy as np

from vidkit.jobs.audit.alignment import Floats
from vidkit.jobs.audit.findings import Finding
from vidkit.jobs.audit.fingerprint import Grey

_BRIGHTEST_BLACK, _MOST_BLACK_DEVIATION, _BLACK_SHARE = 32, 2.5, 0.95
# A camera's noise changes nearly every frame. An encoder only retouches a frozen picture: a few
# pixels at a time, and all of it at a keyframe. These are in levels of 255.
_MOST_MEAN_RETOUCH, _MOST_RETOUCH = 0.005, 16
_REPEATED_SHARE, _MOST_FROZEN_LEVELS, _FEWEST_FROZEN_FRAMES = 0.5, 4, 8


class Stillness:
    """Counts black and repeated frames as they go by."""

    def __init__(self) -> None:
        self._frames = self._black = self._repeated = 0
        self._last: Grey | None = None

    def see(self, grey: Grey, thumbnail: Grey) -> None:
        self._frames += 1
        if thumbnail.max() <= _BRIGHTEST_BLACK and thumbnail.std() <= _MOST_BLACK_DEVIATION:
            self._black += 1
        if (
            self._last is not None
            and cv2.norm(grey, self._last, cv2.NORM_L1) <= _MOST_MEAN_RETOUCH * grey.size
            and cv2.norm(grey, self._last, cv2.NORM_INF) <= _MOST_RETOUCH
        ):
            self._repeated += 1
        self._last = grey

    def findings(self, cells: Floats) -> list[Finding]:
        """`cells` are those of the same frames' fingerprint."""
        frames = f"of its {self._frames} frames"
        if self._black >= _BLACK_SHARE * self._frames:
            return [Finding("black", f"{self._black} {frames} are black.")]
        if (
            self._frames >= _FEWEST_FROZEN_FRAMES
            and self._repeated >= _REPEATED_SHARE * self._frames
            and len(cells) > 1
            and np.ptp(cells, axis=0).max() <= _MOST_FROZEN_LEVELS
        ):
            message = f"It shows one picture: {self._repeated} {frames} repeat the one before."
            return [Finding("frozen", message)]
        return []
