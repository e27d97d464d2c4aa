"""From a subtractor's raw mask to whole objects, without specks, shadows or ghosts."""

from functools import cache
from typing import Any, ClassVar, cast

import cv2
import numpy as np
from numpy.typing import NDArray

from vidkit.host.components import Pixels
from vidkit.jobs.motion.settings import MotionSettings

Mask = NDArray[np.uint8]
#: Every pixel around a region of a mask, as OpenCV's `(N, 1, 2)` points.
Contour = NDArray[np.int32]

# Lower values in a raw mask are only faint differences.
_SHADOW = 16
# In the median, shadow counts against foreground: the edges of a thin shadow pass for an object.
_VOTES, _MAJORITY = np.array([128] * _SHADOW + [0] * (255 - _SHADOW) + [255], np.uint8), 0.75
_SHADOW_REACH, _CASTER_SHARE = 21, 0.15
# Where more than this share of pixels has lately been specks, objects must be solid to count.
_DYNAMIC_SHARE, _SOLID_SIDE, _SOLID_SHARE = 0.035, 13, 0.55
_SPECK_RATE, _SPECK_STRIDE = 1 / 75, 4
# A region is still if fewer of its pixels change than this share of its contour's length.
_MOVING_SHARE, _CHANGE_LEVELS = 0.02, 10
# A clear lead for one picture's edge, which brighter light on the same texture does not give.
_EDGE_RATIO, _EDGE_MARGIN = 1.3, 4
_GHOST_BALANCE, _SHARP_BALANCE = 0.15, 0.45


class Cleaner:
    """Cleans the masks of one scene, in order."""

    SAVED: ClassVar[tuple[str, ...]] = (
        *("count", "specks", "dynamic", "ghosts", "scene", "usual_edges", "last_seen"),
    )

    def __init__(self, job: MotionSettings, scene: Pixels, watched: Mask) -> None:
        self._job, self._watched = job, watched
        self._min_area = watched.size * job.least_object_percent / 100
        self.count = 0
        self.specks = np.zeros(watched.shape, np.float32)
        #: Where the background keeps changing, as leaves and water do.
        self.dynamic = np.zeros_like(watched)
        #: What has been a ghost in every frame since `refresh`.
        self.ghosts = np.zeros_like(watched)
        self.scene, self.usual_edges = scene, edges(scene)
        #: Each pixel as it was when it last changed, so that slow movement adds up.
        self.last_seen = _halved(_grey(scene))

    def refresh(self, scene: Pixels) -> NDArray[np.bool_]:
        """Take the model's latest background, and return the ghosts that it should learn."""
        self.scene, self.usual_edges = scene, edges(scene)
        lasting, self.ghosts = cv2.dilate(self.ghosts, square(3)), np.full_like(self.ghosts, 255)
        return np.asarray(lasting > 0)

    def learn_specks(self, raw: Mask, objects: Mask | None = None) -> None:
        """Note where foreground comes and goes outside any object or ghost."""
        specks = _at_least(raw, 255)
        if objects is not None:
            specks &= ~np.asarray(cv2.dilate(objects, square(9)), np.uint8)
        cv2.accumulateWeighted(specks, self.specks, _SPECK_RATE)
        self.dynamic = majority(cv2.convertScaleAbs(self.specks), _SOLID_SIDE, _DYNAMIC_SHARE)

    def clean(self, frame: Pixels, raw: Mask) -> Mask:
        regions = self._regions(frame, raw)
        objects, ghosts = self._objects_and_ghosts(frame, regions)
        if cv2.hasNonZero(self.ghosts):
            self.ghosts &= filled(ghosts, raw.shape)
        mask = filled(objects, raw.shape)
        mask &= self._watched if self._job.fill_holes else regions
        if objects:
            _trim(mask, frame, self.scene)
        if self.count % _SPECK_STRIDE == 0:
            self.learn_specks(raw, filled(objects + ghosts, raw.shape))
        self.count += 1
        return mask

    def _regions(self, frame: Pixels, raw: Mask) -> Mask:
        side = self._job.smoothing_pixels | 1
        changed = majority(_at_least(raw, _SHADOW), side) & self._watched
        if not cv2.hasNonZero(changed):
            return changed
        mask = majority(cv2.LUT(raw, _VOTES), side, _MAJORITY) & changed
        if cv2.hasNonZero(mask & self.dynamic):
            mask &= ~self.dynamic | majority(_at_least(raw, 255), _SOLID_SIDE, _SOLID_SHARE)
        # Grey parts of an object pass for shadow, but a real shadow is not between its parts.
        # The border's value keeps the frame's edge from passing for such a part.
        near = np.asarray(cv2.dilate(mask, square(_SHADOW_REACH)), np.uint8)
        mask |= changed & np.asarray(
            cv2.erode(near, square(_SHADOW_REACH), borderValue=0), np.uint8
        )
        if cv2.countNonZero(changed & ~(near | self.dynamic)) > self._min_area / 2:
            mask |= changed & self._grey_objects(frame, changed & ~self.dynamic, mask)
        closed = cv2.morphologyEx(mask, cv2.MORPH_CLOSE, square(self._job.closing_pixels | 1))
        return np.asarray(closed, np.uint8) & self._watched

    def _grey_objects(self, frame: Pixels, changed: Mask, foreground: Mask) -> Mask:
        """What passes for shadow, but has a sharp edge and next to nothing that could cast it."""
        uncast = [
            contour
            for contour in contours(changed, self._min_area)
            if _count_around(contour, foreground) < _CASTER_SHARE * cv2.contourArea(contour)
        ]
        both = edges(frame) if uncast else self.usual_edges, self.usual_edges
        sharp = [each for each in uncast if edge_balance(each, *both) > _SHARP_BALANCE]
        return filled(sharp, changed.shape)

    def _objects_and_ghosts(self, frame: Pixels, regions: Mask) -> tuple[list[Contour], ...]:
        """A ghost, such as the place that a car has left, is still and has no edge around it."""
        objects: list[Contour] = []
        ghosts: list[Contour] = []
        if not (found := contours(regions, self._min_area)):
            return objects, ghosts
        grey = _halved(_grey(frame))
        moved = _at_least(cv2.absdiff(grey, self.last_seen), _CHANGE_LEVELS)
        cv2.copyTo(grey, moved, self.last_seen)
        moved &= regions[::2, ::2]
        still: list[Contour] = []
        for contour in found:
            is_moving = _count_around(contour >> 1, moved) > _MOVING_SHARE * len(contour)
            (objects if is_moving else still).append(contour)
        both = edges(frame) if still else self.usual_edges, self.usual_edges
        for contour in still:
            (objects if edge_balance(contour, *both) > _GHOST_BALANCE else ghosts).append(contour)
        return objects, ghosts


