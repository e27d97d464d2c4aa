"""Frames at the size at which they are analysed."""

from collections.abc import Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from itertools import islice
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from vidkit.host.components import Pixels
from vidkit.host.info import VideoInfo
from vidkit.jobs.motion.window import Window
from vidkit.video.frames import Frames
from vidkit.video.video import Video

OVERVIEW_SIZE = (64, 48)
_CHUNK_FRAMES = 16


@dataclass(frozen=True, eq=False)
class Excerpt:
    """Frames of a video, reduced for analysis."""

    #: What the window shows of each.
    frames: Pixels
    #: The whole of each, tiny, by which to judge the light.
    overviews: Pixels
    indices: NDArray[np.int64]
    info: VideoInfo

    @property
    def seconds(self) -> NDArray[np.float64]:
        return self.info.seconds[self.indices]

    @classmethod
    def joined(cls, excerpts: Sequence["Excerpt"]) -> "Excerpt":
        columns = zip(*((e.frames, e.overviews, e.indices) for e in excerpts), strict=True)
        frames, overviews, indices = map(np.concatenate, columns)
        return cls(frames, overviews, indices, excerpts[0].info)

    def __getitem__(self, key: Any) -> "Excerpt":
        return Excerpt(self.frames[key], self.overviews[key], self.indices[key], self.info)


def end_seconds(info: VideoInfo, indices: NDArray[np.int64]) -> NDArray[np.float64]:
    """When each of those frames gives way to the next."""
    following = info.seconds[np.minimum(indices + 1, info.frame_count - 1)]
    return np.where(indices + 1 < info.frame_count, following, info.duration_seconds)


def read(video: Video, indices: Sequence[int], window: Window) -> Excerpt:
    """Those of the frames that decode."""
    frames = video.stream(indices, min_size=window.frame_size)
    return _gather(frames, len(indices), video.info, window)


def read_ahead(frames: Generator[Frames], info: VideoInfo, window: Window) -> Generator[Excerpt]:
    """Those frames in chunks, each decoded on a thread while the one before it is used."""
    with closing(frames), ThreadPoolExecutor(1, "vidkit-read-ahead") as thread:
        request = (frames, _CHUNK_FRAMES, info, window)
        coming = thread.submit(_gather, *request)
        while len((chunk := coming.result()).indices):
            coming = thread.submit(_gather, *request)
            yield chunk


def _gather(frames: Iterator[Frames], count: int, info: VideoInfo, window: Window) -> Excerpt:
    """The next `count` frames of a stream, or as many as are left."""
    pixels = np.empty((count, *window.size[::-1], 3), np.uint8)
    overviews = np.empty((count, *OVERVIEW_SIZE[::-1], 3), np.uint8)
    indices = []
    for place, frame in enumerate(islice(frames, count)):
        reduced(window.part_of(frame.pixels), window.size, pixels[place])
        if window.is_whole:
            cv2.resize(pixels[place], OVERVIEW_SIZE, overviews[place])
        else:
            reduced(frame.pixels, OVERVIEW_SIZE, overviews[place])
        indices.append(int(frame.indices))
    found = len(indices)
    return Excerpt(pixels[:found], overviews[:found], np.array(indices, np.int64), info)


def reduced(frame: Pixels, size: tuple[int, ...], target: Pixels | None = None) -> Pixels:
    # OpenCV averages areas quickly only by halves. Under 3 to 1, interpolating skips few pixels.
    while min(frame.shape[0] // size[1], frame.shape[1] // size[0]) >= 3:
        frame = np.asarray(cv2.resize(frame, (frame.shape[1] // 2, frame.shape[0] // 2)))
    return np.asarray(cv2.resize(frame, size, target))
