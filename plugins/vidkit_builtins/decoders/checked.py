"""The `opencv` and `decord` decoders: that library's pixels or an error, never a wrong frame.

Both libraries can hang, crash or return the wrong frame. So they run in a worker process, and each
frame is compared with the one that `pyav` decodes.
"""

import os
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageChops

import vidkit
from vidkit.errors import DamagedFrameError, SourceError
from vidkit.support import Cursor
from vidkit_builtins.decoders.pixels import Pixels

# The worker process
# ------------------

_MOST_OPEN_FILES = 4
_LEAST_FRAMES_WORTH_A_SEEK = 32
_MOST_GROWTH_BYTES, _FRAMES_IN_A_DECODER = 384 * 2**20, 16
# Frames kept when closing. decord goes on reading ahead while they are taken.
_SALVAGE_BYTES = 128 * 2**20
_WATCH_SECONDS, _IDLE_SECONDS = 0.02, 60


class _FetchRequest(NamedTuple):
    library: str
    path: Path
    #: Inode, size and modification time, so that a rewritten file is opened again.
    version: tuple[int, ...]
    frame: int
    frame_count: int
    may_seek: bool

    @property
    def file(self) -> tuple[Path, tuple[int, ...]]:
        return self.path, self.version


class _FetchedFrame(NamedTuple):
    pixels: Pixels
    sought: bool


