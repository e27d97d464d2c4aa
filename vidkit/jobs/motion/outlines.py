"""Telling which of two pictures holds an object: the one with edges along its outline."""

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.typing import NDArray

from vidkit.host.components import Pixels

#: Every pixel around a patch of a mask, as OpenCV's `(N, 1, 2)` points.
Outline = NDArray[np.int32]

_SQUARE = np.ones((3, 3), np.uint8)
# A clear lead for one picture's edge, which brighter light on the same texture does not give.
_EDGE_RATIO, _EDGE_MARGIN = 1.3, 4


def outlines(mask: NDArray[np.uint8], min_area: float) -> list[Outline]:
    """The outlines of the patches that enclose at least `min_area` pixels."""
    found, _ = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)
    return [each for each in map(np.asarray, found) if area(each) >= min_area]


def area(outline: Outline) -> float:
    # An outline runs through its pixels' centres, so about half of each lies outside it.
    return cv2.contourArea(outline) + len(outline) / 2


def filled(found: Sequence[Outline], shape: tuple[int, ...]) -> NDArray[np.uint8]:
    mask = np.zeros(shape[:2], np.uint8)
    cv2.drawContours(mask, found, -1, 255, cv2.FILLED)
    return mask


def softened(frame: Pixels) -> Pixels:
    """A frame at half size, without its noise and fine texture."""
    size = (frame.shape[1] + 1) // 2, (frame.shape[0] + 1) // 2
    return np.asarray(cv2.blur(cv2.resize(frame, size), (3, 3)))


def edges(soft: Pixels) -> Pixels:
    return np.asarray(cv2.morphologyEx(soft, cv2.MORPH_GRADIENT, _SQUARE))


def edge_balance(outline: Outline, these: Pixels, those: Pixels) -> float:
    """From 1 where only `these` edges follow the outline, to -1 where only `those` do."""
    x, y = outline[:, 0].T // 2
    inner = (x > 0) & (y > 0) & (x < these.shape[1] - 1) & (y < these.shape[0] - 1)
    if not inner.any():
        return 0.0
    here, there = (each[y[inner], x[inner]].max(axis=1) for each in (these, those))
    gained = here > there * _EDGE_RATIO + _EDGE_MARGIN
    lost = there > here * _EDGE_RATIO + _EDGE_MARGIN
    return float(gained.mean() - lost.mean())


def differing(first: Pixels, second: Pixels, tolerance: int) -> NDArray[np.uint8]:
    """255 where any channel differs by more than `tolerance`."""
    excess = cv2.threshold(cv2.absdiff(first, second), tolerance, 255, cv2.THRESH_BINARY)[1]
    grey = cv2.cvtColor(excess, cv2.COLOR_RGB2GRAY)
    return np.asarray(cv2.threshold(grey, 0, 255, cv2.THRESH_BINARY)[1])
