"""Where a source's bytes are: on disk, in memory, in an open file, at a URL or in an archive."""

import os
import re
from typing import IO
from urllib.parse import unquote

from vidkit.files import Source, absolute, exists
from vidkit.sources.places.archives import Member
from vidkit.sources.places.base import InMemory, LocalFile, Place, place_of_file
from vidkit.sources.places.remote import StoredFile, WebFile
from vidkit.sources.places.urls import is_url, is_web

#: Whatever stands for the bytes of one source.
Readable = Source | bytes | bytearray | memoryview | IO[bytes] | Place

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
        from fsspec.core import strip_protocol

        # `Path.as_uri` escapes a name, and fsspec does not.
        path = strip_protocol(source)
        return place_of(path if exists(path) else unquote(path))
    return WebFile(source) if is_web(source) else StoredFile(source)
