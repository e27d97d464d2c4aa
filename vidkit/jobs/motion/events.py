"""Events, and which frames they span."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from vidkit.jobs.motion.measurements import Measurements
from vidkit.jobs.motion.photos import are_photos, is_new_burst
from vidkit.jobs.motion.reading import end_seconds
from vidkit.jobs.motion.recording import Segment
from vidkit.jobs.motion.regions import Box
from vidkit.jobs.motion.settings import MotionSettings
from vidkit.jobs.motion.tracks import Track
from vidkit.jobs.motion.visibility import Visibility
from vidkit.pictures.motion import clock_time

# Less movement than this in all is a glitch or a lamp coming on, however it is spread out.
_GLITCH_SECONDS = 0.15
# Times are sums and differences of rounded numbers.
_SLACK_SECONDS = 1e-6
PHOTO_SECONDS = 1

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
    #: From 0 to 1: how much its best track looks and moves like a subject.
    score: float
    #: The frame with movement that has the most foreground.
    peak_frame: int
    peak_seconds: float
    #: The share of that frame that is foreground.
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
    #: The file names of its frames, if the source is a camera's photos.
    photos: tuple[str, ...] = ()
    #: The camera's local time, if the source's name, its metadata or `start_time` gives it.
    start_time: datetime | None = field(default=None, compare=False)
    end_time: datetime | None = field(default=None, compare=False)

    @property
    def duration_seconds(self) -> float:
        return self.end_seconds - self.start_seconds

    def span(self) -> str:
        """Its first and last photo, or else its times, such as `0:04.20 to 0:07.00`."""
        if self.photos:
            return " to ".join(dict.fromkeys([self.photos[0], self.photos[-1]]))
        return f"{clock_time(self.start_seconds)} to {clock_time(self.end_seconds)}"


class Timeline(NamedTuple):
    """The scanned frames. Those of earlier files have negative numbers and times."""

    first_frame: int
    starts: NDArray[np.float64]
    ends: NDArray[np.float64]
    #: The share of each that is foreground.
    shares: NDArray[np.float32]
    visibilities: NDArray[np.uint8]
    #: Whether each is the first photo of a burst.
    opens_burst: NDArray[np.bool_]

    @classmethod
    def of(cls, parts: Sequence[Segment], measured: Measurements, burst_gap_seconds: float) -> Self:
        starts, ends = np.concatenate([_times(part) for part in parts], axis=1)
        opens_burst = np.zeros(len(starts), np.bool_)
        if are_photos(parts[-1].video.info):
            opens_burst[1:] = is_new_burst(starts, burst_gap_seconds)
            # A photo does not stand for the wait until the next burst.
            is_last = np.append(opens_burst[1:], True)
            ends[is_last] = np.minimum(ends, starts + PHOTO_SECONDS)[is_last]
        first = parts[0].frames.start + parts[0].frame_offset
        rows = np.s_[first - measured.first_frame : parts[-1].frames.stop - measured.first_frame]
        shares, visibilities = measured.per_frame()
        return cls(first, starts, ends, shares[rows], visibilities[rows], opens_burst)

    @property
    def last_frame(self) -> int:
        return self.first_frame + len(self.starts) - 1

    def seconds_of(self, first: int, last: int) -> tuple[float, float]:
        """When one frame starts and another ends."""
        return float(self.starts[first - self.first_frame]), float(
            self.ends[last - self.first_frame]
        )

    def warm_seconds(self, job: MotionSettings) -> float:
        return float(self.starts[0]) + job.warmup_seconds - _SLACK_SECONDS

    def stretches_with(self, visibility: Visibility) -> list[list[int]]:
        """The first and last of the source's own frames that were seen so, within a second."""
        rows = np.flatnonzero(self.visibilities == visibility)
        spans = np.column_stack([rows[rows >= -self.first_frame]] * 2)
        spans = _joined(spans, self.gaps(spans) < 1) + self.first_frame
        return [*spans.tolist()]

    def gaps(self, spans: Spans) -> NDArray[np.float64]:
        """The seconds between each span of rows and the next; infinite from burst to burst."""
        bursts = np.flatnonzero(self.opens_burst).searchsorted(spans, "right")
        gaps = self.starts[spans[1:, 0]] - self.ends[spans[:-1, 1]] - _SLACK_SECONDS
        return np.where(bursts[1:, 0] == bursts[:-1, 1], gaps, np.inf)


