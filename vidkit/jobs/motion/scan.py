"""The motion job on one source: scan it, name what moved, and give the verdict."""

from contextlib import closing
from dataclasses import replace

import numpy as np

from vidkit.errors import SourceError
from vidkit.host.components import Pixels, Progress
from vidkit.host.job import stage
from vidkit.host.stateful import SourceContext
from vidkit.jobs.motion.checkpoints import Checkpoints
from vidkit.jobs.motion.clock import Clock, clock_of
from vidkit.jobs.motion.detection import Sample
from vidkit.jobs.motion.events import Timeline
from vidkit.jobs.motion.labelling import Labeller, raised_tracks, start_detector
from vidkit.jobs.motion.measurements import Measurements
from vidkit.jobs.motion.outputs import Motion
from vidkit.jobs.motion.photos import are_photos, photo_names
from vidkit.jobs.motion.pipeline import Pipeline
from vidkit.jobs.motion.recording import Segment, lead_in, overlap_seconds
from vidkit.jobs.motion.score import TrackFeatures, score_of
from vidkit.jobs.motion.settings import MotionSettings
from vidkit.jobs.motion.tracking import Tracklet
from vidkit.jobs.motion.tracks import Track
from vidkit.jobs.motion.verdict import Judge, unseen_parts
from vidkit.jobs.motion.visibility import Visibility
from vidkit.jobs.motion.window import Window
from vidkit.sources.entry import Entry
from vidkit.video.patching import patched_stream
from vidkit.video.video import Video


def scan(
    job: MotionSettings,
    source: Entry,
    progress: Progress | None,
    context: SourceContext | None = None,
) -> Motion:
    # Before the scan, which a wrong name should not waste.
    detector = start_detector(job, progress) if job.detector else None
    with job.open(source, progress) as video, lead_in(job, video, context, progress) as earlier:
        start_time = job.start_time if not context or context.is_first else None
        clock = clock_of(video.entry, video.info.to_dict(), start_time, job.date_order)
        # Only the review knows how far into a joined recording the file is.
        clock = None if earlier and job.start_time else clock
        motion = _motion(job, video, earlier, clock, progress, context, detector)
        # A finer analysis is another one, and must not lose what a coarser one finds.
        for coarser in job.coarser() if motion.verdict == "empty" else ():
            other = _motion(coarser, video, earlier, clock, stage(progress, 1, 1), None, detector)
            if other.verdict != "empty":
                return replace(other, job=job, source=source)
    return replace(motion, source=source)


class _Scan(Pipeline):
    """Fills its measurements, from the start or from a checkpoint."""

    def __init__(
        self,
        job: MotionSettings,
        video: Video,
        earlier: list[Segment],
        progress: Progress,
        context: SourceContext | None,
    ) -> None:
        # At a low sensitivity only the thresholds differ, so that it finds nothing more.
        self._thresholds, self._least_percent = job.thresholds, job.least_object_percent
        job = job.model_copy(update={"sensitivity": "normal"}) if job.sensitivity == "low" else job
        self._progress, self._parts = progress, [*earlier, Segment(video, video.stretch)]
        first_frame = min(self._parts[0].frames.start + self._parts[0].frame_offset, 0)
        self.measured = Measurements.empty(first_frame, len(video))
        self._checkpoints = Checkpoints(video, context, progress) if context else None
        #: The tracks before this frame are known.
        self._seam = first_frame
        if self._checkpoints and (seam := self._checkpoints.restore(self.measured)):
            seconds, self._seam = video.info.seconds, seam
            start = int(seconds.searchsorted(seconds[seam] - overlap_seconds(job)))
            if start > video.stretch.start:
                self._parts = [Segment(video, range(start, video.stretch.stop))]
        super().__init__(job, video, self.measured.decoded)

    def run(self) -> None:
        video, measured = self._video, self.measured
        with closing(self.tracklets(self._parts)) as found:
            for tracklet, features in found:
                self._keep(tracklet, features)
        measured.damaged[video.lost_frames] = True
        if not measured.decoded.any():
            raise SourceError(f"{video.entry.name} is damaged: none of its frames decodes.")
        if self._checkpoints:
            self._checkpoints.finish(measured)
        self._progress(len(video.stretch), len(video.stretch))

    def note(self, sample: Sample, visibility: Visibility) -> None:
        stretch = self._video.stretch
        if self._checkpoints:
            self._checkpoints.save_if_due(self.measured)
        self.measured.add(sample, visibility, self.segmenter.window.share)
        self._progress(max(sample.number - stretch.start, 0), len(stretch))

    def _keep(self, tracklet: Tracklet, features: TrackFeatures) -> None:
        score = score_of(tracklet, features, is_in_photos=are_photos(self._video.info))
        first, last = tracklet.frames[0], tracklet.frames[-1]
        if last < self._seam:
            return
        if score < self._thresholds.doubt:
            self.measured.dropped_score = max(self.measured.dropped_score, score * (last >= 0))
            return
        window, bounds = self.segmenter.window, self.segmenter.bounds
        area = np.quantile([each.area for each in tracklet.regions], 0.75)
        if 100 * area < self._least_percent:
            score = self._thresholds.at_most_doubt(score)
        frames = np.arange(max(first, self._seam), last + 1, dtype=np.int32)
        rows = np.array([(*each.tight_box, each.moving) for each in tracklet.regions], float)
        # A scene's first and last samples have nothing on one side to tell their movement by.
        rows[[0, -1], 4] = rows[:2, 4].max(), rows[-2:, 4].max()
        rows = np.column_stack([np.interp(frames, tracklet.numbers, each) for each in rows.T])
        # An analysed pixel can straddle the edge of what is watched, but a box stays inside it.
        boxes = window.source_boxes(rows[:, :4]).clip(bounds[:2] * 2, bounds[2:] * 2)
        track = Track(
            id=0, frames=frames, boxes=boxes.astype(np.int32), moving=rows[:, 4] == 1, score=score
        )
        # A checkpoint has what came before the seam.
        for place, saved in enumerate(self.measured.tracks if first < self._seam else ()):
            if whole := saved.continued_by(track):
                self.measured.tracks[place] = whole
                return
        self.measured.tracks.append(track)


