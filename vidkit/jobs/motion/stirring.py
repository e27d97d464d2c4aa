"""Noticing a subject that the masks lack: learnt as scenery, or lost in the leeway for leaves.

Over some seconds, its texture changes more slowly than weather does, or alone in a calm place.
A bough that drifts as slowly cannot be told from it, and counts too.
"""

from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from vidkit.host.components import Pixels
from vidkit.jobs.motion.judging import CLOCK_SHARE
from vidkit.jobs.motion.objects import detail
from vidkit.jobs.motion.outlines import softened

Floats = NDArray[np.float32]

_LEAST_VIEWS, _OUTLIERS = 8, 2
_SIDE = 480
_GRID, _AGREEING_SHARE, _SHAKE_OVER_SCATTER = np.linspace(0.1, 0.9, 5, dtype=np.float32), 0.9, 2
# In the texture's own units, which are shares of the brightness.
_LEAST_SWING, _SWING_OVER_NOISE, _FADING_SHARE = 0.06, 3, 0.5
_LEAST_PIXELS, _LEAST_SLOW_PIXELS, _JOIN = 4, 20, np.ones((7, 7), np.uint8)
_MOST_PLACES, _FEW_SHARE = 3, 0.9
_LEAF_SHARE, _BOUGH_SHARE, _BUSH_SHARE = 0.004, 0.02, 0.1
_SURROUNDINGS, _SWING_OVER_SURROUNDINGS = 8, 2.5
# The pace is the squared step between views over the variance: 2 for chance, near 0 if slow.
_SLOW, _PACE_OVER_USUAL, _PACE_SQUARE = 0.7, 0.45, (5, 5)
_ONE_STEP_SHARE = 0.6
_LEAST_BUSH_SIDE, _BODY_OVER_TEXTURE = 16, 0.7


class _Place(NamedTuple):
    pixels: int
    left: int
    top: int
    width: int
    height: int

    def box(self, margin: int = 0) -> tuple[slice, slice]:
        rows = slice(max(self.top - margin, 0), self.top + self.height + margin)
        return rows, slice(max(self.left - margin, 0), self.left + self.width + margin)


def something_stirs(views: list[Pixels], watched: NDArray[np.uint8]) -> bool:
    if len(views) < _LEAST_VIEWS:
        return False
    while max(views[0].shape) > 2 * _SIDE:
        views = [softened(view) for view in views]
    greys = np.array([cv2.cvtColor(softened(view), cv2.COLOR_RGB2GRAY) for view in views], np.uint8)
    greys = _steadied(greys)
    series = np.stack([detail(grey) for grey in greys])
    # Without each pixel's extremes, what passes once leaves no trace.
    ordered = np.sort(series, axis=0)
    low, high = ordered[_OUTLIERS], ordered[-1 - _OUTLIERS]
    noise = float(np.quantile((high - low)[::4, ::4], 0.1))
    swing = (high - low) * (cv2.resize(watched, low.shape[::-1]) > 0)
    # Mist and shade only make a texture fainter.
    swung = swing > np.maximum(_LEAST_SWING, _FADING_SHARE * np.maximum(high, -low))
    if np.count_nonzero(swung) < _LEAST_PIXELS:
        return False
    series = series.clip(low, high)
    steps = np.square(np.diff(series, axis=0))
    stepping, varying = (cv2.blur(a, _PACE_SQUARE) for a in (steps.mean(0), series.var(0)))
    pace = stepping / (varying + 1e-9)
    slow = pace < max(_SLOW, _PACE_OVER_USUAL * float(np.median(pace[swung])))
    if any(place.pixels >= _LEAST_SLOW_PIXELS for place in _places(swung & slow, steps)):
        return True
    places = _without_plants(_places(swung & (swing > _SWING_OVER_NOISE * noise), steps), swing)
    largest = sorted(places)[-_MOST_PLACES:]
    few = sum(each.pixels for each in largest) > _FEW_SHARE * sum(each.pixels for each in places)
    return few and any(_stands_out(each, swing) and _has_body(each, greys) for each in largest)


