"""The worker's side: a few open files, within a budget of memory."""

import os
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from vidkit.support import Cursor

_MOST_OPEN_FILES = 4
_LEAST_FRAMES_WORTH_A_SEEK = 32
_MOST_GROWTH_BYTES, _FRAMES_IN_A_DECODER = 384 * 2**20, 16
# decord goes on reading ahead while these are taken.
_SALVAGE_BYTES = 128 * 2**20
_WATCH_SECONDS, _IDLE_SECONDS = 0.02, 60


class Request(NamedTuple):
    library: str
    path: Path
    #: Tells a rewritten file from the one that is open.
    version: tuple[int, ...]
    frame: int
    frame_count: int
    may_seek: bool

    @property
    def file(self) -> tuple[Path, tuple[int, ...]]:
        return self.path, self.version


class Fetched(NamedTuple):
    pixels: NDArray[np.uint8]
    sought: bool


class _Shelf:
    """decord decodes ahead without bound, in a thread that only closing the file stops.

    So when memory has grown, the next frames are salvaged and all files are closed.
    """

    def __init__(self) -> None:
        import psutil

        self._process = psutil.Process()
        self._start_bytes, self._frame_bytes = self._process.memory_info().rss, 1
        self._cursors: dict[object, Cursor] = {}
        self._salvaged: dict[tuple[object, int], Fetched] = {}
        self._last: Request | None = None
        self._lock, self._used = threading.Lock(), time.monotonic()
        threading.Thread(target=self._watch, daemon=True).start()

    def fetch(self, request: Request, progress: Callable[[int, int], None]) -> Fetched:
        with self._lock:
            fetched = self._salvaged.get((request.file, request.frame))
            if not fetched or (fetched.sought and not request.may_seek):
                self._salvaged.clear()
                fetched = self._decode(request, progress)
            self._used = time.monotonic()
            return fetched

    def _decode(self, request: Request, progress: Callable[[int, int], None]) -> Fetched:
        index = request.frame
        # Taken out first, so that a cursor that fails is not used again.
        cursor = self._cursors.pop(request.file, None)
        if cursor is None or (not request.may_seek and (cursor.sought or cursor.position > index)):
            cursor = Cursor.open(request.library, request.path)
        if request.may_seek and not 0 <= index - cursor.position < _LEAST_FRAMES_WORTH_A_SEEK:
            cursor.seek(index)
            cursor.position, cursor.sought = index, True
        for skipped in range(cursor.position, index):
            cursor.skip()
            progress(skipped, index)
        pixels = cursor.next()
        cursor.position = index + 1
        self._cursors[request.file], self._last = cursor, request
        if len(self._cursors) > _MOST_OPEN_FILES:
            del self._cursors[next(iter(self._cursors))]
        self._frame_bytes = pixels.nbytes
        return Fetched(pixels, cursor.sought)

    def _watch(self) -> None:
        while True:
            time.sleep(_WATCH_SECONDS)
            with self._lock:
                if time.monotonic() - self._used > _IDLE_SECONDS:
                    os._exit(0)
                allowed = _MOST_GROWTH_BYTES + _FRAMES_IN_A_DECODER * self._frame_bytes
                if self._last and self._process.memory_info().rss - self._start_bytes > allowed:
                    self._close_all(self._last)

    def _close_all(self, last: Request) -> None:
        cursor = self._cursors.get(last.file)
        self._cursors, self._last = {}, None
        if cursor:
            end = min(last.frame_count, cursor.position + _SALVAGE_BYTES // self._frame_bytes)
            with suppress(
                Exception
            ):  # It fails again, with a caller to tell, if that frame is wanted.
                for index in range(cursor.position, end):
                    self._salvaged[last.file, index] = Fetched(cursor.next(), cursor.sought)


_shelf = cache(_Shelf)


def fetch(request: Request, *, progress: Callable[[int, int], None]) -> Fetched:
    return _shelf().fetch(request, progress)
