"""Bytes, and binary files that the user has opened."""

import hashlib
import io
import os
import tarfile
import threading
import uuid
from contextlib import suppress
from typing import Any, BinaryIO, cast

from vidkit.errors import OptionError, SourceError
from vidkit.files import absolute
from vidkit.sources.places.base import LocalFile, Place, State, Window
from vidkit.sources.places.urls import without_secrets


class Held(Place):
    """Bytes. Without a name they are called after their content."""

    def __init__(self, data: bytes, name: str | None) -> None:
        self._data, self._digest = data, hashlib.sha256(data).hexdigest()[:32]
        self._name = name or f"bytes-{self._digest[:12]}"

    @property
    def address(self) -> str:
        return f"bytes://{self._digest}/{self._name}"

    @property
    def parts(self) -> tuple[str, ...]:
        return ("bytes:", *self._name.split("/"))

    def open(self) -> BinaryIO:
        return io.BytesIO(self._data)

    def look(self) -> State:
        return State(f"{len(self._data)}:{self._digest}", len(self._data))


class Borrowed(Place):
    """A seekable file, read only as far as is needed. It stays the user's to close."""

    def __init__(self, file: Any, name: str | None) -> None:
        self._file, self._name, self._pid = file, name, os.getpid()
        self._lock, self._token = threading.Lock(), uuid.uuid4().hex
        file.seek(0, os.SEEK_END)
        self._size = file.tell()

    @property
    def address(self) -> str:
        return f"stream://{self._token}/{self.name}"

    @property
    def parts(self) -> tuple[str, ...]:
        return ("stream:", *(self._name or "stream").split("/"))

    def open(self) -> BinaryIO:
        return cast(BinaryIO, Window(self.name, self._size, self._read_at))

    def look(self) -> State:
        return State(f"{self._size}:{self._token}", self._size)

    def held(self) -> Held:
        """All its bytes, which other processes can use too."""
        return Held(self.open().read(), self._name)

    def __reduce__(self) -> tuple[Any, ...]:
        return Held, (self.open().read(), self._name)

    def _read_at(self, position: int, count: int) -> bytes:
        if os.getpid() != self._pid:
            raise SourceError(
                f"{self.name} is a file that another process opened, and both would move its "
                "position. Open it in this process, or pass its bytes or its URL."
            )
        try:
            with self._lock:
                self._file.seek(position)
                return bytes(self._file.read(count))
        except Exception as error:
            raise _unreadable(self.name, error) from None


def place_of_file(file: Any, name: str | None) -> Place:
    """The whole of a file, wherever it stands now; the rest of it, if it cannot seek."""
    own = getattr(file, "name", None) or getattr(file, "path", None)
    # A member of a tar has the name of the tar.
    if not name and isinstance(own, str) and not isinstance(file, tarfile.ExFileObject):
        name = without_secrets(own).replace(os.sep, "/").rpartition("/")[2]
    try:
        if not isinstance(file.read(0), bytes):
            raise OptionError('The file is open as text. Open it with mode "rb".', option="source")
        if type(file) is io.BytesIO:
            return Held(file.getvalue(), name)
        if type(getattr(file, "raw", file)) is io.FileIO and file.mode == "rb" and file.seekable():
            with suppress(OSError, TypeError):
                if isinstance(own, str) and os.path.samestat(os.stat(own), os.fstat(file.fileno())):  # noqa: PTH116
                    return LocalFile(str(absolute(own)))
        if hasattr(file, "seek") and getattr(file, "seekable", lambda: True)():
            return Borrowed(file, name)
        return Held(file.read(), name)
    except OptionError:
        raise
    except Exception as error:
        raise _unreadable(name or "The file", error) from None


def _unreadable(name: str, error: Exception) -> SourceError:
    cause = without_secrets(str(error)).rstrip(".") or type(error).__name__
    return SourceError(f"{name} cannot be read: {cause}.")
