"""From a subtractor's raw mask to whole objects, and which of them are moving."""

from typing import Any, ClassVar

import cv2
import numpy as np
from numpy.typing import NDArray

from vidkit.host.components import Pixels
from vidkit.jobs.motion.outlines import (
    Outline,
    differing,
    edge_balance,
    edges,
    filled,
    outlines,
    softened,
)
from vidkit.jobs.motion.settings import MotionSettings

Mask = NDArray[np.uint8]
#: Left, top, right and bottom; the last two are just outside.
Box = tuple[int, int, int, int]

_SHADOW_REACH = np.ones((21, 21), np.uint8)
_GHOST_BALANCE = 0.15

_CHANGE_TOLERANCE = 10
_MOVING_OUTLINE_SHARE = 0.02

# Where more than this share of pixels has lately been specks, objects must be solid to count.
_RESTLESS_SHARE = 0.015
_RESTLESS_MEMORY, _RESTLESS_STRIDE = 75, 4
_RESTLESS_SIDE = 15
_SOLID_SIDE, _SOLID_SHARE = 13, 0.55
_OBJECT_MARGIN = np.ones((9, 9), np.uint8)


class Cleaner:
    """Cleans the masks of one scene, in order."""

    REMEMBERED: ClassVar[tuple[str, ...]] = (
        "count",
        "specks",
        "restless",
        "scene_edges",
        "last_change",
    )

    def __init__(self, job: MotionSettings, scene: Pixels, watched: Mask) -> None:
        self._job, self._watched = job, watched
        self._min_area = watched.size * job.min_object_percent / 100
        self._smoothing = job.smoothing_pixels | 1
        self._closing = np.ones([job.closing_pixels | 1] * 2, np.uint8)
        self.count = 0
        self.specks = np.zeros(watched.shape, np.float32)
        self.restless = np.zeros_like(watched)
        self.last_change = softened(scene)
        self.see_scene(scene)

    def see_scene(self, scene: Pixels) -> None:
        self.scene_edges = edges(softened(scene))

    def learn_specks(self, raw: Mask, objects: Mask | None = None) -> None:
        """Note where foreground comes and goes outside any object, as leaves and water do."""
        specks = _foreground(raw)
        if objects is not None:
            specks &= ~np.asarray(cv2.dilate(objects, _OBJECT_MARGIN), np.uint8)
        cv2.accumulateWeighted(specks, self.specks, 1 / _RESTLESS_MEMORY)
        self.restless = _dense(cv2.convertScaleAbs(self.specks), _RESTLESS_SIDE, _RESTLESS_SHARE)

    def clean(self, frame: Pixels, raw: Mask) -> tuple[Mask, Box | None]:
        """The objects as 255, and the box around those that are moving."""
        patches = self._patches(raw)
        moving, still = self._by_movement(outlines(patches, self._min_area), frame, patches)
        if still:
            # The place that an object has left, and a pool of light, have no outline of their own.
            here = edges(softened(frame))
            still = [o for o in still if edge_balance(o, here, self.scene_edges) > _GHOST_BALANCE]
        mask = filled(moving + still, raw.shape)
        mask &= self._watched if self._job.fill_holes else patches
        if self.count % _RESTLESS_STRIDE == 0:
            self.learn_specks(raw, mask)
        self.count += 1
        if not moving:
            return mask, None
        left, top, width, height = cv2.boundingRect(np.concatenate(moving))
        return mask, (left, top, left + width, top + height)

    def _patches(self, raw: Mask) -> Mask:
        foreground = _foreground(raw)
        mask = _dense(foreground, self._smoothing) & self._watched
        if cv2.hasNonZero(mask & self.restless):
            mask &= ~self.restless | _dense(foreground, _SOLID_SIDE, _SOLID_SHARE)
        if not cv2.hasNonZero(mask):
            return mask
        # Grey parts of an object pass for shadow, but a real shadow is not between its parts.
        # The border's value keeps the frame's edge from passing for such a part.
        between = cv2.morphologyEx(mask, cv2.MORPH_CLOSE, _SHADOW_REACH, borderValue=0)
        mask |= np.asarray(between, np.uint8) & _dense(_foreground(raw, least=1), self._smoothing)
        closed = cv2.morphologyEx(mask, cv2.MORPH_CLOSE, self._closing)
        return np.asarray(closed, np.uint8) & self._watched

    def _by_movement(
        self, found: list[Outline], frame: Pixels, patches: Mask
    ) -> tuple[list[Outline], list[Outline]]:
        """The outlines of the objects that are moving, and of those that are still."""
        moving: list[Outline] = []
        still: list[Outline] = []
        if not found:
            return moving, still
        # Against each pixel's last change, not the last frame, so that slow movement adds up.
        soft = softened(frame)
        changed = differing(soft, self.last_change, _CHANGE_TOLERANCE)
        cv2.copyTo(soft, changed, self.last_change)
        changed &= patches[::2, ::2]
        for outline in found:
            left, top, width, height = cv2.boundingRect(outline // 2)
            changes = np.count_nonzero(changed[top : top + height, left : left + width])
            (moving if changes > _MOVING_OUTLINE_SHARE * len(outline) else still).append(outline)
        return moving, still


def _dense(mask: NDArray[Any], side: int, share: float = 0.5) -> Mask:
    """255 where more than `share` of the square around a pixel is set. Half gives the median."""
    nearby = cv2.blur(mask, (side, side))
    return np.asarray(cv2.threshold(nearby, 255 * share, 255, cv2.THRESH_BINARY)[1])


def _foreground(raw: Mask, least: int = 255) -> Mask:
    return np.asarray(cv2.threshold(raw, least - 1, 255, cv2.THRESH_BINARY)[1])
