"""Changes to the whole picture: light and exposure, which are undone, and cuts, which are not."""

from enum import Enum, auto
from typing import ClassVar

import cv2
import numpy as np
from numpy.typing import NDArray

from vidkit.host.components import Pixels
from vidkit.jobs.motion.objects import detail, likeness

_GRID = (32, 24)
# Keeps the ratio of two nearly black cells from swinging with their noise.
_BLACK_FLOOR = 4
_CELL_TOLERANCE = 24
_REFERENCE_STEP = 0.05
_MAX_GAIN = 2.5
_UNNOTICED_GAIN = 0.01

# Shares of the cells that differ from the scene.
_TRUSTED_SHARE = 0.35
_JUMP_SHARE = 0.3
_COVERED_SHARE = 0.5
# How long a change must last to be a new scene: one that came at once, and one that crept in.
_JUMP_SECONDS = 0.4
_COVERED_SECONDS = 3.0
# The correlation of textures above which a picture is still the scene, in another light.
_SAME_SCENE = 0.8
# Where nearly all is darker than the one or brighter than the other, nothing can be seen.
_BLACK, _WHITE, _BLANK_SHARE = 8, 247, 0.85


class View(Enum):
    USUAL = auto()
    #: The picture has jumped, to the scene in another light or to something else.
    RELIT = auto()
    COVERED = auto()
    #: The change has lasted, and the scene is learnt afresh.
    NEW = auto()


class Lighting:
    """Compares frames' overviews with the scene's, in which moving things are a minority."""

    REMEMBERED: ClassVar[tuple[str, ...]] = (
        "reference",
        "gain",
        "differing",
        "jumped",
        "changed_seconds",
    )

    def __init__(self, scene: Pixels, ignored: NDArray[np.uint8]) -> None:
        heeded = cv2.resize(ignored, _GRID, interpolation=cv2.INTER_AREA).ravel() < 128
        self._heeded = np.flatnonzero(heeded if heeded.any() else ~heeded)
        self._adopt(scene)

    def _adopt(self, scene: Pixels) -> None:
        self.reference = self._cells(scene)
        self.gain = np.ones((3, 1), np.float32)
        # Starting from 1, whatever is in view in the next frame is not taken for a jump.
        self.differing = 1.0
        self.jumped = False
        self.changed_seconds = 0.0

    def follow(
        self, frame: Pixels, overview: Pixels, seconds: float, weight: int = 1
    ) -> tuple[Pixels, View]:
        """The next frame, on show for `seconds` and counting as `weight`, in the scene's light."""
        cells = self._cells(overview)
        gain, differing = self._compare(cells)
        self.jumped = differing > _JUMP_SHARE + (0 if self.jumped else self.differing)
        self.differing = differing
        if self.jumped or differing > _COVERED_SHARE:
            if self.changed_seconds >= (_JUMP_SECONDS if self.jumped else _COVERED_SECONDS):
                self._adopt(overview)
                return frame, View.NEW
            self.changed_seconds += seconds
        else:
            self.changed_seconds = 0.0
        if differing < _TRUSTED_SHARE:
            self.gain = gain
            drift = cells * gain - self.reference
            self.reference += drift.clip(-_REFERENCE_STEP * weight, _REFERENCE_STEP * weight)
        return _scaled(frame, self.gain), self._view(cells)

    def _view(self, cells: NDArray[np.float32]) -> View:
        if self.jumped:
            here, there = (
                detail(each.mean(axis=0).reshape(_GRID[::-1])).ravel()[self._heeded]
                for each in (cells, self.reference)
            )
            return View.RELIT if likeness(here, there) > _SAME_SCENE else View.COVERED
        return View.USUAL

    def matched(self, frame: Pixels, overview: Pixels) -> Pixels | None:
        """Any frame in the scene's own light, or `None` if it shows another scene."""
        gain, differing = self._compare(self._cells(overview))
        return _scaled(frame, gain) if differing <= _COVERED_SHARE else None

    def _cells(self, overview: Pixels) -> NDArray[np.float32]:
        cells = cv2.resize(overview, _GRID).reshape(-1, 3)
        return np.asarray(cells.T, np.float32, order="C") + np.float32(_BLACK_FLOOR)

    def _compare(self, cells: NDArray[np.float32]) -> tuple[NDArray[np.float32], float]:
        """The gain per channel that best explains the cells, and the share it leaves over."""
        cells, reference = cells.take(self._heeded, 1), self.reference.take(self._heeded, 1)
        gain = np.sort(reference / cells)[:, cells.shape[1] // 2, None]
        if not 1 / _MAX_GAIN < gain.mean() < _MAX_GAIN:
            return gain, 1.0
        errors = np.abs(cells * gain - reference).max(axis=0)
        return gain, float(np.count_nonzero(errors > _CELL_TOLERANCE) / len(errors))


def is_blank(frame: Pixels, watched: NDArray[np.uint8]) -> bool:
    levels = frame[::8, ::8, 1][watched[::8, ::8] > 0]
    return bool(
        np.count_nonzero((levels < _BLACK) | (levels > _WHITE)) > _BLANK_SHARE * len(levels)
    )


def _scaled(frame: Pixels, gain: NDArray[np.float32]) -> Pixels:
    if np.abs(gain - 1).max() < _UNNOTICED_GAIN:
        return frame
    return np.asarray(
        cv2.transform(frame, np.column_stack([np.diagflat(gain), _BLACK_FLOOR * (gain - 1)]))
    )
