"""Changes to the whole picture: light and exposure, which are undone, and cuts, which are not."""

from enum import Enum, auto
from typing import ClassVar

import cv2
import numpy as np
from numpy.typing import NDArray

from vidkit.host.components import Pixels

_GRID = (32, 24)
# Keeps the ratio of two nearly black cells from swinging with their noise.
_BLACK_FLOOR = 4
_CELL_TOLERANCE = 24
_REFERENCE_STEP = 0.05
_MAX_GAIN = 2.5
_UNNOTICED_GAIN = 0.01
_IDENTITY = np.eye(3, dtype=np.float32)

# Shares of the cells that differ from the scene.
_TRUSTED_SHARE = 0.35
_JUMP_SHARE = 0.3
_COVERED_SHARE = 0.5
# How long a change must last to be a new scene: one that came at once, and one that crept in.
_JUMP_SECONDS = 0.4
_COVERED_SECONDS = 3.0
# The correlation of textures above which a picture is still the scene, in another light.
_SAME_SCENE = 0.8


class View(Enum):
    USUAL = auto()
    #: The scene in a light that cannot be undone.
    RELIT = auto()
    #: Something else: a cut, a date card, or a subject right at the lens.
    COVERED = auto()
    #: The change has lasted, and the scene is learnt afresh.
    NEW = auto()


class Lighting:
    """Compares frames' overviews with the scene's, in which moving things are a minority."""

    SAVED: ClassVar[tuple[str, ...]] = (
        *("reference", "gain", "differing", "jumped", "changed_seconds", "opening"),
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
        #: No frame has shown the scene yet.
        self.opening = True

    def follow(
        self, frame: Pixels, overview: Pixels, seconds: float, step: int
    ) -> tuple[Pixels, View]:
        """The next frame in the scene's light. It stands for `step` frames, or `seconds`."""
        cells = self._cells(overview)
        gain, differing = self._compare(cells)
        # Over several frames, a close subject covers more than in one.
        limit = _JUMP_SHARE if self.jumped else self.differing + _JUMP_SHARE * min(step, 2)
        self.jumped = differing > limit
        self.differing = differing
        if not self.jumped and differing <= _COVERED_SHARE:
            if differing < _TRUSTED_SHARE or self.opening:
                self.gain = gain
                drift = cells * gain - self.reference
                self.reference += drift.clip(-_REFERENCE_STEP * step, _REFERENCE_STEP * step)
            self.changed_seconds, self.opening = 0.0, False
            return _scaled(frame, self.gain), View.USUAL
        relit = self._same_texture(cells)
        sudden = (self.jumped or relit) and not self.opening
        if self.changed_seconds >= (_JUMP_SECONDS if sudden else _COVERED_SECONDS):
            self._adopt(overview)
            self.opening = False
            return frame, View.NEW
        self.changed_seconds += seconds
        if relit or self.jumped or self.opening:
            return frame, View.RELIT if relit else View.COVERED
        return _scaled(frame, self.gain), View.USUAL  # Something large has come close.

    def _same_texture(self, cells: NDArray[np.float32]) -> bool:
        """Whether the cells have the scene's detail, which light and exposure do not change."""
        levels = (
            np.log(16 + each.mean(0).reshape(_GRID[::-1])) for each in (cells, self.reference)
        )
        here, there = ((each - cv2.blur(each, (5, 5))).ravel()[self._heeded] for each in levels)
        return bool(here @ there > _SAME_SCENE * np.sqrt((here @ here) * (there @ there)))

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
        if not 1 / _MAX_GAIN < sum(gain.flat) / 3 < _MAX_GAIN:
            return gain, 1.0
        errors = np.abs(cells * gain - reference).max(axis=0)
        return gain, float(np.count_nonzero(errors > _CELL_TOLERANCE) / len(errors))


def _scaled(frame: Pixels, gain: NDArray[np.float32]) -> Pixels:
    if max(abs(each - 1) for each in gain.ravel().tolist()) < _UNNOTICED_GAIN:
        return frame
    return np.asarray(
        cv2.transform(frame, np.hstack([_IDENTITY * gain, _BLACK_FLOOR * (gain - 1)]))
    )
