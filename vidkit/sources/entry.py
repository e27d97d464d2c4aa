"""The one type that stands for a source inside vidkit."""

import hashlib
import os
import stat
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import BinaryIO, NamedTuple, Self

from vidkit.errors import OptionError, SourceError
from vidkit.files import Source, absolute, existing_path
from vidkit.sources.stretch import Stretch

#: The stamp of a source that cannot be looked at, so that nobody knows whether it has changed.
UNREADABLE = "unreadable"


class State(NamedTuple):
    #: Changes when the bytes do; `None` if the source is not there.
    stamp: str | None
    size_bytes: int


@dataclass(frozen=True, slots=True, init=False)
class Entry:
    """A source: where its bytes are, which stretch of it, its key and its labels.

    >>> vidkit.Entry("video.mp4", start_seconds=1, end_seconds=2, labels=(3,)).key
    'video.mp4'
    """

    path: Path
    #: The path relative to the list's root or the folder given. It seeds random choices.
    key: str
    #: Numbers from 0, or names where the list or the folders give only names.
    labels: tuple[int | str, ...]
    #: The labels' names, where they are known.
    label_names: tuple[str, ...]
    #: The stretch, as frames from 0 or as seconds from the first frame. Its end is excluded.
    frame_range: range | None
    start_seconds: float | None
    end_seconds: float | None

    def __init__(
        self,
        path: Source,
        *,
        key: str | None = None,
        labels: Iterable[int | str] = (),
        label_names: Iterable[str] = (),
        frame_range: range | tuple[int, int] | None = None,
        start_seconds: float | None = None,
        end_seconds: float | None = None,
    ) -> None:
        if isinstance(path, str) and "://" in path:
            raise SourceError(f"{path} is a URL. vidkit reads local files; download it first.")
        path = path if isinstance(path, Path) and path.is_absolute() else absolute(path)
        stretch = Stretch.checked(frame_range, start_seconds, end_seconds)
        values = (path, str(key or path.name), tuple(labels), tuple(label_names), *stretch)
        for name, value in zip(self.__slots__, values, strict=True):
            object.__setattr__(self, name, value)

    def __fspath__(self) -> str:
        return str(self.path)

    @property
    def name(self) -> str:
        """The file's own name, for messages."""
        return self.path.name

    @property
    def address(self) -> str:
        """Where the bytes are, as manifests and outputs record it."""
        return str(self.path)

    @property
    def stretch(self) -> Stretch:
        return Stretch(self.frame_range, self.start_seconds, self.end_seconds)

    def within(self, stretch: Stretch) -> Self:
        """This source, narrowed to the stretch that a job's settings give, if they give one."""
        if stretch.is_whole:
            return self
        if not self.stretch.is_whole:
            raise OptionError(f"Both the settings and the row of {self.key} select a stretch.")
        return replace(self, **stretch._asdict())

    def check(self) -> None:
        """Raise a `SourceError` if the source is not there."""
        existing_path(self.path)

    def local_path(self) -> Path:
        """The source as a file or folder on this machine, or a `SourceError`."""
        return existing_path(self.path)

    def open_bytes(self) -> BinaryIO:
        """The source as a new, seekable binary file."""
        return self.local_path().open("rb")

    def state(self) -> State:
        try:
            status = self.path.stat()
            if not stat.S_ISDIR(status.st_mode):
                return State(f"{status.st_size}:{status.st_mtime_ns}", status.st_size)
            return _folder_state(self.path)
        except (FileNotFoundError, NotADirectoryError, ValueError):
            return State(None, 0)
        except OSError:
            return State(UNREADABLE, 0)  # Reading it will say why.


def as_entry(source: Source) -> Entry:
    """Whatever a user passes for one source."""
    return source if isinstance(source, Entry) else Entry(source)


def _folder_state(folder: Path) -> State:
    with os.scandir(folder) as listing:
        files = sorted(
            (each.name, each.stat().st_size, each.stat().st_mtime_ns)
            for each in listing
            if each.is_file() and not each.name.startswith(".")
        )
    size = sum(size for _, size, _ in files)
    digest = hashlib.blake2b(ascii(files).encode(), digest_size=12).hexdigest()
    return State(f"{size}:{digest}", size)
