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
Readable = Source | bytes | bytearray | memoryview | IO[bytes]

_MEMBER = re.compile(r"(?:tar|zip)://(.*?)::(.+)", re.S)


def is_readable(source: object) -> bool:
    kinds = (str, os.PathLike, bytes, bytearray, memoryview)
    return isinstance(source, kinds) or hasattr(source, "read")


def split_member(url: str) -> tuple[str, str] | None:
    """The name within an archive, and the archive."""
    found = _MEMBER.fullmatch(url)
    return (found[1], found[2]) if found else None


def place_of(source: Readable, name: str | None = None) -> Place:
    """`name` is for sources that have none of their own."""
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
