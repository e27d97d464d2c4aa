"""Members of tar and zip archives, read in place. No member's name becomes a path on disk."""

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
    SourceState,
    file_slice,
    open_copy,
    state_from,
)
from vidkit.sources.places.copies import copy_of
from vidkit.sources.suffixes import ARCHIVE_SUFFIXES, VIDEO_SUFFIXES

_COMPRESSIONS = {b"\x1f\x8b\x08": "gzip", b"BZh": "bz2", b"\xfd7z": "xz"}
# Video hardly compresses, so only a decompression bomb grows by more than this.
_MOST_GROWTH, _ALWAYS_ALLOWED_BYTES = 200, 2**30
_ZIP_HEADER = struct.Struct("<4s22xHH")


class MemberExtent(NamedTuple):
    """A member's position in its archive. It is valid while the archive has this `state`."""

    state: SourceState
    offset: int
    size: int
    zipped: zipfile.ZipInfo | None = None


#: The extent of each file, and each folder's `children`, by their paths in the archive.
ArchiveIndex = tuple[dict[str, MemberExtent], dict[str, dict[str, bool]]]


class Member(Place):
    """A file in an archive.

    A member that was found by listing keeps its extent, so workers need not list the archive again.
    """

    __slots__ = ("_extent", "archive", "inner")

    def __init__(self, archive: Place, inner: str, extent: MemberExtent | None = None) -> None:
        self.archive, self.inner, self._extent = archive, _normal(inner), extent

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
        if self._extent or self.name.lower().endswith(VIDEO_SUFFIXES):
            return None
        return ArchiveFolder.of(self.archive).child(self.inner).folder()

    def parent(self) -> Place:
        return ArchiveFolder.of(self.archive).child(posixpath.dirname(self.inner))

    def look(self) -> SourceState:
        return self._state(self._located())

    def state_within(self, archive: SourceState) -> SourceState:
        """This member's state, given the archive's. That saves a request for each member."""
        if archive.stamp in (None, UNREADABLE):
            return archive
        if self._extent is None or self._extent.state != archive:
            with suppress(SourceError):
                self._extent = _index(self.archive, archive)[0].get(self.inner)
        is_known = self._extent is not None and self._extent.state == archive
        return self._state(cast(MemberExtent, self._extent)) if is_known else self.state()

    def open(self) -> BinaryIO:
        extent, address = self._located(), self.address
        if extent.zipped is None:
            file = _plain_tar(self.archive, extent.state)
            return file_slice(address, file, extent.offset, extent.size)
        if extent.zipped.flag_bits & 1:
            raise SourceError(f"{self} is encrypted. Unpack the archive with its password first.")
        if extent.zipped.compress_type == zipfile.ZIP_STORED:
            return self._zipped_bytes(extent.zipped)

        def unpack(target: BinaryIO, info: zipfile.ZipInfo = extent.zipped) -> None:
            with _reading(self), self._zipped_bytes(info) as packed:
                _unpack(self, zipfile.ZipExtFile(packed, "r", info), info.compress_size, target)

        copy = copy_of((address, self._state(extent)), self.name, unpack, shared=True)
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
        return file_slice(self.address, file, offset, info.compress_size)

    def _state(self, extent: MemberExtent) -> SourceState:
        # A zip has a checksum for each member, so adding others changes nothing here.
        return state_from(
            extent.size, extent.zipped.CRC if extent.zipped else (extent.state, extent.offset)
        )

    def _located(self) -> MemberExtent:
        state = self.archive.look()
        if self._extent is None or self._extent.state != state:
            self._extent = _index(self.archive, state)[0].get(self.inner)
        if self._extent is None:
            raise MissingError(f"{self.archive} has no member {self.inner}.")
        return self._extent


