"""A folder's sources and events, read from their saved folders and put on the clock."""

import json
import posixpath
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cache
from graphlib import TopologicalSorter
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
    """One source, of this run or of an earlier one."""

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
    #: Whether this run names it. Any other may be gone, and is never read.
    is_named: bool = False
    camera_path: str = ""
    #: Its sorted copy, from the output folder.
    copy: str | None = None
    #: Its `events.json`, if it was scanned.
    report: dict[str, Any] = field(default_factory=dict, repr=False)

    def __post_init__(self) -> None:
        self.key = self.key or self.entry.key

    @property
    def file_name(self) -> str:
        """Its name in the output folder, without any stretch."""
        return self.record.name.removesuffix(f"@{self.entry.stretch}")

    @property
    def is_all_seen(self) -> bool:
        """Whether no frame was damaged, skimmed or left out."""
        video, scanned = self.report["video"], self.report.get("scanned_frames")
        is_skimmed = self.report["settings"].get("skim_seconds")
        return scanned == [0, video["frame_count"]] and not (video["damage"] or is_skimmed)

    @property
    def is_burst(self) -> bool:
        return bool(self.entry.place.photos())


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
    #: What each file's `events.json` has of it.
    findings: list[tuple[ReviewedSource, dict[str, Any]]] = field(default_factory=list, repr=False)

    @property
    def is_named(self) -> bool:
        return all(part.footage.is_named for part in self.parts)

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


def gather(job: MotionSettings, folder: Path, sources: list[ReviewedSource]) -> list[ReviewedEvent]:
    """Fill in the sources, put them in order of camera, and return the events by time.

    One that has a number, and that this run does not name, keeps its camera and its clock.
    """
    for each in sources:
        _read(folder, each)
        _set_times(each, job.time_zone)
    _put_on_cameras(job, sources)
    if len({each.key for each in sources}) < len({each.file_name for each in sources}):
        for each in sources:
            each.key = each.file_name
    events = _events(sources)
    for event in (*events, *doubts_of(sources)):
        _place(event, job.time_zone)
    for event in events:
        _tell_of_spanning(event)
    in_utc = have_zones(each.clock for each in sources)  # A local hour can come twice.
    events.sort(key=lambda event: _start(event, job.time_zone, in_utc))
    return events


def doubts_of(sources: Iterable[ReviewedSource]) -> list[ReviewedEvent]:
    """The highest score first."""
    return sorted((doubt for each in sources for doubt in each.doubts), key=lambda e: -e.score)


def _start(event: ReviewedEvent, zone: str | None, in_utc: bool) -> datetime:
    clock = event.footage.clock
    return clock.at(event.start_seconds, zone, in_utc=in_utc) if clock else datetime.max


def _put_on_cameras(job: MotionSettings, sources: list[ReviewedSource]) -> None:
    from natsort import natsorted

    unjoined = job.model_copy(update={"join": False, "start_time": None})
    are_several = sum(each.is_named for each in sources) > 1
    ordered, renamed = [each for each in sources if each.number and not each.is_named], {}
    fresh = [each for each in sources if each.is_named or not each.number]
    for are_replaced in (True, False):
        by_entry = {e.entry: e for e in fresh if bool(e.record.former_name) == are_replaced}
        for camera, entries in by_camera(by_entry).items():
            ordered += (files := [by_entry[each] for each in entries])
            for each in files:
                renamed[each.camera_path], each.camera_path = camera, camera
            is_apart = are_several and (not job.join or any(each.is_burst for each in files))
            _set_clocks(unjoined if is_apart else job, files)
    # A camera's earlier files follow the rest, when its folder moves.
    for each in set(sources).difference(fresh):
        each.camera_path = renamed.get(each.camera_path, each.camera_path)
    sources[:] = natsorted(ordered, key=lambda each: each.camera_path)
    folders = {f"/{posixpath.dirname(each.camera_path)}" for each in sources}
    above = posixpath.commonpath([*folders] or ["/"])
    for each in sources:
        each.camera = posixpath.relpath(f"/{each.camera_path}", above)


