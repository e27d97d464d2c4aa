"""What time it was, and which camera recorded it, from a source's name or metadata."""

import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from datetime import datetime, timedelta
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

from vidkit.files import exists
from vidkit.jobs.motion.dates import FIRST_REAL_YEAR, Named, moment_in, without_dates
from vidkit.sources.entry import Entry, Readable, as_entry

# The last number in a name counts files, unless it is a camera's.
_LAST_NUMBER = re.compile(
    r"((?:(?<![a-z])ch|cam|camera|channel)[-_ ]?\d{1,3}(?!\d))|\d+(?=\D*$)", re.I
)
# After the time come end times, counts, sizes and checksums, and notes in brackets.
_PARTICULARS = re.compile(
    r"(?<![a-z\d])(\d\d[-.]\d\d[-.]\d\d|\d{3,}|(?=[a-f]*\d)[\da-f]{4,11}(?![a-z\d]))|\[.*\]", re.I
)
_COUNT_BEFORE = re.compile(r"(?<![A-Za-z\d])0\d{3,}(?=[^/]*$)")
# A card's folders 100MEDIA, 101MEDIA and so on are one camera's.
_CARD_FOLDER = re.compile(r"(?<=/DCIM/)\d{3}\w{5}(?=/)")
# How long after a recording ends its file may have been written.
_WRITING_SECONDS = 600


class Clock(NamedTuple):
    """When a source's first frame was recorded."""

    #: With a zone if it was stated in one, or else the camera's local time.
    start: datetime
    #: "option", "name", "metadata", "exif" or "previous file".
    origin: str
    pauses: Sequence[Sequence[float]] = ()

    def at(self, seconds: float, zone: str | None, *, is_end: bool = False) -> datetime:
        """The local time. What ends at a pause ends before it."""
        paused = sum(n for at, n in self.pauses if at < seconds + (-1e-4 if is_end else 1e-4))
        time = self.start + timedelta(seconds=round(seconds + paused, 3))
        # An offset other than UTC's is the camera's own.
        if time.tzinfo and (zone or not time.utcoffset()):
            time = time.astimezone(ZoneInfo(zone) if zone else None)
        return time.replace(tzinfo=None)


def clock_of(source: Readable, video: Mapping[str, Any], given: str | None = None) -> Clock | None:
    """`video` is the source's `VideoInfo.to_dict()`, and `given` the setting `start_time`."""
    source = as_entry(source)  # `MotionJob.run` has always taken a path too.
    pauses, header = video.get("pauses") or (), video.get("header") or {}
    if given:
        return Clock(datetime.fromisoformat(given), "option", pauses)
    named, seconds = named_moment(source), video.get("duration_seconds", 0)
    if named and named.is_sure and not _counts_files(source, named, seconds):
        return Clock(named.times[0], "name", pauses)
    for key, origin in (("start_time", "exif"), ("creation_time", "metadata")):
        with suppress(ValueError):
            if (time := datetime.fromisoformat(str(header.get(key)))).year >= FIRST_REAL_YEAR:
                return Clock(time, origin, pauses)
    # A name that can be misread counts only as the file's own date bears it out.
    if named and source.is_local:
        with suppress(OSError):
            written = Path(source.address).stat().st_mtime
            for time in named.times:
                if -2 <= written - time.timestamp() <= seconds + _WRITING_SECONDS:
                    return Clock(time, "name", pauses)
    return None


def named_moment(source: Entry) -> Named | None:
    return moment_in(_path(source))


def camera_of(source: Entry) -> str:
    """The source's path without what changes from one file of a camera to the next."""
    return _camera(source, named_moment(source))


def by_camera(sources: Iterable[Entry]) -> dict[str, list[Entry]]:
    """Each camera's sources, in the order in which they were recorded."""
    from natsort import natsorted

    named = {each: named_moment(each) for each in natsorted(sources, key=lambda e: e.address)}
    alike: dict[str, list[Entry]] = {}
    for source in sorted(named, key=lambda each: _sorting_time(named[each])):
        alike.setdefault(_camera(source, named[source]), []).append(source)
    cameras: dict[str, list[Entry]] = {}
    for camera, files in alike.items():
        # Files that start together are not one camera's, so the numbers in their names matter.
        moments = [moment for each in files if (moment := named[each])]
        are_several = any(a.times == b.times and a != b for a, b in pairwise(moments))
        for source in files:
            moment = named[source] if are_several else None
            name = _tidy(moment.before + moment.after) if moment else camera
            cameras.setdefault(name, []).append(source)
    return dict(natsorted(cameras.items(), key=lambda item: item[0]))


def _path(source: Entry) -> str:
    return re.sub(r"\.(?!\d\d$)\w{1,4}$", "", "/".join(source.place.parts))


def _counts_files(source: Entry, named: Named, seconds: float) -> bool:
    """Whether what reads as a time, as in `20261225_0012`, is only the next number of a series."""
    if not named.counter:
        return False
    path = "/".join(source.place.parts)
    start, end = named.counter
    if not (digits := re.search(r"\d+$", path[start:end])):
        return False
    number, width = int(digits[0]), len(digits[0])
    if abs(seconds - (1 if width == 6 else 60)) < 2:
        return False  # Files of that length are named one apart.
    others = (f"{path[: end - width]}{number + by:0{width}}{path[end:]}" for by in (-1, 1))
    return (number == 1 and width > 2) or (source.is_local and any(map(exists, others)))


def _camera(source: Entry, named: Named | None) -> str:
    if named:
        after = _PARTICULARS.sub("", without_dates(named.after))
        return _tidy(_COUNT_BEFORE.sub("", named.before) + after)
    folder, _, name = without_dates(_path(source)).rpartition("/")
    return _tidy(f"{folder}/{_LAST_NUMBER.sub(lambda found: found[1] or '', name)}")


def _tidy(path: str) -> str:
    parts = without_dates(_CARD_FOLDER.sub("", path)).split("/")
    names = (re.sub(r"([-_ .])[-_ .]+", r"\1", part).strip("-_ .,") for part in parts)
    return "/".join(filter(None, names))


def _sorting_time(named: Named | None) -> datetime:
    return named.times[0].replace(tzinfo=None) if named and len(named.times) == 1 else datetime.max
