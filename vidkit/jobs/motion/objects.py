"""What is measured of each thing in a frame, to tell subjects from leaves, weather and light."""

from functools import cached_property
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from vidkit.host.components import Pixels
from vidkit.jobs.motion.outlines import Outline, area, edge_balance, edge_leads, edges, softened
from vidkit.jobs.motion.regions import Box

_OUTLINED_BALANCE = 0.25
_RESTLESS_SHARE = 0.4
_GLARE_LUMA, _STREAK_ELONGATION = 205, 4
_LEAST_LIGHT_SHARE, _SAME_TEXTURE, _SHARP_STEP, _SHARP_SHARE = 0.005, 0.55, 20, 0.002
_SUNLIT_TEXTURE = 0.9
# How far leaves swing, and how much their shades vary.
_SWING, _SHADE_TOLERANCE = np.ones((11, 11), np.uint8), np.full(4, 8.0)


class Blob(NamedTuple):
    """One connected patch of one frame, in analysed pixels."""

    box: Box
    area: float
    #: In the mask. The others were left out of it as too small, or as shadow.
    solid: bool
    moving: bool
    #: It has edges around it that the scene lacks.
    outlined: bool
    #: It lies where leaves or water keep changing.
    restless: bool
    brighter: bool
    #: Brighter, and glaring or drawn out to a streak, as rain and insects are in a lamp.
    glint: bool
    #: The scene's texture shows through it, and nothing in it moves sharply.
    light: bool
    #: The share of it in colours that the scene has nowhere near, as a swinging leaf is not.
    novelty: float


class Scene:
    """The background, as objects are compared with it."""

    def __init__(self, pixels: Pixels) -> None:
        soft = softened(pixels)
        self.pixels, self.edges, self.grey = pixels, edges(soft), _grey(soft)
        self.darkest = cv2.subtract(cv2.erode(pixels, _SWING), _SHADE_TOLERANCE)
        self.brightest = cv2.add(cv2.dilate(pixels, _SWING), _SHADE_TOLERANCE)


class Look:
    """One frame beside the scene. What only some frames need is worked out on demand."""

    def __init__(self, frame: Pixels, scene: Scene, before: Pixels) -> None:
        self.frame, self.soft, self._scene, self._before = frame, softened(frame), scene, before

    @cached_property
    def _leads(self) -> NDArray[np.int8]:
        return edge_leads(edges(self.soft), self._scene.edges)

    @cached_property
    def _grey(self) -> Pixels:
        return _grey(self.soft)

    def balance(self, outline: Outline) -> float:
        return edge_balance(outline, self._leads)

    def measured(
        self, outline: Outline, restless: NDArray[np.uint8], *, solid: bool, moving: bool
    ) -> Blob:
        left, top, width, height = cv2.boundingRect(outline)
        right, bottom, size = left + width, top + height, area(outline)
        halved = np.s_[top // 2 : (bottom + 1) // 2, left // 2 : (right + 1) // 2]
        outlined = self.balance(outline) > _OUTLINED_BALANCE
        brighter = cv2.sumElems(self._grey[halved])[0] > cv2.sumElems(self._scene.grey[halved])[0]
        large = size > _LEAST_LIGHT_SHARE * restless.size
        # Sunlight strengthens the scene's own edges, which passes for an outline.
        least = _SUNLIT_TEXTURE if outlined else _SAME_TEXTURE
        light = large and (brighter or not outlined) and self._is_light(outline, halved, least)
        box, scene = np.s_[top:bottom, left:right], self._scene
        stirred = cv2.countNonZero(restless[box])
        familiar = cv2.inRange(self.frame[box], scene.darkest[box], scene.brightest[box])
        return Blob(
            box=(left, top, right, bottom),
            area=size,
            solid=solid,
            moving=moving,
            outlined=outlined and not light,
            restless=stirred > _RESTLESS_SHARE * width * height,
            brighter=brighter,
            glint=brighter and _glints(outline, self.frame[box]),
            light=light,
            novelty=min(1, (familiar.size - cv2.countNonZero(familiar)) / size),
        )

    def _is_light(self, outline: Outline, halved: tuple[slice, slice], least: float) -> bool:
        inside = np.zeros(self._grey.shape, np.uint8)
        cv2.drawContours(inside, [outline // 2], -1, 1, cv2.FILLED)
        within = inside[halved].view(np.bool_)
        steps = cv2.absdiff(self._grey[halved], _grey(self._before[halved]))[within]
        if np.count_nonzero(steps > _SHARP_STEP) > _SHARP_SHARE * len(steps):
            return False
        here, there = (detail(each[halved])[within] for each in (self._grey, self._scene.grey))
        return likeness(here, there) > least


def detail(grey: NDArray[Any]) -> NDArray[np.float32]:
    """A picture's texture, which stays the same in brighter or dimmer light."""
    level = cv2.log(np.add(grey, 16, dtype=np.float32))
    return np.asarray(level - cv2.blur(level, (5, 5)))


def likeness(first: NDArray[np.float32], second: NDArray[np.float32]) -> float:
    """The correlation of two textures."""
    energy = np.sqrt((first * first).sum() * (second * second).sum())
    return float((first * second).sum() / (energy + 1e-9))


def _glints(outline: Outline, pixels: Pixels) -> bool:
    narrow, long = sorted(cv2.minAreaRect(outline)[1])
    return long > _STREAK_ELONGATION * narrow or int(_grey(pixels).max()) > _GLARE_LUMA


def _grey(pixels: Pixels) -> Pixels:
    return np.asarray(cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY))
