"""`Entry`, the one type for a source inside vidkit, and checks on lists of entries."""

import math
import os
import re
import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import timedelta
from itertools import compress
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO, Literal, NamedTuple, Self, cast, get_args

from vidkit.errors import OptionError, SourceError, VidkitWarning, suggest
from vidkit.files import exists
from vidkit.sources.cells import NO_CELLS, Cells, storable
from vidkit.sources.places import Readable, place_of, states_of
from vidkit.sources.places.base import UNREADABLE, LocalFile, Place, SourceState

__all__ = [
    "UNREADABLE", "Entry", "Labels", "Missing", "Readable", "RootPath", "SourceState", "Stretch",
    "as_entry", "numbered", "remote_states", "seconds_of", "settle_missing",
]  # fmt: skip

Labels = tuple[int | float | str, ...]
Missing = Literal["warn", "skip", "error", "keep"]

_MOST_NAMED = 10
_set = object.__setattr__  # Entries are frozen.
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
        raise ValueError(f"{storable(time)!r:.50} is neither seconds nor HH:MM:SS.ss") from None


class Stretch(NamedTuple):
    """Part of a video, in frames or in seconds. The end is excluded; all `None` is the whole."""

    frame_range: range | None = None
    start_seconds: float | None = None
    end_seconds: float | None = None

    @classmethod
    def checked(cls, frames: Any, start: Any, end: Any) -> "Stretch":
        """A stretch from what a user gave, or an `OptionError`."""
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
        """The form that output names use, such as `2-7` or `1.5s-end`."""
        if self.frame_range is not None:
            return f"{self.frame_range.start}-{self.frame_range.stop}"
        end = "end" if self.end_seconds is None else f"{self.end_seconds:.12g}s"
        return f"{self.start_seconds or 0:.12g}s-{end}"


_WHOLE = Stretch()


class RootPath(str):
    """A list's root folder, ending in a separator. An entry's path is this plus its key.

    All the entries of a list share one, which saves a string for each row.
    """


