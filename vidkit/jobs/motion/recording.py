"""What goes on from one file of a joined recording to the next."""

import math
from bisect import bisect_left
from dataclasses import replace
from typing import NamedTuple

from vidkit.jobs.motion.clock import HOUR_ONLY, Clock, stated_clock
from vidkit.jobs.motion.detector import Detector
from vidkit.jobs.motion.events import Activity, Event
from vidkit.jobs.motion.judging import Ruling
from vidkit.jobs.motion.settings import MotionSettings
from vidkit.jobs.motion.tally import Past, Tally
from vidkit.jobs.motion.tracking import ROW
from vidkit.video.video import Video

#: A longer gap between two files, or a longer overlap, starts a new recording.
_MOST_GAP_SECONDS = 5
_DAY_SECONDS = 24 * 3600
# Movement in single frames may take this many merged gaps to add up to more than a glitch.
_GAPS_REMEMBERED = 40
_REPORTED = ("start_seconds", "end_seconds", "peak_score")


class Ending(NamedTuple):
    """How a file leaves its recording."""

    #: `None` if the subtractor cannot save its model.
    detector: Detector | None
    past: Past
    size: tuple[int, int]
    duration_seconds: float
    #: The time that the file itself states.
    clock: Clock | None

    def leads_to(self, video: Video) -> bool:
        if video.stretch.start or (video.info.width, video.info.height) != self.size:
            return False
        stated = stated_clock(video.entry, video.info.to_dict())
        return follows_on(self.clock, self.duration_seconds, stated)


def follows_on(earlier: Clock | None, seconds: float, later: Clock | None) -> bool:
    """Whether a file carries on from one that was that long. Without times, order decides."""
    if not earlier or not later:
        return True
    # The chapters that a camera cuts one recording into may all state its start.
    if later.origin in ("metadata", "exif") and earlier.start == later.start:
        return True
    gap = (later.at(0, "UTC") - earlier.at(seconds, "UTC", is_end=True)).total_seconds()
    if HOUR_ONLY in (earlier.origin, later.origin):
        gap = math.remainder(gap, _DAY_SECONDS)
    return abs(gap) <= _MOST_GAP_SECONDS


def past_of(
    job: MotionSettings, tally: Tally, activity: Activity, events: list[Event], length: float
) -> Past:
    """After a whole file of that many seconds. It trims the tally's trails to what it keeps."""
    count = len(tally.scores)
    trails, shift = tally.tracker.trails + tally.tracker.waiting, tally.frames_before
    unproven = (t.rows[0] - shift for t in trails if t.ruling is not Ruling.SUBJECT)
    undecided = max(min(unproven, default=count - 1) - activity.first_frame, 0)
    reach = job.max_pause_seconds + 2 * job.padding_seconds + job.least_event_seconds
    reach += _GAPS_REMEMBERED * job.merge_gap_seconds
    row = max(int(activity.ends.searchsorted(activity.starts[undecided] - reach)) - 1, 0)
    first = activity.first_frame + row
    for trail in trails:
        del trail.rows[: ROW * bisect_left(trail.rows[:-ROW:ROW], first + shift)]
    _, starts, ends, scores, boxes = activity
    return Past(
        frames=shift + count,
        seconds=tally.seconds_before + length,
        tracker=tally.tracker,
        activity=Activity(
            first - count, starts[row:] - length, ends[row:] - length, scores[row:], boxes[row:]
        ),
        told=[(e.start_frame - count, e.end_frame - count) for e in events if e.end_frame >= first],
        blind_since=None if tally.blind_since is None else tally.blind_since - length,
    )


def reaching_back(events: list[Event], past: Past) -> list[dict[str, float]]:
    """Those that begin in an earlier file, which did not know all of them."""
    return [
        {name: round(getattr(each, name), 6) for name in _REPORTED}
        for each in events
        if each.start_frame < 0
        and not any(start <= each.start_frame <= each.end_frame <= end for start, end in past.told)
    ]


def own_parts(events: list[Event]) -> list[Event]:
    """What this file has of the events in which something moves in it."""
    return [
        each if each.start_frame >= 0 else replace(each, start_frame=0, start_seconds=0.0)
        for each in events
        if each.peak_frame >= 0
    ]
