"""One pass through the stages: frames, masks, regions, tracklets and their features."""

from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import closing, nullcontext
from itertools import chain, groupby
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vidkit.errors import OptionError, muted_warnings
from vidkit.host.components import BackgroundModel
from vidkit.jobs.motion.change import Background
from vidkit.jobs.motion.detection import Region, Sample, detect_regions
from vidkit.jobs.motion.foreground import Segmenter
from vidkit.jobs.motion.lighting import View
from vidkit.jobs.motion.opening import SAMPLE_COUNT
from vidkit.jobs.motion.photos import are_photos, bursts_in, nearby_photos
from vidkit.jobs.motion.reading import Excerpt, read_ahead
from vidkit.jobs.motion.recording import Segment, with_skims
from vidkit.jobs.motion.sampling import sampled_frames
from vidkit.jobs.motion.score import TrackFeatures, caption_strips, with_features
from vidkit.jobs.motion.settings import MotionSettings
from vidkit.jobs.motion.tracking import Tracklet, link_regions
from vidkit.jobs.motion.visibility import Visibility, VisibilityCheck
from vidkit.video.video import Video

_LONGEST_SAMPLE_SECONDS, _LONGEST_SPAN_SECONDS = 1, 0.5
_MOST_OPENING_BYTES, _FEWEST_STUDIED = 2**27, 16


class Pipeline:
    """Runs once. It calls `note` for each sample, and yields tracklets once they have ended."""

    #: That of the latest stream: the video, or one burst of it.
    segmenter: Segmenter

    def __init__(self, job: MotionSettings, video: Video, decoded: NDArray[np.bool_]) -> None:
        """The frames of `video` that give pixels are marked in `decoded`."""
        self._job, self._video, self._decoded = job, video, decoded

    def note(self, sample: Sample, visibility: Visibility) -> None:
        pass

    def tracklets(self, parts: Sequence[Segment]) -> Generator[tuple[Tracklet, TrackFeatures]]:
        """Scan `parts` as one stream or, if the video is photos, each burst of them by itself."""
        if not are_photos(self._video.info):
            yield from self._scan(parts, None)
            return
        for burst, nearby in bursts_in(self._video, self._job.burst_gap_seconds):
            if burst.stop > parts[-1].frames.start:
                yield from self._scan([Segment(self._video, burst)], nearby)

    def _scan(
        self, parts: Sequence[Segment], nearby: list[range] | None
    ) -> Iterator[tuple[Tracklet, TrackFeatures]]:
        self.segmenter = Segmenter(self._job, self._video.info)
        if self._job.save_model and type(self.segmenter.model).save is BackgroundModel.save:
            raise OptionError(
                f"The subtractor {self.segmenter.subtractor.name!r} cannot save its model. "
                "Use 'consensus' or 'mog2'.",
                option="save_model",
            )
        window, watched, heeded = (
            self.segmenter.window,
            self.segmenter.watched,
            self.segmenter.heeded,
        )
        photos = None
        if nearby is not None:
            photos = [
                Background(each, heeded) for each in nearby_photos(self._video, nearby, window)
            ]
        visibility = VisibilityCheck(watched, photos, len(parts[0].frames))
        strips = caption_strips(window, is_in_photos=photos is not None)
        cuts = 0

        def scene_of(sample: Sample) -> int:
            nonlocal cuts
            return (cuts := cuts + (sample.view is View.NEW))

        def noted(detections: Iterable[tuple[Sample, list[Region]]]) -> Iterator[Any]:
            for sample, regions in detections:
                self.note(sample, visibility(sample, regions))
                yield sample, regions

        with closing(self._samples(parts)) as samples:
            timed = _timed(samples, self._video.info.fps) if photos is None else samples
            for _, scene in groupby(timed, scene_of):
                ending = link_regions(noted(detect_regions(scene, watched, heeded, photos)))
                yield from with_features(ending, strips, self._job.min_event_seconds)

    def _samples(self, parts: Sequence[Segment]) -> Generator[Sample]:
        is_burst = are_photos(self._video.info)
        length = _LONGEST_SAMPLE_SECONDS if is_burst else 0
        with closing(self._excerpts(parts)) as excerpts:
            for part, excerpt in self._studied(excerpts) if self._job.studies_opening else excerpts:
                steps = np.diff(excerpt.indices, append=excerpt.indices[-1] + 1).tolist()
                numbers = (excerpt.indices + part.frame_offset).tolist()
                times = (excerpt.seconds + part.seconds_offset).tolist()
                masks = self.segmenter.apply(excerpt, steps)
                for number, seconds, frame, (mask, view) in zip(
                    numbers, times, excerpt.frames, masks, strict=True
                ):
                    # In a burst, what fills the view is a subject and no new scene.
                    view = View.USUAL if is_burst else view
                    yield Sample(
                        number, seconds, length, range(number, number + 1), frame, mask, view
                    )

    def _excerpts(self, parts: Sequence[Segment]) -> Generator[tuple[Segment, Excerpt]]:
        job, segmenter = self._job, self.segmenter
        skimmed = (with_skims(job, part) for part in parts[:-1])
        for part, skim in chain(*skimmed, [(parts[-1], job.skim_seconds)]):
            video, is_own = part.video, part.video is self._video
            decoded = self._decoded if is_own else np.zeros(len(video), np.bool_)
            frames = sampled_frames(
                video, part.frames, segmenter, job.sample_seconds, skim, decoded
            )
            with (
                nullcontext() if is_own else muted_warnings(),
                closing(read_ahead(frames, video.info, segmenter.window)) as excerpts,
            ):
                yield from ((part, excerpt) for excerpt in excerpts)

    def _studied(
        self, excerpts: Iterator[tuple[Segment, Excerpt]]
    ) -> Iterator[tuple[Segment, Excerpt]]:
        """Hold back the opening until the segmenter has studied it, which spares decoding twice."""
        held: list[tuple[Segment, Excerpt]] = []
        times = np.empty(0)
        for part, excerpt in excerpts:
            held.append((part, excerpt))
            times = np.append(times, excerpt.seconds + part.seconds_offset)
            is_full = len(times) * excerpt.frames[0].nbytes > _MOST_OPENING_BYTES
            if times[-1] - times[0] >= self._job.learn_seconds or is_full:
                break
        if held:
            end = max(times[0] + self._job.learn_seconds, times[:_FEWEST_STUDIED][-1])
            spread = np.linspace(times[0], min(end, times[-1]), min(SAMPLE_COUNT, len(times)))
            rows = times.searchsorted(spread, "right") - 1
            self.segmenter.study(Excerpt.joined([excerpt for _, excerpt in held])[rows])
        while held:
            yield held.pop(0)
        yield from excerpts


def _timed(samples: Iterable[Sample], fps: float) -> Iterator[Sample]:
    """Let each sample last until the next, and span the frames up to halfway there."""
    last = None
    for sample in samples:
        if last:
            reach = min(sample.number - last.number, round(_LONGEST_SPAN_SECONDS * fps))
            length = min(sample.seconds - last.seconds, _LONGEST_SAMPLE_SECONDS)
            stop = last.number + 1 + max(reach - 1, 0) // 2
            yield last._replace(length=length, frames=range(last.frames.start, stop))
        last = sample
    if last:
        yield last._replace(length=min(1 / fps, _LONGEST_SAMPLE_SECONDS))
