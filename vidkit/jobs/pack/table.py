"""A pack's table of rows, and each row's part as a source."""

import json
import mmap
import os
import zlib
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, BinaryIO, NotRequired, TypedDict
from urllib.parse import quote

import numpy as np

from vidkit.errors import SourceError
from vidkit.files import absolute
from vidkit.host.components import Decoder, Progress, Reader
from vidkit.host.job import Listing
from vidkit.jobs.pack.index import FORMAT_VERSION, check_version
from vidkit.sources.cells import NO_CELLS, storable
from vidkit.sources.entry import Entry
from vidkit.sources.places import place_of
from vidkit.sources.places.base import LocalFile, Place, SourceState
from vidkit.sources.places.copies import Copy
from vidkit.sources.places.urls import is_url, is_web, split_query
from vidkit.sources.suffixes import PART_SUFFIX

TABLE = "pack.jsonl"

_FORMAT = "vidkit-pack"
_START = json.dumps({"format": _FORMAT})[:-1].encode()
_CHUNK_BYTES = 2**20


def below(location: str, name: str) -> Place:
    """The file at that relative path in a folder, which may be behind a URL or in an archive."""
    if not is_url(location):
        return place_of(f"{location}/{name}")
    if location.startswith(("tar://", "zip://")):
        folder, _, archive = location.partition("::")
        return place_of(f"{folder.rstrip('/')}/{name}::{archive}")
    folder, query = split_query(location)
    name = quote(name, errors="surrogateescape") if is_web(location) else name
    return place_of(f"{folder.rstrip('/')}/{name}{query}")


class PartDecoder(Decoder):
    """Reads a pack's part by the source's frame numbers."""

    name = "pack"

    def open(self, source: Path) -> Reader:
        raise SourceError(f"{source} is read through its pack. Give the pack's folder.")

    def open_entry(self, entry: Entry, progress: Progress | None = None) -> Reader:
        from vidkit.jobs.pack.codec import PartReader

        part = entry.place
        if not isinstance(part, PartPlace):
            return self.open(entry.local_path())
        file = part.open()
        try:
            return PartReader(file, part.file.address, part.checksum)
        except BaseException:
            file.close()
            raise


class PartPlace(Place):
    """Named as the source was, so that a job's outputs are named alike from either."""

    decoder = PartDecoder()
    always_exists = True  # It is made from a row of the table.

    def __init__(
        self, pack: str, name: str, part: str, size_bytes: int, checksum: int, error: str | None
    ) -> None:
        self._pack, self._name, self._part = pack, name, part
        self._size_bytes, self.checksum, self._error = size_bytes, checksum, error

    @cached_property
    def file(self) -> Place:
        return below(self._pack, self._part)

    @property
    def address(self) -> str:
        return below(self._pack, self._name).address

    @property
    def parts(self) -> tuple[str, ...]:
        return below(self._pack, self._name).parts

    @property
    def pack(self) -> str:
        return place_of(self._pack).address

    def open(self) -> BinaryIO:
        if self._error:
            raise SourceError(f"{self._name} could not be packed: {self._error}")
        return self.file.open()

    def look(self) -> SourceState:
        return SourceState(f"{self._size_bytes}:{self.checksum}", self._size_bytes)


class Row(TypedDict):
    key: str
    #: The part's path in the pack, without `PART_SUFFIX`.
    name: str
    origin: NotRequired[str]
    labels: NotRequired[list[int | float | str]]
    label_names: NotRequired[list[str]]
    frame_range: NotRequired[list[int]]
    start_seconds: NotRequired[float]
    end_seconds: NotRequired[float]
    repeat: NotRequired[int]
    columns: NotRequired[dict[str, Any]]
    #: The part's size and its index's checksum; or why there is no part.
    bytes: NotRequired[int]
    checksum: NotRequired[int]
    error: NotRequired[str]


_STRETCH = ("frame_range", "start_seconds", "end_seconds")
_OF_ENTRY = ("labels", "label_names", *_STRETCH, "repeat")


def row_of(entry: Entry, name: str) -> Row:
    row: Any = {"key": entry.key, "name": name, "origin": Listing.origin(entry.address)}
    row |= {
        field: value for field in _OF_ENTRY if (value := getattr(entry, field)) not in (None, ())
    }
    if entry.frame_range is not None:
        row["frame_range"] = [entry.frame_range.start, entry.frame_range.stop]
    if entry.columns:
        row["columns"] = storable(entry.columns)
    return row  # type: ignore[no-any-return]


