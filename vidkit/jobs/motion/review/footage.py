"""A run's sources and events, read from their saved folders and put on the clock."""

import json
import posixpath
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from operator import itemgetter
from pathlib import Path
from typing import Any, NamedTuple

from vidkit.host.outcomes import Record
from vidkit.jobs.motion.clock import Clock, by_camera, clock_of, have_zones, stated_clock
from vidkit.jobs.motion.memory import REPORT_FILE
from vidkit.jobs.motion.recording import follows_on
from vidkit.jobs.motion.settings import MotionSettings
from vidkit.pictures.motion import clock_time
from vidkit.sources.entry import Entry

_ROUNDING_SECONDS = 1e-4


@dataclass(eq=False, kw_only=True)
class Reviewed:
    """What a row of any table has. Paths are from the output folder."""

    kind: str
    number: int = 0
    reason: str = ""
    #: The best frame, with nothing drawn on it.
    picture: str | None = None
    start_time: datetime | None = None
    end_time: datetime | None = None
    #: What a person decided, and the label that they gave.
    decision: str = ""
    label: str = ""

    @property
    def row(self) -> str:
        """Its name in the tables and in `decisions.csv`."""
        return f"{self.kind} {self.number}"


@dataclass(eq=False)
class ReviewedSource(Reviewed):
    """One source of the run."""

    entry: Entry
    record: Record
    camera: str
    kind: str = field(default="source", kw_only=True)
    verdict: str = "failed"
    thumbnail: str | None = None
    duration_seconds: float | None = None
    fps: float = 0
    #: Each frame's file name, if it is a camera's photos.
    photos: Sequence[str] = ()
    score: float | None = None
    doubts: list["ReviewedEvent"] = field(default_factory=list, repr=False)
    clock: Clock | None = None
    #: The file before it in a joined recording.
    previous: "ReviewedSource | None" = field(default=None, repr=False)
    event_count: int = 0
    #: Its name in the tables: the entry's key, where keys tell the sources apart.
    key: str = ""

    def __post_init__(self) -> None:
        self.key = self.key or self.entry.key

    @property
    def file_name(self) -> str:
        """Its name in the output folder, without any stretch."""
        return self.record.name.removesuffix(f"@{self.entry.stretch}")

    @property
    def is_burst(self) -> bool:
        return bool(self.entry.place.photos())

    @property
    def best_doubt(self) -> "ReviewedEvent | None":
        """Where to look first, if the verdict is doubtful."""
        return max(self.doubts, key=lambda doubt: doubt.score, default=None)


class EventPart(NamedTuple):
    """What one source has of an event."""

    footage: ReviewedSource
    start_seconds: float
    end_seconds: float


@dataclass(eq=False)
class ReviewedEvent(Reviewed):
    """An event, which may run on through several files, or a doubt."""

    parts: list[EventPart]
    score: float
    peak_score: float
    thumbnail: str
    clip: str | None
    labels: dict[str, float]
    #: The file and the frame that the thumbnail shows, if it shows one.
    peak: tuple[ReviewedSource, int] | None
    photos: Sequence[str] = ()
    box: Sequence[int] = ()
    kind: str = field(default="event", kw_only=True)
    verdict: str = "motion"

    @property
    def ranked_labels(self) -> tuple[str, ...]:
        return tuple(sorted(self.labels, key=lambda label: -self.labels[label]))

    @property
    def footage(self) -> ReviewedSource:
        return self.parts[0].footage

    @property
    def start_seconds(self) -> float:
        return self.parts[0].start_seconds

    @property
    def where(self) -> str:
        """Its photos, or its source and the time in that."""
        if self.photos:
            names = " to ".join(dict.fromkeys([self.photos[0], self.photos[-1]]))
            key = self.footage.key
            return posixpath.join(posixpath.dirname(key) if self.footage.is_burst else key, names)
        return f"{self.footage.key} at {clock_time(self.start_seconds)}"

    @property
    def duration_seconds(self) -> float:
        return sum(part.end_seconds - part.start_seconds for part in self.parts)


