"""One pass over a video, keeping a few numbers per frame and the boxes of its subjects."""

from collections.abc import Iterable
from contextlib import closing
from dataclasses import replace

import cv2
import numpy as np

from vidkit.errors import OptionError
from vidkit.host.components import BackgroundModel, Pixels, Progress
from vidkit.jobs.motion.clock import Clock, clock_of
from vidkit.jobs.motion.detector import Sighting
from vidkit.jobs.motion.events import Event, find_events, moving_boxes, with_tracks
from vidkit.jobs.motion.judging import Judge, Ruling
from vidkit.jobs.motion.lighting import View
from vidkit.jobs.motion.masks import prepared_detector, sightings
from vidkit.jobs.motion.outputs import Motion
from vidkit.jobs.motion.reading import patched_stream
from vidkit.jobs.motion.result import Highlight
from vidkit.jobs.motion.settings import MotionSettings
from vidkit.jobs.motion.tracking import ROW, Tracker, Trail
from vidkit.jobs.motion.tracks import Track
from vidkit.jobs.motion.verdict import Doubts, verdict_of
from vidkit.jobs.motion.window import Window
from vidkit.pictures.motion import clock_time
from vidkit.sources.entry import Entry
from vidkit.video.video import Video

# The picture draws on the busiest frame of each of this many equal parts of the video.
_HIGHLIGHT_PARTS = 16
# Nobody comes and goes within a shorter flash or blackout.
_BLINK_SECONDS = 0.7


class Tally:
    """What the sightings of one recording add up to. Its arrays are all plain data."""

    def __init__(self, job: MotionSettings, window: Window, frame_count: int) -> None:
        self.window = window
        self.tracker = Tracker(Judge(job, window.size))
        self.doubts = Doubts()
        self.tracks: list[Track] = []
        self.scores = np.zeros(frame_count, np.float32)
        self.seen = np.zeros(frame_count, np.bool_)
        self.coverage = np.zeros(window.size[::-1], np.uint32)
        self.highlights: dict[int, Highlight] = {}
        self.scene_changes: list[int] = []
        self.blind_since: float | None = None

    def add(self, sighting: Sighting) -> None:
        number, seconds, until, frame, mask, blobs, view, _ = sighting
        self.seen[number] = True
        self._note_view(sighting)
        if view is View.USUAL:
            self._keep(self.tracker.follow(number, seconds, until, blobs))
        if area := cv2.countNonZero(mask):
            self.scores[number] = area / mask.size * self.window.share
            self.coverage += mask & 1
        if any(t.ruling is Ruling.SUBJECT and t.blob.moving for t in self.tracker.trails):
            part = number * _HIGHLIGHT_PARTS // len(self.scores)
            best = self.highlights.get(part)
            if best is None or self.scores[number] > self.scores[best.number]:
                self.highlights[part] = Highlight(number, frame.copy(), mask)

    def finish(self) -> None:
        self._keep(self.tracker.finish())

    def _note_view(self, sighting: Sighting) -> None:
        view, since = sighting.view, self.blind_since
        if view is View.USUAL and not sighting.blank:
            self.blind_since = None
            return
        since = self.blind_since = sighting.seconds if since is None else since
        if view is View.NEW:
            self.scene_changes.append(sighting.number)
            self.finish()
        elif view is View.COVERED or sighting.until - since > _BLINK_SECONDS:
            self.doubts.add("blank" if view is View.USUAL else "covered", since, sighting.until)

    def _keep(self, ended: Iterable[Trail]) -> None:
        for trail in ended:
            if trail.ruling is Ruling.SUBJECT:
                rows = np.array(trail.rows, np.int32).reshape(-1, ROW)
                boxes = self.window.source_boxes(rows[:, 1:5])
                frames, moving = rows[:, 0].copy(), rows[:, 5] > 0
                self.tracks.append(Track(id=0, frames=frames, boxes=boxes, moving=moving))
            elif trail.ruling is not Ruling.NOTHING:
                seen = trail.evidence
                self.doubts.add(trail.ruling.name, seen.start_seconds, seen.end_seconds)


