"""The empty scene, pieced together from a video's opening even if it is never empty."""

import cv2
import numpy as np

from vidkit.host.components import Pixels
from vidkit.host.info import VideoInfo
from vidkit.jobs.motion.change import median
from vidkit.jobs.motion.cleanup import Mask, contours, edge_balance, edges, filled, majority, square
from vidkit.jobs.motion.lighting import Lighting
from vidkit.jobs.motion.reading import Excerpt
from vidkit.pictures.sheet import spread

SAMPLE_COUNT = 24
_TOLERANCE = 14
_MIN_OBJECT_PIXELS = 60
_OBJECT_BALANCE = 0.2
_MARGIN = square(7)
# What fewer of the samples show is a date card, a dark start or a close subject, not the scene.
_SCENE_SHARE = 0.25


def opening_indices(info: VideoInfo, stretch: range, seconds: float) -> list[int]:
    """The frames to study: spread over that time, or over more if it holds too few."""
    stop = int(np.searchsorted(info.seconds, info.seconds[stretch.start] + seconds))
    count = min(max(SAMPLE_COUNT, stop - stretch.start), len(stretch))
    return [stretch.start + each for each in spread(count, SAMPLE_COUNT)]


def evened_views(samples: Excerpt, ignored: Mask) -> tuple[list[Pixels], Pixels]:
    """The samples that show the first scene that lasts, in its usual light, and its overview."""
    overviews: list[Pixels] = []
    for candidate in samples.overviews:
        lighting = Lighting(candidate, ignored)
        alike = [each for each in samples.overviews if lighting.matched(each, each) is not None]
        overviews = max(overviews, alike, key=len)
        if len(overviews) > _SCENE_SHARE * len(samples.overviews):
            break
    lighting = Lighting(sorted(overviews, key=np.sum)[len(overviews) // 2], ignored)
    views, overviews = (
        [view for view in map(lighting.matched, each, samples.overviews) if view is not None]
        for each in (samples.frames, samples.overviews)
    )
    return views, median(overviews)


def empty_views(views: list[Pixels]) -> tuple[Pixels, list[Pixels]]:
    """The scene, and its views with their objects painted out.

    What is left in the views, such as noise and leaves, is what a model should get used to.
    """
    scene = median(views)
    view_edges = [edges(view) for view in views]
    # A median blurs what sways, so against its own edges every leaf would be an object.
    usual_edges = median(view_edges)
    # The median holds whatever stayed for more than half of the time; either end may not.
    for end in (0, -1):
        stayed = _objects(scene, views[end], edges(scene), view_edges[end])
        cv2.copyTo(views[end], stayed, scene)
        cv2.copyTo(view_edges[end], stayed[::2, ::2], usual_edges)
    return scene, [
        np.asarray(cv2.copyTo(scene, _objects(view, scene, own, usual_edges), view.copy()))
        for view, own in zip(views, view_edges, strict=True)
    ]


def _objects(frame: Pixels, other: Pixels, here: Pixels, there: Pixels) -> Mask:
    """255 on and around what `frame` (with edges `here`) has and `other` (`there`) lacks."""
    excess = cv2.threshold(cv2.absdiff(frame, other), _TOLERANCE, 255, cv2.THRESH_BINARY)[1]
    changed = majority((cv2.cvtColor(excess, cv2.COLOR_RGB2GRAY) > 0) * np.uint8(255), 5)
    regions = np.asarray(cv2.morphologyEx(changed, cv2.MORPH_CLOSE, _MARGIN), np.uint8)
    found = contours(regions, _MIN_OBJECT_PIXELS)
    objects = [each for each in found if edge_balance(each, here, there) > _OBJECT_BALANCE]
    return np.asarray(cv2.dilate(filled(objects, frame.shape), _MARGIN))
