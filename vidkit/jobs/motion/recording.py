"""The files of a joined recording: whether one follows another, and the overlap to read again."""

import math
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import NamedTuple

from vidkit.errors import SourceError, VidkitError, muted_warnings
from vidkit.host.components import Progress
from vidkit.host.stateful import SourceContext
from vidkit.jobs.motion.clock import HOUR_ONLY, Clock, have_zones, stated_clock
from vidkit.jobs.motion.settings import MotionSettings
from vidkit.video.video import Video

#: A longer gap between two files, or a longer overlap, starts a new recording.
_MOST_GAP_SECONDS = 5
_DAY_SECONDS = 24 * 3600
_RUN_UP_SECONDS, _SKIM_SECONDS = 5, 2


class Segment(NamedTuple):
    """Frames of one file, and what to add to their numbers and times to get the source's own."""

    video: Video
    frames: range
    frame_offset: int = 0
    seconds_offset: float = 0


def overlap_seconds(job: MotionSettings) -> float:
    """How much of what came before can be part of an event that is still going on."""
    return max(_unbroken_seconds(job), job.max_pause_seconds + _RUN_UP_SECONDS, job.warmup_seconds)


def _unbroken_seconds(job: MotionSettings) -> float:
    """The same, for a subject that leaves the view in between."""
    gap = max(job.merge_gap_seconds, 2 * job.padding_seconds)
    return gap + job.least_event_seconds + _RUN_UP_SECONDS


def with_skims(job: MotionSettings, part: Segment) -> list[tuple[Segment, float]]:
    """An earlier file's frames with their `skim_seconds`. Only its end needs a full scan."""
    seconds, frames = part.video.info.seconds + part.seconds_offset, part.frames
    middle = int(seconds.searchsorted(-_unbroken_seconds(job)).clip(frames.start, frames.stop))
    pieces = (range(frames.start, middle), _SKIM_SECONDS), (range(middle, frames.stop), 0)
    return [(part._replace(frames=each), skim) for each, skim in pieces if each]


@contextmanager
def lead_in(
    job: MotionSettings, video: Video, context: SourceContext | None, progress: Progress | None
) -> Iterator[list[Segment]]:
    """The end of the recording before `video`, in order. Its files are open meanwhile."""
    parts = [Segment(video, video.stretch)]
    with ExitStack() as opened:
        while context and job.join and not parts[0].frames.start:
            if (wanted := overlap_seconds(job) + parts[0].seconds_offset) <= 0:
                break
            context.earlier_used = len(parts)
            try:
                # Each file's own scan reports its damage.
                with muted_warnings():
                    earlier = opened.enter_context(
                        job.open(context.earlier[len(parts) - 1], progress)
                    )
                parts.insert(0, _end_of(earlier, wanted, parts[0]))
            except (IndexError, VidkitError):
                break
        yield parts[:-1]


def _end_of(video: Video, seconds: float, following: Segment) -> Segment:
    info, later = video.info, following.video.info
    clocks = [stated_clock(each.entry, each.info.to_dict()) for each in (video, following.video)]
    if (
        video.stretch.stop < len(video)
        or (info.width, info.height) != (later.width, later.height)
        or not follows_on(clocks[0], info.duration_seconds, clocks[1])
    ):
        raise SourceError(f"{later.name} does not carry on from {info.name}.")
    first = int(info.seconds.searchsorted(info.duration_seconds - seconds, "right")) - 1
    return Segment(
        video,
        range(max(first, video.stretch.start), len(video)),
        following.frame_offset - len(video),
        following.seconds_offset - info.duration_seconds,
    )


def follows_on(earlier: Clock | None, seconds: float, later: Clock | None) -> bool:
    """Whether a file carries on from one that was that long. Without times, order decides."""
    if not earlier or not later:
        return True
    # The chapters that a camera cuts one recording into may all state its start.
    if later.origin in ("metadata", "exif") and earlier.start == later.start:
        return True
    in_utc = have_zones([earlier, later])
    end = earlier.at(seconds, None, is_end=True, in_utc=in_utc)
    gap = (later.at(0, None, in_utc=in_utc) - end).total_seconds()
    if HOUR_ONLY in (earlier.origin, later.origin):
        gap = math.remainder(gap, _DAY_SECONDS)
    return abs(gap) <= _MOST_GAP_SECONDS
