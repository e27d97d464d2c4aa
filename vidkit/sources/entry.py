"""`Entry`, the one type for a source inside vidkit, and checks on lists of entries."""

import math
import os
import re
import warnings
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from datetime import timedelta
from itertools import compress
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO, Literal, NamedTuple, Self, get_args

from vidkit.errors import OptionError, SourceError, VidkitWarning, suggest
from vidkit.files import exists
from vidkit.sources.places import Readable, place_of
from vidkit.sources.places.archives import Member
from vidkit.sources.places.base import UNREADABLE, LocalFile, Place, State

__all__ = [
    "UNREADABLE", "Entry", "Missing", "Readable", "RootPath", "State", "Stretch", "as_entry",
    "numbered", "remote_states", "seconds_of", "settle_missing",
]  # fmt: skip

Missing = Literal["warn", "skip", "error", "keep"]

_MOST_NAMED = 10
_REQUESTS_AT_ONCE = 16


_set = object.__setattr__


_TIME = re.compile(r"(?:(?:(\d+):(?=[0-5]?\d:))?(\d+):(?=[0-5]?\d(?!\d)))?(\d+(?:[.,]\d*)?)")


def seconds_of(time: Any) -> float:
    """Seconds from a number, a timedelta, or text such as `90.5`, `01:30.5` or `00:01:30.50`."""
    if isinstance(time, timedelta):
        return time.total_seconds()
    if isinstance(time, str) and (found := _TIME.fullmatch(time.strip())):
        hours, minutes, seconds = (float(each.replace(",", ".")) for each in found.groups("0"))
        return round(hours * 3600 + minutes * 60 + seconds, 9)
    try:
        return float(time)
    except (TypeError, ValueError):
        raise ValueError(f"{time!r:.50} is neither seconds nor HH:MM:SS.ss") from None


class Stretch(NamedTuple):
    frame_range: range | None = None
    start_seconds: float | None = None
    end_seconds: float | None = None

    @classmethod
    def checked(cls, frames: Any, start: Any, end: Any) -> "Stretch":
        if frames is None and start is None and end is None:
            return _WHOLE
        try:
            frames = frames if frames is None or isinstance(frames, range) else range(*frames)
            start, end = (None if each is None else seconds_of(each) for each in (start, end))
        except (TypeError, ValueError) as error:
            raise OptionError(f"A stretch takes whole frames, or seconds: {error}.") from None
        if frames is not None and (
            frames.start < 0 or frames.step != 1 or (start, end) != (None, None)
        ):
            rule = "must count up from 0 or later in steps of 1, and excludes a stretch in seconds"
            raise OptionError(f"frame_range={frames} {rule}.", option="frame_range")
        if not 0 <= (start or 0) < (math.inf if end is None else end):
            raise OptionError(
                f"start_seconds={start or 0:g} must be 0 or more, and below end_seconds={end}.",
                option="start_seconds",
            )
        return cls(frames, start, end)

    @property
    def is_whole(self) -> bool:
        return self == (None, None, None)

    def __str__(self) -> str:
        """As it appears in an output's name."""
        if self.frame_range is not None:
            return f"{self.frame_range.start}-{self.frame_range.stop}"
        end = "end" if self.end_seconds is None else f"{self.end_seconds:.12g}s"
        return f"{self.start_seconds or 0:.12g}s-{end}"


_WHOLE = Stretch()


class RootPath(str):
    """A folder's path, to which an entry adds its key. A long list's entries share one."""


