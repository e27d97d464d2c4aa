"""From a subtractor's raw mask to whole objects, and which of them are moving."""

from typing import Any, ClassVar

import cv2
import numpy as np
from numpy.typing import NDArray

from vidkit.host.components import Pixels
from vidkit.jobs.motion.objects import Blob, Look, Scene
from vidkit.jobs.motion.outlines import Outline, area, differing, filled, outlines, softened
from vidkit.jobs.motion.settings import MotionSettings

Mask = NDArray[np.uint8]

# Lower values in a raw mask are only faint differences.
_SHADOW = 16
# In the median, shadow counts against foreground: the edges of a thin shadow pass for an object.
_NEUTRAL = 85
_VOTES = np.array([_NEUTRAL] * _SHADOW + [0] * (255 - _SHADOW) + [255], np.uint8)
_SHADOW_REACH = np.ones((21, 21), np.uint8)
_GHOST_BALANCE = 0.15
_RIM_CONTRAST, _LEAST_RIM_CONTRAST, _SQUARE = 0.5, 12, np.ones((5, 5), np.uint8)

_CHANGE_TOLERANCE = 10
_MOVING_OUTLINE_SHARE = 0.02

# Where more than this share of pixels has lately been specks, objects must be solid to count.
_RESTLESS_SHARE = 0.035
_RESTLESS_MEMORY, _RESTLESS_STRIDE = 75, 4
_RESTLESS_SIDE, _LEAF_SHARE = 15, 0.01
_SOLID_SIDE, _SOLID_SHARE = 13, 0.55
_OBJECT_MARGIN = np.ones((9, 9), np.uint8)

# What is left out of the mask is still followed, from this many pixels and up to this many things.
_LEAST_TRACE_PIXELS, _MOST_BLOBS = 4, 48
# A patch of shadow with a clear outline, and next to nothing that could cast it, is an object.
_CASTER_SHARE, _GREY_OBJECT_BALANCE = 0.15, 0.45


