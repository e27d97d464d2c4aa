"""From which frames show movement to a list of events."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from vidkit.host.info import VideoInfo
from vidkit.jobs.motion.reading import end_seconds
from vidkit.jobs.motion.regions import Box
from vidkit.jobs.motion.settings import MotionSettings
from vidkit.jobs.motion.tracks import Track

# Less movement than this in all is a glitch or a lamp coming on, however it is spread out.
_GLITCH_SECONDS = 0.15
# Times are sums and differences of rounded numbers.
_SLACK_SECONDS = 1e-6
# Photos further apart than this are of different visits.
_VISIT_GAP_SECONDS, _PHOTO_SECONDS = 60, 1

#: A first and a last frame in each row.
Spans = NDArray[np.int64]


@dataclass(frozen=True, kw_only=True)
class Event:
    """A stretch of motion. Boxes are `(left, top, right, bottom)` in the source's pixels."""

    start_frame: int
    #: The last frame of the event.
    end_frame: int
    start_seconds: float
    #: When the last frame ends.
    end_seconds: float
    #: The frame with movement that has the most foreground.
    peak_frame: int
    peak_seconds: float
    peak_score: float
    #: Around everything that moved during the event.
    box: Box
    #: Around what was moving in the peak frame.
    peak_box: Box
    #: The subjects that moved, each with its boxes during the event.
    tracks: tuple[Track, ...] = field(default=(), compare=False, repr=False)
    #: What the `detector` took those subjects for, the surest first, and its score for each.
    labels: tuple[str, ...] = ()
    label_scores: tuple[float, ...] = ()
    #: The camera's local time, if the source's name, its metadata or `start_time` gives it.
    start_time: datetime | None = field(default=None, compare=False)
    end_time: datetime | None = field(default=None, compare=False)

    @property
    def duration_seconds(self) -> float:
        return self.end_seconds - self.start_seconds


class Activity(NamedTuple):
    """Consecutive frames. Those of earlier files have negative numbers and times."""

    first_frame: int
    starts: NDArray[np.float64]
    ends: NDArray[np.float64]
    scores: NDArray[np.float32]
    #: Around what moves in each frame; all zeros where nothing does.
    boxes: NDArray[np.int32]

    @classmethod
    def of(cls, info: VideoInfo, scores: NDArray[np.float32], frames: range) -> Self:
        """Those frames of a video, as yet without movement."""
        rows = slice(frames.start, frames.stop)
        ends = seen_until(info, np.arange(frames.start, frames.stop))
        boxes = np.zeros((len(frames), 4), np.int32)
        return cls(frames.start, info.seconds[rows], ends, scores[rows], boxes)

    def after(self, past: "Activity") -> "Activity":
        columns: Iterable[Any] = zip(past[1:], self[1:], strict=True)
        return Activity(past.first_frame, *(np.concatenate(each) for each in columns))

    def mark(self, tracks: list[Track]) -> None:
        """Note where those subjects are moving."""
        for track in tracks:
            counts = track.moving & (track.frames >= self.first_frame)
            rows, new = track.frames[counts] - self.first_frame, track.boxes[counts]
            old = np.where(self.boxes[rows].any(axis=1, keepdims=True), self.boxes[rows], new)
            self.boxes[rows] = np.hstack([np.minimum(old, new)[:, :2], np.maximum(old, new)[:, 2:]])


def seen_until(info: VideoInfo, indices: NDArray[np.int64]) -> NDArray[np.float64]:
    """When each of those frames ends. A photo does not stand for a long wait that follows it."""
    ends = end_seconds(info, indices)
    if "start_time" not in info.header:
        return ends
    starts = info.seconds[indices]
    return np.where(ends - starts > _VISIT_GAP_SECONDS, starts + _PHOTO_SECONDS, ends)


