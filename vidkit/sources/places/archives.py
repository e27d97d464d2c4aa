"""Members of tar and zip archives, read in place. No member's name becomes a path on disk."""

import io
import posixpath
import struct
import tarfile
import zipfile
import zlib
from collections.abc import Hashable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import lru_cache, partial
from typing import BinaryIO, NamedTuple

from vidkit.errors import SourceError, VidkitError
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
from vidkit.sources.places.tars import member_name, tar_members
from vidkit.sources.suffixes import ARCHIVE_SUFFIXES, VIDEO_SUFFIXES

_COMPRESSIONS = {b"\x1f\x8b\x08": "gzip", b"BZh": "bz2", b"\xfd7z": "xz"}
# Video hardly compresses, so only a decompression bomb grows by more than this.
_MOST_GROWTH, _ALWAYS_ALLOWED_BYTES = 200, 2**30
_ZIP_HEADER = struct.Struct("<4s22xHH")
_DEFLATE64 = 9


class ArchiveVersion(NamedTuple):
    """An archive's `state` and `change_time`, which together key what is cached about it."""

    state: SourceState
    change_time: int

    @classmethod
    def of(cls, archive: Place) -> "ArchiveVersion":
        return cls(archive.look(), archive.change_time())


class MemberExtent(NamedTuple):
    """A member's position in its archive. It is valid while the archive has this `version`."""

    version: ArchiveVersion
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
        self.archive, self.inner, self._extent = archive, member_name(inner), extent

    @property
    def address(self) -> str:
        kind = "zip" if self.archive.name.lower().endswith(".zip") else "tar"
        return f"{kind}://{self.inner}::{self.archive.address}"

    @property
    def identity(self) -> Hashable:
        return self.archive.identity, self.inner

    @property
    def parts(self) -> tuple[str, ...]:
        return (*self.archive.parts, *filter(None, self.inner.split("/")))

    @property
    def has_secrets(self) -> bool:
        return self.archive.has_secrets

    @property
    def is_remote(self) -> bool:
        return self.archive.is_remote

    def folder(self) -> Place | None:
        if self._extent or self.name.lower().endswith(VIDEO_SUFFIXES):
            return None
        return ArchiveFolder.of(self.archive).child(self.inner).folder()

    def parent(self) -> Place:
        return ArchiveFolder.of(self.archive).child(posixpath.dirname(self.inner))

    def look(self) -> SourceState:
        return self._state(self._located())

    def change_time(self) -> int:
        return self.archive.change_time()

    def state_within(self, archive: ArchiveVersion) -> SourceState:
        """This member's state, given the archive's. That saves a request for each member."""
        if archive.state.stamp in (None, UNREADABLE):
            return archive.state
        with suppress(SourceError):
            return self._state(self._located(archive))
        return self.state()

    def open(self) -> BinaryIO:
        extent, address = self._located(), self.address
        if extent.zipped is None:
            file = _plain_tar(self.archive, extent.version)
            return file_slice(address, file, extent.offset, extent.size)
        if extent.zipped.compress_type == zipfile.ZIP_STORED:
            with _reading(self):
                file = self.archive.open()
                return file_slice(address, file, self._seek(file, extent.zipped), extent.size)

        def unpack(target: BinaryIO, info: zipfile.ZipInfo = extent.zipped) -> None:
            with _reading(self), self.archive.open() as file:
                self._seek(file, info)
                _unpack(self, _unzipped(file, info), info.compress_size, target)

        copy = copy_of((self.identity, self._state(extent)), self.name, unpack, shared=True)
        return open_copy(address, copy)

    def _seek(self, file: BinaryIO, info: zipfile.ZipInfo) -> int:
        """Move to this member's stored bytes in its zip, and return that position."""
        if info.flag_bits & 1:
            raise SourceError(f"{self} is encrypted. Unpack the archive with its password first.")
        file.seek(info.header_offset)
        mark, *lengths = _ZIP_HEADER.unpack(file.read(_ZIP_HEADER.size))
        if mark != b"PK\3\4":
            raise zipfile.BadZipFile("its header is damaged")
        return file.seek(sum(lengths), io.SEEK_CUR)

    def _state(self, extent: MemberExtent) -> SourceState:
        # A zip has a checksum for each member, so adding others changes nothing here.
        content = extent.zipped.CRC if extent.zipped else (extent.version.state, extent.offset)
        return state_from(extent.size, content)

    def _located(self, version: ArchiveVersion | None = None) -> MemberExtent:
        version = version or ArchiveVersion.of(self.archive)
        if self._extent is None or self._extent.version != version:
            self._extent = _index(self.archive, version)[0].get(self.inner)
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
        return cls(archive, "", _index(archive, ArchiveVersion.of(archive)))

    def folder(self) -> Place | None:
        return self if self.inner in self._folders else None

    def children(self) -> dict[str, bool]:
        return self._folders.get(self.inner, {})

    def child(self, relative: str) -> Place:
        inner = member_name(f"{self.inner}/{relative}".lstrip("/"))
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
    with _reading(archive):
        file = archive.open() if first.zipped else _plain_tar(archive, first.version)

        def read(member: Member) -> bytes | None:
            extent = member._located(first.version)
            if extent.size > most_bytes:
                return None
            if info := extent.zipped:
                member._seek(file, info)
                _unpack(member, _unzipped(file, info), info.compress_size, data := io.BytesIO())
                return data.getvalue()
            file.seek(extent.offset)
            return file.read(extent.size)

        with file:
            return list(map(read, members))


