"""One pass through the stages: frames, masks, regions, tracklets and their features."""

from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import closing, nullcontext, suppress
from itertools import chain, groupby, pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vidkit.errors import OptionError, SourceError, muted_warnings
from vidkit.host.components import BackgroundModel
from vidkit.jobs.motion.change import Background, contrast_with_photos
from vidkit.jobs.motion.detection import Region, Sample, detect_regions
from vidkit.jobs.motion.foreground import Segmenter
from vidkit.jobs.motion.lighting import View
from vidkit.jobs.motion.opening import SAMPLE_COUNT
from vidkit.jobs.motion.reading import Excerpt, are_photos, is_new_burst, read, read_ahead
from vidkit.jobs.motion.recording import Part, overlap_seconds
from vidkit.jobs.motion.sampling import sampled_frames
from vidkit.jobs.motion.score import Features, with_features
from vidkit.jobs.motion.settings import MotionSettings
from vidkit.jobs.motion.tally import Sight
from vidkit.jobs.motion.tracking import Tracklet, link_regions
from vidkit.sources.entry import Entry
from vidkit.video.video import Video

_LEAD_IN_SKIM_SECONDS = 2
_LONGEST_SAMPLE_SECONDS, _LONGEST_SPAN_SECONDS = 1, 0.5
_MOST_OPENING_BYTES, _FEWEST_STUDIED = 2**27, 16
_NEARBY_BURSTS = 3
# Photos that usually differ by more than this, in log brightness, could hide an animal.
_COMPARABLE_CHANGE = 0.03
# Among this many clear, moving regions, a slight subject would be taken for one of the crowd.
_CROWDED_REGIONS, _CLEAR = 12, 5
# Where nearly all is darker than the one or brighter than the other, nothing can be seen.
_BLACK, _WHITE, _BLANK_SHARE = 8, 247, 0.85


class Pipeline:
    """Runs once. Subclasses hear of each sample, some seconds before the tracklets that it has."""

    #: That of the latest stream: the video, or one burst of it.
    segmenter: Segmenter

    def __init__(self, job: MotionSettings, video: Video, decoded: NDArray[np.bool_]) -> None:
        """The frames of `video` that give pixels are marked in `decoded`."""
        self._job, self._video, self._decoded = job, video, decoded

    def note(self, sample: Sample, sight: Sight) -> None:
        pass

    def tracklets(self, parts: Sequence[Part]) -> Generator[tuple[Tracklet, Features]]:
        """Scan `parts` as one stream or, if the video is photos, each burst of them by itself."""
        if not are_photos(self._video.info):
            yield from self._scan(parts, None)
            return
        bursts = _bursts(self._video, self._job.burst_gap_seconds)
        for place, burst in enumerate(bursts):
            if burst.stop > parts[-1].frames.start:
                nearby = bursts[max(place - _NEARBY_BURSTS, 0) : place + _NEARBY_BURSTS + 1]
                others = [each[len(each) // 2] for each in nearby if each != burst]
                yield from self._scan([Part(self._video, burst)], others)

    def _scan(
        self, parts: Sequence[Part], other_photos: list[int] | None
    ) -> Iterator[tuple[Tracklet, Features]]:
        self.segmenter = Segmenter(self._job, self._video.info)
        if self._job.save_model and type(self.segmenter.model).save is BackgroundModel.save:
            raise OptionError(
                f"The subtractor {self.segmenter.subtractor.name!r} cannot save its model. "
                "Use 'consensus' or 'mog2'.",
                option="save_model",
            )
        photos = None if other_photos is None else self._backgrounds(other_photos)
        is_single = photos is not None and len(parts[0].frames) == 1
        cuts = 0

        def scene_of(sample: Sample) -> int:
            nonlocal cuts
            return (cuts := cuts + (sample.view is View.NEW))

        def noted(detections: Iterable[tuple[Sample, list[Region]]]) -> Iterator[Any]:
            for sample, regions in detections:
                self.note(sample, self._sight(sample, regions, photos if is_single else None))
                yield sample, regions

        with closing(self._samples(parts)) as samples:
            for _, scene in groupby(
                samples if photos is not None else _timed(samples, self._video.info.fps), scene_of
            ):
                detections = noted(detect_regions(scene, self.segmenter.watched, photos))
                size, briefest = self.segmenter.window.size, self._job.min_event_seconds
                yield from with_features(link_regions(detections), size, briefest)

    def _samples(self, parts: Sequence[Part]) -> Generator[Sample]:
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

    def _excerpts(self, parts: Sequence[Part]) -> Generator[tuple[Part, Excerpt]]:
        job, segmenter = self._job, self.segmenter
        for part, skim in chain.from_iterable(map(self._with_skims, parts)):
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

    def _with_skims(self, part: Part) -> list[tuple[Part, float]]:
        """Earlier files have had their own scans, so all but their last seconds are skimmed."""
        job, (start, stop) = self._job, (part.frames.start, part.frames.stop)
        if part.video is self._video:
            return [(part, job.skim_seconds)]
        # A subject may pause for longer, but then it stays in view, and a skim sees it.
        since = -overlap_seconds(
            job.model_copy(update={"max_pause_seconds": 0, "warmup_seconds": 0})
        )
        middle = int(
            part.video.info.seconds.searchsorted(since - part.seconds_offset).clip(start, stop)
        )
        pieces = (range(start, middle), _LEAD_IN_SKIM_SECONDS), (range(middle, stop), 0)
        return [(part._replace(frames=frames), skim) for frames, skim in pieces if frames]

    def _studied(self, excerpts: Iterator[tuple[Part, Excerpt]]) -> Iterator[tuple[Part, Excerpt]]:
        """Hold back the opening until the segmenter has studied it, which spares decoding twice."""
        held: list[tuple[Part, Excerpt]] = []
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

    def _backgrounds(self, own_photos: list[int]) -> list[Background]:
        """A photo of each burst nearby, be it in this source or beside it."""
        window = self.segmenter.window
        pictures = [*read(self._video, own_photos, window).frames]
        for place in self._video.entry.place.neighbours():
            with suppress(SourceError), muted_warnings(), Video(Entry(place)) as burst:
                pictures += [*read(burst, [len(burst) // 2], window).frames]
        return [Background(each, self.segmenter.watched) for each in pictures]

    def _sight(
        self, sample: Sample, regions: list[Region], others: list[Background] | None
    ) -> Sight:
        """`others` are given for a single photo, which has only them to be compared with."""
        levels = sample.frame[::8, ::8, 1][self.segmenter.watched[::8, ::8] > 0]
        if np.count_nonzero((levels < _BLACK) | (levels > _WHITE)) > _BLANK_SHARE * len(levels):
            return Sight.BLANK
        if sum(each.moving and each.contrast >= _CLEAR for each in regions) >= _CROWDED_REGIONS:
            return Sight.CROWDED
        if others is None:
            return Sight.COVERED if sample.view is View.COVERED else Sight.CLEAR
        is_alike = others and contrast_with_photos(sample.frame, others)[1] <= _COMPARABLE_CHANGE
        return Sight.CLEAR if is_alike else Sight.LONE


def _bursts(video: Video, gap_seconds: float) -> list[range]:
    stretch = video.stretch
    is_new = is_new_burst(video.info.seconds[stretch.start : stretch.stop], gap_seconds)
    starts = stretch.start + 1 + np.flatnonzero(is_new)
    return [range(*ends) for ends in pairwise([stretch.start, *starts.tolist(), stretch.stop])]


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
