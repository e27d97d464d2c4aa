"""A source's fingerprint: the brightness of a coarse grid over time, inside any bars."""

import hashlib
import zlib
from pathlib import Path
from typing import Any, NamedTuple
from zipfile import BadZipFile

import numpy as np
from numpy.typing import NDArray

from vidkit.errors import SourceError
from vidkit.host.info import VideoInfo
from vidkit.host.results import check_version
from vidkit.jobs.audit.alignment import GRID, Floats
from vidkit.jobs.audit.candidates import Hashes, hashes_of

VERSION = 1
#: Samples of the grid ("ticks") a second.
RATE = 8

Grey = NDArray[np.uint8]

_THUMBNAIL_SIDE = 128
# Thumbnails wait this long for the bars to show, so that memory stays small.
_HELD_TICKS = 60 * RATE
# A time-lapse, or a jump of the clock, must not cost hours of ticks.
_LONGEST_FRAME_SECONDS = 2
# A bar is at most this bright, and a row of the picture differs from it in a third of its pixels.
_BRIGHTEST_BAR, _BAR_LEVELS, _PICTURE_SHARE = 96, 6, 1 / 3
_STORED_STEPS = 16


class Summary(NamedTuple):
    """What is held of every source at once."""

    hashes: Hashes
    #: Of every frame's thumbnail. It tells exact copies, however short or still.
    digest: str
    #: The share of the frame's area that is not bars.
    picture_share: float


class Fingerprint(NamedTuple):
    #: `(ticks, GRID * GRID)`, in levels of 255.
    cells: Floats
    summary: Summary

    def save(self, path: Path) -> None:
        levels = (self.cells * _STORED_STEPS).round().astype(np.int16)
        steps = np.diff(levels, axis=0, prepend=np.int16(0))
        np.savez_compressed(path, format_version=VERSION, steps=steps, **self.summary._asdict())


def load_summary(path: Path) -> Summary:
    hashes, digest, picture_share = _arrays(path, *Summary._fields)
    return Summary(hashes, str(digest), float(picture_share))


def load_cells(path: Path) -> Floats:
    return np.asarray(_arrays(path, "steps")[0].cumsum(axis=0, dtype=np.float32) / _STORED_STEPS)


def _arrays(path: Path, *names: str) -> list[NDArray[Any]]:
    try:
        with path.open("rb") as file, np.load(file) as saved:
            version, *arrays = (saved[name] for name in ("format_version", *names))
    except (OSError, ValueError, KeyError, EOFError, BadZipFile, zlib.error) as error:
        raise SourceError(f"{path} is damaged ({error}). Delete it, and run again.") from error
    check_version(path, int(version), VERSION)
    return arrays


def thumbnail(grey: Grey) -> Grey:
    import cv2

    # OpenCV averages much faster by a whole factor.
    down, across = (max(1, side // _THUMBNAIL_SIDE) for side in grey.shape)
    height, width = grey.shape[0] // down, grey.shape[1] // across
    top, left = (grey.shape[0] % down) // 2, (grey.shape[1] % across) // 2
    whole = grey[top : top + height * down, left : left + width * across]
    return np.asarray(cv2.resize(whole, (width, height), interpolation=cv2.INTER_AREA))


class Fingerprinter:
    """Averages thumbnails over each tick, so that the frame rate does not matter."""

    def __init__(self, info: VideoInfo) -> None:
        steps = np.diff(info.seconds, append=info.duration_seconds)
        self._ends = np.cumsum(steps.clip(0, _LONGEST_FRAME_SECONDS)) * RATE
        self._time, self._digest = 0.0, hashlib.blake2b(digest_size=16)
        self._sum: Floats | float = 0.0
        self._held: list[Floats] = []
        self._cells = [np.empty((0, GRID * GRID), np.float32)]
        self._bars = (_THUMBNAIL_SIDE, _THUMBNAIL_SIDE)
        self._share = 1.0

    def see(self, index: int, small: Grey) -> None:
        """Take the thumbnail of the frame with that number in `info`."""
        self._digest.update(small.tobytes())
        end = float(self._ends[index]) + 1e-6
        while self._time < end:
            next_tick = self._time // 1 + 1
            reached = min(end, next_tick)
            self._sum += small * np.float32(reached - self._time)
            self._time = reached
            if reached == next_tick:
                self._held.append(np.asarray(self._sum))
                self._sum = 0.0
                if len(self._held) == _HELD_TICKS:
                    self._reduce()

    def finish(self) -> Fingerprint:
        self._reduce()
        cells = np.concatenate(self._cells)
        return Fingerprint(cells, Summary(hashes_of(cells), self._digest.hexdigest(), self._share))

    def _reduce(self) -> None:
        import cv2

        if not self._held:
            return
        for each in self._held:
            rows, columns = self._bars
            self._bars = rows and min(rows, _bar(each)), columns and min(columns, _bar(each.T))
        height, width = self._held[0].shape
        top, left = (0 if bar == _THUMBNAIL_SIDE else bar for bar in self._bars)
        inside = np.s_[top : height - top, left : width - left]
        self._share = (1 - 2 * top / height) * (1 - 2 * left / width)
        grids = [
            cv2.resize(each[inside], (GRID, GRID), interpolation=cv2.INTER_AREA).ravel()
            for each in self._held
        ]
        self._cells.append(np.stack(grids))
        self._held = []


def _bar(picture: Floats) -> int:
    """How many rows are a dark bar at the top and the bottom alike, if this picture tells."""
    level = picture[0, 0]
    if level > _BRIGHTEST_BAR:
        return 0
    rows = (np.abs(picture - level) > _BAR_LEVELS).mean(axis=1) > _PICTURE_SHARE
    return int((rows | rows[::-1]).argmax()) if rows.any() else _THUMBNAIL_SIDE
