"""A quick look at what some settings make of a short stretch of video."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from vidkit.errors import SourceError
from vidkit.host.components import Pixels, Progress
from vidkit.jobs.motion.detector import Detector
from vidkit.jobs.motion.job import MotionJob
from vidkit.jobs.motion.opening import SAMPLE_COUNT
from vidkit.jobs.motion.reading import Excerpt, analysed_size, read
from vidkit.pictures.sheet import spread
from vidkit.video.video import Video


@dataclass(frozen=True, eq=False)
class Preview:
    """An excerpt's masks `(N, h, w)`, their shares of the frame, and the background after it."""

    masks: NDArray[np.bool_]
    scores: NDArray[np.float32]
    background: Pixels


def read_excerpt(video: Video, start: int, stop: int, *, max_side_pixels: int) -> Excerpt:
    """The frames from `start` up to `stop` that decode, at the size at which they are analysed."""
    excerpt = read(video, range(len(video))[start:stop], analysed_size(video.info, max_side_pixels))
    if not len(excerpt.indices):
        raise SourceError(f"No frame of {video.entry.name} from {start} up to {stop} decodes.")
    return excerpt


def preview(job: MotionJob, excerpt: Excerpt, progress: Progress | None = None) -> Preview:
    """Run the job on an excerpt as if it were the whole video."""
    detector, count = Detector(job, excerpt.info), len(excerpt.indices)
    if job.resume:
        detector.resume(job.resume)
    elif job.learn_seconds:
        detector.study(excerpt.frames[spread(count, SAMPLE_COUNT)])
    masks = np.empty(excerpt.frames.shape[:3], np.bool_)
    for place, sighting in enumerate(detector.follow(excerpt)):
        masks[place] = sighting.mask
        if progress:
            progress(place + 1, count)
    scores = np.array([np.count_nonzero(mask) / mask.size for mask in masks], np.float32)
    return Preview(masks, scores, detector.model.background())
