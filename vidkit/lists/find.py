"""Finding the sources in folders, archives, globs, lists and packs."""

import os
import re
import warnings
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from itertools import groupby
from pathlib import Path
from typing import Any, cast

from vidkit.errors import OptionError, SourceError, VidkitWarning
from vidkit.files import BATCH_FOLDER, Source, exists
from vidkit.host.components import Decoder, FeatureLoader
from vidkit.host.job import Reads
from vidkit.host.registry import claimants, installed
from vidkit.lists.bursts import holds_timed_photos, is_photo, with_bursts
from vidkit.lists.formats import is_table
from vidkit.lists.packs import listing_of
from vidkit.lists.patterns import (
    Found,
    has_wildcard,
    is_pattern,
    matches,
    spelt_out,
    split_pattern,
)
from vidkit.lists.read import listed
from vidkit.lists.rows import names_among
from vidkit.lists.shards import labels_beside
from vidkit.lists.tables import Columns, is_pair
from vidkit.sources.entry import Entry, Labels, Missing, numbered, settle_missing
from vidkit.sources.places import Readable, is_readable, place_of
from vidkit.sources.places.archives import ArchiveFolder, Member, is_archive
from vidkit.sources.places.base import Borrowed, LocalFile, MissingError, Place
from vidkit.sources.places.urls import without_secrets
from vidkit.sources.suffixes import (
    ARCHIVE_SUFFIXES,
    LIST_SUFFIXES,
    PART_SUFFIX,
    TEXT_SUFFIXES,
    VIDEO_SUFFIXES,
)

__all__ = ["Sources", "find_sources", "is_single", "listing_of"]

#: Several are sources again, or `(path, label)` pairs, or a table.
Sources = Readable | Iterable[Any]

# Only files on disk are shown to decoders in a search, so elsewhere volumes go by their names.
_VOLUME_SUFFIXES = (".nii", ".nii.gz")

_SPLIT = re.compile(r"(train|val|valid|validation|dev|eval|test)(ing)?([ _-]?set)?", re.I)


def find_sources(
    sources: Sources,
    *,
    root: Source | None = None,
    layout: str | None = None,
    columns: Columns | None = None,
    kind: Reads = "video",
    burst_gap_seconds: float | None = None,
    missing: Missing = "keep",
) -> list[Entry]:
    """The entries of files, folders, archives, globs and lists. The options are `read_list`'s.

    With `burst_gap_seconds`, local photos are sources too, in bursts that a longer pause ends.
    """
    finder = _Finder(kind, root, layout, columns, takes_photos=burst_gap_seconds is not None)
    given: Any = sources
    if isinstance(sources, Mapping) and not is_table(sources):
        given = sources.items()
    is_one_pair = is_pair(given) and not (is_readable(given[1]) or is_pair(given[1]))
    if is_readable(given) or is_table(given) or is_one_pair or not isinstance(given, Iterable):
        given = [given]
    entries: list[Entry] = []
    for are_pairs, group in groupby(given, lambda each: isinstance(each, tuple | list)):
        for found in [finder.rows(group)] if are_pairs else map(finder.expand, group):
            entries += found
    if burst_gap_seconds is not None:
        entries = with_bursts(entries, burst_gap_seconds, finder.loose_photos)
    if not entries:
        raise OptionError("No source was given.", option="source")
    for position, entry in enumerate(entries):
        # Workers cannot share an open file.
        if not entry.is_local and isinstance(place := entry.place, Borrowed):
            entries[position] = replace(entry, path=cast(Path, place.held()))
    return settle_missing(numbered(entries), missing)


def is_single(source: Sources, kind: Reads = "video", *, takes_photos: bool = False) -> bool:
    """Whether `source` is one file or one folder of frames, not a source of sources."""
    if isinstance(source, Entry) or not isinstance(source, str | os.PathLike):
        return is_readable(source)
    if spelt_out(source) or is_pattern(source) or listing_of(source) is not None:
        return False
    place, finder = place_of(source), _Finder(kind, takes_photos=takes_photos)
    return not (finder.is_list(place) or finder.as_folder(place))