class ArchiveFolder(Member):
    """An archive, or a folder in one, as it was when it was listed."""

    __slots__ = ("_extents", "_folders")

    def __init__(self, archive: Place, inner: str, index: ArchiveIndex) -> None:
        super().__init__(archive, inner)
        self._extents, self._folders = index

    @classmethod
    def of(cls, archive: Place) -> "ArchiveFolder":
        return cls(archive, "", _index(archive, archive.look()))

    def folder(self) -> Place | None:
        return self if self.inner in self._folders else None

    def children(self) -> dict[str, bool]:
        return self._folders.get(self.inner, {})

    def child(self, relative: str) -> Place:
        inner = _normal(f"{self.inner}/{relative}".lstrip("/"))
        return self.member(inner) or ArchiveFolder(
            self.archive, inner, (self._extents, self._folders)
        )

    def member(self, inner: str) -> Member | None:
        return Member(self.archive, inner, self._extents[inner]) if inner in self._extents else None


def is_archive(place: Place) -> bool:
    return place.name.lower().endswith(ARCHIVE_SUFFIXES) and not isinstance(place, ArchiveFolder)


def folder_of(place: Place) -> Place | None:
    """`place` as something to list, if it is a folder or an archive."""
    return place.folder() or (ArchiveFolder.of(place) if is_archive(place) else None)


def contents_of(members: Sequence[Member], most_bytes: int) -> list[bytes | None]:
    """Read members of one archive, opening it once. One over `most_bytes` gives `None`."""
    if not members:
        return []
    archive, first = members[0].archive, members[0]._located()
    extents = [each._extent or each._located() for each in members]
    with (
        _reading(archive),
        archive.open() if first.zipped else _plain_tar(archive, first.state) as file,
    ):
        zipped = zipfile.ZipFile(file) if first.zipped else None

        def read(extent: MemberExtent) -> bytes:
            if zipped and extent.zipped:
                return zipped.read(extent.zipped)
            file.seek(extent.offset)
            return file.read(extent.size)

        return [read(extent) if extent.size <= most_bytes else None for extent in extents]


@lru_cache(maxsize=16)
def _index(archive: Place, state: SourceState) -> ArchiveIndex:
    extents = _extents(archive, state)
    folders: dict[str, dict[str, bool]] = {"": {}}
    for inner in extents:
        parts = inner.split("/")
        for depth, name in enumerate(parts):
            folders.setdefault("/".join(parts[:depth]), {})[name] = depth < len(parts) - 1
    return extents, folders


def _extents(archive: Place, state: SourceState) -> dict[str, MemberExtent]:
    with _reading(archive):
        with archive.open() as file:
            if file.read(4) in (b"PK\3\4", b"PK\5\6"):
                return {
                    _normal(each.filename): MemberExtent(
                        state, each.header_offset, each.file_size, each
                    )
                    for each in zipfile.ZipFile(file).infolist()
                    if not each.is_dir()
                }
        with _plain_tar(archive, state) as file:
            return _tar_extents(archive, state, file)


def _tar_extents(archive: Place, state: SourceState, file: BinaryIO) -> dict[str, MemberExtent]:
    extents: dict[str, MemberExtent] = {}
    tar = tarfile.TarFile(fileobj=file)
    try:
        for each in tar:
            name = _normal(each.name)
            if each.isreg() and not each.issparse():
                extents[name] = MemberExtent(state, each.offset_data, each.size)
            elif each.islnk() or each.issym():
                folder = posixpath.dirname(name) if each.issym() else ""
                if target := extents.get(_normal(posixpath.join(folder, each.linkname))):
                    extents[name] = target
        # tarfile takes a damaged header for the end.
        file.seek(tar.offset)
        is_whole = file.read(tarfile.BLOCKSIZE) == bytes(tarfile.BLOCKSIZE)
    except tarfile.ReadError:
        is_whole = False
    if not is_whole:
        message = f"{archive} is cut off or damaged after {len(extents)} files. Copy it again."
        warnings.warn(message, VidkitWarning, stacklevel=2)
    return extents


def _plain_tar(archive: Place, state: SourceState) -> BinaryIO:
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
def _compression(archive: Place, state: SourceState) -> str | None:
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
