"""A quick look at what some settings make of a short stretch of video."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from vidkit.errors import SourceError
from vidkit.host.components import Pixels, Progress
from vidkit.host.info import VideoInfo
from vidkit.jobs.motion.foreground import Segmenter
from vidkit.jobs.motion.opening import SAMPLE_COUNT
from vidkit.jobs.motion.reading import Excerpt, read
from vidkit.jobs.motion.settings import MotionSettings
from vidkit.jobs.motion.window import Window
from vidkit.pictures.sheet import spread
from vidkit.video.video import Video

_CHUNK_FRAMES = 16


@dataclass(frozen=True, eq=False)
class Preview:
    """An excerpt's masks `(N, h, w)`, their shares of the frame, and the background after it."""

    masks: NDArray[np.bool_]
    scores: NDArray[np.float32]
    background: Pixels
    #: The part of the frame that those show.
    window: Window
    indices: NDArray[np.int64]


def read_excerpt(video: Video, start: int, stop: int, window: Window) -> Excerpt:
    """The frames from `start` up to `stop` that decode, as they are analysed."""
    excerpt = read(video, range(len(video))[start:stop], window)
    if not len(excerpt.indices):
        raise SourceError(f"No frame of {video.entry.name} from {start} up to {stop} decodes.")
    return excerpt


def preview(
    job: MotionSettings,
    info: VideoInfo,
    excerpt_in: Callable[[Window], Excerpt],
    progress: Progress | None = None,
) -> Preview:
    """Run the job on an excerpt as if it were the whole video."""
    segmenter = Segmenter(job, info)
    excerpt = excerpt_in(segmenter.window)
    count = len(excerpt.indices)
    if job.studies_opening:
        segmenter.study(excerpt[spread(count, SAMPLE_COUNT)])
    masks = np.empty(excerpt.frames.shape[:3], np.bool_)
    for start in range(0, count, _CHUNK_FRAMES):
        chunk = slice(start, min(start + _CHUNK_FRAMES, count))
        masks[chunk] = [found.mask for found in segmenter.apply(excerpt[chunk])]
        if progress:
            progress(chunk.stop, count)
    share = segmenter.window.share / masks[0].size
    scores = np.array([np.count_nonzero(mask) * share for mask in masks], np.float32)
    return Preview(masks, scores, segmenter.model.background(), segmenter.window, excerpt.indices)
