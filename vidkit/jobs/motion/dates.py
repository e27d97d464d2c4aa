"""The dates and times that recorders and phones write into names and folders."""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime, timedelta, timezone
from typing import NamedTuple

#: Cameras whose clock was never set write the start of their epoch.
FIRST_REAL_YEAR = 1990

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_YEAR, _WORD = r"(?P<year>(?:19|20)\d\d)", rf"(?P<month>{'|'.join(_MONTHS)})[a-z]*"
_DAY, _GAP = r"(?P<day>[0-3]?\d)", r"[-_., ]{0,2}"
_DATES = [
    re.compile(rf"(?<!\d){each}", re.I)
    for each in (
        rf"{_YEAR}[-_./ Y年]?(?P<month>0[1-9]|1[0-2])(?!/\d{{3}})[-_./ M月]?(?P<day>[0-3]\d)[D日]?",
        rf"{_YEAR}[-_./年](?P<month>1?\d)[-_./月]{_DAY}(?!\d)日?",
        rf"{_YEAR}{_GAP}{_WORD}{_GAP}{_DAY}",
        rf"{_DAY}{_GAP}{_WORD}{_GAP}{_YEAR}",
        rf"{_WORD}{_GAP}{_DAY}[-_., ]+{_YEAR}",
        rf"(?P<first>\d\d?)(?P<mark>[-_.])(?P<second>\d\d?)(?P=mark){_YEAR}(?!\d)",
        rf"(?P<first>[0-3]\d)(?P<second>[0-3]\d){_YEAR}",
        r"(?P<short>\d\d(?P<dash>-?)\d\d(?P=dash)\d\d)(?=[-_ T]?\d\d[-.]?\d\d[-.]?\d\d(?!\d))",
    )
]
_HOUR, _SIXTY = r"(?:[01]\d|2[0-3])", r"[0-5]\d"
_FRACTION = r"(?:\.?(?P<fraction>\d{3}(?:\d{3})?))?"
# A minus sign may only part two fields, so it needs a real offset and a time in ISO's style.
_ZONE = (
    r"(?P<zone>[ _]?(?:UTC|GMT)(?:[-+](?:1[0-4]|0?\d)(?:[-_.:]?(?:00|30|45))?)?|Z"
    r"|\+(?:1[0-4]|0\d)(?:[-_.:]?(?:00|30|45))?"
    r"|(?:(?<=\D\d\d)|(?<=\.\d{3})|(?<=T\d{6}))-(?:1[01]|0[2-9])[-_:]?[03]0(?![-_.:]\d\d\b))"
)
_TAIL = rf"(?!\d|x\d|p(?!m))(?:[\s_]?(?P<half>[ap])\.?m(?![a-z]))?(?:{_ZONE}(?![a-z\d]))?"
_PARTED = rf"(?P<h>{_HOUR}|\d)(?P<mark>[-_.: ])(?P<m>{_SIXTY})(?P=mark)(?P<s>{_SIXTY}){_FRACTION}"
# Yi cameras put the trigger before the minute, and the length after the second: 14H/E122M52S08.
_LETTERED = (
    rf"(?P<h>{_HOUR}|\d)(?:h[-_/]?(?:E\d)?|[/时時])(?P<m>{_SIXTY})"
    rf"(?:[-_.m分](?P<s>{_SIXTY})(?:s\d{{0,3}}|秒)?|m)?"
)
_BARE = rf"(?P<bare>(?P<h>{_HOUR})(?P<m>{_SIXTY})(?P<s>{_SIXTY})){_FRACTION}"
_MINUTES = rf"(?P<bare>(?P<h>{_HOUR}|\d(?=[.:]))[-_.:]?(?P<m>{_SIXTY}))(?![-_.:]\d\d(?:\d\d)?\b)"
_AFTER_DATE = [
    re.compile(rf"(?: at |[-_ T./,@]{{0,3}}){each}{_TAIL}", re.I)
    for each in (_PARTED, _BARE, _LETTERED, _MINUTES)
]
_APART = [re.compile(rf"(?<!\d){each}{_TAIL}", re.I) for each in (_PARTED, _BARE)]
# Frigate's DATE/HOUR/CAMERA/MINUTE.SECOND is in UTC, as are Pixel's PXL_DATE and Zoom's GMTDATE.
_FRIGATE = re.compile(rf"/(?P<h>{_HOUR})(?P<camera>/[^/]+/)(?P<m>{_SIXTY})\.(?P<s>{_SIXTY})$")
_END = re.compile(rf"[-_ ~]+({_HOUR})[-_.:]?({_SIXTY})[-_.:]?({_SIXTY})(?![a-z\d])", re.I)
_LONGEST_FILE = timedelta(minutes=65)
_HOURS = re.compile(rf"(?:[-_ T]?(?:\d{{4,}}(?:-\d{{4,}})?|{_HOUR}H?))?(?!\d)", re.I)
_UNIX = re.compile(r"(?<!\d)(1\d{9})(?:\.\d+|\d{3})?(?!\d)")
_FOLDERS_READ = 5


class Named(NamedTuple):
    """The moment in a path."""

    #: Each way to read it.
    times: tuple[datetime, ...]
    #: Whether there is one way, and the digits are hardly anything else.
    is_sure: bool
    #: Whether at least the time of day is.
    has_sure_hour: bool
    #: What is left of the path on each side of it.
    before: str
    after: str
    #: Where the time lies in the path, if a count of files would be written alike.
    counter: tuple[int, int] | None = None
    #: How long the recording is, if the name also states when it ends.
    length: timedelta = timedelta()


