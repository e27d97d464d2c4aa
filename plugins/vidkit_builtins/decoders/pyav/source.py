"""A source's bytes, read so that a failure to read is never taken for damage or for the end."""

import hashlib
import io
import os
import sys
from collections.abc import Callable, Generator
from contextlib import suppress
from typing import Any, Self

import vidkit
from vidkit.errors import SourceError, VidkitError

# A recorder rewrites its header when it finishes.
_HEADER_BYTES = 4096
_SAMPLE_BYTES = 1024
# Elsewhere than on disk, each sample may cost a request.
_LOCAL_SAMPLES, _REMOTE_SAMPLES = 16, 2


class SourceFile:
    """`read` and `seek` are for FFmpeg, which would swallow an error: they keep it for `check`."""

    def __init__(self, entry: vidkit.Entry) -> None:
        self.entry, self.name = entry, entry.name
        self._failures: list[BaseException] = []
        try:
            self._file = file = entry.open_bytes()
        except OSError as error:
            if os.path.isdir(entry.address):  # noqa: PTH112 - an address need not be a path
                raise SourceError(
                    f"{self.name} is a folder that holds no frames, or videos too. Name a video, "
                    'or read a folder\'s pictures with decoder="images".'
                ) from None
            raise self._unreadable(error) from error
        self.is_local = isinstance(file, io.BufferedReader) and (
            getattr(file, "name", None) == entry.address
        )
        if self.is_local:
            # Closing a buffered file after a fork would move the parent's place in it.
            self._file = file = file.detach()  # type: ignore[attr-defined]
        self.read = _guarded(file.read, self._failures, b"")
        self.size = _guarded(lambda _: file.seek(0, os.SEEK_END), self._failures, 0)(0)
        self._move = _guarded(file.seek, self._failures, -1)
        # On disk only an absurd offset fails, and a built-in method gives Ctrl-C no opening.
        self.seek = file.seek if self.is_local else self._seek
        if self._failures:
            self.close()
            self.check()

    def _seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        if whence != os.SEEK_SET:
            offset += self.size if whence == os.SEEK_END else self.tell()
        if offset < 0:
            return -1
        # Damaged tables point anywhere, and not every file may be sought past its end.
        self._move(min(offset, self.size))
        return -1 if self._failures else offset

    def tell(self) -> int:
        return self._file.tell()

    def check(self) -> None:
        """Raise what went wrong in `read` or `seek`, if anything has."""
        for error in self._failures:
            if isinstance(error, VidkitError) or not isinstance(error, Exception):
                raise error
            raise self._unreadable(error) from error

    def bytes_at(self, position: int, count: int) -> bytes:
        """Fewer than `count` only at the file's end. FFmpeg's place in the file is kept."""
        self.check()
        if self.is_local and sys.platform != "win32":
            # One call in place of four, each of which would hand the GIL to another thread.
            try:
                return os.pread(self._file.fileno(), count, min(position, self.size))
            except OSError as error:
                raise self._unreadable(error) from error
        place = self.tell()
        self._move(min(position, self.size))
        data: bytes = self.read(count)
        while len(data) < count and (more := self.read(count - len(data))):
            data += more
        self._move(place)
        self.check()
        return data

    def version(self) -> tuple[object, ...] | None:
        """What changes when the bytes do, as far as anything tells without reading them."""
        if self.is_local:
            # Unlike the time of modification, the time of change cannot be set back.
            status = os.fstat(self._file.fileno())
            return status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino
        stamp, size = self.entry.state()
        return (stamp, size) if stamp and size == self.size else None

    def fingerprint(self, size: int) -> bytes:
        """Of the first `size` bytes. It tells a replaced file, but lets a recording grow."""
        count = _LOCAL_SAMPLES if self.is_local else _REMOTE_SAMPLES
        first = min(_HEADER_BYTES, size // 2)
        length = min(_SAMPLE_BYTES, size - first)
        places = (first + (size - length - first) * n // (count - 1) for n in range(count))
        return hashlib.sha256(b"".join(self.bytes_at(at, length) for at in places)).digest()

    def close(self) -> None:
        # Nothing was written, so nothing is lost.
        with suppress(OSError):
            self._file.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _unreadable(self, error: Exception) -> SourceError:
        cause = getattr(error, "strerror", None) or str(error) or type(error).__name__
        return SourceError(f"{self.name} cannot be read: {cause.rstrip('.')}.")


def _guarded(
    call: Callable[[Any], Any], failures: list[BaseException], failed: object
) -> Callable[[Any], Any]:
    """`call`, but from the first failure on it returns `failed`."""

    # A generator resumes inside its `try`, so that not even Ctrl-C can strike outside it.
    def serve() -> Generator[Any, Any, None]:
        try:
            argument = yield
            while not failures:
                argument = yield call(argument)
        except GeneratorExit:
            raise
        except BaseException as error:
            failures.append(error)
        while True:
            yield failed

    next(server := serve())
    return server.send


class ChangedError(SourceError):
    """The bytes are not those that were indexed."""


def has_changed(name: str) -> ChangedError:
    return ChangedError(f"{name} has changed since it was opened. Open it again.")