@lru_cache(maxsize=16)
def _index(archive: Place, version: ArchiveVersion) -> ArchiveIndex:
    extents = _extents(archive, version)
    folders: dict[str, dict[str, bool]] = {"": {}}
    for inner in extents:
        parts = inner.split("/")
        for depth, name in enumerate(parts):
            folders.setdefault("/".join(parts[:depth]), {})[name] = depth < len(parts) - 1
    return extents, folders


def _extents(archive: Place, version: ArchiveVersion) -> dict[str, MemberExtent]:
    with _reading(archive):
        with archive.open() as file:
            if file.read(4) in (b"PK\3\4", b"PK\5\6"):
                return {
                    member_name(each.filename): MemberExtent(
                        version, each.header_offset, each.file_size, each
                    )
                    for each in zipfile.ZipFile(file).infolist()
                    if not each.is_dir()
                }
        with _plain_tar(archive, version) as file:
            members = tar_members(str(archive), file)
    return {name: MemberExtent(version, e.offset_data, e.size) for name, e in members.items()}


def _plain_tar(archive: Place, version: ArchiveVersion) -> BinaryIO:
    """A compressed tar can only be read from its start, so it is unpacked once, as one file."""
    if not (compression := _compression(archive, version)):
        return archive.open()

    def unpack(target: BinaryIO) -> None:
        import fsspec

        with _reading(archive), archive.open() as file:
            plain = fsspec.compression.compr[compression](file, mode="rb")
            _unpack(archive, _pieces(plain), version.state.size_bytes, target)

    copy = copy_of((archive.identity, version, compression), archive.name, unpack, shared=True)
    return open_copy(archive.address, copy)


@lru_cache(maxsize=4096)
def _compression(archive: Place, version: ArchiveVersion) -> str | None:
    with archive.open() as file:
        head = file.read(tarfile.BLOCKSIZE)
    return None if head[257:262] == b"ustar" else _COMPRESSIONS.get(head[:3])


def _unzipped(file: BinaryIO, info: zipfile.ZipInfo) -> Iterator[bytes]:
    """Unpack the member whose stored bytes `file` is at, and check its checksum."""
    if info.compress_type != _DEFLATE64:
        yield from _pieces(zipfile.ZipExtFile(file, "r", info))
        return
    from inflate64 import Inflater

    # Its output has no limit, so it gets little at a time.
    inflater, checksum, step = Inflater(), 0, 2**13
    for left in range(info.compress_size, 0, -step):
        yield (piece := inflater.inflate(file.read(min(left, step))))
        checksum = zlib.crc32(piece, checksum)
    if checksum != info.CRC:
        raise zipfile.BadZipFile("its checksum is wrong")


def _pieces(file: io.BufferedIOBase) -> Iterator[bytes]:
    return iter(partial(file.read, 2**20), b"")


def _unpack(place: Place, unpacked: Iterable[bytes], packed_bytes: int, target: BinaryIO) -> None:
    most = max(packed_bytes * _MOST_GROWTH, _ALWAYS_ALLOWED_BYTES)
    for chunk in unpacked:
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
