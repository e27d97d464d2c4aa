"""Looking at a frame now and then, and at every frame only around a change."""

from collections.abc import Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from itertools import pairwise

import cv2
import numpy as np

from vidkit.host.info import VideoInfo
from vidkit.jobs.motion.detector import Detector, Sighting
from vidkit.jobs.motion.reading import Excerpt, read, read_ahead
from vidkit.jobs.motion.rest import SAME_PIXEL
from vidkit.video.video import Video

_LOOKS_AT_ONCE = 48


def skimmed(detector: Detector, video: Video, frames: range) -> Generator[Sighting]:
    """Sightings of some of the frames. Less than `skim_seconds` goes unseen between two."""
    every, following = looks_of(video.info, frames, detector.skim_seconds), frames.start
    batches = [every[at : at + _LOOKS_AT_ONCE] for at in range(0, len(every), _LOOKS_AT_ONCE)]
    with ThreadPoolExecutor(1, "vidkit-looks") as thread:
        requests = (thread.submit(read, video, batch, detector.window) for batch in batches)
        coming = next(requests)
        for looks in batches:
            pictures, coming = coming.result(), next(requests, coming)
            for look in looks:
                if look < following:
                    continue
                # It is empty if the frame is lost, and then the full scan makes what it can of it.
                picture = pictures[pictures.indices == look]
                if len(picture.indices) and (quiet := detector.glance(picture, look - following)):
                    yield quiet
                    following = look + 1
                    continue
                coming.result()  # Two requests at once could make one decoder seek to and fro.
                last = _likely_calm(pictures[pictures.indices >= look]) or looks[-1]
                span = range(following, last + 1)
                following = yield from _until_calm(detector, video, span, looks)


def looks_of(info: VideoInfo, frames: range, seconds: float) -> list[int]:
    """The first and last of the frames, and as few as will do in between: keyframes if possible."""
    looks, last = [frames.start], frames[-1]
    keyframes = np.arange(0) if info.keyframes is None else info.keyframes
    while (look := looks[-1]) < last:
        latest = int(info.seconds.searchsorted(info.seconds[look + 1] + seconds - 1e-4)) - 1
        latest = min(max(latest, look + 1), last)
        reached = keyframes[slice(*keyframes.searchsorted([look, latest], "right"))]
        looks.append(int(reached[-1]) if len(reached) else latest)
    return looks


def _likely_calm(pictures: Excerpt) -> int | None:
    """The first look that is like the one before it. What is decoded beyond it may be wasted."""
    pairs = zip(pictures.indices[1:].tolist(), pairwise(pictures.frames), strict=True)
    return next((look for look, pair in pairs if cv2.norm(*pair, cv2.NORM_INF) <= SAME_PIXEL), None)


def _until_calm(
    detector: Detector, video: Video, frames: range, looks: list[int]
) -> Generator[Sighting, None, int]:
    """Scan every frame up to the first look at which all is calm. Returns the next frame."""
    with closing(read_ahead(video, frames, detector.window)) as chunks:
        for chunk in chunks:
            for piece in _ending_at(looks, chunk.indices.tolist()):
                yield from detector.follow(chunk[piece])
                last = int(chunk.indices[piece][-1])
                if last in looks and detector.lookout.is_calm:
                    return last + 1
    return frames.stop


def _ending_at(looks: list[int], numbers: list[int]) -> Iterator[slice]:
    stops = [stop for stop, number in enumerate(numbers[:-1], 1) if number in looks]
    return map(slice, [0, *stops], [*stops, len(numbers)])
