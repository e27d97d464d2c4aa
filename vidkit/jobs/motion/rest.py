"""Sparing the analysis of frames that only repeat a quiet one.

At least one frame a second is analysed whatever it shows. The others are compared with the last
analysed one, so slow change adds up. Only what is both as faint as noise and briefer than that
step goes unanalysed.
"""

from typing import ClassVar

import cv2
import numpy as np
from numpy.typing import NDArray

from vidkit.host.components import Pixels
from vidkit.jobs.motion.judging import CLOCK_SHARE
from vidkit.jobs.motion.objects import Blob

# Rests are short until this many analysed frames in a row have shown nothing.
_SHORT_REST_SECONDS, _LONG_REST_SECONDS, _SHORT_RESTS = 0.25, 1.0, 20
# After an object or a change of view, this many frames are analysed whatever they show.
_WAKEFUL_FRAMES = 16
# The most that a repeat differs anywhere: in one pixel, and over 3x3 pixels in a colour or in grey.
# Sensors' noise stays below these, and an object must differ by about 10 greys to be found at all.
SAME_PIXEL, _SAME_COLOUR, _SAME_GREY = 30, 14, 7


class Rest:
    """Knows the last analysed frame, and whether what it showed may stand for the next."""

    REMEMBERED: ClassVar[tuple[str, ...]] = (
        *("frame", "mask", "layout", "blank"),
        *("awake_until", "frames", "seconds"),
    )

    def __init__(self, watched: NDArray[np.uint8]) -> None:
        self._watched = None if watched.all() else watched
        self.frame = np.zeros((*watched.shape, 3), np.uint8)
        self._soft: tuple[Pixels, Pixels] | None = None
        self.mask, self.blank = np.zeros_like(watched), False
        self.blobs: list[Blob] = []
        #: Changes when the blobs' boxes do.
        self.layout = 0
        #: A count of analysed frames.
        self.awake_until = _WAKEFUL_FRAMES
        #: What has gone by unanalysed since `frame`.
        self.frames, self.seconds = 0, 0.0

    def begin(self, frame: Pixels) -> None:
        """Take note of a frame that will be analysed."""
        self.frame, self._soft, self.frames, self.seconds = frame, None, 0, 0.0

    def note(
        self, count: int, mask: NDArray[np.uint8], blobs: list[Blob], *, settled: bool, blank: bool
    ) -> None:
        """Take note of what the analysed frame number `count` showed."""
        # A recorder's clock is an object all day long.
        strip = int(CLOCK_SHARE * len(mask))
        layout = hash(tuple(blob.box for blob in blobs))
        if not settled or cv2.hasNonZero(mask[strip : len(mask) - strip]):
            self.awake_until = count + _WAKEFUL_FRAMES
        elif layout != self.layout or any(blob.moving for blob in blobs):
            self.awake_until = max(self.awake_until, count + 1)
        self.mask, self.blobs, self.layout, self.blank = mask, blobs, layout, blank

    def is_repeated_by(self, frame: Pixels) -> bool:
        most_apart = cv2.norm(frame, self.frame, cv2.NORM_INF, self._watched)
        if not _SAME_GREY < most_apart <= SAME_PIXEL:
            return most_apart <= _SAME_GREY
        self._soft = self._soft or _soft(self.frame)
        return all(
            cv2.norm(new, old, cv2.NORM_INF, self._watched) <= most
            for new, old, most in zip(
                _soft(frame), self._soft, (_SAME_COLOUR, _SAME_GREY), strict=True
            )
        )

    def spares(self, seconds: float, count: int) -> bool:
        """Whether a repeat that lasts so long may go unanalysed. If so, it is counted."""
        is_early = count - self.awake_until < _SHORT_RESTS
        longest = _SHORT_REST_SECONDS if is_early else _LONG_REST_SECONDS
        if self.seconds + 2 * seconds > longest + 1e-6:
            return False
        self.frames, self.seconds = self.frames + 1, self.seconds + seconds
        return True


def _soft(frame: Pixels) -> tuple[Pixels, Pixels]:
    colours = np.asarray(cv2.blur(frame, (3, 3)), np.uint8)
    return colours, np.asarray(cv2.cvtColor(colours, cv2.COLOR_RGB2GRAY))
