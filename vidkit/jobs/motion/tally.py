"""What the sightings of one file add up to: a few numbers per frame, and its subjects' boxes."""

from collections.abc import Iterable
from copy import deepcopy
from dataclasses import dataclass

import cv2
import numpy as np

from vidkit.jobs.motion.detector import Sighting
from vidkit.jobs.motion.events import Activity
from vidkit.jobs.motion.judging import Judge, Ruling
from vidkit.jobs.motion.lighting import View
from vidkit.jobs.motion.regions import Box
from vidkit.jobs.motion.result import Highlight
from vidkit.jobs.motion.settings import MotionSettings
from vidkit.jobs.motion.tracking import ROW, Tracker, Trail
from vidkit.jobs.motion.tracks import Track
from vidkit.jobs.motion.verdict import Doubts
from vidkit.jobs.motion.window import Window

# The picture draws on the busiest frame of each of this many equal parts of the video.
_HIGHLIGHT_PARTS = 16
_SHOWN = Ruling.SUBJECT, Ruling.LIKELY
# Nobody comes and goes within a shorter flash or blackout.
_BLINK_SECONDS = 0.7
# Times are rounded for the tracker, so that it is given the same ones wherever files are cut.
_DIGITS = 7


@dataclass(kw_only=True)
class Past:
    """The recording so far. Its frames and times count back from the start of the next file."""

    frames: int
    seconds: float
    tracker: Tracker
    #: As much of its end as later frames can still make an event of, or add to one.
    activity: Activity
    #: The first and last frames of the events in that.
    told: list[tuple[int, int]]
    blind_since: float | None
    #: How long it has lasted on the clock, if it is the one that `start_time` speaks of.
    clock_seconds: float | None = None


class Tally:
    """Frames and times are the file's own. Only the tracker's run on through a recording."""

    def __init__(
        self, job: MotionSettings, window: Window, bounds: Box, frame_count: int, past: Past | None
    ) -> None:
        self.window, self.past = window, past
        #: An analysed pixel can straddle the edge of what is watched, but a box stays inside it.
        self.bounds = bounds
        self.frames_before, self.seconds_before = (past.frames, past.seconds) if past else (0, 0.0)
        self.tracker = past.tracker if past else Tracker(Judge(job, window.size))
        self.blind_since = past.blind_since if past else None
        self.doubts = Doubts()
        self.tracks: list[Track] = []
        self.scores = np.zeros(frame_count, np.float32)
        self.seen = np.zeros(frame_count, np.bool_)
        self.coverage = np.zeros(window.size[::-1], np.uint32)
        self.highlights: dict[int, Highlight] = {}
        self.scene_changes: list[int] = []
        #: The frames that did not decode as they should.
        self.damaged: set[int] = set()

    def add(self, sighting: Sighting) -> None:
        number, seconds, until, frame, mask, blobs, view, _ = sighting
        self.seen[number] = True
        self._note_view(sighting)
        if view is View.USUAL:
            seconds, until = (round(t + self.seconds_before, _DIGITS) for t in (seconds, until))
            self._keep(self.tracker.follow(number + self.frames_before, seconds, until, blobs))
        if area := cv2.countNonZero(mask):
            self.scores[number] = area / mask.size * self.window.share
            self.coverage += mask & 1
        if any(t.ruling in _SHOWN and t.blob.moving for t in self.tracker.trails):
            part = number * _HIGHLIGHT_PARTS // len(self.scores)
            best = self.highlights.get(part)
            if best is None or self.scores[number] > self.scores[best.number]:
                self.highlights[part] = Highlight(number, frame.copy(), mask)

    def finish(self) -> None:
        """Count what is still in view as it stands. The tracker can go on in another file."""
        self._keep(deepcopy(self.tracker).finish())

    def resize(self, frame_count: int) -> None:
        """Make room for the frames that the file has gained."""
        gain = 0, max(frame_count - len(self.scores), 0)
        self.scores = np.pad(self.scores[:frame_count], gain)
        self.seen = np.pad(self.seen[:frame_count], gain)

    def doubt(self, cause: str, start: float, end: float) -> None:
        """Earlier files have told of their own time."""
        if end > 0 or not self.past:
            self.doubts.add(cause, max(start, 0), end)

    def _note_view(self, sighting: Sighting) -> None:
        view, since = sighting.view, self.blind_since
        if view is View.USUAL and not sighting.blank:
            self.blind_since = None
            return
        since = self.blind_since = sighting.seconds if since is None else since
        if view is View.NEW:
            self.scene_changes.append(sighting.number)
            self._keep(self.tracker.finish())
        elif view is View.COVERED or sighting.until - since > _BLINK_SECONDS:
            self.doubt("blank" if view is View.USUAL else "covered", since, sighting.until)

    def _keep(self, ended: Iterable[Trail]) -> None:
        for trail in ended:
            if trail.ruling is Ruling.SUBJECT:
                rows = np.array(trail.rows, np.int32).reshape(-1, ROW)
                boxes = self.window.source_boxes(rows[:, 1:5])
                boxes.clip(self.bounds[:2] * 2, self.bounds[2:] * 2, out=boxes)
                frames, moving = rows[:, 0] - np.int32(self.frames_before), rows[:, 5] > 0
                self.tracks.append(Track(id=0, frames=frames, boxes=boxes, moving=moving))
            elif trail.ruling is not Ruling.NOTHING:
                times = trail.evidence.start_seconds, trail.evidence.end_seconds
                start, end = (round(each - self.seconds_before, _DIGITS - 1) for each in times)
                self.doubt(trail.ruling.name, start, end)
