"""Clips that are cut once every source is scanned: of whole events, and the reel."""

import hashlib
import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import av

from vidkit.errors import VidkitError, muted_warnings
from vidkit.files import printable
from vidkit.host.progress import progress_or_bar
from vidkit.jobs.motion.review.footage import EventPart, ReviewedEvent, ReviewedSource
from vidkit.jobs.motion.review.written import CLIPS, REEL, WrittenFiles
from vidkit.jobs.motion.settings import MotionSettings
from vidkit.video.cutting import Cut, Cutter

#: What costs one clip or one copy, and not the report.
MISHAPS = (VidkitError, OSError, av.FFmpegError)
_LEAD_IN_SECONDS, _LEAD_OUT_SECONDS = 2, 1
# Darkness is one doubt, all night long.
_LONGEST_DOUBT_SECONDS = 30


def add_clips(
    job: MotionSettings,
    sources: Sequence[ReviewedSource],
    found: Sequence[ReviewedEvent],
    written: WrittenFiles,
    *,
    forget: bool,
) -> Iterator[str]:
    """Give events and doubts the clips that they lack, and yield what went wrong."""
    lacking = {_name(each): each for each in found if not each.clip}
    clips = {note.made_from: name for name, note in written.notes.items() if _is_clip(name)}
    # What cannot be cut again keeps its clip, even if other footage has taken its source's name.
    kept = {name: each for name, each in lacking.items() if not each.is_named}
    for name, each in kept.items():
        if name not in written.notes and (old := clips.pop(_digest([each]), None)):
            written.move(old, name, written.notes[old]._replace(source=each.footage.record.name))
    scanned = {each.record.name for each in sources if each.is_named and each.record.output}
    for name, note in list(written.notes.items()):
        is_current = name in kept or (
            name in lacking and note.made_from == _digest([lacking[name]])
        )
        if _is_clip(name) and (forget or note.source in scanned) and not is_current:
            written.remove(name)
    if job.event_clips or (job.join if job.review_clips is None else job.review_clips):
        # Source by source, so that each is opened once.
        left = {n: lacking[n] for n in sorted(lacking) if n not in written.notes and n not in kept}
        with _cutter(job, list(left.values()), "cutting clips") as cutter:
            for name, event in left.items():
                try:
                    with written.making(name, event.footage.record.name, _digest([event])) as path:
                        cutter.write_clip(path, _cuts(cutter, event))
                except MISHAPS as error:
                    yield f"{name} was not made: {error}"
    for each in found:
        if not each.clip and (name := _name(each)) in written.notes:
            each.clip = name


def update_reel(
    job: MotionSettings, events: Sequence[ReviewedEvent], written: WrittenFiles
) -> bool:
    """Whether there is a reel of just these events, after making it if the job asks for one."""
    captions = [_caption(each.number, each) for each in events]
    made_from = _digest(events, captions)
    if job.reel and events and not written.holds(REEL, made_from):
        with _cutter(job, events, "making the reel") as cutter:
            shown = zip(events, captions, strict=True)
            cuts = [cut for event, caption in shown for cut in _cuts(cutter, event, caption)]
            with written.making(REEL, "", made_from) as path:
                cutter.write_reel(path, cuts)
    return written.holds(REEL, made_from)


@contextmanager
def _cutter(job: MotionSettings, events: Sequence[ReviewedEvent], label: str) -> Iterator[Cutter]:
    parts = (part for event in events for part in _shown(event))
    total = round(sum(p.footage.fps * (p.end_seconds - p.start_seconds) for p in parts))
    passed = iter(range(total))
    with (
        # The scan has already warned of any damage.
        muted_warnings(),
        progress_or_bar(None, label) as progress,
        Cutter(
            job.decoder, lambda _: progress(next(passed, total), total), job.as_stored
        ) as cutter,
    ):
        yield cutter


def _cuts(cutter: Cutter, event: ReviewedEvent, caption: str = "") -> list[Cut]:
    return [
        cutter.cut(part.footage.entry, part.start_seconds, part.end_seconds, caption)
        for part in _shown(event)
    ]


def _shown(event: ReviewedEvent) -> list[EventPart]:
    """What its clip shows. A doubt's is in whole seconds, so that doubts at one time share it."""
    if event.kind == "event":
        return event.parts
    [(footage, start, end)], [(_, found)] = event.parts, event.findings
    if end - start > _LONGEST_DOUBT_SECONDS:
        middle = found.get("peak_seconds", start) - _LONGEST_DOUBT_SECONDS / 2
        start = min(max(start, middle), end - _LONGEST_DOUBT_SECONDS)
        end = start + _LONGEST_DOUBT_SECONDS
    first, last = math.floor(start - _LEAD_IN_SECONDS), math.ceil(end + _LEAD_OUT_SECONDS)
    # A pack has nothing outside its row.
    is_bounded = footage.entry.place.pack and not footage.entry.stretch.is_whole
    low, high = (start, end) if is_bounded else (0, footage.duration_seconds or end)
    return [EventPart(footage, max(first, low), min(last, high))]


def _name(event: ReviewedEvent) -> str:
    footage, start, end = _shown(event)[0]
    doubt = f"-{end:09.3f}.doubt" * (event.kind == "doubt")
    return f"{CLIPS}/{footage.record.name}@{start:09.3f}{doubt}.mp4"


def _is_clip(name: str) -> bool:
    return name.startswith(f"{CLIPS}/")


def _caption(number: int, event: ReviewedEvent) -> str:
    if event.start_time:
        return printable(
            f"{number}   {event.start_time:%Y-%m-%d %H:%M:%S}   {event.footage.camera}"
        )
    return printable(f"{number}   {event.where}")


def _digest(events: Sequence[ReviewedEvent], captions: Sequence[str] = ()) -> str:
    parts = [
        (each.record.former_name or each.record.name, each.record.source_stamp, start, end)
        for event in events
        for each, start, end in _shown(event)
    ]
    return hashlib.sha256(ascii([parts, captions]).encode()).hexdigest()[:16]
