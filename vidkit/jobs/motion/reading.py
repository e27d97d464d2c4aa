"""Frames at the size at which they are analysed."""

from collections.abc import Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import islice

import cv2
import numpy as np
from numpy.typing import NDArray

from vidkit.host.components import Pixels
from vidkit.jobs.motion.regions import Size
from vidkit.video.frames import Frames
from vidkit.video.info import VideoInfo
from vidkit.video.video import Video

_CHUNK_FRAMES = 16


@dataclass(frozen=True, eq=False)
class Excerpt:
    """Frames of a video, reduced for analysis."""

    frames: Pixels
    indices: NDArray[np.int64]
    info: VideoInfo

    @property
    def seconds(self) -> NDArray[np.float64]:
        return self.info.seconds[self.indices]


def analysed_size(info: VideoInfo, max_side_pixels: int) -> Size:
    scale = min(1, max_side_pixels / max(info.width, info.height)) or 1
    return max(1, round(info.width * scale)), max(1, round(info.height * scale))


def end_seconds(info: VideoInfo, indices: NDArray[np.int64]) -> NDArray[np.float64]:
    """When each of those frames gives way to the next."""
    following = info.seconds[np.minimum(indices + 1, info.frame_count - 1)]
    return np.where(indices + 1 < info.frame_count, following, info.duration_seconds)


def _gather(frames: Iterator[Frames], count: int, info: VideoInfo, size: Size) -> Excerpt:
    """The next `count` frames of a stream, or as many as are left."""
    pixels = np.empty((count, size[1], size[0], 3), np.uint8)
    indices = []
    for place, frame in enumerate(islice(frames, count)):
        _reduce(frame.pixels, pixels[place])
        indices.append(int(frame.indices))
    return Excerpt(pixels[: len(indices)], np.array(indices, np.int64), info)


def read(video: Video, indices: Sequence[int], size: Size) -> Excerpt:
    """Those of the frames that decode."""
    return _gather(video.stream(indices, min_size=size), len(indices), video.info, size)


def read_ahead(video: Video, size: Size) -> Generator[Excerpt]:
    """The whole video in chunks, each decoded on a thread while the one before it is used."""
    request = (video.stream(min_size=size), _CHUNK_FRAMES, video.info, size)
    with ThreadPoolExecutor(1, "vidkit-read-ahead") as thread:
        coming = thread.submit(_gather, *request)
        while len((chunk := coming.result()).indices):
            coming = thread.submit(_gather, *request)
            yield chunk


def _reduce(frame: Pixels, target: Pixels) -> None:
    # OpenCV averages areas quickly only by halves. Under 3 to 1, interpolating skips few pixels.
    while min(frame.shape[0] // target.shape[0], frame.shape[1] // target.shape[1]) >= 3:
        frame = np.asarray(cv2.resize(frame, (frame.shape[1] // 2, frame.shape[0] // 2)))
    cv2.resize(frame, target.shape[1::-1], target)