def _trim(mask: Mask, frame: Pixels, scene: Pixels) -> None:
    """Remove the rim that blur and compression add: faint, or half the contrast beside it."""
    contrast = cv2.cvtColor(cv2.absdiff(frame, scene), cv2.COLOR_RGB2GRAY)
    half = np.asarray(cv2.dilate(contrast, square(5)), np.uint8) // 2
    strong = cv2.compare(contrast, cv2.max(half, np.full_like(half, _CHANGE_LEVELS)), cv2.CMP_GE)
    cv2.bitwise_and(mask, cv2.bitwise_or(strong, cv2.erode(mask, square(3))), mask)


def contours(mask: Mask, min_area: float) -> list[Contour]:
    """The contours of the regions that enclose at least `min_area` pixels."""
    found, _ = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)
    # A contour runs through its pixels' centres, so about half of each lies outside it.
    kept = [each for each in found if cv2.contourArea(each) + len(each) / 2 + 1 >= min_area]
    return cast(list[Contour], kept)


def filled(found: list[Contour], shape: tuple[int, ...]) -> Mask:
    mask = np.zeros(shape[:2], np.uint8)
    cv2.drawContours(mask, found, -1, 255, cv2.FILLED)
    return mask


def edges(picture: Pixels) -> Pixels:
    """The strength of the edges, at half size, in whichever colour has the strongest."""
    red, green, blue = cv2.split(cv2.morphologyEx(_halved(picture), cv2.MORPH_GRADIENT, square(3)))
    return np.asarray(cv2.max(cv2.max(red, green), blue))


def edge_balance(contour: Contour, these: Pixels, those: Pixels) -> float:
    """From 1 if `these` edges are the stronger all along a contour, to -1 if `those` are."""
    x, y = contour[:, 0].T >> 1
    inner = (x > 0) & (y > 0) & (x < these.shape[1] - 1) & (y < these.shape[0] - 1)
    here, there = these[y, x][inner], those[y, x][inner]
    gained = np.count_nonzero(here > there * _EDGE_RATIO + _EDGE_MARGIN)
    lost = np.count_nonzero(there > here * _EDGE_RATIO + _EDGE_MARGIN)
    return float(gained - lost) / max(len(here), 1)


def majority(mask: NDArray[Any], side: int, share: float = 0.5) -> Mask:
    """255 where more than `share` of the square around a pixel is set. Half gives the median."""
    return _at_least(cv2.blur(mask, (side, side)), int(255 * share) + 1)


@cache
def square(side: int) -> Mask:
    return np.ones((side, side), np.uint8)


def _count_around(contour: Contour, mask: Mask) -> int:
    """How many pixels are set in a contour's bounding box."""
    left, top, width, height = cv2.boundingRect(contour)
    return cv2.countNonZero(mask[top : top + height, left : left + width])


def _at_least(levels: NDArray[Any], least: int) -> Mask:
    return np.asarray(cv2.threshold(levels, least - 1, 255, cv2.THRESH_BINARY)[1])


def _halved(picture: Pixels) -> Pixels:
    """At half size, without its noise and fine texture."""
    size = (picture.shape[1] + 1) // 2, (picture.shape[0] + 1) // 2
    return np.asarray(cv2.blur(cv2.resize(picture, size), (3, 3)))


def _grey(picture: Pixels) -> Pixels:
    return np.asarray(cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY))