def gather(
    job: MotionSettings, folder: Path, rows: Iterable[tuple[Entry, Record]]
) -> tuple[list[ReviewedSource], list[ReviewedEvent]]:
    """The sources by camera, and the events by time."""
    records = dict({record.name: (entry, record) for entry, record in rows}.values())
    cameras = by_camera(records)
    unjoined = job.model_copy(update={"join": False, "start_time": None})
    if len(records) > 1 and not job.join:
        job = unjoined
    above = posixpath.commonpath([f"/{posixpath.dirname(each)}" for each in cameras] or ["/"])
    sources: list[ReviewedSource] = []
    events: list[ReviewedEvent] = []
    for camera, entries in cameras.items():
        name = posixpath.relpath(f"/{camera}", above)
        footage = [ReviewedSource(entry, records[entry], name) for entry in entries]
        sources += footage
        has_bursts = len(records) > 1 and any(entry.place.photos() for entry in entries)
        events += _camera_events(unjoined if has_bursts else job, folder, footage)
    if len({each.key for each in sources}) < len({each.file_name for each in sources}):
        for each in sources:
            each.key = each.file_name
    doubts = doubts_of(sources)
    for event in (*events, *doubts):
        _place(event, job.time_zone)
    for event in events:
        _tell_of_spanning(event)
    in_utc = have_zones(each.clock for each in sources)  # A local hour can come twice.
    events.sort(key=lambda event: _start(event, job.time_zone, in_utc))
    for items in (sources, events, doubts):
        for number, item in enumerate(items, 1):
            item.number = number
    return sources, events


def doubts_of(sources: Iterable[ReviewedSource]) -> list[ReviewedEvent]:
    """The highest score first."""
    return sorted((doubt for each in sources for doubt in each.doubts), key=lambda e: -e.score)


def _start(event: ReviewedEvent, zone: str | None, in_utc: bool) -> datetime:
    clock = event.footage.clock
    return clock.at(event.start_seconds, zone, in_utc=in_utc) if clock else datetime.max


def _camera_events(
    job: MotionSettings, folder: Path, files: list[ReviewedSource]
) -> list[ReviewedEvent]:
    events: list[ReviewedEvent] = []
    stated: Clock | None = None
    for before, footage in zip([None, *files], files, strict=False):
        if not (report := _read(folder, footage)):
            _set_clock(job, footage, clock_of(footage.entry, {}, order=job.date_order), None, {})
            continue
        earlier, stated = stated, stated_clock(footage.entry, report["video"])
        length = before and before.duration_seconds
        if job.join and length and follows_on(earlier, length, stated):
            footage.previous = before
        given = job.start_time if before is None else None
        clock = clock_of(footage.entry, report["video"], given, job.date_order)
        _set_clock(job, footage, clock, earlier, report)
        events += (_event(footage, found) for found in report["events"])
        for found in footage.record.facts.get("reaching_back", ()):
            media = {"thumbnail": "background.png", "clip": None, "score": 0, "peak_score": 0}
            reach_back(events, _event(footage, found | media))
    return events


def _read(folder: Path, footage: ReviewedSource) -> dict[str, Any] | None:
    record = footage.record
    footage.reason = record.error or record.status
    if not record.output:
        return None
    try:
        report: dict[str, Any] = json.loads((folder / record.output / REPORT_FILE).read_bytes())
        footage.duration_seconds = report["video"]["duration_seconds"]
        footage.fps = report["video"]["fps"]
        footage.score = report["score"]
        footage.doubts = [
            replace(_event(footage, each), kind="doubt", verdict="doubtful")
            for each in report["doubts"]
        ]
        best = max(report["events"] or report["doubts"], key=itemgetter("score"), default=report)
        footage.picture = best.get("picture") and f"{record.output}/{best['picture']}"
        shown = best.get("thumbnail") or best.get("picture") or "background.png"
        footage.thumbnail = f"{record.output}/{shown}"
        footage.photos = report["photos"]
        footage.verdict, footage.reason = report["verdict"], report["reason"]
    except (OSError, ValueError, KeyError) as error:
        footage.reason = f"{record.output} cannot be read ({error}). Delete it and run again."
        return None
    return report


def _set_clock(
    job: MotionSettings,
    footage: ReviewedSource,
    clock: Clock | None,
    earlier: Clock | None,
    report: dict[str, Any],
) -> None:
    """`earlier` is what the file before it states."""
    before, zone = footage.previous, job.time_zone
    if before and before.clock and before.end_time:
        is_own = clock and not (earlier and earlier.start == clock.start)
        if not is_own or (job.start_time and before.clock.origin in ("option", "previous file")):
            clock = Clock(before.end_time, "previous file", report["video"].get("pauses") or ())
    if clock:
        footage.clock, footage.start_time = clock, clock.at(0, zone)
        if footage.duration_seconds:
            footage.end_time = clock.at(footage.duration_seconds, zone, is_end=True)


