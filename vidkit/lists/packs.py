"""Packs as sources, and as the root that a list's rows point into."""

import math
import os
import posixpath
import warnings
from collections import defaultdict
from contextlib import suppress
from functools import lru_cache
from typing import TYPE_CHECKING, Any, cast

from vidkit.errors import SourceError, VidkitError, VidkitWarning
from vidkit.files import Source
from vidkit.host.job import Listing, ListJob
from vidkit.host.registry import installed
from vidkit.lists.rows import Root, names_among
from vidkit.sources.entry import Entry, Labels, Stretch
from vidkit.sources.places import place_of
from vidkit.sources.places.base import Place
from vidkit.sources.places.urls import is_url, split_query

if TYPE_CHECKING:
    from vidkit.host.info import VideoInfo


def listing_of(source: object) -> Listing | None:
    if isinstance(source, Entry) or not isinstance(source, str | os.PathLike):
        return None
    location = os.fspath(source)
    if not is_url(location) and not os.path.isdir(location := os.path.expanduser(location)):  # noqa: PTH111, PTH112
        return None
    for each in installed().of_kind(ListJob):
        try:
            if (listing := each.component.listed_in(location)) is not None:
                return listing
        except VidkitError:
            raise
        except Exception as error:
            owner = f"The job {each.component.name!r} of {each.package}"
            message = f"{owner} failed to check a source and was passed over: {error!r}"
            warnings.warn(message, VidkitWarning, stacklevel=2)
    return None


def root_at(root: Source | None) -> Root:
    listing = listing_of(root)
    return PackRoot(place_of(root), listing) if root and listing else Root.named(root)


class PackRoot(Root):
    """A pack, seen as the folder of its originals."""

    def __init__(self, folder: Place, listing: Listing) -> None:
        super().__init__(folder)
        self._is_local, self._listing = False, listing
        self._held = lru_cache(16_384)(self._stretches)
        self._info = lru_cache(16)(self._read_info)
        self._rows: dict[str, list[int]] = defaultdict(list)
        self._paths_by_key: dict[str, set[str]] = defaultdict(set)
        self._paths_by_origin: dict[str | None, set[str]] = defaultdict(set)
        for number, (path, key, origin) in enumerate(listing.source_names()):
            self._rows[path].append(number)
            self._paths_by_origin[origin].add(path)
            if key != path:
                self._paths_by_key[key].add(path)
        self._folders: dict[str, dict[str, bool]] = defaultdict(dict)
        for path in (*self._rows, *self._paths_by_key):
            below, is_folder = path, False
            while below:
                below, _, name = below.rpartition("/")
                self._folders[below][name], is_folder = is_folder, True

    def has(self, written: str) -> bool:
        return self._path_of(written) is not None

    def is_folder(self, located: str) -> bool:
        held = self._held(self._path_of(located) or located)
        return "." not in located or any(each.frame_range for each in held)

    def entry(self, written: Any, labels: Labels = (), **fields: Any) -> Entry:
        if not (isinstance(written, str) and (located := self.locate(written))):
            return super().entry(written, labels, **fields)
        held = self._held(path := self._path_of(located) or located)
        wanted = Stretch.checked(*map(fields.get, Stretch._fields))
        if wanted.is_whole and len(held) == 1:
            [wanted] = held
        packed = held.get(wanted) or next((held[e] for e in held if _contains(e, wanted)), None)
        packed = packed or self._holding_frames(path, wanted)
        if packed is None:
            raise SourceError(
                f"Of {path}, the pack holds only {', '.join(map(str, held)):.200}, not "
                f"{wanted}. Name a stretch within one of those, or pack this list with append."
            )
        key = packed.key if _is_absolute(located) else _key_of(located)
        fields |= wanted._asdict()
        return Entry(packed, key=key, labels=labels, label_names=names_among(labels), **fields)

    def _path_of(self, written: str) -> str | None:
        """A source's path in the pack. Going by an absolute path's end would mix up splits."""
        if written in self._rows:
            return written
        if _is_absolute(written):
            place, top = place_of(written), self.folder.parts
            if place.parts[: len(top)] == top:
                return self._path_of("/".join(place.parts[len(top) :]))
            key, found = place.address, self._paths_by_origin.get(Listing.origin(place.address))
        elif (key := _key_of(written)) in self._rows:
            return key
        else:
            found = self._paths_by_key.get(key)
        paths = sorted(found or ())
        if len(paths) > 1:
            raise SourceError(f"{key} may be {paths[0]} or {paths[1]} of {self}. Write which one.")
        return next(iter(paths), None)

    def _stretches(self, path: str) -> dict[Stretch, Entry]:
        return {each.stretch: each for each in map(self._listing.__getitem__, self._rows[path])}

    def _holding_frames(self, path: str, wanted: Stretch) -> Entry | None:
        """The row with those frames, for a stretch in the other unit or with rounded times."""
        held = self._held(path)
        if (info := self._info(path)) is None:  # It fails when used, so a list's other rows go on.
            return next(iter(held.values()), None)
        for stretch, packed in held.items():
            with suppress(VidkitError):  # One of them lies beyond the video.
                if _contains(Stretch(info.frames_of(stretch)), Stretch(info.frames_of(wanted))):
                    return packed
        return None

    def _read_info(self, path: str) -> "VideoInfo | None":
        """Each row of a source has the times of all its frames."""
        for packed in self._held(path).values():
            if decoder := packed.place.decoder:
                with suppress(SourceError), decoder.open_entry(packed) as reader:
                    return cast("VideoInfo", reader.info)
        return None

    def _list(self, folder: str) -> dict[str, bool]:
        return self._folders.get(folder.rstrip("/"), {})


def _key_of(relative: str) -> str:
    return posixpath.normpath(split_query(relative)[0])


def _is_absolute(written: str) -> bool:
    return is_url(written) or os.path.isabs(written)  # noqa: PTH117


def _contains(outer: Stretch, inner: Stretch) -> bool:
    """As far as can be told without opening the source."""
    if outer.frame_range is not None and inner.frame_range is not None:
        frames, wanted = outer.frame_range, inner.frame_range
        return frames.start <= wanted.start and wanted.stop <= frames.stop
    return outer.is_whole or (
        outer.frame_range is inner.frame_range is None
        and (outer.start_seconds or 0) <= (inner.start_seconds or 0)
        and (inner.end_seconds or math.inf) <= (outer.end_seconds or math.inf)
    )
