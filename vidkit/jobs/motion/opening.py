"""The empty scene, pieced together from a video's opening even if it is never empty."""

import cv2
import numpy as np
from numpy.typing import NDArray

from vidkit.components import Pixels
from vidkit.info import VideoInfo
from vidkit.jobs.motion.lighting import Lighting
from vidkit.jobs.motion.outlines import differing, edge_balance, edges, filled, outlines, softened
from vidkit.pictures.sheet import spread

SAMPLE_COUNT = 24
_TOLERANCE = 14
_MIN_OBJECT_PIXELS = 60
_OBJECT_BALANCE = 0.3
_MARGIN = np.ones((7, 7), np.uint8)


def opening_indices(info: VideoInfo, seconds: float) -> list[int]:
    """The frames to study: spread over that time, or over more if it holds too few."""
    count = max(SAMPLE_COUNT, int(np.searchsorted(info.seconds, seconds)))
    return spread(min(count, info.frame_count), SAMPLE_COUNT)


def empty_views(samples: Pixels, ignored: NDArray[np.uint8]) -> tuple[Pixels, list[Pixels]]:
    """The scene, and the samples that show it with their objects painted out.

    What is left in the samples, such as noise and leaves, is what a model should get used to.
    """
    lighting = Lighting(samples[0], ignored)
    views = [view for view in map(lighting.matched, samples) if view is not None]
    scene = _median(views)
    # The median holds whatever stayed for more than half of the time.
    for view in (views[0], views[-1]):
        scene = _without_objects(scene, view)
    return scene, [_without_objects(view, scene) for view in views]


def _median(frames: list[Pixels]) -> Pixels:
    # Settling one bit at a time is ten times faster than np.median, and copies no frames.
    median = np.zeros_like(frames[0])
    for bit in 1 << np.arange(8, dtype=np.uint8)[::-1]:
        trial, votes = median | bit, np.zeros_like(median)
        for frame in frames:
            votes += (frame >= trial).view(np.uint8)
        median |= (votes > len(frames) // 2) * bit
    return median


def _without_objects(frame: Pixels, other: Pixels) -> Pixels:
    """`frame`, with `other` showing through wherever only `frame` has an object."""
    changed = cv2.medianBlur(differing(frame, other, _TOLERANCE), 5)
    patches = np.asarray(cv2.morphologyEx(changed, cv2.MORPH_CLOSE, _MARGIN))
    here, there = edges(softened(frame)), edges(softened(other))
    objects = [
        outline
        for outline in outlines(patches, _MIN_OBJECT_PIXELS)
        if edge_balance(outline, here, there) > _OBJECT_BALANCE
    ]
    covered = cv2.dilate(filled(objects, frame.shape), _MARGIN)
    return np.asarray(cv2.copyTo(other, covered, frame.copy()))
