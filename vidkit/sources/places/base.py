"""`Place`, the interface to a source's bytes, and the kinds that are on this machine."""

import hashlib
import io
import os
import shutil
import stat
import tarfile
import threading
import uuid
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO, ClassVar, NamedTuple, cast

from vidkit.errors import OptionError, SourceError
from vidkit.files import absolute, existing_path
from vidkit.sources.places.copies import Copy, copy_of
from vidkit.sources.places.urls import without_secrets
from vidkit.sources.suffixes import VIDEO_SUFFIXES

#: The stamp of a source that is out of reach, and so may or may not have changed.
UNREADABLE = "unreadable"
_VIDEO_SAMPLE_BYTES, _OTHER_SAMPLE_BYTES = 2**16, 2**20


class SourceState(NamedTuple):
    """What tells whether a source has changed since it was last seen."""

    #: Changes when the bytes do; `None` if the source is not there.
    stamp: str | None
    size_bytes: int


class MissingError(SourceError):
    """The source is certainly not there, as opposed to out of reach."""


class Place(ABC):
    """Where one source's bytes are. There is a subclass for each kind of storage.

    A place keeps no file open, so it can be pickled and used after a fork.
    """

    __slots__ = ()

    #: The decoder that this kind of place needs. It overrides the user's choice.
    decoder: ClassVar[Any] = None
    #: Whether places of this kind always exist, so that a long list need not check each.
    always_exists: ClassVar[bool] = False

    @property
    @abstractmethod
    def address(self) -> str:
        """The path or URL that names this place, without secrets."""

    @property
    def identity(self) -> Hashable:
        """What tells this place from others. Two URLs may differ only in what looks secret."""
        return self.address

    @property
    @abstractmethod
    def parts(self) -> tuple[str, ...]:
        """The components of the path, ending with the name."""

    @property
    def name(self) -> str:
        return self.parts[-1]

    @property
    def has_secrets(self) -> bool:
        """Whether `address` leaves out a password or a query string that reading needs."""
        return False

    @property
    def is_remote(self) -> bool:
        """Whether the bytes are behind a URL, so that reading few of them matters most."""
        return False

    @property
    def pack(self) -> str | None:
        """The address of the pack that this is a row of."""
        return None

    @abstractmethod
    def open(self) -> BinaryIO:
        """Open a new, seekable file. A failed read raises, and never comes back short."""

    @abstractmethod
    def look(self) -> SourceState:
        """The present state, or a `SourceError`."""

    def state(self) -> SourceState:
        """As `look`, but a missing or unreachable source gets a special stamp and no error."""
        try:
            return self.look()
        except MissingError:
            return SourceState(None, 0)
        except SourceError:
            return SourceState(UNREADABLE, 0)  # Reading it will say why.

    def change_time(self) -> int:
        """When the file on disk that holds this last changed, in ns; 0 if there is none.

        Unlike the time in a stamp it cannot be set back, but a copy has another. So caches go by
        it too, and saved outputs do not.
        """
        return 0

    def folder(self) -> "Place | None":
        """This place, if it is a folder. Only a folder has `children` and a `child`."""
        return None

    def parent(self) -> "Place | None":
        return None

    def children(self) -> dict[str, bool]:
        """The names in this folder, and whether each is a folder."""
        raise MissingError(f"{self} is not a folder.")

    def child(self, relative: str) -> "Place":
        raise MissingError(f"{self} is not a folder.")

    def photos(self) -> tuple[Path, ...]:
        """The files that are this source's frames, if it is a burst of photos."""
        return ()

    def neighbours(self) -> tuple["Place", ...]:
        """For a burst: the same camera's bursts around it, nearest in time first."""
        return ()

    def local_path(self) -> Path:
        """A path on this machine: of a temporary copy, unless the source is local."""
        version = self.identity, self.look(), self.change_time()
        return copy_of(version, self.name, self._write).path

    @contextmanager
    def sample(self) -> Iterator[Path]:
        """A temporary file with this name and the first bytes, for plugins' `claims` to inspect."""
        with self.open() as file:
            head = file.read(_VIDEO_SAMPLE_BYTES)
            if not (self.name.lower().endswith(VIDEO_SUFFIXES) or head[4:8] == b"ftyp"):
                head += file.read(_OTHER_SAMPLE_BYTES - len(head))
        copy = Copy(self.name, lambda target: target.write(head))
        yield copy.path

    def _write(self, target: BinaryIO) -> None:
        with self.open() as file:
            shutil.copyfileobj(file, target, 2**22)

    def __str__(self) -> str:
        return self.address

    def __repr__(self) -> str:
        return repr(self.address)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Place) and other.identity == self.identity

    def __hash__(self) -> int:
        return hash(self.identity)