@dataclass(frozen=True, init=False)
class Entry:
    """A source: where its bytes are, which stretch of it, its key and its labels.

    `path` is a path, a URL, "tar://member::archive", bytes or a binary file. Times are seconds or
    "HH:MM:SS.ss".

    >>> vidkit.Entry("video.mp4", start_seconds=1, end_seconds="00:00:02", labels=(3,)).key
    'video.mp4'
    """

    __slots__ = (
        "_where", "end_seconds", "frame_range", "key", "label_names", "labels", "repeat",
        "start_seconds",
    )  # fmt: skip
    if TYPE_CHECKING:
        _where: str | Place

    #: A `Path` for a local source. For others it prints as the address, and opens as a local copy.
    path: Path = property(lambda self: self._path())  # type: ignore[assignment]  # noqa: RUF009
    #: The path relative to the list's root or the folder given. It seeds random choices.
    key: str  # type: ignore[misc]
    #: Numbers from 0, or names where the list or the folders give only names.
    labels: tuple[int | str, ...]  # type: ignore[misc]
    #: The labels' names, where they are known.
    label_names: tuple[str, ...]  # type: ignore[misc]
    #: The stretch, as frames from 0 or as seconds from the first frame. Its end is excluded.
    frame_range: range | None  # type: ignore[misc]
    start_seconds: float | None  # type: ignore[misc]
    end_seconds: float | None  # type: ignore[misc]
    #: How many earlier rows have the same key. Each gets random choices of its own.
    repeat: int  # type: ignore[misc]

    def __init__(
        self,
        path: Readable,
        *,
        key: str | None = None,
        labels: Iterable[int | str] | int | str = (),
        label_names: Iterable[str] = (),
        frame_range: range | tuple[int, int] | None = None,
        start_seconds: float | str | None = None,
        end_seconds: float | str | None = None,
        repeat: int = 0,
    ) -> None:
        where: str | Place
        if isinstance(path, RootPath):
            where = path
        else:
            place = path.place if isinstance(path, Entry) else place_of(path, key)
            where, key = place.address if type(place) is LocalFile else place, key or place.name
        frame_range, start, end = Stretch.checked(frame_range, start_seconds, end_seconds)
        _set(self, "_where", where)
        _set(self, "key", str(key))
        _set(self, "labels", _several(labels))
        _set(self, "label_names", _several(label_names))
        _set(self, "frame_range", frame_range)
        _set(self, "start_seconds", start)
        _set(self, "end_seconds", end)
        _set(self, "repeat", repeat)

    def __getstate__(self) -> list[Any]:
        return [getattr(self, name) for name in Entry.__slots__]

    def __setstate__(self, values: list[Any]) -> None:
        for name, value in zip(Entry.__slots__, values, strict=True):
            _set(self, name, value)

    def __fspath__(self) -> str:
        return os.fspath(self.path)

    def _path(self) -> Path | Place:
        return Path(self.address) if self.is_local else self.place

    @property
    def place(self) -> Place:
        where = self._where
        return LocalFile(self.address) if isinstance(where, str) else where

    @property
    def is_local(self) -> bool:
        """Whether the source is a file or folder on this machine, with `address` as its path."""
        return isinstance(self._where, str)

    @property
    def name(self) -> str:
        """The file's own name, for messages."""
        return self.place.name

    @property
    def address(self) -> str:
        """Where the bytes are, as manifests and outputs record it. It holds no secret."""
        where = self._where
        if isinstance(where, RootPath):
            return where + self.key.replace("/", os.sep)
        return where if isinstance(where, str) else where.address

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
        self.local_path() if self.is_local else self.place.look()

    def local_path(self) -> Path:
        """The source as a file or folder on this machine, or a `SourceError`.

        Other sources are copied. The copy lasts while the video or the job that asked for it does.
        """
        return self.place.local_path()

    def open_bytes(self) -> BinaryIO:
        """The source as a new, seekable binary file."""
        return self.place.open()

    def state(self) -> State:
        return self.place.state()


def _several(labels: Any) -> tuple[Any, ...]:
    if type(labels) is tuple:  # As for every row of a long list.
        return labels
    labels = labels.tolist() if hasattr(labels, "tolist") else labels
    return (labels,) if isinstance(labels, str | int) else tuple(labels)


def as_entry(source: Readable) -> Entry:
    """Whatever a user passes for one source."""
    return source if isinstance(source, Entry) else Entry(source)


def numbered(entries: list[Entry]) -> list[Entry]:
    """The same list, in which each entry now counts the earlier ones with its key."""
    latest: dict[str, int] = {}
    for position, entry in enumerate(entries):
        # An entry that was numbered in a longer list keeps its number, and so its draws.
        repeat = latest[entry.key] = max(latest.get(entry.key, -1) + 1, entry.repeat)
        if repeat != entry.repeat:
            entries[position] = changed = object.__new__(type(entry))
            changed.__setstate__(entry.__getstate__())
            _set(changed, "repeat", repeat)
    return entries


def remote_states(entries: Sequence[Entry]) -> dict[str, State]:
    """By address, the state of each source that is not a local file. Many are asked at once."""
    places = {entry.address: entry.place for entry in entries if not entry.is_local}
    files = list({each.archive if isinstance(each, Member) else each for each in places.values()})
    pool = ThreadPoolExecutor(_REQUESTS_AT_ONCE)
    try:
        states = dict(zip(files, pool.map(lambda each: each.state(), files), strict=True))
    finally:
        pool.shutdown(cancel_futures=True)
    return {
        address: each.state_within(states[each.archive])
        if isinstance(each, Member)
        else states[each]
        for address, each in places.items()
    }


def settle_missing(entries: list[Entry], missing: Missing) -> list[Entry]:
    """Report all the entries that do not exist at once, in the way that `missing` asks."""
    if missing not in get_args(Missing):
        hint = suggest(str(missing), get_args(Missing))
        raise OptionError(f"missing={missing!r} is not allowed. {hint}", option="missing")
    if missing == "keep":
        return entries
    states = remote_states(entries)
    there = [exists(e.address) if e.is_local else states[e.address].stamp for e in entries]
    absent = [each for each, is_there in zip(entries, there, strict=True) if not is_there]
    if not absent:
        return entries
    names = ", ".join(each.key for each in absent[:_MOST_NAMED])
    more = f" and {len(absent) - _MOST_NAMED} more" if len(absent) > _MOST_NAMED else ""
    message = f"{len(absent)} of {len(entries)} sources are missing: {names}{more}."
    if len(absent) == len(entries):
        message += f" The first would be {absent[0].address}. Set root to the folder they are in."
    if missing == "error":
        raise SourceError(message)
    warnings.warn(message, VidkitWarning, stacklevel=3)
    return list(compress(entries, there)) if missing == "skip" else entries
