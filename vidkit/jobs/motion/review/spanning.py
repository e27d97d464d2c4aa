"""Making one event of what several files of a joined recording have of it.

A file's own events are all that was known when it ended. A later file may show that one goes on,
that two are one, or that something which moved earlier was a subject after all.
"""

from collections.abc import Iterator
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from vidkit.jobs.motion.review.footage import Footage, Happening

_ROUNDING_SECONDS = 1e-4


def reach_back(events: list["Happening"], event: "Happening") -> None:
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
    # It has none if it lies in files that are no longer among the sources.
    events += [event] * bool(event.parts) + later[::-1]


def _files_back(footage: "Footage", seconds: float) -> Iterator[tuple["Footage", float]]:
    """This file and those back to that time before it, each with its start on the same scale."""
    offset = 0.0
    yield footage, offset
    while footage.previous and offset > seconds:
        footage = footage.previous
        offset -= footage.duration_seconds or 0
        yield footage, offset