def _set_clocks(job: MotionSettings, files: list[ReviewedSource]) -> None:
    """Those of one camera, and which file follows which."""
    first = next((each for each in files if each.is_named), None)
    stated = cache(lambda each: stated_clock(each.entry, each.report["video"]))
    for before, footage in zip([None, *files], files, strict=False):
        if not footage.is_named and (footage.clock or footage.previous):
            continue
        # The file that it was scanned with still comes before it, when that is deleted.
        if footage.previous and not footage.previous.is_named:
            before = footage.previous
        footage.previous, video = None, footage.report.get("video", {})
        given = job.start_time if footage is first and video else None
        clock = clock_of(footage.entry, video, given, job.date_order)
        length = video and job.join and before and before.duration_seconds
        if before and length and follows_on(stated(before), length, stated(footage)):
            footage.previous, earlier = before, stated(before)
            if before.clock and before.end_time:
                is_own = clock and not (earlier and earlier.start == clock.start)
                is_given = job.start_time and before.clock.origin in ("option", "previous file")
                if is_given or not is_own:
                    clock = Clock(before.end_time, "previous file", video.get("pauses") or ())
        footage.clock = clock
        _set_times(footage, job.time_zone)


def _set_times(footage: ReviewedSource, zone: str | None) -> None:
    clock, seconds = footage.clock, footage.duration_seconds
    footage.start_time = clock.at(0, zone) if clock else None
    footage.end_time = clock.at(seconds, zone, is_end=True) if clock and seconds else None


def _events(sources: Sequence[ReviewedSource]) -> list[ReviewedEvent]:
    """In the order of the sources."""
    recordings: dict[ReviewedSource | None, list[ReviewedEvent]] = {}
    order = TopologicalSorter({each: filter(None, [each.previous]) for each in sources})
    for footage in order.static_order():
        events = recordings[footage] = recordings.get(footage.previous, [])
        events += (_event(footage, found) for found in footage.report.get("events", ()))
        for found in footage.record.facts.get("reaching_back", ()) if footage.report else ():
            reach_back(events, _event(footage, found))
    places = {each: place for place, each in enumerate(sources)}
    found = (event for each in sources if not each.previous for event in recordings[each])
    return sorted(found, key=lambda event: (places[event.footage], event.start_seconds))


def _read(folder: Path, footage: ReviewedSource) -> None:
    record = footage.record
    footage.reason = record.error or record.status
    if not record.output:
        return
    try:
        report = json.loads((folder / record.output / REPORT_FILE).read_bytes())
        footage.duration_seconds = report["video"]["duration_seconds"]
        footage.fps = report["video"]["fps"]
        events, doubts = report["events"], report.get("doubts", ())
    except (OSError, ValueError, KeyError) as error:
        footage.reason = f"{record.output} cannot be read ({error}). Delete it and run again."
        return
    footage.report, footage.score = report, report.get("score")
    footage.photos = report.get("photos", ())
    footage.doubts = [replace(_event(footage, e), kind="doubt", verdict="doubtful") for e in doubts]
    best = max(events or doubts, key=lambda each: each.get("score", 0), default=report)
    footage.picture = best.get("picture") and f"{record.output}/{best['picture']}"
    shown = best.get("thumbnail") or best.get("picture") or "background.png"
    footage.thumbnail = f"{record.output}/{shown}"
    footage.verdict = report.get("verdict") or ("motion" if events else "empty")
    footage.reason = report.get("reason", "")
    if footage.score is None and footage.verdict == "empty":
        footage.verdict = "doubtful"
        footage.reason = "An earlier release found it empty, which cannot be trusted."


def _event(footage: ReviewedSource, found: dict[str, Any]) -> ReviewedEvent:
    """Only its times are sure to be there: earlier releases stored less."""
    output = footage.record.output
    return ReviewedEvent(
        parts=[EventPart(footage, found["start_seconds"], found["end_seconds"])],
        score=found.get("score", 0),
        photos=found.get("photos", ()),
        peak_score=found.get("peak_score", 0),
        thumbnail=f"{output}/{found.get('thumbnail', 'background.png')}",
        picture=found.get("picture") and f"{output}/{found['picture']}",
        reason=found.get("reason", ""),
        box=found.get("box", ()),
        clip=found.get("clip") and f"{output}/{found['clip']}",
        labels=dict(zip(found.get("labels", ()), found.get("label_scores", ()), strict=True)),
        peak=(footage, found["peak_frame"]) if "peak_frame" in found else None,
        findings=[(footage, found)],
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
        event.findings = [found for each in reversed(met) for found in each.findings]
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
