"""Where a source's bytes are: on disk, in memory, in an open file, at a URL or in an archive."""

import os
import re
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import IO
from urllib.parse import unquote

from vidkit.files import Source, absolute, exists
from vidkit.sources.places.archives import ArchiveVersion, Member
from vidkit.sources.places.base import InMemory, LocalFile, Place, SourceState, place_of_file
from vidkit.sources.places.remote import StoredFile
from vidkit.sources.places.urls import is_url, is_web
from vidkit.sources.places.web import WebFile

#: Whatever stands for the bytes of one source.
Readable = Source | bytes | bytearray | memoryview | IO[bytes] | Place

_REQUESTS_AT_ONCE = 16
_MEMBER = re.compile(r"(?:tar|zip)://(.*?)::(.+)", re.S)


def is_readable(source: object) -> bool:
    """Whether `source` has one of the types in `Readable`."""
    kinds = (str, os.PathLike, bytes, bytearray, memoryview, Place)
    return isinstance(source, kinds) or hasattr(source, "read")


def split_member(url: str) -> tuple[str, str] | None:
    """Split `tar://MEMBER::ARCHIVE` into its two parts; `None` for any other URL."""
    found = _MEMBER.fullmatch(url)
    return (found[1], found[2]) if found else None


def place_of(source: Readable, name: str | None = None) -> Place:
    """The right kind of place for a source. `name` names bytes and file objects."""
    if isinstance(source, Place):
        return source
    if isinstance(source, bytes | bytearray | memoryview):
        return InMemory(bytes(source), name)
    if hasattr(source, "read") and not isinstance(source, str):
        return place_of_file(source, name)
    if not isinstance(source, str) or not is_url(source):
        return LocalFile(os.fspath(absolute(source)))
    if member := split_member(source):
        return Member(place_of(member[1]), member[0])
    if source.startswith("file://"):
        import fsspec

        # `Path.as_uri` escapes a name, and fsspec does not.
        path = fsspec.core.strip_protocol(source)
        return place_of(path if exists(path) else unquote(path))
    return WebFile(source) if is_web(source) else StoredFile(source)


def states_of(places: Iterable[Place]) -> dict[Place, SourceState]:
    """Each place's state. Requests run in parallel, and an archive takes only one."""
    holders = {each: each.archive if isinstance(each, Member) else each for each in places}
    files = set(holders.values())
    # Threads that first import a library together can each get half of it.
    states = {each: each.state() for each in {file.parts[0]: file for file in files}.values()}
    rest, pool = files - states.keys(), ThreadPoolExecutor(_REQUESTS_AT_ONCE)
    try:
        states |= zip(rest, pool.map(lambda each: each.state(), rest), strict=True)
    finally:
        pool.shutdown(cancel_futures=True)
    return {
        each: each.state_within(ArchiveVersion(states[file], file.change_time()))
        if isinstance(each, Member)
        else states[each]
        for each, file in holders.items()
    }