def _steadied(greys: Pixels) -> Pixels:
    """Without the camera's shake: what nearly all of a grid has moved since the first view."""
    size = greys.shape[:0:-1]
    grid = np.stack(np.meshgrid(_GRID * size[0], _GRID * size[1]), axis=-1).reshape(-1, 2)
    steadied = greys.copy()
    for grey, target in zip(greys[1:], steadied[1:], strict=True):
        found = cv2.calcOpticalFlowPyrLK(greys[0], grey, grid, grid.copy(), maxLevel=0)[0]
        shift = np.median(found - grid, axis=0)
        # Wind and changing light seem to move the points too, but each in its own way.
        scatter = np.quantile(np.linalg.norm(found - grid - shift, axis=1), _AGREEING_SHARE)
        if np.linalg.norm(shift) > _SHAKE_OVER_SCATTER * scatter:
            back = np.column_stack([np.eye(2), -shift])
            target[:] = cv2.warpAffine(grey, back, size, borderMode=cv2.BORDER_REPLICATE)
    return steadied


def _places(swung: NDArray[np.bool_], steps: Floats) -> list[_Place]:
    _, labels, stats, _ = cv2.connectedComponentsWithStats(cv2.dilate(swung.view(np.uint8), _JOIN))
    labels, steps = labels[swung], steps[:, swung]
    sizes = np.bincount(labels, minlength=len(stats))
    change = np.array([np.bincount(labels, each, len(stats)) for each in steps])
    # A lamp, or a camera that was nudged.
    at_once = change.max(axis=0) > _ONE_STEP_SHARE * change.sum(axis=0)
    strip, tops = CLOCK_SHARE * len(swung) + len(_JOIN) // 2, stats[:, cv2.CC_STAT_TOP]
    is_clock = (tops + stats[:, cv2.CC_STAT_HEIGHT] <= strip) | (tops >= len(swung) - strip)
    rows = np.column_stack([sizes, stats[:, :4]])[(sizes >= _LEAST_PIXELS) & ~at_once & ~is_clock]
    return [_Place(*row) for row in rows.tolist()]


def _without_plants(places: list[_Place], swing: Floats) -> list[_Place]:
    if not any(_is_plant(place, swing) for place in places):
        return places
    # A plant has stray leaves and tufts beside it.
    return [
        place
        for place in places
        if place.pixels > _LEAF_SHARE * swing.size
        and place.top + place.height < len(swing)
        and not _is_plant(place, swing)
    ]


def _is_plant(place: _Place, swing: Floats) -> bool:
    """Whether it hangs or leans into the view, or spreads across it as grass and water do."""
    share, columns = place.pixels / swing.size, swing.shape[1]
    leans = place.left == 0 or place.left + place.width == columns
    least = _LEAF_SHARE if place.top == 0 or place.width > columns / 2 else _BUSH_SHARE
    return share > (min(least, _BOUGH_SHARE) if leans else least)


def _stands_out(place: _Place, swing: Floats) -> bool:
    """Whether all around it is far calmer, as it is not around the worst of some noise."""
    around = np.zeros(swing.shape, np.bool_)
    around[place.box(_SURROUNDINGS)], around[place.box()] = True, False
    usual = np.quantile(swing[around], 0.95) if around.any() else 0
    return bool(swing[place.box()].max() > _SWING_OVER_SURROUNDINGS * usual)


def _has_body(place: _Place, greys: Pixels) -> bool:
    """Whether whole patches get lighter and darker. In a bush, only the texture shifts."""
    if min(place.width, place.height) < _LEAST_BUSH_SIDE:
        return True
    parts = greys[:, *place.box()]
    textures = np.stack([detail(part) for part in parts])
    bodies = np.log(parts + np.float32(16)) - textures
    body, texture = (np.quantile(each.std(axis=0), 0.95) for each in (bodies, textures))
    return bool(body > _BODY_OVER_TEXTURE * texture)