def _motion(
    job: MotionSettings,
    video: Video,
    earlier: list[Segment],
    clock: Clock | None,
    progress: Progress | None,
    context: SourceContext | None,
    detector: Labeller | None,
) -> Motion:
    scan_share = 0.5 if detector else 1
    (done := _Scan(job, video, earlier, stage(progress, 0, scan_share), context)).run()
    measured, segmenter, info = done.measured, done.segmenter, video.info
    window, photos = segmenter.window, photo_names(video)
    background = window.pasted(segmenter.model.background(), _surroundings(video, window, measured))
    timeline = Timeline.of(
        [*earlier, Segment(video, video.stretch)], measured, job.burst_gap_seconds
    )
    scores = np.zeros(len(video), np.float32)
    scores[video.stretch.start : video.stretch.stop] = timeline.shares[-len(video.stretch) :]
    judge = Judge(job, timeline, (info.width, info.height), photos, clock)
    found = judge.judgement(measured.tracks)
    if detector:
        told = stage(progress, scan_share, 1)
        found = judge.judgement(raised_tracks(found, video, detector, job, background, told))
    score = max([measured.dropped_score, *(each.score for each in (*found.events, *found.doubts))])
    verdict, reason = judge.verdict(found, unseen_parts(job, video, timeline))
    if verdict == "doubtful":  # Also where that is only for what was not looked at.
        score = max(score, job.thresholds.doubt)
    return Motion(
        job=job,
        source=video.entry,
        decoder=video.decoder,
        subtractor=segmenter.subtractor,
        device=segmenter.model.device,
        info=info,
        photos=photos,
        verdict=verdict,
        score=score,
        reason=reason,
        doubts=found.doubts,
        events=found.events,
        tracks=found.subjects,
        scanned_frames=video.stretch,
        analysed_box=window.box,
        analysed_size=window.size,
        scores=scores,
        background=background,
        heat_map=window.pasted(
            np.minimum(measured.coverage / np.float32(measured.seconds or 1), 1),
            np.zeros((info.height, info.width), np.float32),
        ),
        scene_changes=measured.scene_changes,
        lost_frames=np.flatnonzero(measured.damaged & ~measured.decoded).tolist(),
        patched_frames=np.flatnonzero(measured.damaged & measured.decoded).tolist(),
        _highlights=list(measured.highlights.values()),
        _reaching_back=found.reaching_back if earlier else None,
    )


def _surroundings(video: Video, window: Window, measured: Measurements) -> Pixels:
    """A frame, to fill in the background outside the window."""
    whole = np.zeros((video.info.height, video.info.width, 3), np.uint8)
    for frame in () if window.is_whole else patched_stream(video, [int(measured.decoded.argmax())]):
        whole[:] = frame.pixels
    return whole