def _event(footage: ReviewedSource, found: dict[str, Any]) -> ReviewedEvent:
    output = footage.record.output
    return ReviewedEvent(
        parts=[EventPart(footage, found["start_seconds"], found["end_seconds"])],
        score=found["score"],
        photos=found.get("photos", ()),
        peak_score=found["peak_score"],
        thumbnail=f"{output}/{found['thumbnail']}",
        picture=found.get("picture") and f"{output}/{found['picture']}",
        reason=found.get("reason", ""),
        box=found.get("box", ()),
        clip=found["clip"] and f"{output}/{found['clip']}",
        labels=dict(zip(found.get("labels", ()), found.get("label_scores", ()), strict=True)),
        peak=(footage, found["peak_frame"]) if "peak_frame" in found else None,
    )


def _place(event: ReviewedEvent, zone: str | None) -> None:
    first, last = event.parts[0], event.parts[-1]
    first.footage.event_count += event.kind == "event"
    if first.footage.clock and last.footage.clock:
        event.start_time = first.footage.clock.at(first.start_seconds, zone)
        event.end_time = last.footage.clock.at(last.end_seconds, zone, is_end=True)


def _tell_of_spanning(event: ReviewedEvent) -> None:
    """A file's own verdict knows nothing of the files around it."""
    first, *later = (part.footage for part in event.parts)
    for footage in (first, *later):
        footage.score = max(footage.score or 0, event.score)
    if first.verdict != "motion":
        first.verdict, first.reason = "motion", "It has the start of an event that spans files."
    for footage in later:
        own = f" Events that start in it: {footage.event_count}." * bool(footage.event_count)
        footage.verdict = "motion"
        footage.reason = f"An event runs on into it from {first.key}.{own}"


# In a joined recording, the parts that several files have of one event are merged.
#
# A file's own events are all that was known when it ended. A later file may show that one goes on,
# that two are one, or that something which moved earlier was a subject after all.


def reach_back(events: list["ReviewedEvent"], event: "ReviewedEvent") -> None:
    """Put `event`, which starts before its file does, in place of those that it overlaps.

    `events` are the camera's, in order, up to the end of that file.
    """
    [own] = event.parts
    start, end = own.start_seconds, own.end_seconds
    offsets = dict(_files_back(own.footage, start))
    later, met = [], []
    while events and (last := events[-1].parts[-1]).footage in offsets:
        if offsets[last.footage] + last.end_seconds <= start + _ROUNDING_SECONDS:
            break
        other = events.pop()
        other_end = offsets[last.footage] + last.end_seconds
        other_start = other_end - other.duration_seconds
        if other_start >= end - _ROUNDING_SECONDS:
            later.append(other)
        else:
            met.append(other)
            start, end = min(start, other_start), max(end, other_end)
            offsets |= _files_back(own.footage, start)
    if met:
        best = max(reversed(met), key=lambda each: each.peak_score)
        event.peak_score, event.thumbnail, event.peak = best.peak_score, best.thumbnail, best.peak
        event.picture, event.box = best.picture, best.box
        event.score = max(each.score for each in met)
    for label, score in (pair for each in met for pair in each.labels.items()):
        event.labels[label] = max(score, event.labels.get(label, 0))
    parts = (
        own._replace(
            footage=footage,
            start_seconds=round(max(start - offset, 0), 6),
            end_seconds=round(min(end - offset, footage.duration_seconds or 0), 6),
        )
        for footage, offset in reversed(offsets.items())
    )
    event.parts = [p for p in parts if p.end_seconds - p.start_seconds > _ROUNDING_SECONDS]
    # It meets none if it lies in files that are no longer among the sources.
    events += [event] * bool(event.parts and met) + later[::-1]


def _files_back(
    footage: "ReviewedSource", seconds: float
) -> Iterator[tuple["ReviewedSource", float]]:
    """This file and those back to that time before it, each with its start on the same scale."""
    offset = 0.0
    yield footage, offset
    while footage.previous and offset > seconds:
        footage = footage.previous
        offset -= footage.duration_seconds or 0
        yield footage, offset
