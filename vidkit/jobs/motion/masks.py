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
from vidkit.jobs.motion.skim import skimmed
from vidkit.sources.entry import Entry
from vidkit.video.video import Video

_PROGRESS_FRAMES = 16


def prepared_detector(job: MotionSettings, video: Video) -> Detector:
    detector = Detector(job, video.info)
    if job.learn_seconds and not job.resume:
        indices = opening_indices(video.info, video.stretch, job.learn_seconds)
        with ThreadPoolExecutor(1) as thread:
            opening = thread.submit(read, video, indices, detector.window)
            # A subtractor's first frame may take half a second to load its code: spend it here.
            job.subtractor.start().apply(np.zeros((*detector.window.size[::-1], 3), np.uint8))
            detector.study(opening.result())
    return detector


def sightings(
    detector: Detector, video: Video, progress: Progress | None, frames: range | None = None
) -> Generator[Sighting]:
    """What each frame of the stretch shows, if it decodes and a skim does not pass it by.

    Close it before the video.
    `frames` is a part of the stretch. After it, `detector` holds all that the next part needs.
    """
    stretch, count = video.stretch, 0
    frames = frames or stretch
    with closing((skimmed if detector.skim_seconds else _scanned)(detector, video, frames)) as seen:
        for sighting in seen:
            if progress and count % _PROGRESS_FRAMES == 0:
                progress(sighting.number - stretch.start, len(stretch))
            count += 1
            yield sighting
    if not count and frames == stretch:
        raise SourceError(f"{video.entry.name} is damaged: none of its frames decodes.")
    if progress:
        progress(frames.stop - stretch.start, len(stretch))


def _scanned(detector: Detector, video: Video, frames: range) -> Generator[Sighting]:
    with closing(read_ahead(video, frames, detector.window)) as chunks:
        for chunk in chunks:
            yield from detector.follow(chunk)


def source_masks(
    job: MotionSettings, source: Entry, progress: Progress | None, detector: Detector | None = None
) -> Generator[NDArray[np.bool_]]:
    with job.open(source, progress) as video:
        detector = detector or prepared_detector(job, video)
        shape, done = (video.info.height, video.info.width), video.stretch.start
        with closing(sightings(detector, video, progress)) as seen:
            for sighting in seen:
                yield from (np.zeros(shape, np.bool_) for _ in range(done, sighting.number))
                yield detector.window.source_mask(sighting.mask)
                done = sighting.number + 1
        yield from (np.zeros(shape, np.bool_) for _ in range(done, video.stretch.stop))
