"""What time it was, and which camera recorded it, from a source's name or metadata."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta, timezone
from itertools import pairwise
from pathlib import Path
from statistics import mode
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

from vidkit.files import exists
from vidkit.jobs.motion.dates import FIRST_REAL_YEAR, Named, moment_in, without_dates, zone_in
from vidkit.sources.entry import Entry, Readable, as_entry
from vidkit.sources.places.burst import Burst

# A number that is labelled as a camera's, or an IP address. Patterns that drop numbers keep these.
_CAMERA_ID = r"((?:(?<![a-z])ch|cam|camera|channel)[-_ ]?\d{1,3}(?!\d)|\d+(?:\.\d+){3})"
_LAST_NUMBER = re.compile(rf"{_CAMERA_ID}|\d+(?=\D*$)", re.I)
# What caused a recording, as in `[M][0@0][0]`, and its length.
_NOTES = re.compile(r"\[[A-Z]\](?:\[.*\])?|(?<![A-Za-z\d])\d+s(?:ecs?)?(?![a-z\d])")
_FLAGS_AND_SIZE = re.compile(r"(?:_[\dA-F]+)*_[\dA-F]{4,}_[\dA-F]{3,}$")
# Counts, sizes and checksums. A letter after a count is a lens, and 12 digits are a MAC address.
_LONG_NUMBERS = re.compile(
    rf"{_CAMERA_ID}|(?<![a-z\d])(?:[\da-f]{{8}}(?:-[\da-f]{{4,12}}){{4}}"
    r"|\d\d[-.]\d\d[-.]\d\d|(?:0\d{2,}(?=[a-z])|\d{3,4}(?=(?-i:[A-Z])))(?=[a-z]{1,2}(?![a-z\d]))"
    r"|(?=[a-f]*\d)(?:[\da-f]{4,11}|[\da-f]{13,})(?![a-z\d])|\d{3,}(?![\da-f]))|(?<!\d)0\d{4,}$",
    re.I,
)
_SHORT_BEFORE, _SHORT_AFTER = re.compile(r"(?<=/)\d+[-_ ]$"), re.compile(r"^[-_ ]\d+$")
_COUNT_BEFORE = re.compile(r"(?<![A-Za-z\d])0\d{3,}(?=[^/]*$)")
_CARD_FOLDER = re.compile(r".*/DCIM/\d{3}\w{5}(?=/)")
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
    #: Where the clock stops. Photos end with the last one, however long a player would show it.
    end_seconds: float | None = None

    def at(
        self, seconds: float, zone: str | None, *, is_end: bool = False, in_utc: bool = False
    ) -> datetime:
        """The local time, or UTC if the clock has a zone. What ends at a pause ends before it."""
        paused = sum(n for at, n in self.pauses if at < seconds + (-1e-4 if is_end else 1e-4))
        seconds = min(seconds, self.end_seconds or seconds)
        time = self.start + timedelta(seconds=round(seconds + paused, 3))
        if time.tzinfo and in_utc:
            time = time.astimezone(UTC)
        # Any other zone that a file states is the camera's own.
        elif time.tzinfo is UTC or (time.tzinfo and zone and self.origin == "option"):
            time = time.astimezone(ZoneInfo(zone) if zone else None)
        return time.replace(tzinfo=None)


def clock_of(
    source: Readable, video: Mapping[str, Any], given: str | None = None, order: str | None = None
) -> Clock | None:
    """`video` is a `VideoInfo.to_dict()`. The others are `start_time` and `date_order`."""
    clock = stated_clock(source, video, given, order)
    return None if clock and clock.origin == HOUR_ONLY else clock


def stated_clock(
    source: Readable, video: Mapping[str, Any], given: str | None = None, order: str | None = None
) -> Clock | None:
    """Like `clock_of`, but a time of day will do. That shows whether a file follows another."""
    source = as_entry(source)  # `MotionJob.run` has always taken a path too.
    pauses, header = video.get("pauses") or (), video.get("header") or {}
    end = header["last_photo_seconds"] + 1 if "last_photo_seconds" in header else None
    if given:
        return Clock(datetime.fromisoformat(given), "option", pauses, end)
    if isinstance(burst := source.place, Burst) and burst.start:
        return Clock(burst.start, "exif", (), end) if burst.start.year >= FIRST_REAL_YEAR else None
    seconds = video.get("duration_seconds", 0) + sum(length for _, length in pauses)
    named = named_moment(source, order)
    is_time = named and not _counts_files(source, named, seconds)
    if named and is_time and named.is_sure:
        return Clock(named.times[0], "name", pauses, end)
    if start := _time_in(header, "start_time"):
        return Clock(start, "exif", pauses, end)
    if start := _recorded_at(header, seconds):
        return Clock(start, "metadata", pauses)
    # A name that can be misread counts only as the file's own date bears it out.
    if named and source.is_local:
        with suppress(OSError):
            written = Path(source.address).stat().st_mtime
            for time in named.times:
                if -2 <= written - time.timestamp() <= seconds + _WRITING_SECONDS:
                    return Clock(time, "name", pauses)
    has_hour = named and is_time and named.has_sure_hour
    return Clock(named.times[0], HOUR_ONLY, pauses) if named and has_hour else None


def _recorded_at(header: Mapping[str, Any], seconds: float) -> datetime | None:
    """The start that a video's tags state, in the camera's zone if they have that."""
    zone = zone_in(header.get("com.samsung.android.utc_offset", ""))
    if time := _time_in(header, "com.apple.quicktime.creationdate"):
        zone = zone_in(f"{time:%z}")
    elif (time := _time_in(header, "creation_time")) and any(".android." in key for key in header):
        time -= timedelta(seconds=seconds)  # Android stamps a file as it closes it.
    # With a name, a London winter is not mistaken for UTC.
    return time.astimezone(timezone(zone.utcoffset(None), "camera")) if time and zone else time


def _time_in(header: Mapping[str, Any], key: str) -> datetime | None:
    with suppress(ValueError):
        if (time := datetime.fromisoformat(str(header.get(key)))).year >= FIRST_REAL_YEAR:
            return time
    return None


def named_moment(source: Entry, order: str | None = None) -> Named | None:
    return moment_in(_path(source), order)


def by_camera(sources: Iterable[Entry]) -> dict[str, list[Entry]]:
    """Each camera's sources, in the order in which they were recorded.

    A folder's bursts are one camera, whatever their names.
    """
    from natsort import natsorted

    paths: dict[Entry, str] = {}
    bursts: list[tuple[datetime, str, Entry]] = []
    card_folders: dict[tuple[str, str], str] = {}
    for source in natsorted(sources, key=lambda each: each.address):
        path = _path(source)
        # A camera fills 100MEDIA, then 101MEDIA. Another camera has other letters.
        if card := _CARD_FOLDER.match(path):
            key = card[0][:-8], re.sub(r"[\d_]", "", card[0][-5:])
            path = card_folders.setdefault(key, card[0]) + path[card.end() :]
        if isinstance(burst := source.place, Burst):
            bursts.append((burst.start or datetime.max, path.rpartition("/")[0], source))
        else:
            paths[source] = path
    named = {source: moment_in(path) for source, path in paths.items()}
    names = {source: _camera(path, named[source]) for source, path in paths.items()}
    names |= _without_counts(names, named)
    cameras: dict[str, list[Entry]] = defaultdict(list)
    for camera, alike in _grouped(names).items():
        files: Moments = {each: named[each] for each in alike}
        # Dates that can be read in several ways are read in the one that puts them closest.
        if any(moment and not moment.is_sure for moment in files.values()):
            readings = ({e: moment_in(paths[e], o) for e in alike} for o in ("ymd", "dmy", "mdy"))
            files = min(readings, key=_spread)
        times = _sorting_times(files)
        alike.sort(key=times.__getitem__)
        are_several = _are_several([(times[e], moment) for e in alike if (moment := files[e])])
        for source in alike:
            moment = files[source]
            cameras[_whole_name(moment) if moment and are_several else camera].append(source)
    for _, folder, source in sorted(bursts, key=lambda burst: burst[0]):
        cameras[_tidy(f"{folder}/photos")].append(source)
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
            bare[source] = _camera("", moment._replace(before=before, after=after))
    for name, files in _grouped(bare).items():
        times = pairwise(_sorting_times({each: named[each] for each in files}).values())
        if len(files) > 2 and all(later - earlier > _TOGETHER for earlier, later in times):
            counted |= dict.fromkeys(files, name)
    return counted


def _sorting_times(files: Moments) -> dict[Entry, datetime]:
    """In UTC if every name has a zone, so that an hour which comes twice stays in order."""
    clocks = {source: Clock(each.times[0], "name") for source, each in files.items() if each}
    in_utc = have_zones(clocks.values())
    times = {source: clock.at(0, None, in_utc=in_utc) for source, clock in clocks.items()}
    return dict.fromkeys(files, datetime.max) | times


def have_zones(clocks: Iterable[Clock | None]) -> bool:
    """Whether those clocks can be compared in UTC."""
    return all(each.start.tzinfo for each in clocks if each)


def _spread(files: Moments) -> tuple[int, timedelta]:
    times = [time for each, time in _sorting_times(files).items() if files[each]] or [datetime.max]
    return sum(moment is None for moment in files.values()), max(times) - min(times)


def _are_several(files: Sequence[tuple[datetime, Named]]) -> bool:
    """Whether the long numbers in these names, which are in order of time, tell cameras apart.

    They do if the files overlap, or if the numbers come again without counting up.
    """
    # A count can look like an end time for a while, so go by what most names have.
    has_end = mode([bool(moment.length) for _, moment in files] or [False])
    names = [_whole_name(moment) for _, moment in files if bool(moment.length) == has_end]
    uses = Counter(names)
    come_again = len(uses) > 1 and sum(n for n in uses.values() if n > 1) > len(names) / 2
    for (start, earlier), (time, later) in pairwise(files):
        # Numbers that never come again may count files, of which one can be very short.
        reach = max(_TOGETHER * come_again, earlier.length / 2 * bool(later.length))
        if time - start <= reach and _whole_name(earlier) != _whole_name(later):
            return True
    rises = sum(a < b for a, b in pairwise((len(name), name) for name in names))
    counts_up = len(uses) > 2 and rises >= 0.6 * (len(names) - 1)
    return come_again and not counts_up and not _FLAGS_AND_SIZE.search(names[0])


def _whole_name(named: Named) -> str:
    return _tidy(named.before + _NOTES.sub("", named.after))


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


def _camera(path: str, named: Named | None) -> str:
    """The path without what changes from one file of a camera to the next."""
    if named:
        after = _FLAGS_AND_SIZE.sub("", _NOTES.sub("", without_dates(named.after)))
        return _tidy(_COUNT_BEFORE.sub("", named.before) + _LONG_NUMBERS.sub(r"\1", after))
    folder, _, name = without_dates(path).rpartition("/")
    return _tidy(folder + "/" + _LAST_NUMBER.sub(r"\1", name))


def _tidy(path: str) -> str:
    parts = without_dates(path).split("/")
    names = (re.sub(r"([-_ .])[-_ .]+", r"\1", part).strip("-_ .,") for part in parts)
    return "/".join(filter(None, names))