class LocalFile(Place):
    """A file or folder on this machine."""

    __slots__ = ("_path",)

    def __init__(self, path: str) -> None:
        self._path = path

    @property
    def address(self) -> str:
        return self._path

    @property
    def parts(self) -> tuple[str, ...]:
        return tuple(self._path.split(os.sep))  # noqa: PTH206 - a Path costs ten times as much

    def folder(self) -> Place | None:
        return self if os.path.isdir(self._path) else None  # noqa: PTH112

    def parent(self) -> Place:
        return LocalFile(os.path.dirname(self._path))  # noqa: PTH120

    def children(self) -> dict[str, bool]:
        try:
            with os.scandir(self._path) as listing:
                return {each.name: _is_folder(each) for each in listing}
        except (OSError, ValueError) as error:
            raise SourceError(f"{self} cannot be listed: {error}.") from error

    def child(self, relative: str) -> Place:
        joined = os.path.join(self._path, relative.replace("/", os.sep))  # noqa: PTH118
        return LocalFile(str(absolute(joined)) if ".." in relative else joined)

    def local_path(self) -> Path:
        return existing_path(self._path)

    @contextmanager
    def sample(self) -> Iterator[Path]:
        yield self.local_path()

    def open(self) -> BinaryIO:
        return self.local_path().open("rb")

    def look(self) -> SourceState:
        try:
            status = os.stat(self._path)  # noqa: PTH116
            if not stat.S_ISDIR(status.st_mode):
                return SourceState(f"{status.st_size}:{status.st_mtime_ns}", status.st_size)
            with os.scandir(self._path) as listing:
                files = sorted(
                    (each.name, each.stat().st_size, each.stat().st_mtime_ns)
                    for each in listing
                    if each.is_file() and not each.name.startswith(".")
                )
            return state_from(sum(size for _, size, _ in files), files)
        except (FileNotFoundError, NotADirectoryError, ValueError):
            raise MissingError(f"{self} does not exist.") from None
        except OSError as error:
            raise SourceError(f"{self} cannot be read: {error.strerror}.") from error

    def change_time(self) -> int:
        with suppress(OSError):  # `look` says why.
            return os.stat(self._path).st_ctime_ns  # noqa: PTH116
        return 0


def _is_folder(child: os.DirEntry[str]) -> bool:
    try:
        return child.is_dir()
    except OSError:
        return False


def state_from(size: int, version: object) -> SourceState:
    """The state of a file of `size` bytes. `version` is anything that changes with its content."""
    digest = hashlib.blake2b(ascii(version).encode(), digest_size=12).hexdigest()
    return SourceState(f"{size}:{digest}", size)


class RangeFile(io.RawIOBase):
    """A read-only, seekable file of `size` bytes, on top of `read_at(position, count)`."""

    def __init__(
        self,
        address: str,
        size: int,
        read_at: Callable[[int, int], bytes],
        close: Callable[[], object] = lambda: None,
    ) -> None:
        self._address, self._size, self._read_at, self._close = address, size, read_at, close
        self._position = 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        position = offset + (0, self._position, self._size)[whence]
        if position < 0:
            raise OSError(f"{position} is before the start of {self._address}")
        self._position = position
        return position

    def read(self, count: int | None = -1) -> bytes:
        left = max(self._size - self._position, 0)
        count = left if count is None or count < 0 else min(count, left)
        data = b""
        while len(data) < count:
            if not (more := self._read_at(self._position + len(data), count - len(data))):
                raise SourceError(
                    f"{self._address} ends before its {self._size} bytes. Copy it again."
                )
            data += more
        self._position += count
        return data

    def readall(self) -> bytes:
        return self.read()

    def readinto(self, buffer: Any) -> int:
        view = memoryview(buffer).cast("B")
        data = self.read(len(view))
        view[: len(data)] = data
        return len(data)

    def close(self) -> None:
        super().close()
        self._close()


def file_slice(
    address: str, file: BinaryIO, offset: int, size: int, keep: object = None
) -> BinaryIO:
    """A byte range of `file` as a file. Closing it closes `file` and releases `keep`."""
    if isinstance(file, io.BufferedReader):
        # A forked child that closed a buffered file would move its parent's position.
        file = file.detach()  # type: ignore[assignment]

    def read_at(position: int, count: int) -> bytes:
        file.seek(offset + position)
        return file.read(count)

    def close() -> None:
        nonlocal keep
        file.close()
        keep = None

    return cast(BinaryIO, RangeFile(address, size, read_at, close))


def open_copy(address: str, copy: Copy) -> BinaryIO:
    """Open a temporary copy, which then exists for as long as the file is open."""
    return file_slice(address, copy.path.open("rb"), 0, copy.size_bytes, copy)


class InMemory(Place):
    """Bytes in memory. Without a name, they are named after their hash."""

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

    def look(self) -> SourceState:
        return SourceState(f"{len(self._data)}:{self._digest}", len(self._data))


class Borrowed(Place):
    """A seekable file object that the user opened, and will close. It is read on demand."""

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
        return cast(BinaryIO, RangeFile(self.name, self._size, self._read_at))

    def look(self) -> SourceState:
        return SourceState(f"{self._size}:{self._token}", self._size)

    def held(self) -> InMemory:
        """Read the whole file into memory, so that other processes can use it."""
        return InMemory(self.open().read(), self._name)

    def __reduce__(self) -> tuple[Any, ...]:
        return InMemory, (self.open().read(), self._name)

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
    """The place of a file object: all of it if it can seek, or else what is left to read."""
    own = getattr(file, "name", None) or getattr(file, "path", None)
    # tarfile gives a member's file object the archive's name.
    if not name and isinstance(own, str) and not isinstance(file, tarfile.ExFileObject):
        name = without_secrets(own).replace(os.sep, "/").rpartition("/")[2]
    try:
        if not isinstance(file.read(0), bytes):
            raise OptionError('The file is open as text. Open it with mode "rb".', option="source")
        if type(file) is io.BytesIO:
            return InMemory(file.getvalue(), name)
        if type(getattr(file, "raw", file)) is io.FileIO and file.mode == "rb" and file.seekable():
            with suppress(OSError, TypeError):
                if isinstance(own, str) and os.path.samestat(os.stat(own), os.fstat(file.fileno())):  # noqa: PTH116
                    return LocalFile(str(absolute(own)))
        if hasattr(file, "seek") and getattr(file, "seekable", lambda: True)():
            return Borrowed(file, name)
        return InMemory(file.read(), name)
    except OptionError:
        raise
    except Exception as error:
        raise _unreadable(name or "The file", error) from None


def _unreadable(name: str, error: Exception) -> SourceError:
    cause = without_secrets(str(error)).rstrip(".") or type(error).__name__
    return SourceError(f"{name} cannot be read: {cause}.")