@dataclass(frozen=True, init=False)
class Entry:
    """One source: where its bytes are, which stretch of it to use, its key, labels and columns.

    Whatever takes a source also takes an entry. Making one reads nothing from a path or a URL.
    Entries are immutable, hashable and picklable; `dataclasses.replace` makes a changed copy.
    Each argument is also an attribute.

    Args:
        path: A file or a folder of frames, a URL, an archive member such as
            `"tar://a.mp4::shard.tar"`, bytes, or a file that is open in binary mode.
        key: The source's name within its dataset, which seeds random sampling. It defaults to the
            file's name. In a list or a folder, it is the path relative to the root.
        labels: Class numbers from 0, class names, or floats to predict. One needs no tuple.
        label_names: The labels' names, if they are known.
        frame_range: The frames to use, counted from 0, as a `range` or `(start, stop)`. The stop
            is excluded. It cannot be combined with seconds.
        start_seconds: Where the stretch starts, in seconds from the first frame or as
            `"HH:MM:SS.ss"`.
        end_seconds: Where it ends, in the same form. The end is excluded.
        repeat: How many earlier rows of the list have the same key. Each repeat gets its own
            random samples.
        columns: The cells of its row in a table, by column name. The attribute is read-only, and
            plays no part in comparing entries.
        place: Internal. `dataclasses.replace` passes it in place of `path`.

    Raises:
        OptionError: `path` is not a source, or the stretch is invalid.

    Example:
        >>> entry = vidkit.Entry("video.mp4", start_seconds=1, end_seconds="00:02")
        >>> entry.key, entry.end_seconds
        ('video.mp4', 2.0)
        >>> vidkit.open(entry).stretch
        range(30, 60)
    """

    __slots__ = (
        "_row", "_table", "_where", "end_seconds", "frame_range", "key", "label_names", "labels",
        "repeat", "start_seconds",
    )  # fmt: skip
    if TYPE_CHECKING:
        _where: str | Place  # Text for a local path, which takes less memory in a long list.
        _row: Any  # With `_table`, what `Cells` holds. That saves an object for each row.
        _table: Any
        path: Path  # So that `replace(entry, path=...)` type-checks.

    key: str
    labels: Labels
    label_names: tuple[str, ...]
    frame_range: range | None
    start_seconds: float | None
    end_seconds: float | None
    repeat: int

    def _place(self) -> Place:
        return LocalFile(self.address) if isinstance(self._where, str) else self._where

    def _cells(self) -> Cells:
        return Cells(self._table, self._row)

    columns: Mapping[str, Any] = field(
        default=cast(Any, property(_cells)), compare=False, repr=False
    )
    # The field that `==`, `repr` and `replace` read. It cannot be `path`, which may raise.
    place: Place = property(_place)  # type: ignore[assignment]  # noqa: RUF009

    def __init__(
        self,
        path: Readable | None = None,
        *,
        key: str | None = None,
        labels: Iterable[float | str] | float | str = (),
        label_names: Iterable[str] = (),
        frame_range: range | tuple[int, int] | None = None,
        start_seconds: float | str | None = None,
        end_seconds: float | str | None = None,
        repeat: int = 0,
        columns: Mapping[str, Any] = NO_CELLS,
        place: Place | None = None,
    ) -> None:
        where: str | Place
        if isinstance(path, RootPath):
            where = path
        else:
            if isinstance(path, Entry):
                place = path.place
            elif path is not None or place is None:
                place = place_of(cast(Readable, path), key)  # It refuses None.
            where, key = place.address if type(place) is LocalFile else place, key or place.name
        frame_range, start, end = Stretch.checked(frame_range, start_seconds, end_seconds)
        _set(self, "_where", where)
        _set(self, "key", str(key))
        _set(self, "labels", _as_tuple(labels))
        _set(self, "label_names", _as_tuple(label_names))
        _set(self, "frame_range", frame_range)
        _set(self, "start_seconds", start)
        _set(self, "end_seconds", end)
        _set(self, "repeat", repeat)
        cells = columns if type(columns) is Cells else Cells.of(columns)
        _set(self, "_row", cells.row)
        _set(self, "_table", cells.table)

    def __getstate__(self) -> list[Any]:
        own = Cells.of(self.columns)  # A worker gets its row, not the table.
        return [own.row, own.table, *(getattr(self, name) for name in Entry.__slots__[2:])]

    def __setstate__(self, values: list[Any]) -> None:
        for name, value in zip(Entry.__slots__, values, strict=True):
            _set(self, name, value)

    def __fspath__(self) -> str:
        return os.fspath(self.path)

    @property  # type: ignore[no-redef]
    def path(self) -> Path:
        """The absolute path of a local source. Any other source raises `SourceError`."""
        if not self.is_local:
            raise SourceError(
                f"{self.address} is not a file on this machine, so it has no path. Use "
                "entry.address to show it, entry.open_bytes() to read it, or entry.local_path() "
                "for a temporary copy."
            )
        return Path(self.address)

    @property
    def is_local(self) -> bool:
        """Whether the source is a file or folder on this machine, and so has a `path`."""
        return isinstance(self._where, str)

    @property
    def name(self) -> str:
        """The file's name, without its folders."""
        return self.place.name

    @property
    def address(self) -> str:
        """The absolute path or URL as text, without any password or query string."""
        where = self._where
        if isinstance(where, RootPath):
            return where + self.key.replace("/", os.sep)
        return where if isinstance(where, str) else where.address

    @property
    def stretch(self) -> Stretch:
        """`frame_range`, `start_seconds` and `end_seconds` as one value."""
        return Stretch(self.frame_range, self.start_seconds, self.end_seconds)

    def within(self, stretch: Stretch) -> Self:
        """This source, narrowed to the stretch that a job's settings give, if they give one."""
        if stretch.is_whole:
            return self
        if not self.stretch.is_whole:
            raise OptionError(f"Both the settings and the row of {self.key} select a stretch.")
        return replace(self, **stretch._asdict())

    def check(self) -> None:
        """Check that the source exists.

        Raises:
            SourceError: It does not exist, or cannot be reached.

        Example:
            >>> vidkit.Entry("video.mp4").check()
        """
        self.local_path() if self.is_local else self.place.look()

    def local_path(self) -> Path:
        """Return a path for code that needs one, copying the source to disk if it is not local.

        A copy is temporary: it lasts until the video is closed or the job ends that asked for it.
        Elsewhere, later copies may push it out. `open_bytes` needs no copy.

        Raises:
            SourceError: The source does not exist, or cannot be read.

        Example:
            >>> vidkit.Entry(b"some bytes").local_path().read_bytes()
            b'some bytes'
        """
        return self.place.local_path()

    def open_bytes(self) -> BinaryIO:
        """Open the source as a new, seekable binary file, which the caller closes.

        A remote file is fetched in blocks as it is read, if its server supports range requests.

        Raises:
            SourceError: The source does not exist, or cannot be read.

        Example:
            >>> with vidkit.Entry("video.mp4").open_bytes() as file:
            ...     file.read(8)[4:]
            b'ftyp'
        """
        return self.place.open()

    def state(self) -> SourceState:
        """The source's size in bytes and a stamp that changes with its content."""
        return self.place.state()


def _as_tuple(labels: Any) -> tuple[Any, ...]:
    if type(labels) is tuple:  # Fast path for long lists.
        return labels
    labels = labels.tolist() if hasattr(labels, "tolist") else labels
    return (labels,) if isinstance(labels, str | int | float) else tuple(labels)


def as_entry(source: Readable) -> Entry:
    """Wrap whatever a user passes for one source, unless it is an entry already."""
    return source if isinstance(source, Entry) else Entry(source)


def numbered(entries: list[Entry]) -> list[Entry]:
    """Set each entry's `repeat` to the number of earlier entries with its key, in place."""
    latest: dict[str, int] = {}
    for position, entry in enumerate(entries):
        # Never lower it, so that a subset of a list gets the same random samples.
        repeat = latest[entry.key] = max(latest.get(entry.key, -1) + 1, entry.repeat)
        if repeat != entry.repeat:
            entries[position] = changed = object.__new__(type(entry))
            changed.__setstate__([getattr(entry, name) for name in Entry.__slots__])
            _set(changed, "repeat", repeat)
    return entries


def remote_states(entries: Sequence[Entry]) -> dict[Place, SourceState]:
    """The state of each source that is not a local file, by its place."""
    return states_of(entry.place for entry in entries if not entry.is_local)


def settle_missing(entries: list[Entry], missing: Missing) -> list[Entry]:
    """Warn of, drop or refuse the entries that do not exist, as `missing` asks, in one message."""
    if missing not in get_args(Missing):
        hint = suggest(str(missing), get_args(Missing))
        raise OptionError(f"missing={missing!r} is not allowed. {hint}", option="missing")
    if missing == "keep":
        return entries
    states = remote_states([e for e in entries if not (e.is_local or e.place.always_exists)])
    there = [
        exists(e.address) if e.is_local else e.place.always_exists or states[e.place].stamp
        for e in entries
    ]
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
