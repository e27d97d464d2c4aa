"""Taking a detector through a video."""

from collections.abc import Generator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import numpy as np
from numpy.typing import NDArray

from vidkit.errors import SourceError
from vidkit.host.components import Progress
from vidkit.jobs.motion.detector import Detector, Sighting
from vidkit.jobs.motion.opening import opening_indices
from vidkit.jobs.motion.reading import read, read_ahead
from vidkit.jobs.motion.settings import MotionSettings
from vidkit.pictures.motion import resized_mask
from vidkit.sources.entry import Entry
from vidkit.video.video import Video


def prepared_detector(job: MotionSettings, video: Video) -> Detector:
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
        raise SourceError(f"{video.entry.name} is damaged: none of its frames decodes.")
    if progress:
        progress(len(video), len(video))


def source_masks(
    job: MotionSettings, source: Entry, progress: Progress | None
) -> Generator[NDArray[np.bool_]]:
    with (
        job.open(source, progress) as video,
        closing(sightings(prepared_detector(job, video), video, progress)) as seen,
    ):
        shape, done = (video.info.height, video.info.width), 0
        for sighting in seen:
            yield from (np.zeros(shape, np.bool_) for _ in range(done, sighting.number))
            yield resized_mask(sighting.mask, shape)
            done = sighting.number + 1
        yield from (np.zeros(shape, np.bool_) for _ in range(done, len(video)))