class _CursorPool:
    """The worker's open files, kept within a memory budget.

    decord decodes ahead without limit, in a thread that stops only when the file is closed. So when
    memory has grown too much, the pool keeps the next few frames and closes every file.
    """

    def __init__(self) -> None:
        import psutil

        self._process = psutil.Process()
        self._start_bytes, self._frame_bytes = self._process.memory_info().rss, 1
        self._cursors: dict[object, Cursor] = {}
        self._salvaged: dict[tuple[object, int], _FetchedFrame] = {}
        self._last: _FetchRequest | None = None
        self._lock, self._used = threading.Lock(), time.monotonic()
        threading.Thread(target=self._watch, daemon=True).start()

    def fetch(self, request: _FetchRequest, progress: Callable[[int, int], None]) -> _FetchedFrame:
        with self._lock:
            fetched = self._salvaged.get((request.file, request.frame))
            if not fetched or (fetched.sought and not request.may_seek):
                self._salvaged.clear()
                fetched = self._decode(request, progress)
            self._used = time.monotonic()
            return fetched

    def _decode(
        self, request: _FetchRequest, progress: Callable[[int, int], None]
    ) -> _FetchedFrame:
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
        return _FetchedFrame(pixels, cursor.sought)

    def _watch(self) -> None:
        while True:
            time.sleep(_WATCH_SECONDS)
            with self._lock:
                if time.monotonic() - self._used > _IDLE_SECONDS:
                    os._exit(0)
                allowed = _MOST_GROWTH_BYTES + _FRAMES_IN_A_DECODER * self._frame_bytes
                if self._last and self._process.memory_info().rss - self._start_bytes > allowed:
                    self._close_all(self._last)

    def _close_all(self, last: _FetchRequest) -> None:
        cursor = self._cursors.get(last.file)
        self._cursors, self._last = {}, None
        if cursor:
            end = min(last.frame_count, cursor.position + _SALVAGE_BYTES // self._frame_bytes)
            # A frame that fails here fails again when it is asked for, and is reported then.
            with suppress(Exception):
                for index in range(cursor.position, end):
                    self._salvaged[last.file, index] = _FetchedFrame(cursor.next(), cursor.sought)


_pool = cache(_CursorPool)


def fetch(request: _FetchRequest, *, progress: Callable[[int, int], None]) -> _FetchedFrame:
    """Decode one frame. This is the function that runs in the worker."""
    return _pool().fetch(request, progress)


# The calling process
# -------------------


_SLOWEST_BYTES_PER_SECOND = 1e6
# Versions of FFmpeg round, dither and spread chroma differently, which blocks mostly average out.
_BLOCK = 8
_MOST_BRIGHTNESS_LEVELS, _MOST_COLOUR_LEVELS, _MOST_MEAN_LEVELS = 4, 16, 2


class CheckedReader(vidkit.Reader):
    """Reads with OpenCV or decord, and checks every frame against `pyav`.

    All of the library's state is in the worker, so this object can be forked and pickled.
    """

    def __init__(self, library: str, path: Path, timeout_seconds: float) -> None:
        self._library, self._path = library, path
        try:
            self._reference = vidkit.decoder("pyav").open(path)
        except SourceError as error:
            raise SourceError(f"{error} The pyav decoder cannot read it either.") from error
        self.info = self._reference.info
        status = path.stat()
        self._version = (status.st_ino, status.st_size, status.st_mtime_ns)
        self._timeout_seconds = timeout_seconds + status.st_size / _SLOWEST_BYTES_PER_SECOND
        self._seeks = True
        try:
            if self.info.damage:
                raise self._refusal(f"it is damaged. {' '.join(self.info.damage)}")
            self.read([0])
        except BaseException:
            self.close()
            raise

    def read(self, indices: Sequence[int]) -> Pixels:
        try:
            expected = self._reference.read(indices)
        except DamagedFrameError as error:
            raise DamagedFrameError(f"{error} Use the pyav decoder for damaged files.") from error
        return np.stack([self._frame(*each) for each in zip(indices, expected, strict=True)])

    def stream(self, indices: Sequence[int]) -> Iterator[tuple[int, Pixels]]:
        for index, expected in self._reference.stream(indices):
            yield index, self._frame(index, expected)

    def sound(
        self, start_seconds: float, end_seconds: float, rate: int | None, channels: int | None
    ) -> vidkit.Sound:
        return self._reference.sound(start_seconds, end_seconds, rate, channels)

    def close(self) -> None:
        self._reference.close()

    def _frame(self, index: int, expected: Pixels) -> Pixels:
        if self._seeks and index:
            with suppress(SourceError):
                frame, sought = self._fetch(index, may_seek=True)
                # A neighbouring frame may look alike too, so after a seek it must be equal.
                if np.array_equal(frame, expected) or (not sought and _alike(frame, expected)):
                    return frame
            self._seeks = False
        frame, _ = self._fetch(index, may_seek=False)
        if frame.shape != expected.shape:
            raise self._refusal(
                f"it gives frames of {frame.shape[1]}x{frame.shape[0]} "
                f"in place of {self.info.width}x{self.info.height}."
            )
        if not _alike(frame, expected):
            raise self._refusal(f"it gives another picture, or other colours, for frame {index}.")
        return frame

    def _fetch(self, index: int, *, may_seek: bool, retry: bool = True) -> tuple[Pixels, bool]:
        request = _FetchRequest(
            self._library, self._path, self._version, index, self.info.frame_count, may_seek
        )
        try:
            return vidkit.call_isolated(
                f"{self._library} decoder", fetch, request, timeout_seconds=self._timeout_seconds
            )
        except vidkit.VidkitError as error:
            # An idle worker that exits just as it is called looks like a crash.
            if retry and getattr(error, "reason", None) == "crashed":
                return self._fetch(index, may_seek=may_seek, retry=False)
            raise self._refusal(f"it fails at frame {index}. {error}") from error

    def _refusal(self, cause: str) -> SourceError:
        return SourceError(
            f"The {self._library} decoder cannot read {self._path.name} exactly: "
            f"{cause.rstrip('.')}. Use the pyav decoder."
        )


def _alike(frame: Pixels, expected: Pixels) -> bool:
    """Return whether two frames differ by no more than two builds of FFmpeg would."""
    if frame.shape != expected.shape:
        return False
    if np.array_equal(frame, expected):
        return True
    blocks = [Image.fromarray(each).reduce(_BLOCK) for each in (frame, expected)]
    colour = np.asarray(ImageChops.difference(*blocks))
    brightness = np.asarray(ImageChops.difference(*(each.convert("L") for each in blocks)))
    return bool(
        brightness.max() <= _MOST_BRIGHTNESS_LEVELS
        and colour.max() <= _MOST_COLOUR_LEVELS
        and colour.mean() <= _MOST_MEAN_LEVELS
    )
