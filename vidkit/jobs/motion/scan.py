"""One pass over a whole video, keeping a few numbers per frame."""

from collections.abc import Generator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from typing import TYPE_CHECKING

import cv2
import numpy as np
from numpy.typing import NDArray

from vidkit.errors import OptionError, SourceError
from vidkit.files import Source
from vidkit.host.components import BackgroundModel, Progress
from vidkit.jobs.motion.detector import Detector, Sighting
from vidkit.jobs.motion.events import find_events
from vidkit.jobs.motion.opening import opening_indices
from vidkit.jobs.motion.reading import read, read_ahead
from vidkit.jobs.motion.result import Highlight, Motion
from vidkit.pictures.motion import resized_mask
from vidkit.video.video import Video

if TYPE_CHECKING:
    from vidkit.jobs.motion.job import MotionJob

# The picture draws on the busiest frame of each of this many equal parts of the video.
_HIGHLIGHT_PARTS = 16


def prepared_detector(job: "MotionJob", video: Video) -> Detector:
    detector = Detector(job, video.info)
    if job.resume:
        detector.resume(job.resume)
    elif job.learn_seconds:
        indices = opening_indices(video.info, job.learn_seconds)
        with ThreadPoolExecutor(1) as thread:
            opening = thread.submit(read, video, indices, detector.size)
            # A subtractor's first frame may take half a second to load its code: spend it here.
            job.subtractor.start().apply(np.zeros((*detector.size[::-1], 3), np.uint8))
            detector.study(opening.result().frames)
    return detector


def sightings(detector: Detector, video: Video, progress: Progress | None) -> Generator[Sighting]:
    """What each frame that decodes shows. Close it before the video."""
    with closing(read_ahead(video, detector.size)) as chunks:
        for chunk in chunks:
            if progress:
                progress(int(chunk.indices[0]), len(video))
            yield from detector.follow(chunk)
    if len(video.lost_frames) == len(video):
        raise SourceError(f"{video.path.name} is damaged: none of its frames decodes.")
    if progress:
        progress(len(video), len(video))


def source_masks(
    job: "MotionJob", source: Source, progress: Progress | None
) -> Generator[NDArray[np.bool_]]:
    with (
        Video(source, job.decoder) as video,
        closing(sightings(prepared_detector(job, video), video, progress)) as seen,
    ):
        shape, done = (video.info.height, video.info.width), 0
        for sighting in seen:
            yield from (np.zeros(shape, np.bool_) for _ in range(done, sighting.number))
            yield resized_mask(sighting.mask, shape)
            done = sighting.number + 1
        yield from (np.zeros(shape, np.bool_) for _ in range(done, len(video)))


def scan(job: "MotionJob", source: Source, progress: Progress | None) -> Motion:
    if job.save_model and type(job.subtractor.start()).save is BackgroundModel.save:
        raise OptionError(
            f"The subtractor {job.subtractor.name!r} cannot save its model. Use 'mog2'.",
            option="save_model",
        )
    with Video(source, job.decoder) as video:
        info, detector = video.info, prepared_detector(job, video)
        scores = np.zeros(len(video), np.float32)
        boxes = np.zeros((len(video), 4), np.int32)
        coverage = np.zeros(detector.size[::-1], np.uint32)
        highlights: dict[int, Highlight] = {}
        scene_changes = []
        with closing(sightings(detector, video, progress)) as seen:
            for index, frame, mask, box, new_scene in seen:
                if new_scene:
                    scene_changes.append(index)
                if area := cv2.countNonZero(mask):
                    scores[index] = area / mask.size
                    coverage += mask & 1
                if box:
                    boxes[index] = box
                    part = index * _HIGHLIGHT_PARTS // len(video)
                    if part not in highlights or scores[index] > scores[highlights[part].number]:
                        highlights[part] = Highlight(index, frame.copy(), mask)
    size = info.width, info.height
    boxes = (boxes * np.tile(np.divide(size, detector.size), 2)).round().astype(np.int32)
    frames_seen = len(video) - len(video.lost_frames)
    return Motion(
        job=job,
        path=video.path,
        decoder=video.decoder,
        device=detector.model.device,
        info=info,
        analysed_size=detector.size,
        events=find_events(job, info, scores, boxes),
        scores=scores,
        background=np.asarray(cv2.resize(detector.model.background(), size)),
        heat_map=np.asarray(
            cv2.resize(np.divide(coverage, frames_seen, dtype=np.float32), size), np.float32
        ),
        scene_changes=scene_changes,
        lost_frames=video.lost_frames,
        _highlights=list(highlights.values()),
        _detector=detector if job.save_model else None,
    )
