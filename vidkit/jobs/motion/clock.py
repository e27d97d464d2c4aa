"""What time it was, and which camera recorded it, from a source's name or metadata."""

import re
from collections import defaultdict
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
from vidkit.sources.places.burst import Burst

# The last number in a name counts files, unless it is a camera's.
_LAST_NUMBER = re.compile(
    r"((?:(?<![a-z])ch|cam|camera|channel)[-_ ]?\d{1,3}(?!\d))|\d+(?=\D*$)", re.I
)
# After the time come end times, counts, sizes, checksums and zones, and notes in brackets.
_PARTICULARS = re.compile(
    r"(?<![a-z\d])(\d\d[-.]\d\d[-.]\d\d|\d{3,}|(?=[a-f]*\d)[\da-f]{4,11}(?![a-z\d]))|\[.*\]"
    r"|(?<!\d)0\d{4,}|(?:(?:GMT|UTC)[-+]|\+)\d+(?:[-:]\d\d)?",
    re.I,
)
_SHORT_BEFORE, _SHORT_AFTER = re.compile(r"(?<=/)\d+[-_ ]$"), re.compile(r"^[-_ ]\d+$")
_COUNT_BEFORE = re.compile(r"(?<![A-Za-z\d])0\d{3,}(?=[^/]*$)")
# A card's folders 100MEDIA, 101MEDIA and so on are one camera's.
_CARD_FOLDER = re.compile(r"(?<=/DCIM/)\d{3}\w{5}(?=/)")
# How long after a recording ends its file may have been written.
_WRITING_SECONDS = 600
# A recorder starts its cameras' files this close together.
_TOGETHER = timedelta(seconds=5)
#: The origin of a clock whose time of day is known, and whose date is a guess.
HOUR_ONLY = "hour only"

Moments = Mapping[Entry, Named | None]


class Clock(NamedTuple):
    """When a source's first frame was recorded."""

    #: With a zone if it was stated in one, or else the camera's local time.
    start: datetime
    #: "option", "name", "metadata", "exif", "previous file" or `HOUR_ONLY`.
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


def clock_of(
    source: Readable, video: Mapping[str, Any], given: str | None = None, order: str | None = None
) -> Clock | None:
    """`video` is a `VideoInfo.to_dict()`. The others are `start_time` and `date_order`."""
    source = as_entry(source)  # `MotionJob.run` has always taken a path too.
    pauses, header = video.get("pauses") or (), video.get("header") or {}
    if given:
        return Clock(datetime.fromisoformat(given), "option", pauses)
    if isinstance(burst := source.place, Burst) and burst.start:
        return Clock(burst.start, "exif") if burst.start.year >= FIRST_REAL_YEAR else None
    named, seconds = named_moment(source, order), video.get("duration_seconds", 0)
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


def stated_clock(source: Entry, video: Mapping[str, Any]) -> Clock | None:
    """What the source itself says, for telling whether it follows another."""
    if clock := clock_of(source, video):
        return clock
    named = named_moment(source)
    if (
        named
        and named.has_sure_hour
        and not _counts_files(source, named, video["duration_seconds"])
    ):
        return Clock(named.times[0], HOUR_ONLY, video.get("pauses") or ())
    return None


def named_moment(source: Entry, order: str | None = None) -> Named | None:
    return moment_in(_path(source), order)


def by_camera(sources: Iterable[Entry]) -> dict[str, list[Entry]]:
    """Each camera's sources, in the order in which they were recorded.

    A folder's bursts are one camera, whatever their names.
    """
    from natsort import natsorted

    named: dict[Entry, Named | None] = {}
    bursts: list[tuple[datetime, Entry]] = []
    for source in natsorted(sources, key=lambda each: each.address):
        if isinstance(burst := source.place, Burst):
            bursts.append((burst.start or datetime.max, source))
        else:
            named[source] = named_moment(source)
    names = {source: _camera(source, moment) for source, moment in named.items()}
    names |= _without_counts(names, named)
    cameras: dict[str, list[Entry]] = defaultdict(list)
    for camera, alike in _grouped(names).items():
        files = _in_order({each: named[each] for each in alike})
        are_several = _are_several([moment for moment in files.values() if moment])
        for source, moment in files.items():
            cameras[_whole_name(moment) if moment and are_several else camera].append(source)
    for _, source in sorted(bursts, key=lambda pair: pair[0]):
        cameras[_tidy("/".join((*source.place.parts[:-1], "photos")))].append(source)
    return dict(natsorted(cameras.items(), key=lambda item: item[0]))


def _grouped(names: Mapping[Entry, str]) -> dict[str, list[Entry]]:
    groups = defaultdict(list)
    for source, name in names.items():
        groups[name].append(source)
    return groups


def _without_counts(names: Mapping[Entry, str], named: Moments) -> dict[Entry, str]:
    """A number that rises through three or more timed files counts them, however short it is."""
    bare, counted = {}, dict[Entry, str]()
    for source, *others in _grouped(names).values():
        if (moment := named[source]) and not others:
            before, after = _SHORT_BEFORE.sub("", moment.before), _SHORT_AFTER.sub("", moment.after)
            bare[source] = _camera(source, moment._replace(before=before, after=after))
    for name, files in _grouped(bare).items():
        times = pairwise(_sorting_time(named[each]) for each in files)
        if len(files) > 2 and all(later - earlier > _TOGETHER for earlier, later in times):
            counted |= dict.fromkeys(files, name)
    return counted


def _in_order(files: Moments) -> Moments:
    """Dates that can be read in several ways are read in the one that puts them closest."""
    if any(moment and not moment.is_sure for moment in files.values()):
        orders = ("ymd", "dmy", "mdy")
        files = min(({each: named_moment(each, o) for each in files} for o in orders), key=_spread)
    return dict(sorted(files.items(), key=lambda item: _sorting_time(item[1])))


def _spread(files: Moments) -> tuple[int, timedelta]:
    times = [_sorting_time(moment) for moment in files.values() if moment] or [datetime.max]
    return sum(moment is None for moment in files.values()), max(times) - min(times)


def _are_several(moments: Sequence[Named]) -> bool:
    """Files that start together are not one camera's, so the numbers in their names matter."""
    names = [_whole_name(each) for each in moments]
    # Numbers that never come again may count files, of which one can be very short.
    reach = _TOGETHER * (len(set(names)) <= len(names) / 2)
    return any(
        a != b and _sorting_time(later) - _sorting_time(earlier) <= reach
        for (a, earlier), (b, later) in pairwise(zip(names, moments, strict=True))
    )


def _whole_name(named: Named) -> str:
    return _tidy(named.before + named.after)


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
    """The source's path without what changes from one file of a camera to the next."""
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
    return named.times[0].replace(tzinfo=None) if named else datetime.max
