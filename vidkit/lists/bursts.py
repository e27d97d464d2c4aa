"""Splitting a camera's photos into bursts, by their EXIF times."""

import os
import re
import warnings
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from typing import NamedTuple

from vidkit.errors import SourceError
from vidkit.files import exists
from vidkit.sources.entry import Entry
from vidkit.sources.exif import exif_camera, exif_time
from vidkit.sources.places.base import LocalFile, Place
from vidkit.sources.places.burst import Burst
from vidkit.sources.suffixes import IMAGE_SUFFIXES, VIDEO_SUFFIXES

NEIGHBOURS = 3
_IMAGES_SAMPLED = 8
# A camera fills 100MEDIA, then 101MEDIA, and so on.
_CARD_FOLDER = re.compile(r"(?<=[/\\]DCIM[/\\])\d{3}\w{5}$")


class _Header(NamedTuple):
    time: datetime | None
    #: The camera, and the picture's width and height. Only photos that share it can be compared.
    view: tuple[str, int, int]


@dataclass
class _Run:
    """A burst while its photos are being gathered."""

    directory: LocalFile
    view: tuple[str, int, int]
    start: datetime
    end: datetime
    names: list[str] = field(default_factory=list)

    def takes(self, time: datetime, view: tuple[str, int, int], gap_seconds: float) -> bool:
        return view == self.view and 0 <= (time - self.end).total_seconds() <= gap_seconds


def is_photo(name: str) -> bool:
    return name.lower().endswith((".jpg", ".jpeg")) and not name.startswith(".")


def holds_timed_photos(folder: Place) -> bool:
    """Whether a local folder's images are photos with EXIF times, judging by a few of them."""
    try:
        names = folder.children() if isinstance(folder, LocalFile) else {}
    except SourceError:
        return False
    images = sorted(e for e in names if e.lower().endswith(IMAGE_SUFFIXES) and e[0] != ".")
    sample = images[:: len(images) // _IMAGES_SAMPLED + 1]
    headers = (_read_header(folder.child(name)) for name in sample if is_photo(name))
    timed = sum(1 for header in headers if header and header.time)
    return timed > 0 and timed >= len(sample) / 2


def with_bursts(entries: list[Entry], gap_seconds: float, loose: Collection[str]) -> list[Entry]:
    """Replace the local photos among `entries` by bursts, each where its first photo stood.

    `loose` has the addresses of the photos that a search came across. Those without times become
    one source for each folder. A photo without a time that was named stays a source of its own.
    """
    from natsort import natsorted

    photos: dict[str, dict[str, Entry]] = defaultdict(dict)
    video_stems: dict[str, set[str]] = defaultdict(set)
    for entry in entries:
        folder, name = os.path.split(entry.address)
        if entry.is_local and is_photo(name) and entry.stretch.is_whole and exists(entry.address):
            photos[folder].setdefault(name, entry)
        elif name.lower().endswith(VIDEO_SUFFIXES):
            video_stems[folder].add(_stem(name))

    bursts: list[Burst] = []
    cameras: dict[object, list[_Run]] = defaultdict(list)
    for folder, named in photos.items():
        directory = LocalFile(folder)
        runs, untimed = _split(directory, natsorted(sorted(named), key=_stem), gap_seconds)
        for run in runs:
            cameras[_CARD_FOLDER.sub("", folder), run.view].append(run)
        found = tuple(name for name in untimed if named[name].address in loose)
        if found and (runs or not _are_covers(found, video_stems[folder])):
            bursts.append(Burst(directory, found))
        for name in set(untimed).difference(found):
            del named[name]
    for runs in cameras.values():
        bursts += _with_neighbours(runs)

    replaced = {entry.address for named in photos.values() for entry in named.values()}
    starting_at = {burst.address: burst for burst in bursts}
    sources = []
    for entry in entries:
        if not (entry.is_local and entry.stretch.is_whole and entry.address in replaced):
            sources.append(entry)
        elif burst := starting_at.get(entry.address):
            sources.append(replace(entry, place=burst))
    return sources


def _split(
    directory: LocalFile, names: Iterable[str], gap_seconds: float
) -> tuple[list[_Run], list[str]]:
    """Return the bursts among a folder's photos, and the names of the photos without a time."""
    runs: list[_Run] = []
    untimed: list[str] = []
    latest = untimed
    for name in names:
        header = _read_header(directory.child(name))
        if header and header.time:
            if not (runs and runs[-1].takes(header.time, header.view, gap_seconds)):
                runs.append(_Run(directory, header.view, header.time, header.time))
            runs[-1].end, latest = header.time, runs[-1].names
        elif header:
            latest = untimed
        # A photo too damaged to have a header stays with the one before it.
        latest.append(name)
    return runs, untimed


def _with_neighbours(runs: list[_Run]) -> Iterator[Burst]:
    """Yield the bursts of one camera, each with those nearest to it in time."""
    runs = sorted(runs, key=lambda run: run.start)
    bare = [Burst(run.directory, tuple(run.names), run.start) for run in runs]
    for index, run in enumerate(runs):
        pauses: dict[int, timedelta] = {}
        for other in range(index - NEIGHBOURS, index + NEIGHBOURS + 1):
            if other != index and 0 <= other < len(runs):
                pauses[other] = max(runs[other].start - run.end, run.start - runs[other].end)
        nearest = sorted(pauses, key=pauses.__getitem__)
        yield replace(bare[index], nearby=tuple(bare[other] for other in nearest))


def _are_covers(names: Sequence[str], video_stems: set[str]) -> bool:
    """Whether pictures only illustrate: each is named like a video, or is a folder's cover."""
    if video_stems:
        return video_stems.issuperset(map(_stem, names))
    return not any(character.isdigit() for name in names for character in _stem(name))


def _read_header(photo: Place) -> _Header | None:
    from PIL import ExifTags, Image

    try:
        # Pillow warns of each flaw in a header, and cameras write many.
        with (
            warnings.catch_warnings(action="ignore"),
            Image.open(photo.address, formats=["JPEG"]) as image,
        ):
            is_turned = image.getexif().get(ExifTags.Base.Orientation) in (5, 6, 7, 8)
            width, height = image.size[::-1] if is_turned else image.size
            return _Header(exif_time(image), (exif_camera(image), width, height))
    except (OSError, SyntaxError, ValueError, TypeError, KeyError, Image.DecompressionBombError):
        return None


def _stem(name: str) -> str:
    return name.rpartition(".")[0].lower()
