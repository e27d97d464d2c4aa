"""Globs, on disk, at URLs and in archives alike."""

import os
import re
from collections.abc import Iterator, Sequence
from fnmatch import fnmatch
from itertools import takewhile
from pathlib import Path

from vidkit.errors import OptionError, SourceError
from vidkit.files import absolute, exists
from vidkit.sources.places import place_of, split_member
from vidkit.sources.places.archives import Member
from vidkit.sources.places.base import LocalFile, Place
from vidkit.sources.places.urls import is_url, split_query

_NUMBERS = re.compile(r"\{(\d{1,12})\.\.(\d{1,12})\}")
_MOST_NUMBERED = 1_000_000


class Found:
    """A file or folder below the top of a search."""

    __slots__ = ("above", "is_folder", "parts", "place")

    def __init__(
        self,
        place: Place,
        parts: tuple[str, ...] = (),
        is_folder: bool = True,
        above: frozenset[str] = frozenset(),
    ) -> None:
        self.place, self.parts, self.is_folder, self.above = place, parts, is_folder, above

    def children(self, *, hidden: bool = False) -> list["Found"]:
        """What this folder holds; nothing if it is a link to a folder above it."""
        real = self.place.address
        real = os.path.realpath(real) if isinstance(self.place, LocalFile) else real
        if real in self.above:
            return []
        above = self.above | {real}
        return [
            Found(self.place.child(name), (*self.parts, name), is_folder, above)
            for name, is_folder in self.place.children().items()
            if hidden or name == ".." or not name.startswith(".")
        ]


def has_wildcard(text: str) -> bool:
    return any(mark in text for mark in "*?[")


def is_pattern(source: object) -> bool:
    """Whether `source` has wildcards, and no file has that literal name."""
    if not isinstance(source, str | Path):
        return False
    text = str(source)
    if not is_url(text):
        return has_wildcard(text) and not exists(absolute(text))
    member = split_member(text)
    path = member[0] if member else _split_url(text)[1]
    return "*" in path or (has_wildcard(path) and place_of(text).state().stamp is None)


def split_pattern(pattern: str) -> tuple[Place, list[str]]:
    """Split a glob into the folder before its first wildcard, and the remaining components."""
    if member := split_member(pattern):
        parts = member[0].strip("/").split("/")
        fixed = _fixed(parts)
        inner = Member(place_of(member[1]), "/".join(fixed))
        return inner.folder() or inner, parts[len(fixed) :]
    if is_url(pattern):
        start, path, query = _split_url(pattern)
        fixed = _fixed(parts := path.strip("/").split("/"))
        return place_of("/".join([start, *fixed, ""]) + query), parts[len(fixed) :]
    fixed = _fixed(parts := list(Path(os.path.expanduser(pattern)).parts))  # noqa: PTH111
    # A folder that exists may have brackets in its name.
    while len(fixed) < len(parts) - 1 and exists(Path(*parts[: len(fixed) + 1])):
        fixed.append(parts[len(fixed)])
    return place_of(Path(*fixed)), parts[len(fixed) :]


def matches(folder: Found, parts: Sequence[str]) -> Iterator[Found]:
    """What the parts of a pattern match below a folder. `**` stands for any number of folders."""
    part, rest = parts[0], parts[1:]
    if part == "..":
        children = [Found(folder.place.child(part), (*folder.parts, part))]
    else:
        try:
            children = folder.children(hidden=any(each.startswith(".") for each in parts))
        except SourceError:
            if isinstance(folder.place, LocalFile):
                return  # A shell skips an unreadable folder too.
            raise  # Ignoring a server's failure would drop files in silence.
    if part == "**":
        yield from matches(folder, rest or ["*"])
    for child in children:
        name = child.parts[-1]
        if name.startswith(".") and not part.startswith("."):
            continue
        if part == "**":
            yield from matches(child, parts) if child.is_folder else ()
        elif name == part or fnmatch(name, part):
            yield from (matches(child, rest) if child.is_folder else ()) if rest else [child]


def spelt_out(source: object) -> list[str]:
    """Expand a brace range such as WebDataset's `shard-{000..099}.tar`; empty if it has none."""
    text = str(source) if isinstance(source, str | Path) else ""
    found = _NUMBERS.search(text)
    if not found or exists(text):
        return []
    numbers = range(int(found[1]), int(found[2]) + 1)
    if not 0 < len(numbers) <= _MOST_NUMBERED:
        rule = f"must count up, through at most {_MOST_NUMBERED:,} numbers"
        raise OptionError(f"{found[0]} {rule}.", option="source")
    return [f"{text[: found.start()]}{n:0{len(found[1])}}{text[found.end() :]}" for n in numbers]


def _fixed(parts: list[str]) -> list[str]:
    return list(takewhile(lambda part: not has_wildcard(part), parts))


def _split_url(url: str) -> tuple[str, str, str]:
    """Up to the host, the path, and the query string."""
    bare, query = split_query(url)
    scheme, _, rest = bare.rpartition("://")
    host, _, path = rest.partition("/")
    return f"{scheme}://{host}", path, query
