"""From a path as a list writes it to an entry."""

import os
import posixpath
import re
import unicodedata
from collections.abc import Collection
from functools import cache, cached_property
from typing import Any

from vidkit.errors import OptionError, SourceError
from vidkit.files import Source, absolute, exists
from vidkit.sources.entry import UNREADABLE, Below, Entry
from vidkit.sources.places import place_of, split_member
from vidkit.sources.places.archives import Member, folder_of, is_archive
from vidkit.sources.places.base import LocalFile, Place
from vidkit.sources.places.urls import is_url, is_web
from vidkit.sources.suffixes import VIDEO_SUFFIXES

Labels = tuple[int | str, ...]

# EPIC-KITCHENS keeps `P01_01` as `P01/videos/P01_01.MP4`.
_DEEPEST_SEARCH = 2
# The usual row: a relative path that has only one spelling, and so needs no `Path`.
_PLAIN_NAME = r"[\w(-][\w .,'()+&@=#\[\]-]*+"
_is_plain = re.compile(f"(?:{_PLAIN_NAME}/)*+{_PLAIN_NAME}", re.ASCII).fullmatch


class Root:
    """The folder that a list's paths start from: on disk, at a URL or in an archive."""

    def __init__(self, folder: Place, *, implied: bool = False) -> None:
        self.folder = folder
        #: Whether it is the working folder only because there is no other.
        self._implied = implied
        self._is_local = isinstance(folder, LocalFile)
        self._prefix = Below(os.path.join(folder.address, ""))  # noqa: PTH118 - adds a separator
        self.children, self.endings = cache(self._list), cache(self._endings)

    @classmethod
    def named(cls, root: Source | None) -> "Root":
        place = place_of("." if root is None else root)
        # A web server need not have a page for the folder.
        folder = place if is_web(place.address) and not is_archive(place) else folder_of(place)
        if folder is None:
            raise OptionError(f"root={place.address!r} is not a folder.", option="root")
        return cls(folder, implied=root is None)

    def __str__(self) -> str:
        return self.folder.address

    def has(self, written: str) -> bool:
        if self._is_local and _is_plain(written):
            return exists(self._prefix + written)
        if is_url(written):
            return False  # Asking a server about each guess would take too long.
        if self._is_on_disk(written):
            return exists(self._joined(written))
        folder, _, name = posixpath.normpath(written).rpartition("/")
        if children := self.children(folder):
            return name in children
        return self._is_blind and self.folder.child(written).state().stamp not in (None, UNREADABLE)

    def is_folder(self, located: str) -> bool:
        return self._is_on_disk(located) and os.path.isdir(self._joined(located))  # noqa: PTH112

    def locate(self, written: str) -> str | None:
        """The spelling of a path that exists. Other systems write slashes and accents otherwise."""
        if self.has(written):
            return written
        slashed = written.replace("\\", "/")
        accented = (unicodedata.normalize(form, slashed) for form in ("NFC", "NFD"))
        forms = (slashed, *accented, slashed.replace("\xa0", " "))
        return next((each for each in forms if each != written and self.has(each)), None)

    def with_ending(self, written: str, *, search: bool = False) -> str:
        """The video that a path without an ending means. `search` also looks in subfolders."""
        if written.lower().endswith(VIDEO_SUFFIXES) or is_url(written):
            return written
        endings = self.endings(written.replace("\\", "/").rpartition("/")[0])
        if not (endings or search) or self.locate(written):
            return written
        found = [each for ending in endings if (each := self.locate(written + ending))]
        found = found or (self._by_stem.get(written, []) if search else [])
        if len({each.lower() for each in found}) > 1:
            raise SourceError(f"{written} may be {found[0]} or {found[1]}. Write which one.")
        return found[0] if found else written

    def entry(self, written: Any, labels: Labels = (), **stretch: Any) -> Entry:
        where, key = self._resolve(written) if isinstance(written, str) else (written, None)
        return Entry(where, key=key, labels=labels, label_names=names_among(labels), **stretch)

    def _resolve(self, written: str) -> tuple[Below | Place, str]:
        if self._is_local and _is_plain(written):
            return self._prefix, written
        if is_url(written):
            return self._resolve_url(written)
        if "\\" in written or not written.isascii():
            written = self.locate(written) or written.replace("\\", "/")
        if not self._is_on_disk(written):
            key = posixpath.normpath(written)
            return self.folder.child(key), key
        path = absolute(self._joined(written))
        key = path.name
        if self._is_local and not (self._implied and os.path.isabs(written)):  # noqa: PTH117
            try:
                key = os.path.relpath(path, self._prefix).replace(os.sep, "/")
            except ValueError:  # It is on another drive.
                key = path.name
        if str(path) == self._prefix + key:
            return self._prefix, key
        return LocalFile(str(path)), path.name if key == "." else key

    def _resolve_url(self, url: str) -> tuple[Place, str]:
        if member := split_member(url):
            where, key = self._resolve(member[1])
            place: Place = Member(Entry(where, key=key).place, member[0])
            return place, f"{key}/{posixpath.normpath(member[0]).lstrip('/')}"
        place = place_of(url)
        top, parts = self.folder.parts, place.parts
        below = parts[len(top) :] if parts[: len(top)] == top else parts[2:]  # Less the host.
        return place, "/".join(below) or place.name

    def _is_on_disk(self, written: str) -> bool:
        return self._is_local or os.path.isabs(written)  # noqa: PTH117

    def _joined(self, written: str) -> str:
        return os.path.join(self._prefix, os.path.expanduser(written))  # noqa: PTH111, PTH118

    def _list(self, folder: str) -> dict[str, bool]:
        try:
            on_disk = self._is_on_disk(folder)
            place = LocalFile(self._joined(folder)) if on_disk else self.folder.child(folder)
            return place.children()
        except SourceError:
            return {}

    @cached_property
    def _is_blind(self) -> bool:
        """Whether this is a server that does not list its files."""
        return not (self._is_local or self.children(""))

    def _endings(self, folder: str) -> Collection[str]:
        """The video endings that occur in a folder, so that no others need be tried."""
        children = self._list(folder) if self._is_local else self.children(folder)
        endings = {name[name.rfind(".") :] for name in children}
        found = sorted(each for each in endings if each.lower() in VIDEO_SUFFIXES)
        return found or ([".mp4"] if self._is_blind else [])

    @cached_property
    def _by_stem(self) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        folders = [""]
        for _ in range(_DEEPEST_SEARCH + 1):
            listed, folders = folders, []
            for folder in listed:
                for name, is_folder in sorted(self._list(folder).items()):
                    if is_folder and not name.startswith("."):
                        folders.append(f"{folder}{name}/")
                    elif name.lower().endswith(VIDEO_SUFFIXES):
                        found.setdefault(name.rpartition(".")[0], []).append(folder + name)
        return found


def names_among(labels: Labels) -> tuple[str, ...]:
    if len(labels) == 1 and isinstance(labels[0], str):
        return labels  # type: ignore[return-value]  # Sharing it saves memory in a long list.
    return tuple(label for label in labels if isinstance(label, str))
