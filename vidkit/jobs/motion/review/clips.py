"""Clips that are cut once every source is scanned: of whole events, and the reel."""

import hashlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import av

from vidkit.errors import VidkitError, muted_warnings
from vidkit.files import printable
from vidkit.host.progress import progress_or_bar
from vidkit.jobs.motion.review.footage import ReviewedEvent, ReviewedSource
from vidkit.jobs.motion.review.written import CLIPS, REEL, WrittenFiles
from vidkit.jobs.motion.settings import MotionSettings
from vidkit.video.cutting import Cut, Cutter

#: What costs one clip or one copy, and not the report.
MISHAPS = (VidkitError, OSError, av.FFmpegError)


def add_clips(
    job: MotionSettings,
    sources: Sequence[ReviewedSource],
    events: Sequence[ReviewedEvent],
    written: WrittenFiles,
) -> Iterator[str]:
    """Give events the clips that they lack, and yield what went wrong."""
    lacking = {_name(event): event for event in events if not event.clip}
    scanned = {each.record.name for each in sources if each.record.output}
    for name, note in list(written.notes.items()):
        is_current = name in lacking and note.made_from == _digest([lacking[name]])
        if name.startswith(f"{CLIPS}/") and note.source in scanned and not is_current:
            written.remove(name)
    if job.event_clips or (job.join if job.review_clips is None else job.review_clips):
        # Source by source, so that each is opened once.
        left = {name: lacking[name] for name in sorted(lacking) if name not in written.notes}
        with _cutter(job, list(left.values()), "cutting clips") as cutter:
            for name, event in left.items():
                try:
                    with written.making(name, event.footage.record.name, _digest([event])) as path:
                        cutter.write_clip(path, _cuts(cutter, event))
                except MISHAPS as error:
                    yield f"{name} was not made: {error}"
    for name, event in lacking.items():
        event.clip = name if name in written.notes else None


def update_reel(
    job: MotionSettings, events: Sequence[ReviewedEvent], written: WrittenFiles
) -> bool:
    """Whether there is a reel of just these events, after making it if the job asks for one."""
    captions = [_caption(*each) for each in enumerate(events, 1)]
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
    parts = (part for event in events for part in event.parts)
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
        for part in event.parts
    ]


def _name(event: ReviewedEvent) -> str:
    return f"{CLIPS}/{event.footage.record.name}@{event.start_seconds:09.3f}.mp4"


def _caption(number: int, event: ReviewedEvent) -> str:
    if event.start_time:
        return printable(
            f"{number}   {event.start_time:%Y-%m-%d %H:%M:%S}   {event.footage.camera}"
        )
    return printable(f"{number}   {event.where}")


def _digest(events: Sequence[ReviewedEvent], captions: Sequence[str] = ()) -> str:
    parts = [
        (part.footage.record.name, part.footage.record.source_stamp, *part[1:])
        for event in events
        for part in event.parts
    ]
    return hashlib.sha256(ascii([parts, captions]).encode()).hexdigest()[:16]