class _Finder:
    def __init__(self, kind: Reads, *list_options: Any, takes_photos: bool) -> None:
        self._kind, self._list_options, self._takes_photos = kind, list_options, takes_photos
        #: The addresses of the photos that were taken from folders, as opposed to named.
        self.loose_photos: set[str] = set()
        self._what = "videos or frame folders" if kind == "video" else "feature files"
        self._base: type[Decoder | FeatureLoader] = Decoder if kind == "video" else FeatureLoader
        self._suffixes: tuple[str, ...] = VIDEO_SUFFIXES + _VOLUME_SUFFIXES
        if kind == "features":
            loaders = (each.component for each in installed().of_kind(FeatureLoader))
            self._suffixes = tuple(suffix for each in loaders for suffix in each.suffixes)

    def expand(self, source: Any) -> list[Entry]:
        """Each kind of source of sources has its line here."""
        if isinstance(source, Entry):
            return [source]
        if is_table(source):
            return self.rows(source)
        if not is_readable(source) or source == "":
            shown = without_secrets(source)
            raise OptionError(f"source={shown!r:.200} is not a path.", option="source")
        if (listing := listing_of(source)) is not None:
            return list(listing)
        if names := spelt_out(source):
            return [entry for name in names for entry in self.expand(name)]
        if is_pattern(source):
            return self._matches(os.fspath(source))
        place = place_of(source)
        if self.is_list(place):
            return self.rows(place)
        if not (folder := self.as_folder(place)):
            return [Entry(place)]
        if entries := self._entries(self._search(Found(folder))):
            return entries
        if is_archive(place) and self._has_outside_readers():
            return [Entry(place)]  # Such as a zip of frames, for a decoder that will be named.
        raise SourceError(f"{place} holds no {self._what}. Name files of other kinds directly.")

    def rows(self, source: Any) -> list[Entry]:
        """A list's entries. A row that is only an archive stands for what it holds."""
        entries = []
        for entry in listed(source, *self._list_options):
            is_shard = entry.key.endswith(ARCHIVE_SUFFIXES) and entry.stretch.is_whole
            if is_shard and entry.state().stamp and self.as_folder(entry.place):
                members = self._members(Found(entry.place, (entry.key,)), entry.labels)
                entries += members or [entry]
            else:
                entries.append(entry)
        return entries

    def is_list(self, place: Place) -> bool:
        name = place.name.lower()
        if not name.endswith(LIST_SUFFIXES) or place.folder():
            return False
        # A plugin may keep features or frames in JSON or Parquet.
        return name.endswith(TEXT_SUFFIXES) or not (
            name.endswith(self._suffixes) or self._is_claimed(place)
        )

    def as_folder(self, place: Place) -> Place | None:
        """`place` as a folder to search, unless it is one source."""
        if self._is_claimed(place) and (self._kind == "video" or is_archive(place)):
            return None
        if is_archive(place) and not place.folder():
            return ArchiveFolder.of(place)
        return place.folder()

    def _is_claimed(self, place: Place) -> bool:
        if not isinstance(place, LocalFile) or not claimants(self._base, Path(place.address)):
            return False
        # A camera's folder looks like a folder of frames, but holds many sources.
        return not (self._takes_photos and holds_timed_photos(place))

    def _take_photo(self, found: Found) -> bool:
        """Note a local photo as one to put into a burst, and return whether `found` is one."""
        is_file = isinstance(found.place, LocalFile) and not found.is_folder
        if is_taken := self._takes_photos and is_file and is_photo(found.parts[-1]):
            self.loose_photos.add(found.place.address)
        return is_taken

    def _is_one_source(self, found: Found) -> bool:
        if not found.is_folder and found.place.name.lower().endswith(self._suffixes):
            return True
        return self._kind == "video" and self._is_claimed(found.place)

    def _has_outside_readers(self) -> bool:
        return any(each.package != "vidkit-lab" for each in installed().of_kind(self._base))

    def _search(self, folder: Found) -> list[Found]:
        """The sources below a folder or, if it has none, its archives. Else they may be copies."""
        files = list(self._walk(folder))
        return [each for each in files if not self._is_shard(each)] or files

    def _is_shard(self, found: Found) -> bool:
        return is_archive(found.place) and not (found.is_folder or self._is_claimed(found.place))

    def _walk(self, folder: Found) -> Iterator[Found]:
        try:
            children = folder.children()
        except SourceError:
            if not isinstance(folder.place, LocalFile):
                raise
            yield folder  # It then fails as a source, which tells the user.
            return
        for child in children:
            if child.is_folder and _is_output(child.place):
                continue
            # Stored folders of features may hold a notebook's demo without a mark of its own.
            if self._kind == "features" and child.place.name == "demo" and _is_output(folder.place):
                continue
            if self._take_photo(child) or self._is_one_source(child) or self._is_shard(child):
                yield child
            elif child.is_folder:
                yield from self._walk(child)
        takes_photos = self._takes_photos and isinstance(folder.place, LocalFile)
        if self._kind == "video" and not takes_photos:
            self._warn_of_photos(folder, children)

    def _warn_of_photos(self, folder: Found, children: list[Found]) -> None:
        """A camera's card mixes photos with videos. A picture named like a video is its cover."""
        names = [each.place.name.lower() for each in children]
        videos = {name.rpartition(".")[0] for name in names if name.endswith(self._suffixes)}
        photos = {name.rpartition(".")[0] for name in filter(is_photo, names)} - videos
        count = sum(any(map(str.isdigit, stem)) for stem in photos) if videos else 0
        if count:
            message = (
                f"{folder.place} holds {count} photo{'s' * (count != 1)} beside its videos, left "
                "unread. To read photos as one source, put them in a folder without videos."
            )
            warnings.warn(message, VidkitWarning, stacklevel=2)

    def _matches(self, pattern: str) -> list[Entry]:
        top, rest = split_pattern(pattern)
        ending = os.path.splitext(rest[-1])[1]  # noqa: PTH122
        ending_given = bool(ending) and not has_wildcard(ending)
        found: dict[tuple[str, ...], Found] = {}
        rows: list[Entry] = []
        try:
            matched = sorted(matches(Found(top), rest), key=lambda each: "/".join(each.parts))
        except MissingError:
            matched = []
        for match in matched:
            depths = range(1, len(match.parts) + 1)
            if any(_is_output(top.child("/".join(match.parts[:depth]))) for depth in depths):
                continue
            if match.is_folder and not self._is_one_source(match):
                found |= {each.parts: each for each in self._walk(match)}
            elif ending_given and self.is_list(match.place):
                rows += self.rows(match.place)
            elif ending_given or self._is_one_source(match) or self._is_shard(match):
                found[match.parts] = match
            # `**` matches a folder of frames, and then each of its frames.
            if not (ending_given or match.parts[:-1] in found) and self._take_photo(match):
                found[match.parts] = match
        files = list(found.values())
        if not (ending_given and is_archive(top.child(rest[-1]))):
            files = [each for each in files if not self._is_shard(each)] or files
        if entries := rows + self._entries(files):
            return entries
        shown = without_secrets(pattern)
        raise SourceError(f"{shown} does not exist, and as a pattern it matches no {self._what}.")

    def _members(self, archive: Found, labels: Labels = ()) -> list[Entry]:
        inside = self._search(Found(ArchiveFolder.of(archive.place)))
        return self._entries(inside, archive.parts, labels)

    def _entries(
        self, files: list[Found], above: tuple[str, ...] = (), labels: Labels = ()
    ) -> list[Entry]:
        """In natural order, labelled by a file beside each or by the first subfolder."""
        from natsort import natsorted

        if part := next((each for each in files if each.place.name.endswith(PART_SUFFIX)), None):
            message = (
                f"{part.place} is part of a pack, but is read as a plain video: without the pack's "
                "rows, labels or frame numbers. Give the pack's own folder, which in an archive is "
                "tar://FOLDER::ARCHIVE."
            )
            warnings.warn(message, VidkitWarning, stacklevel=2)
        entries = []
        members = [each.place for each in files if isinstance(each.place, Member)]
        beside = dict(zip(members, labels_beside(members), strict=True))
        # An archive often has one folder around its classes' folders.
        is_wrapped = bool(members) and len({each.parts[0] for each in files}) == 1
        depth = int(is_wrapped and all(len(each.parts) > 2 for each in files))
        # `train` is no class beside `test`, but may be one beside `car`.
        tops = {each.parts[depth] for each in files if each.parts[depth + 1 :]}
        splits = set(filter(_SPLIT.fullmatch, tops))
        splits = splits if len(splits) > 1 or splits == tops else set()
        for each in files:
            by_folder = each.parts[depth + (each.parts[depth] in splits) : -1][:1]
            if self._is_shard(each):
                held = self._members(Found(each.place, (*above, *each.parts)), by_folder)
                if held or not self._has_outside_readers():
                    entries += held
                    continue
            own = (members and beside.get(cast(Member, each.place))) or by_folder or labels
            key = "/".join((*above, *each.parts))
            entries.append(Entry(each.place, key=key, labels=own, label_names=names_among(own)))
        entries.sort(key=lambda entry: entry.key)  # Settles ties such as `1` and `01`.
        return natsorted(without_fallbacks(entries, self._kind), key=lambda entry: entry.key)


def _is_output(place: Place) -> bool:
    return isinstance(place, LocalFile) and exists(place.child(BATCH_FOLDER).address)


def without_fallbacks(found: list[Entry], kind: str) -> list[Entry]:
    """Of the feature files in a folder, those of fallback loaders count only if they are alone."""
    if kind != "features":
        return found
    loaders = (each.component for each in installed().of_kind(FeatureLoader))
    suffixes = tuple(suffix for each in loaders if not each.fallback for suffix in each.suffixes)
    return [entry for entry in found if entry.name.lower().endswith(suffixes)] or found
