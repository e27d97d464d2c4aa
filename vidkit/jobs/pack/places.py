"""Where a pack's files are, and a row's part as a source."""

from functools import cached_property
from pathlib import Path
from typing import BinaryIO
from urllib.parse import quote

from vidkit.errors import SourceError
from vidkit.host.components import Decoder, Progress, Reader
from vidkit.sources.entry import Entry
from vidkit.sources.places import place_of
from vidkit.sources.places.base import Place, State
from vidkit.sources.places.urls import is_url, is_web, split_query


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
        from vidkit.jobs.pack.reader import PartReader

        part = entry.place
        if not isinstance(part, PartPlace):
            return self.open(entry.path)
        file = part.open()
        try:
            return PartReader(file, part.file.address, part.checksum)
        except BaseException:
            file.close()
            raise


class PartPlace(Place):
    """Named as the source was, so that a job's outputs are named alike from either."""

    decoder = PartDecoder()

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

    def open(self) -> BinaryIO:
        if self._error:
            raise SourceError(f"{self._name} could not be packed: {self._error}")
        return self.file.open()

    def look(self) -> State:
        return State(f"{self._size_bytes}:{self.checksum}", self._size_bytes)
