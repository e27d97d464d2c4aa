"""What time it was, and which camera recorded it, from a source's name or metadata."""

import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

from vidkit.sources.entry import Entry

_DATE = r"(?<!\d)((?:19|20)\d\d)[-_./]?(0[1-9]|1[0-2])[-_./]?([0-3]\d)"
_TIME = r"([0-2]?\d(?=[-_.:h])|[0-2]\d)[-_.:h/]?([0-5]\d)(?:[-_.:m]?([0-5]\d)(?:\.?\d{3}|s)?)?"
_MOMENT = re.compile(rf"{_DATE}(?:[-_ T./]{{0,3}}| at ){_TIME}(?!\d)(?: ?([AP]M)\b|(Z))?", re.I)
_DATED_FOLDER = re.compile(rf"{_DATE}(?:[-_/]?[0-2]\d)?(?=/)")
# The last number in a name counts files, unless it is a camera's.
_COUNTER = re.compile(
    r"(?<!cam)(?<!cam[-_ ])(?<!camera)(?<!camera[-_ ])(?<!ch)(?<!\d)\d+(?=\D*$)", re.I
)
# Cameras whose clock was never set write the start of their epoch.
_FIRST_REAL_YEAR = 1990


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
        if time.tzinfo:
            time = time.astimezone(ZoneInfo(zone) if zone else None)
        return time.replace(tzinfo=None)


def clock_of(source: Entry, video: Mapping[str, Any], given: str | None = None) -> Clock | None:
    """`video` is the source's `VideoInfo.to_dict()`, and `given` the setting `start_time`."""
    pauses, header = video.get("pauses") or (), video.get("header") or {}
    if given:
        return Clock(datetime.fromisoformat(given), "option", pauses)
    if named := time_in_name(source):
        return Clock(named, "name", pauses)
    for key, origin in (("start_time", "exif"), ("creation_time", "metadata")):
        with suppress(ValueError):
            if (time := datetime.fromisoformat(str(header.get(key)))).year >= _FIRST_REAL_YEAR:
                return Clock(time, origin, pauses)
    return None


def time_in_name(source: Entry) -> datetime | None:
    """Year first. The date may be in the folders above, as in `2026-12-25/235800.mp4`."""
    path = "/".join(source.place.parts)
    in_name = _MOMENT.finditer(source.name)
    begun_above = (m for m in _MOMENT.finditer(path) if m.end() > len(path) - len(source.name))
    for match in (*in_name, *begun_above):
        *numbers, half, utc = match.groups()
        year, month, day, hour, minute, second = (int(each or 0) for each in numbers)
        if half:
            hour = hour % 12 + 12 * (half.upper() == "PM")
        with suppress(ValueError):
            return datetime(year, month, day, hour, minute, second, tzinfo=UTC if utc else None)
    return None


def camera_of(source: Entry) -> str:
    """The source's path without what changes from one file of a camera to the next."""
    *folders, name = source.place.parts
    path = "/".join([*folders, name.rpartition(".")[0] or name])
    moments = [m for m in _MOMENT.finditer(path) if m.end() > path.rfind("/")]
    if moments:
        after = re.sub(r"(?<![A-Za-z\d])\d{3,}", "", path[moments[-1].end() :])
        path = path[: moments[0].start()] + after
    else:
        folder, _, name = path.rpartition("/")
        path = f"{folder}/{_COUNTER.sub('', name)}"
    return re.sub("/+", "/", _DATED_FOLDER.sub("", path)).rstrip("-_ ./")


def by_camera(sources: Iterable[Entry]) -> dict[str, list[Entry]]:
    """Each camera's sources, in the order in which they were recorded."""
    from natsort import natsorted

    cameras: dict[str, list[Entry]] = {}
    by_name = natsorted(sources, key=lambda each: each.address)
    for source in sorted(by_name, key=_named_time):
        cameras.setdefault(camera_of(source), []).append(source)
    return dict(natsorted(cameras.items(), key=lambda item: item[0]))


def _named_time(source: Entry) -> datetime:
    return (time_in_name(source) or datetime.max).replace(tzinfo=None)
