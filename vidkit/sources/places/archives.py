"""Members of tar and zip archives, which are read in place and never unpacked by their names."""

import posixpath
import struct
import tarfile
import warnings
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import lru_cache
from typing import Any, BinaryIO, NamedTuple, cast

from vidkit.errors import SourceError, VidkitError, VidkitWarning
from vidkit.sources.places.base import (
    UNREADABLE,
    MissingError,
    Place,
    State,
    open_copy,
    stamped,
    window,
)
from vidkit.sources.places.copies import copy_of
from vidkit.sources.suffixes import ARCHIVE_SUFFIXES, VIDEO_SUFFIXES

_COMPRESSIONS = {b"\x1f\x8b\x08": "gzip", b"BZh": "bz2", b"\xfd7z": "xz"}
# Video hardly shrinks, so only an archive that was made to fill a disk grows by more.
_MOST_GROWTH, _ALWAYS_ALLOWED_BYTES = 200, 2**30
_ZIP_HEADER = struct.Struct("<4s22xHH")


class Span(NamedTuple):
    """Where a member lies, as long as its archive is in that state."""

    state: State
    offset: int
    size: int
    zipped: zipfile.ZipInfo | None = None


#: An archive's files, and what each of its folders holds.
Listing = tuple[dict[str, Span], dict[str, dict[str, bool]]]


class Member(Place):
    """One that was found by listing carries its span, so that no worker lists the archive again."""

    __slots__ = ("_span", "archive", "inner")

    def __init__(self, archive: Place, inner: str, span: Span | None = None) -> None:
        self.archive, self.inner, self._span = archive, _normal(inner), span

    @property
    def address(self) -> str:
        kind = "zip" if self.archive.name.lower().endswith(".zip") else "tar"
        return f"{kind}://{self.inner}::{self.archive.address}"

    @property
    def parts(self) -> tuple[str, ...]:
        return (*self.archive.parts, *filter(None, self.inner.split("/")))

    @property
    def has_secrets(self) -> bool:
        return self.archive.has_secrets

    def folder(self) -> Place | None:
        if self._span or self.name.lower().endswith(VIDEO_SUFFIXES):
            return None
        return ArchiveFolder.of(self.archive).child(self.inner).folder()

    def parent(self) -> Place:
        return ArchiveFolder.of(self.archive).child(posixpath.dirname(self.inner))

    def look(self) -> State:
        return self._state(self._located())

    def state_within(self, archive: State) -> State:
        """Its state, without another look at an archive whose state is known."""
        if archive.stamp in (None, UNREADABLE):
            return archive
        if self._span is None or self._span.state != archive:
            with suppress(SourceError):
                self._span = _listing(self.archive, archive)[0].get(self.inner)
        is_known = self._span is not None and self._span.state == archive
        return self._state(cast(Span, self._span)) if is_known else self.state()

    def open(self) -> BinaryIO:
        span, address = self._located(), self.address
        if span.zipped is None:
            file = _plain_tar(self.archive, span.state)
            return window(address, file, span.offset, span.size)
        if span.zipped.flag_bits & 1:
            raise SourceError(f"{self} is encrypted. Unpack the archive with its password first.")
        if span.zipped.compress_type == zipfile.ZIP_STORED:
            return self._zipped_bytes(span.zipped)

        def unpack(target: BinaryIO, info: zipfile.ZipInfo = span.zipped) -> None:
            with _reading(self), self._zipped_bytes(info) as packed:
                _unpack(self, zipfile.ZipExtFile(packed, "r", info), info.compress_size, target)

        copy = copy_of((address, self._state(span)), self.name, unpack, shared=True)
        return open_copy(address, copy)

    def _zipped_bytes(self, info: zipfile.ZipInfo) -> BinaryIO:
        with _reading(self):
            file = self.archive.open()
            file.seek(info.header_offset)
            mark, *lengths = _ZIP_HEADER.unpack(file.read(_ZIP_HEADER.size))
            if mark != b"PK\3\4":
                file.close()
                raise zipfile.BadZipFile("its header is damaged")
        offset = info.header_offset + _ZIP_HEADER.size + sum(lengths)
        return window(self.address, file, offset, info.compress_size)

    def _state(self, span: Span) -> State:
        # A zip has a checksum for each member, so adding others changes nothing here.
        return stamped(span.size, span.zipped.CRC if span.zipped else (span.state, span.offset))

    def _located(self) -> Span:
        state = self.archive.look()
        if self._span is None or self._span.state != state:
            self._span = _listing(self.archive, state)[0].get(self.inner)
        if self._span is None:
            raise MissingError(f"{self.archive} has no member {self.inner}.")
        return self._span


class ArchiveFolder(Member):
    """An archive, or a folder in one, as it was when it was listed."""

    __slots__ = ("_folders", "_spans")

    def __init__(self, archive: Place, inner: str, listing: Listing) -> None:
        super().__init__(archive, inner)
        self._spans, self._folders = listing

    @classmethod
    def of(cls, archive: Place) -> "ArchiveFolder":
        return cls(archive, "", _listing(archive, archive.look()))

    def folder(self) -> Place | None:
        return self if self.inner in self._folders else None

    def children(self) -> dict[str, bool]:
        return self._folders.get(self.inner, {})

    def child(self, relative: str) -> Place:
        inner = _normal(f"{self.inner}/{relative}".lstrip("/"))
        return self.member(inner) or ArchiveFolder(
            self.archive, inner, (self._spans, self._folders)
        )

    def member(self, inner: str) -> Member | None:
        return Member(self.archive, inner, self._spans[inner]) if inner in self._spans else None