class Cleaner:
    """Cleans the masks of one scene, in order."""

    REMEMBERED: ClassVar[tuple[str, ...]] = (
        *("count", "specks", "restless", "phantoms"),
        *("scene", "last_soft", "last_change"),
    )

    def __init__(self, job: MotionSettings, scene: Pixels, watched: Mask) -> None:
        self._job, self._watched = job, watched
        self._min_area = watched.size * job.least_object_percent / 100
        self._smoothing = job.smoothing_pixels | 1
        self._closing = np.ones([job.closing_pixels | 1] * 2, np.uint8)
        self.count = 0
        self.specks = np.zeros(watched.shape, np.float32)
        self.restless = np.zeros_like(watched)
        #: What has been no object, though the subtractor marks it, ever since `take_phantoms`.
        self.phantoms = np.zeros_like(watched)
        self.last_change, self.last_soft = softened(scene), softened(scene)
        self.scene = scene

    @property
    def scene(self) -> Pixels:
        return self._scene.pixels

    @scene.setter
    def scene(self, pixels: Pixels) -> None:
        self._scene = Scene(pixels)

    def take_phantoms(self) -> NDArray[np.bool_]:
        taken, self.phantoms = self.phantoms > 0, np.full_like(self.phantoms, 255)
        return taken

    def learn_specks(self, raw: Mask, objects: Mask | None = None) -> None:
        """Note where foreground comes and goes outside any object, as leaves and water do."""
        specks = _foreground(raw)
        if objects is not None:
            specks &= ~np.asarray(cv2.dilate(objects, _OBJECT_MARGIN), np.uint8)
        cv2.accumulateWeighted(specks, self.specks, 1 / _RESTLESS_MEMORY)
        self.restless = _dense(cv2.convertScaleAbs(self.specks), _RESTLESS_SIDE, _RESTLESS_SHARE)

    def clean(self, frame: Pixels, raw: Mask) -> tuple[Mask, list[Blob]]:
        """The objects as 255, and all that is worth following, be it in the mask or not."""
        look = Look(frame, self._scene, self.last_soft)
        self.last_soft = look.soft
        patches = self._patches(raw)
        traces = self._traces(raw, patches, look)
        found = outlines(patches, self._min_area)
        if len(found) > _MOST_BLOBS:
            found.sort(key=area, reverse=True)
        objects, phantoms, blobs = found[_MOST_BLOBS:], [], []
        found = found[:_MOST_BLOBS]
        movement = self._movement(found + traces, look.soft, raw)
        for place, (outline, moving) in enumerate(zip(found + traces, movement, strict=True)):
            solid = place < len(found)
            # The place that an object has left, and a pool of light, have no outline of their own.
            if not moving and look.balance(outline) <= _GHOST_BALANCE:
                phantoms.append(outline)
                continue
            blobs.append(blob := look.measured(outline, self.restless, solid=solid, moving=moving))
            if blob.light:
                phantoms.append(outline)
            is_leaf = blob.restless and not blob.outlined and blob.area < _LEAF_SHARE * raw.size
            is_crumb = not moving and blob.area < 2.5 * self._min_area < _LEAF_SHARE * raw.size
            if solid and not (is_leaf or is_crumb):
                objects.append(outline)
        if cv2.hasNonZero(self.phantoms):
            self.phantoms &= filled(phantoms, raw.shape)
        mask = filled(objects, raw.shape)
        mask &= self._watched if self._job.fill_holes else patches
        if objects:
            _trim(mask, frame, self.scene)
        if self.count % _RESTLESS_STRIDE == 0:
            self.learn_specks(raw, mask)
        self.count += 1
        return mask, [_tightened(blob, mask) if blob.solid else blob for blob in blobs]

    def _patches(self, raw: Mask) -> Mask:
        majority = (_NEUTRAL + 255) / 2 / 255
        mask = _dense(cv2.LUT(raw, _VOTES), self._smoothing, majority) & self._watched
        if cv2.hasNonZero(mask & self.restless):
            mask &= ~self.restless | _dense(_foreground(raw), _SOLID_SIDE, _SOLID_SHARE)
        if not cv2.hasNonZero(mask):
            return mask
        # Grey parts of an object pass for shadow, but a real shadow is not between its parts.
        # The border's value keeps the frame's edge from passing for such a part.
        between = cv2.morphologyEx(mask, cv2.MORPH_CLOSE, _SHADOW_REACH, borderValue=0)
        mask |= np.asarray(between, np.uint8) & _dense(_foreground(raw, _SHADOW), self._smoothing)
        closed = cv2.morphologyEx(mask, cv2.MORPH_CLOSE, self._closing)
        return np.asarray(closed, np.uint8) & self._watched

    def _traces(self, raw: Mask, patches: Mask, look: Look) -> list[Outline]:
        """What is too thin or too much like shadow for `patches`. Grey objects are added to it."""
        loose = _dense(_foreground(raw, least=1), 3) & self._watched
        loose &= ~self.restless | _dense(loose, self._smoothing + 2, 0.8)
        traces = []
        for outline in sorted(outlines(loose, _LEAST_TRACE_PIXELS), key=len)[-_MOST_BLOBS:]:
            left, top, width, height = cv2.boundingRect(outline)
            size = area(outline)
            solid = cv2.countNonZero(patches[top : top + height, left : left + width])
            if solid >= max(_CASTER_SHARE * size, self._min_area):
                continue
            large = size >= max(self._min_area, 0.7 * self._smoothing**2)
            if large and look.balance(outline) > _GREY_OBJECT_BALANCE:
                patches |= filled([outline], raw.shape) & loose
            elif solid < max(self._min_area, 1):
                traces.append(outline)
        return traces

    def _movement(self, found: list[Outline], soft: Pixels, raw: Mask) -> list[bool]:
        """Whether each is moving."""
        if not found:
            return []
        # Against each pixel's last change, not the last frame, so that slow movement adds up.
        changed = differing(soft, self.last_change, _CHANGE_TOLERANCE)
        cv2.copyTo(soft, changed, self.last_change)
        if not self.count:  # Nothing is known to have moved in a scene's first frame.
            return [False] * len(found)
        changed &= _foreground(raw, least=1)[::2, ::2]
        movement = []
        for outline in found:
            left, top, width, height = cv2.boundingRect(outline // 2)
            changes = cv2.countNonZero(changed[top : top + height, left : left + width])
            movement.append(changes > _MOVING_OUTLINE_SHARE * len(outline))
        return movement


def _trim(mask: Mask, frame: Pixels, scene: Pixels) -> None:
    """Remove the rim that blur and compression add: far less contrast than further in."""
    left, top, width, height = cv2.boundingRect(mask)
    if not width:
        return
    around = np.s_[max(top - 1, 0) : top + height + 1, max(left - 1, 0) : left + width + 1]
    # OpenCV is five times quicker at giving three channels than one.
    means = cv2.transform(cv2.absdiff(frame[around], scene[around]), np.full((3, 3), 1 / 3))
    contrast = cv2.extractChannel(means, 0)
    least = cv2.convertScaleAbs(cv2.dilate(contrast, _SQUARE), alpha=_RIM_CONTRAST)
    core = np.asarray(cv2.erode(mask[around], _SQUARE), np.uint8)
    mask[around] &= core | (contrast >= np.maximum(least, _LEAST_RIM_CONTRAST)) * np.uint8(255)


def _tightened(blob: Blob, mask: Mask) -> Blob:
    left, top, right, bottom = blob.box
    x, y, width, height = cv2.boundingRect(mask[top:bottom, left:right])
    box = left + x, top + y, left + x + width, top + y + height
    return blob._replace(box=box) if width else blob


def _dense(mask: NDArray[Any], side: int, share: float = 0.5) -> Mask:
    """255 where more than `share` of the square around a pixel is set. Half gives the median."""
    nearby = cv2.blur(mask, (side, side))
    return np.asarray(cv2.threshold(nearby, 255 * share, 255, cv2.THRESH_BINARY)[1])


def _foreground(raw: Mask, least: int = 255) -> Mask:
    return np.asarray(cv2.threshold(raw, least - 1, 255, cv2.THRESH_BINARY)[1])