def moment_in(path: str, order: str | None = None) -> Named | None:
    """`path` has slashes and no ending. The time must end in the name; the date may be above.

    `order`, such as "dmy", says how to read a date that can be read in several ways.
    """
    name_at = path.rfind("/") + 1
    dates = list(_dates(path, order))
    for date, days in dates:
        for pattern in (*_AFTER_DATE, _FRIGATE):
            time = pattern.match(path, date.end())
            if time and time.end() > name_at:
                return _named(path, date, days, time, order, is_sure=True)
    for date, days in dates:
        blanked = path[: date.start()] + "/" * len(date[0]) + path[date.end() :]
        for pattern in () if path[date.end() :][:1].isdigit() else _APART:
            if time := pattern.search(blanked, name_at):
                # Six digits somewhere else in a dated name may well be a serial number.
                is_sure = date.end() < name_at or "bare" not in time.groupdict()
                return _named(path, date, days, time, order, is_sure=is_sure)
    if unix := _UNIX.search(path, name_at):
        times = (datetime.fromtimestamp(int(unix[1]), UTC),)
        before, after = path[: unix.start()], path[unix.end() :]
        return Named(times, is_sure=False, has_sure_hour=True, before=before, after=after)
    return None


def without_dates(path: str) -> str:
    """Also without a time that follows a date."""
    for pattern in _DATES[:-1]:
        for date in reversed(list(pattern.finditer(path))):
            rest = path[date.end() :].partition("/")[0]
            times = (each.match(rest) for each in (*_AFTER_DATE, _HOURS))
            if time := next(filter(None, times), None):
                path = path[: date.start()] + path[date.end() + time.end() :]
    return path


def zone_in(text: str) -> timezone | None:
    """Read a zone such as `Z`, `GMT+1` or `-0530`."""
    if offset := re.search(r"([-+])(1[0-4]|0?\d)\D?(\d\d)?$", text):
        sign, hours, minutes = offset.groups("0")
        return timezone(timedelta(hours=int(sign + hours), minutes=int(sign + minutes)))
    return UTC if text else None


def _dates(path: str, order: str | None) -> Iterator[tuple[re.Match[str], list[datetime]]]:
    """Those in the name first, and then in each folder above it."""
    top = len(path) - len("/".join(path.split("/")[-_FOLDERS_READ - 1 :]))
    found = (match for pattern in _DATES for match in pattern.finditer(path, top))
    for match in sorted(found, key=lambda each: path.count("/", each.end())):
        days, readings = [], _readings(match.groupdict())
        for year, month, day in [readings[order]] if order in readings else readings.values():
            with suppress(ValueError):
                days += [datetime(year, month, day)] * (year >= FIRST_REAL_YEAR)
        if days:
            yield match, list(dict.fromkeys(days))


def _readings(date: dict[str, str]) -> dict[str, tuple[int, int, int]]:
    if "short" in date:
        a, b, c = map(int, re.findall(r"\d\d", date["short"]))
        return {"ymd": (2000 + a, b, c), "dmy": (2000 + c, b, a), "mdy": (2000 + c, a, b)}
    year = int(date["year"])
    if "first" in date:
        a, b = int(date["first"]), int(date["second"])
        return {"dmy": (year, b, a), "mdy": (year, a, b)}
    month = date["month"].lower()
    number = _MONTHS.index(month) + 1 if month.isalpha() else int(month)
    return {"": (year, number, int(date["day"]))}


def _named(
    path: str,
    date: re.Match[str],
    days: list[datetime],
    time: re.Match[str],
    order: str | None,
    *,
    is_sure: bool,
) -> Named:
    parts = time.groupdict()
    hour, second = int(parts["h"]), int(parts.get("s") or 0)
    if (half := parts.get("half")) and hour <= 12:
        hour = hour % 12 + 12 * (half.lower() == "p")
    in_utc = time.re is _FRIGATE or path[: date.start()].endswith(("PXL_", "GMT"))
    zone = zone_in(parts.get("zone") or "Z" * in_utc)
    micro = int((parts.get("fraction") or "").ljust(6, "0"))
    times = tuple(
        datetime(day.year, day.month, day.day, hour, int(parts["m"]), second, micro, zone)
        for day in days
    )
    (start, cut), (resume, end) = sorted([date.span(), time.span()])
    # An hour's folder between the date and the time says nothing about the camera.
    between = re.sub(rf"/{hour:02}(?=/)", "", path[cut:resume]) + (parts.get("camera") or "")
    # Counts with six digits do not reach 010000.
    may_count = "bare" in parts and not half and ("s" not in parts or hour == 0)
    length = timedelta()
    if stop := _END.match(path, end):
        h, m, s = map(int, stop.groups())
        stated = (times[0].replace(hour=h, minute=m, second=s) - times[0]) % timedelta(days=1)
        length, end = (stated, stop.end()) if stated <= _LONGEST_FILE else (length, end)
    return Named(
        times,
        is_sure and len(times) == 1 and (bool(order) or "short" not in date.groupdict()),
        is_sure,
        path[:start] + between,
        path[end:],
        time.span("bare") if may_count else None,
        length,
    )