def _times(part: Segment) -> NDArray[np.float64]:
    info, frames = part.video.info, np.arange(part.frames.start, part.frames.stop)
    return np.stack([info.seconds[frames], end_seconds(info, frames)]) + part.seconds_offset


def event_spans(job: MotionSettings, timeline: Timeline, subjects: Sequence[Track]) -> Spans:
    """The first and last frame of each event that the movements of those tracks make."""
    origin, starts, ends, shares, *_ = timeline

    def moving_rows(tracks: Iterable[Track]) -> NDArray[np.intp]:
        frames = (track.frames[track.moving] for track in tracks)
        rows = np.unique(np.concatenate([np.empty(0, np.intp), *frames])) - origin
        return np.asarray(rows[starts[rows] >= timeline.warm_seconds(job)])

    # Sums are over these frames alone, so that quiet hours take no memory.
    moves, shows = moving_rows(subjects), np.flatnonzero(shares)
    named = moving_rows(track for track in subjects if track.labels)

    def lasting(spans: Spans, seconds: NDArray[np.float64], least: float) -> Spans:
        is_named = _sums(named, np.ones(len(named)), spans) > 0
        return np.asarray(spans[is_named | (seconds + _SLACK_SECONDS >= least)])

    spans = np.column_stack([moves] * 2)
    spans = _joined(spans, timeline.gaps(spans) <= job.merge_gap_seconds)

    moved = _sums(moves, ends[moves] - starts[moves], spans)
    spans = lasting(spans, moved, min(_GLITCH_SECONDS, job.least_event_seconds))

    between = np.column_stack([spans[:-1, 1], spans[1:, 0]])
    stayed_in_view = _sums(shows, np.ones(len(shows)), between) == np.diff(between)[:, 0] + 1
    spans = _joined(spans, stayed_in_view & (timeline.gaps(spans) <= job.max_pause_seconds))

    spans = lasting(spans, ends[spans[:, 1]] - starts[spans[:, 0]], job.least_event_seconds)

    if job.padding_seconds:
        padding = job.padding_seconds - _SLACK_SECONDS
        firsts = ends.searchsorted(starts[spans[:, 0]] - padding, "right")
        lasts = starts.searchsorted(ends[spans[:, 1]] + padding) - 1
        edges = np.r_[0, np.flatnonzero(timeline.opens_burst), len(starts)]
        bursts = edges.searchsorted(spans[:, 0], "right")
        firsts, lasts = np.maximum(firsts, edges[bursts - 1]), np.minimum(lasts, edges[bursts] - 1)
        # Frames that share a time must not make the padded span narrower.
        spans = np.column_stack([np.minimum(firsts, spans[:, 0]), np.maximum(lasts, spans[:, 1])])
        spans = _joined(spans, starts[spans[1:, 0]] <= ends[spans[:-1, 1]])
    return spans + origin


def _joined(spans: Spans, with_next: NDArray[np.bool_]) -> Spans:
    if not len(spans):
        return spans
    return np.column_stack([spans[np.r_[True, ~with_next], 0], spans[np.r_[~with_next, True], 1]])


def _sums(frames: NDArray[np.intp], values: NDArray[Any], spans: Spans) -> NDArray[np.float64]:
    """For each span, the sum of the values of those `frames` that are in it."""
    totals = np.r_[0.0, np.cumsum(values)]
    before, through = frames.searchsorted(spans[:, 0]), frames.searchsorted(spans[:, 1], "right")
    return np.asarray(totals[through] - totals[before])