def scan(job: MotionSettings, source: Entry, progress: Progress | None) -> Motion:
    with job.open(source, progress) as video:
        info, detector = video.info, prepared_detector(job, video)
        if job.save_model and type(detector.model).save is BackgroundModel.save:
            raise OptionError(
                f"The subtractor {detector.subtractor.name!r} cannot save its model. "
                "Use 'consensus' or 'mog2'.",
                option="save_model",
            )
        window, stretch = detector.window, video.stretch
        tally = Tally(job, window, len(video))
        with closing(sightings(detector, video, progress)) as seen:
            for sighting in seen:
                tally.add(sighting)
        tally.finish()
        background = window.pasted(detector.model.background(), _surroundings(video, tally))

    tracks = sorted(tally.tracks, key=lambda track: int(track.frames[0]))
    events = find_events(job, info, tally.scores, moving_boxes(tracks, len(video)), stretch)
    events, tracks, dropped = with_tracks(events, tracks)
    if clock := clock_of(source, info.to_dict(), job.start_time):
        events = [_on_clock(event, clock, job.time_zone) for event in events]
    doubts, warm = tally.doubts, info.seconds[stretch.start] + job.warmup_seconds
    for track in dropped:
        start, end = info.seconds[track.frames[[0, -1]]].tolist()
        doubts.add("warmup" if start < warm else Ruling.BRIEF.name, start, end)
    if detector.stirred:
        doubts.add("stirring", *detector.stirred)
    for seconds in info.seconds[video.lost_frames].tolist():
        doubts.add("lost", seconds, seconds + 1 / info.fps)
    if tally.blind_since is not None and not tally.doubts.ranked():
        doubts.add("covered", tally.blind_since, float(info.seconds[stretch[-1]]))
    verdict, reason = verdict_of(events, doubts.ranked(), _unseen(job, video))

    heat = np.divide(tally.coverage, np.count_nonzero(tally.seen), dtype=np.float32)
    return Motion(
        job=job,
        source=source,
        decoder=video.decoder,
        subtractor=detector.subtractor,
        device=detector.model.device,
        info=info,
        verdict=verdict,
        reason=reason,
        doubts=doubts.ranked(),
        events=events,
        tracks=tracks,
        scanned_frames=stretch,
        analysed_box=window.box,
        analysed_size=window.size,
        scores=tally.scores,
        background=background,
        heat_map=window.pasted(heat, np.zeros((info.height, info.width), np.float32)),
        scene_changes=tally.scene_changes,
        lost_frames=[each for each in video.lost_frames if not tally.seen[each]],
        patched_frames=[each for each in video.lost_frames if tally.seen[each]],
        _highlights=list(tally.highlights.values()),
        _detector=detector if job.save_model else None,
    )


def _on_clock(event: Event, clock: Clock, zone: str | None) -> Event:
    end = clock.at(event.end_seconds, zone, is_end=True)
    return replace(event, start_time=clock.at(event.start_seconds, zone), end_time=end)


def _surroundings(video: Video, tally: Tally) -> Pixels:
    """A frame, to fill in the background outside the window."""
    whole = np.zeros((video.info.height, video.info.width, 3), np.uint8)
    for frame in () if tally.window.is_whole else patched_stream(video, [int(tally.seen.argmax())]):
        whole[:] = frame.pixels
    return whole


def _unseen(job: MotionSettings, video: Video) -> list[str]:
    stretch, seconds = video.stretch, video.info.seconds
    unseen = list(video.info.damage)
    if len(stretch) < len(video):
        first, last = (clock_time(seconds[each]) for each in (stretch[0], stretch[-1]))
        unseen.append(f"Only the stretch from {first} to {last} was scanned. Scan all of it.")
    elif len(video) < 3:
        unseen.append("It has too few frames to tell a subject from the scene.")
    if job.skim_seconds:
        unseen.append(
            f"It was skimmed, so a visit of under {job.skim_seconds:g} s may have been missed. "
            "Scan it without skim_seconds."
        )
    return unseen