def is_archive(place: Place) -> bool:
    return place.name.lower().endswith(ARCHIVE_SUFFIXES) and not isinstance(place, ArchiveFolder)


def folder_of(place: Place) -> Place | None:
    """A folder or an archive as a folder."""
    return place.folder() or (ArchiveFolder.of(place) if is_archive(place) else None)


def contents_of(members: Sequence[Member], most_bytes: int) -> list[bytes | None]:
    """Small members of one archive, which is opened once. `None` for any that is larger."""
    if not members:
        return []
    archive, first = members[0].archive, members[0]._located()
    spans = [each._span or each._located() for each in members]
    with (
        _reading(archive),
        archive.open() if first.zipped else _plain_tar(archive, first.state) as file,
    ):
        zipped = zipfile.ZipFile(file) if first.zipped else None

        def read(span: Span) -> bytes:
            if zipped and span.zipped:
                return zipped.read(span.zipped)
            file.seek(span.offset)
            return file.read(span.size)

        return [read(span) if span.size <= most_bytes else None for span in spans]


@lru_cache(maxsize=16)
def _listing(archive: Place, state: State) -> Listing:
    spans = _spans(archive, state)
    folders: dict[str, dict[str, bool]] = {"": {}}
    for inner in spans:
        parts = inner.split("/")
        for depth, name in enumerate(parts):
            folders.setdefault("/".join(parts[:depth]), {})[name] = depth < len(parts) - 1
    return spans, folders


def _spans(archive: Place, state: State) -> dict[str, Span]:
    with _reading(archive):
        with archive.open() as file:
            if file.read(4) in (b"PK\3\4", b"PK\5\6"):
                return {
                    _normal(each.filename): Span(state, each.header_offset, each.file_size, each)
                    for each in zipfile.ZipFile(file).infolist()
                    if not each.is_dir()
                }
        with _plain_tar(archive, state) as file:
            return _tar_spans(archive, state, file)


def _tar_spans(archive: Place, state: State, file: BinaryIO) -> dict[str, Span]:
    spans: dict[str, Span] = {}
    tar = tarfile.TarFile(fileobj=file)
    try:
        for each in tar:
            name = _normal(each.name)
            if each.isreg() and not each.issparse():
                spans[name] = Span(state, each.offset_data, each.size)
            elif each.islnk() or each.issym():
                folder = posixpath.dirname(name) if each.issym() else ""
                if target := spans.get(_normal(posixpath.join(folder, each.linkname))):
                    spans[name] = target
        # tarfile takes a damaged header for the end.
        file.seek(tar.offset)
        is_whole = file.read(tarfile.BLOCKSIZE) == bytes(tarfile.BLOCKSIZE)
    except tarfile.ReadError:
        is_whole = False
    if not is_whole:
        message = f"{archive} is cut off or damaged after {len(spans)} files. Copy it again."
        warnings.warn(message, VidkitWarning, stacklevel=2)
    return spans


def _plain_tar(archive: Place, state: State) -> BinaryIO:
    """A compressed tar can only be read from its start, so it is unpacked once, as one file."""
    if not (compression := _compression(archive, state)):
        return archive.open()

    def unpack(target: BinaryIO) -> None:
        from fsspec.compression import compr

        with _reading(archive), archive.open() as file:
            _unpack(archive, compr[compression](file, mode="rb"), state.size_bytes, target)

    copy = copy_of((archive.address, state, compression), archive.name, unpack, shared=True)
    return open_copy(archive.address, copy)


@lru_cache(maxsize=4096)
def _compression(archive: Place, state: State) -> str | None:
    with archive.open() as file:
        head = file.read(tarfile.BLOCKSIZE)
    return None if head[257:262] == b"ustar" else _COMPRESSIONS.get(head[:3])


def _unpack(place: Place, unpacked: Any, packed_bytes: int, target: BinaryIO) -> None:
    most = max(packed_bytes * _MOST_GROWTH, _ALWAYS_ALLOWED_BYTES)
    while chunk := unpacked.read(2**20):
        if target.tell() > most:
            raise SourceError(
                f"{place} grows to over {_MOST_GROWTH} times its size. If that is right, "
                "unpack it yourself."
            )
        target.write(chunk)


@contextmanager
def _reading(place: Place) -> Iterator[None]:
    from lzma import LZMAError

    faults = (tarfile.TarError, zipfile.BadZipFile, zlib.error, LZMAError, struct.error)
    try:
        yield
    except VidkitError:
        raise
    except (*faults, EOFError, OSError, ValueError, RuntimeError) as error:
        raise SourceError(f"{place} cannot be read as a tar or zip archive: {error}.") from None


def _normal(name: str) -> str:
    normal = posixpath.normpath(name.replace("\\", "/")).lstrip("/")
    return "" if normal == "." else normal
