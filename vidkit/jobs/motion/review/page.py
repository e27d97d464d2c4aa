"""The review page: one HTML file that loads only what lies beside it."""

import os
from collections.abc import Sequence
from datetime import datetime
from functools import cache
from pathlib import Path
from urllib.parse import quote

from jinja2 import Environment, PackageLoader, StrictUndefined, Template

from vidkit.jobs.motion.review.footage import ReviewedEvent, ReviewedSource
from vidkit.pictures.motion import clock_time

# The browser lays out only the blocks in view. This many events fill rows of any width.
_BLOCK_EVENTS = 60


def write_page(
    path: Path,
    folder: Path,
    sources: Sequence[ReviewedSource],
    events: Sequence[ReviewedEvent],
    doubts: Sequence[ReviewedEvent],
    reel: str | None,
) -> None:
    @cache
    def original(footage: ReviewedSource) -> str:
        """A link to the source, which plays where an event has no clip."""
        return file_link(Path(footage.entry.address)) if footage.entry.is_local else ""

    def file_link(path: Path) -> str:
        if path.anchor != folder.anchor or not path.is_file():
            return ""
        return _link(Path(os.path.relpath(path, folder)).as_posix())

    def photo(footage: ReviewedSource, frame: int) -> str:
        path = Path(footage.entry.address)
        return file_link((path.parent if footage.is_burst else path) / footage.photos[frame])

    def doubted(footage: ReviewedSource, doubt: ReviewedEvent | None) -> str:
        """A link to the photo or the moment that is in doubt, or else to the source's start."""
        if footage.photos:
            return photo(footage, doubt.peak[1] if doubt and doubt.peak else 0)
        link = original(footage)
        return link and f"{link}#t={round(doubt.start_seconds, 3) if doubt else 0}"

    starts = _starts(sources)
    cameras = {name: n for n, name in enumerate(dict.fromkeys(each.camera for each in sources))}
    times = [time for each in sources for time in (each.start_time, each.end_time) if time]
    page = _template().stream(
        original=original,
        photo=photo,
        doubted=doubted,
        title=folder.name,
        sources=sources,
        events=events,
        doubts=doubts,
        reel=reel,
        block_size=_BLOCK_EVENTS,
        period=times and (min(times), max(times)),
        cameras=cameras,
        labels=sorted({label for event in events for label in event.labels}),
        position=lambda e: _stamp(e.start_time) or starts.get(e.footage, 0) + e.start_seconds,
        spans=[
            (cameras[each.camera], start, _length(each), each.verdict, bool(each.start_time))
            for each, start in starts.items()
        ],
    )
    page.dump(str(path), "utf-8", "backslashreplace")


@cache
def _template() -> Template:
    pages = Environment(
        loader=PackageLoader(__package__, "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    pages.filters |= {"link": _link, "clock_time": clock_time}
    return pages.get_template("page.html")


def _starts(sources: Sequence[ReviewedSource]) -> dict[ReviewedSource, float]:
    """Where each source lies on the timeline. Those without a clock time lie end to end."""
    starts, ends = {}, dict[str, float]()
    for each in sources:
        if each.start_time:
            starts[each] = _stamp(each.start_time)
        elif each.duration_seconds:
            starts[each] = ends.get(each.camera, 0)
            ends[each.camera] = starts[each] + each.duration_seconds
    return starts


def _length(footage: ReviewedSource) -> float:
    """On the clock, and so with its pauses."""
    if footage.start_time and footage.end_time:
        return max(0, (footage.end_time - footage.start_time).total_seconds())
    return footage.duration_seconds or 0


def _stamp(time: datetime | None) -> float:
    return (time - datetime(1970, 1, 1)).total_seconds() if time else 0


def _link(path: str) -> str:
    return quote(os.fsencode(path))