def with_tracks(
    events: list[Event], tracks: list[Track]
) -> tuple[list[Event], list[Track], list[Track]]:
    """The events with their tracks, those tracks numbered, and the tracks of no event."""
    starts, ends = np.array([(e.start_frame, e.end_frame) for e in events], int).reshape(-1, 2).T
    parts: list[list[Track]] = [[] for _ in events]
    kept: list[Track] = []
    dropped = []
    for track in tracks:
        frames = track.frames[track.moving]
        places = ends.searchsorted(frames)
        places = np.unique(places[places < starts.searchsorted(frames, "right")])
        if not len(places):
            dropped.append(track)
            continue
        kept.append(replace(track, id=len(kept) + 1))
        for place in places:
            parts[place].append(kept[-1].between(starts[place], ends[place]))
    events = [replace(e, tracks=tuple(part)) for e, part in zip(events, parts, strict=True)]
    return events, kept, dropped


def find_events(job: MotionSettings, activity: Activity, warm: float) -> list[Event]:
    """Movement counts from the time `warm` on."""
    origin, starts, ends, scores, boxes = activity
    moving = boxes.any(axis=1) & (starts >= warm - _SLACK_SECONDS)

    def gaps(spans: Spans) -> NDArray[np.float64]:
        return starts[spans[1:, 0]] - ends[spans[:-1, 1]] - _SLACK_SECONDS

    # Sums are over these frames alone, so that quiet hours take no memory.
    moves, shows = np.flatnonzero(moving), np.flatnonzero(scores)
    spans = np.column_stack([moves] * 2)
    spans = _joined(spans, gaps(spans) <= job.merge_gap_seconds)

    moved = _sums(moves, ends[moves] - starts[moves], spans) + _SLACK_SECONDS
    spans = spans[moved >= min(_GLITCH_SECONDS, job.least_event_seconds)]

    between = np.column_stack([spans[:-1, 1], spans[1:, 0]])
    stayed_in_view = _sums(shows, np.ones(len(shows)), between) == np.diff(between)[:, 0] + 1
    spans = _joined(spans, stayed_in_view & (gaps(spans) <= job.max_pause_seconds))

    lengths = ends[spans[:, 1]] - starts[spans[:, 0]] + _SLACK_SECONDS
    spans = spans[lengths >= job.least_event_seconds]

    counted = np.zeros_like(moving)
    for first, last in spans:
        counted[first : last + 1] = moving[first : last + 1]
    if job.padding_seconds:
        padding = job.padding_seconds - _SLACK_SECONDS
        firsts = np.searchsorted(starts, starts[spans[:, 0]] - padding, side="right") - 1
        lasts = np.searchsorted(ends, ends[spans[:, 1]] + padding)
        # Frames that share a time must not make the padded span narrower.
        firsts, lasts = np.minimum(firsts, spans[:, 0]), np.maximum(lasts, spans[:, 1])
        spans = np.column_stack([firsts, lasts]).clip(0, len(starts) - 1)
        spans = _joined(spans, spans[1:, 0] <= spans[:-1, 1] + 1)

    events = []
    for first, last in spans.tolist():
        frames = first + np.flatnonzero(counted[first : last + 1])
        if frames[-1] + origin >= 0:
            frames = frames[frames + origin >= 0]  # Pictures can come from this file only.
        peak = int(frames[scores[frames].argmax()])
        corners = np.concatenate([boxes[frames, :2].min(axis=0), boxes[frames, 2:].max(axis=0)])
        events.append(
            Event(
                start_frame=first + origin,
                end_frame=last + origin,
                start_seconds=float(starts[first]),
                end_seconds=float(ends[last]),
                peak_frame=peak + origin,
                peak_seconds=float(starts[peak]),
                peak_score=float(scores[peak]),
                box=tuple(corners.tolist()),
                peak_box=tuple(boxes[peak].tolist()),
            )
        )
    return events


def _joined(spans: Spans, with_next: NDArray[np.bool_]) -> Spans:
    if not len(spans):
        return spans
    return np.column_stack([spans[np.r_[True, ~with_next], 0], spans[np.r_[~with_next, True], 1]])


def _sums(frames: NDArray[np.intp], values: NDArray[Any], spans: Spans) -> NDArray[np.float64]:
    """For each span, the sum of the values of those `frames` that are in it."""
    totals = np.r_[0.0, np.cumsum(values)]
    before, through = frames.searchsorted(spans[:, 0]), frames.searchsorted(spans[:, 1], "right")
    return np.asarray(totals[through] - totals[before])
