"""Noticing a subject that never leaves its place in the opening, and so is learnt as scenery."""

import cv2
import numpy as np
from numpy.typing import NDArray

from vidkit.host.components import Pixels
from vidkit.jobs.motion.judging import CLOCK_SHARE
from vidkit.jobs.motion.objects import detail
from vidkit.jobs.motion.outlines import softened

_LEAST_VIEWS, _OUTLIERS = 8, 2
_SIDE = 480
# In the texture's own units, which are shares of the brightness.
_LEAST_SWING, _SWING_OVER_NOISE = 0.07, 4
_LEAST_PIXELS, _JOIN = 4, np.ones((7, 7), np.uint8)
_MOST_PLACES, _SMALL_SHARE, _LARGEST_SHARE = 3, 0.004, 0.12
# The squared step between views over the variance is 2 for chance, and near 0 for slow change.
_SLOW, _UNHURRIED = 0.5, 1.3
_ONE_STEP_SHARE = 0.6


def something_stirs(views: list[Pixels], watched: NDArray[np.uint8]) -> bool:
    """Whether texture changes in a few places only, or more slowly than leaves move."""
    if len(views) < _LEAST_VIEWS:
        return False
    while max(views[0].shape) > 2 * _SIDE:
        views = [softened(view) for view in views]
    series = np.stack([detail(cv2.cvtColor(softened(v), cv2.COLOR_RGB2GRAY)) for v in views])
    # Without each pixel's extremes, what passes once leaves no trace.
    ordered = np.sort(series, axis=0)
    low, high = ordered[_OUTLIERS], ordered[-1 - _OUTLIERS]
    swing = high - low
    swung = swing > max(_LEAST_SWING, _SWING_OVER_NOISE * float(np.median(swing)))
    swung &= cv2.resize(watched, swing.shape[::-1]) > 0
    _, labels, stats, _ = cv2.connectedComponentsWithStats(cv2.dilate(swung.view(np.uint8), _JOIN))
    sizes = np.bincount(labels[swung], minlength=len(stats))
    places = np.flatnonzero(sizes >= _LEAST_PIXELS)
    strip = CLOCK_SHARE * len(swing) + len(_JOIN) // 2
    for place in places:
        _, top, _, height, _ = stats[place]
        share = sizes[place] / swing.size
        if top + height <= strip or top >= len(swing) - strip or share > _LARGEST_SHARE:
            continue
        values = series.clip(low, high)[:, swung & (labels == place)]
        steps = np.square(np.diff(values, axis=0)).sum(axis=1)
        if steps.max() > _ONE_STEP_SHARE * steps.sum():
            continue  # A lamp, or a camera that was nudged.
        pace = steps.mean() / values.var(axis=0).sum()
        if len(places) <= _MOST_PLACES and (pace < _UNHURRIED or share < _SMALL_SHARE):
            return True
        if pace < _SLOW and share > _SMALL_SHARE / 2:
            return True
    return False
