"""The worker's side: open files of OpenCV and decord, and where each stands."""

import os
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from vidkit.errors import SourceError

_MOST_OPEN_FILES = 4
_LEAST_FRAMES_WORTH_A_SEEK = 32
_MOST_GROWTH_BYTES, _FRAMES_IN_A_DECODER = 384 * 2**20, 16
_PAUSE_SECONDS, _IDLE_SECONDS = 0.25, 60


class Request(NamedTuple):
    library: str
    path: Path
    #: Tells a rewritten file from the one that is open.
    version: tuple[int, ...]
    frame: int
    may_seek: bool


class Cursor(ABC):
    #: The frame that `next` should give.
    position = 0
    #: Whether `position` rests on the library's seeking, and not on counting from the start.
    sought = False

    @abstractmethod
    def seek(self, index: int) -> None: ...

    @abstractmethod
    def skip(self) -> None: ...

    @abstractmethod
    def next(self) -> NDArray[np.uint8]: ...


class OpenCVCursor(Cursor):
    def __init__(self, path: Path) -> None:
        import cv2

        os.environ["OPENCV_FFMPEG_CAPTURE_OPTIONS"] = "protocol_whitelist;file"
        self._capture = cv2.VideoCapture(os.fsencode(path), cv2.CAP_FFMPEG)  # type: ignore[call-overload]
        if not self._capture.isOpened():
            raise SourceError("OpenCV cannot open it.")

    def seek(self, index: int) -> None:
        import cv2

        self._capture.set(cv2.CAP_PROP_POS_FRAMES, index)

    def skip(self) -> None:
        if not self._capture.grab():
            raise SourceError("OpenCV finds no more frames.")

    def next(self) -> NDArray[np.uint8]:
        found, bgr = self._capture.read()
        if not found:
            raise SourceError("OpenCV finds no more frames.")
        return np.ascontiguousarray(bgr[..., ::-1])


class DecordCursor(Cursor):
    def __init__(self, path: Path) -> None:
        import decord

        # For an absolute path, FFmpeg allows no network protocol in what the file refers to.
        self._reader = decord.VideoReader(str(path.absolute()), num_threads=1)

    def seek(self, index: int) -> None:
        self._reader.seek_accurate(index)

    def skip(self) -> None:
        # `skip_frames` goes by timestamps, which may be what is wrong with the file.
        self._reader.next()

    def next(self) -> NDArray[np.uint8]:
        return np.asarray(self._reader.next().asnumpy())


CURSORS: dict[str, Callable[[Path], Cursor]] = {"opencv": OpenCVCursor, "decord": DecordCursor}
_open: dict[tuple[Path, tuple[int, ...]], Cursor] = {}


def fetch(
    request: Request, *, progress: Callable[[int, int], None]
) -> tuple[NDArray[np.uint8], bool]:
    """The frame, and whether a seek led to it."""
    key, index = (request.path, request.version), request.frame
    with _watchdog() as watchdog:
        # Taken out first, so that a cursor that fails is not used again.
        cursor = _open.pop(key, None)
        if cursor is None or (not request.may_seek and (cursor.sought or cursor.position > index)):
            cursor = CURSORS[request.library](request.path)
        if request.may_seek and not 0 <= index - cursor.position < _LEAST_FRAMES_WORTH_A_SEEK:
            cursor.seek(index)
            cursor.position, cursor.sought = index, True
        for skipped in range(cursor.position, index):
            cursor.skip()
            progress(skipped, index)
        frame = cursor.next()
        cursor.position = index + 1
        _open[key] = cursor
        if len(_open) > _MOST_OPEN_FILES:
            del _open[next(iter(_open))]
        watchdog.allow_for(frame.nbytes)
        return frame, cursor.sought


class _Watchdog:
    """Ends the worker, between calls, when it is idle or has grown too large.

    decord decodes ahead without bound, and only the end of a process gives that memory back.
    """

    def __init__(self) -> None:
        import psutil

        self._process = psutil.Process()
        self._start_bytes, self._frame_bytes = self._process.memory_info().rss, 0
        self._idle_since: float | None = None
        threading.Thread(target=self._watch, daemon=True).start()

    def allow_for(self, frame_bytes: int) -> None:
        self._frame_bytes = max(self._frame_bytes, frame_bytes)

    def __enter__(self) -> "_Watchdog":
        if self._too_large():
            os._exit(0)
        self._idle_since = None
        return self

    def __exit__(self, *exception: object) -> None:
        self._idle_since = time.monotonic()

    def _too_large(self) -> bool:
        growth: int = self._process.memory_info().rss - self._start_bytes
        return growth > _MOST_GROWTH_BYTES + _FRAMES_IN_A_DECODER * self._frame_bytes

    def _watch(self) -> None:
        while True:
            time.sleep(_PAUSE_SECONDS / 2)
            idle = 0 if (since := self._idle_since) is None else time.monotonic() - since
            if idle > _IDLE_SECONDS or (idle > _PAUSE_SECONDS and self._too_large()):
                os._exit(0)


_watchdog = cache(_Watchdog)
