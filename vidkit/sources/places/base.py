"""What every place offers, and those on this machine: a file, a folder or a card's photos."""

import hashlib
import io
import os
import shutil
import stat
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO, ClassVar, NamedTuple, cast

from vidkit.errors import SourceError
from vidkit.files import absolute, existing_path
from vidkit.sources.places.copies import Copy, copy_of
from vidkit.sources.suffixes import VIDEO_SUFFIXES

#: The stamp of a source that cannot be looked at, so that nobody knows whether it has changed.
UNREADABLE = "unreadable"
_VIDEO_SAMPLE_BYTES, _OTHER_SAMPLE_BYTES = 2**16, 2**20

_IMAGES: Any = {"name": "images", "pattern": "*.jp*g"}


class State(NamedTuple):
    #: Changes when the bytes do; `None` if the source is not there.
    stamp: str | None
    size_bytes: int


class MissingError(SourceError):
    """The source is certainly not there, as opposed to out of reach."""


class Place(ABC):
    """Holds nothing open, so that it can be pickled and used after a fork."""

    __slots__ = ()

    #: The only decoder that numbers these bytes' frames rightly, if there is one.
    decoder: ClassVar[Any] = None

    @property
    @abstractmethod
    def address(self) -> str:
        """Tells this place from any other, and holds no secret."""

    @property
    @abstractmethod
    def parts(self) -> tuple[str, ...]:
        """The folders that lead here, then the name."""

    @property
    def name(self) -> str:
        return self.parts[-1]

    @property
    def has_secrets(self) -> bool:
        """Whether `address` leaves out something that is needed to get here."""
        return False

    @abstractmethod
    def open(self) -> BinaryIO:
        """A new, seekable file. What cannot be read is an error, never a short read."""

    @abstractmethod
    def look(self) -> State:
        """The present state, or a `SourceError`."""

    def state(self) -> State:
        try:
            return self.look()
        except MissingError:
            return State(None, 0)
        except SourceError:
            return State(UNREADABLE, 0)  # Reading it will say why.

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

    def local_path(self) -> Path:
        return copy_of((self.address, self.look()), self.name, self._write).path

    @contextmanager
    def sample(self) -> Iterator[Path]:
        """A file of this name that starts with the same bytes, for plugins to claim."""
        is_video = self.name.lower().endswith(VIDEO_SUFFIXES)
        with self.open() as file:
            head = file.read(_VIDEO_SAMPLE_BYTES if is_video else _OTHER_SAMPLE_BYTES)
        copy = Copy(self.name, lambda target: target.write(head))
        yield copy.path

    def _write(self, target: BinaryIO) -> None:
        with self.open() as file:
            shutil.copyfileobj(file, target, 2**22)

    def __fspath__(self) -> str:
        return str(self.local_path())

    def __str__(self) -> str:
        return self.address

    def __repr__(self) -> str:
        return repr(self.address)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Place) and other.address == self.address

    def __hash__(self) -> int:
        return hash(self.address)


class LocalFile(Place):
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

    def look(self) -> State:
        try:
            status = os.stat(self._path)  # noqa: PTH116
            if not stat.S_ISDIR(status.st_mode):
                return State(f"{status.st_size}:{status.st_mtime_ns}", status.st_size)
            with os.scandir(self._path) as listing:
                files = sorted(
                    (each.name, each.stat().st_size, each.stat().st_mtime_ns)
                    for each in listing
                    if each.is_file() and not each.name.startswith(".")
                )
            return stamped(sum(size for _, size, _ in files), files)
        except (FileNotFoundError, NotADirectoryError, ValueError):
            raise MissingError(f"{self} does not exist.") from None
        except OSError as error:
            raise SourceError(f"{self} cannot be read: {error.strerror}.") from error


def _is_folder(child: os.DirEntry[str]) -> bool:
    try:
        return child.is_dir()
    except OSError:
        return False


def stamped(size: int, marks: object) -> State:
    """The state of `size` bytes, with whatever else changes when they do."""
    digest = hashlib.blake2b(ascii(marks).encode(), digest_size=12).hexdigest()
    return State(f"{size}:{digest}", size)


class Window(io.RawIOBase):
    """A file of `size` bytes, which `read_at(position, count)` supplies."""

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


def window(address: str, file: BinaryIO, offset: int, size: int, keep: object = None) -> BinaryIO:
    """Part of `file` as a file, which closes it in the end and holds on to `keep` until then."""
    if isinstance(file, io.BufferedReader):
        file = file.detach()  # type: ignore[assignment]  # A buffer moves a forked parent's place.

    def read_at(position: int, count: int) -> bytes:
        file.seek(offset + position)
        return file.read(count)

    def close() -> None:
        nonlocal keep
        file.close()
        keep = None

    return cast(BinaryIO, Window(address, size, read_at, close))


def open_copy(address: str, copy: Copy) -> BinaryIO:
    return window(address, copy.path.open("rb"), 0, copy.size_bytes, copy)


def is_photo(name: str) -> bool:
    return name.lower().endswith((".jpg", ".jpeg")) and not name.startswith(".")


class Photos(Place):
    __slots__ = ("_folder",)

    decoder = _IMAGES

    def __init__(self, folder: LocalFile) -> None:
        self._folder = folder

    @property
    def address(self) -> str:
        return f"{self._folder.address}{os.sep}*.jpg"

    @property
    def parts(self) -> tuple[str, ...]:
        return (*self._folder.parts, "loose-photos")

    def open(self) -> BinaryIO:
        return self._folder.open()

    def look(self) -> State:
        """Videos that are added to the folder change nothing."""
        names = sorted(self.children()) if self._folder.folder() else []
        if not names:
            raise MissingError(f"{self._folder} holds no photos.")
        states = [self.child(name).look() for name in names]
        return stamped(sum(each.size_bytes for each in states), (names, states))

    def folder(self) -> Place:
        return self

    def children(self) -> dict[str, bool]:
        inside = self._folder.children().items()
        return {name: False for name, is_folder in inside if is_photo(name) and not is_folder}

    def child(self, relative: str) -> Place:
        return self._folder.child(relative)

    def local_path(self) -> Path:
        return self._folder.local_path()