def write_table(path: Path, rows: Sequence[Row], settings: dict[str, Any]) -> None:
    first_with: dict[object, int] = {}
    for number, row in enumerate(rows):
        labels = row.get("labels", ())
        # One fraction shows that the labels are measurements.
        kinds = (float if isinstance(each, float) and each % 1 else each for each in labels)
        for trait in (*kinds, (len(labels),)):
            first_with.setdefault(trait, number)
    header = {"format": _FORMAT, "format_version": FORMAT_VERSION, "settings": settings}
    header["label_rows"] = sorted(set(first_with.values()))
    checksum = 0
    with path.open("wb") as file:
        for each in (header, *rows):
            line = f"{json.dumps(each, default=int)}\n".encode()
            checksum = zlib.crc32(line, checksum)
            file.write(line)
        file.write(_last_line(checksum))


def _last_line(checksum: int) -> bytes:
    return f'{{"crc32": "{checksum:08x}"}}\n'.encode()


def has_table(location: str) -> bool:
    try:
        with below(location, TABLE).open() as file:
            return file.read(len(_START)) == _START
    except (SourceError, OSError):
        return False


class Table(Listing):
    """A pack's rows. They stay in the file, which processes share, until they are asked for."""

    def __init__(self, location: str) -> None:
        self._location = location if is_url(location) else str(absolute(location))
        self._map(None)

    def __len__(self) -> int:
        return len(self._starts) - 2

    def __getitem__(self, number: Any) -> Any:
        if isinstance(number, slice):
            return [self[each] for each in range(len(self))[number]]
        row: Any = self._row(range(len(self))[number])
        name = row["name"]
        if ".." in (path := name.replace("\\", "/")).split("/") or path.startswith("/"):
            raise self._damaged(f"the part {name!r} would lie outside the pack")
        given = {field: row[field] for field in _OF_ENTRY if field in row}
        outcome = row.get("bytes", 0), row.get("checksum", 0), row.get("error")
        place = PartPlace(self._location, _source_of(row), name + PART_SUFFIX, *outcome)
        return Entry(place, key=row["key"], columns=row.get("columns", NO_CELLS), **given)

    @property
    def settings(self) -> dict[str, Any]:
        return dict(self._header["settings"])

    def rows(self) -> Iterator[Row]:
        return map(self._row, range(len(self)))

    def label_examples(self) -> list[Entry]:
        return [self[number] for number in self._header["label_rows"]]

    def source_names(self) -> Iterator[tuple[str, str, str | None]]:
        return ((_source_of(row), row["key"], row.get("origin")) for row in self.rows())

    def __getstate__(self) -> tuple[str, Path, bytes]:
        return self._location, self._path, self._bytes[self._starts[-1] :]

    def __setstate__(self, state: tuple[str, Path, bytes]) -> None:
        self._location, path, last_line = state
        self._map(path if path.exists() else None)
        if self._bytes[self._starts[-1] :] != last_line:
            raise SourceError(f"{self._name} has changed since it was opened. Open the pack again.")

    def _row(self, number: int) -> Row:
        row: Row = json.loads(self._bytes[self._starts[number + 1] : self._starts[number + 2]])
        return row

    def _map(self, path: Path | None) -> None:
        place = below(self._location, TABLE)
        self._name = place.address
        if path is None and not isinstance(place, LocalFile):
            with place.open() as remote:
                self._copy = Copy(TABLE, lambda target: target.write(remote.read()))
            path = self._copy.path
        self._path = path or place.local_path()
        with self._path.open("rb") as file:
            try:
                self._header = json.loads(file.readline())
                check_version(self._name, self._header["format_version"])
            except (ValueError, KeyError, TypeError):
                raise self._damaged("its first line is no pack's header") from None
            body = file.seek(0, os.SEEK_END) - len(_last_line(0))
            file.seek(0)
            starts, checksum = [np.zeros(1, np.int64)], 0
            for start in range(0, body, _CHUNK_BYTES):
                chunk = file.read(min(_CHUNK_BYTES, body - start))
                checksum = zlib.crc32(chunk, checksum)
                starts.append(np.flatnonzero(np.frombuffer(chunk, np.uint8) == 10) + start + 1)
            if file.read() != _last_line(checksum):
                raise self._damaged("it is cut off or altered")
            self._starts = np.concatenate(starts)
            self._bytes = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)

    def _damaged(self, cause: str) -> SourceError:
        return SourceError(
            f"The pack's table {self._name} is damaged: {cause}. Copy it again, or delete it and "
            "run vidkit pack again."
        )


def _source_of(row: Row) -> str:
    """The row's name, without its stretch."""
    if row.keys().isdisjoint(_STRETCH):
        return row["name"]
    folder, slash, file = row["name"].rpartition("/")
    return folder + slash + (file.rpartition("@")[0] or file)
