"""Telling which of two pictures holds an object: the one with edges along its outline."""

import math
from collections.abc import Sequence
from typing import Any, cast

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
    # Most outlines are specks, too short to enclose that much whatever their shape.
    shortest = math.sqrt(6 * min_area + 4) - 2 - 1e-9
    kept = [each for each in found if len(each) >= shortest and area(each) >= min_area]
    return cast(list[Outline], kept)


def area(outline: NDArray[Any]) -> float:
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
    """The strength of the edges, in whichever colour has the strongest."""
    red, green, blue = cv2.split(cv2.morphologyEx(soft, cv2.MORPH_GRADIENT, _SQUARE))
    return np.asarray(cv2.max(cv2.max(red, green), blue))


def edge_leads(these: Pixels, those: Pixels) -> NDArray[np.int8]:
    """1 where `these` edges are clearly the stronger, -1 where `those` are, and otherwise 0."""
    gained, lost = (
        first > cv2.convertScaleAbs(second, alpha=_EDGE_RATIO, beta=_EDGE_MARGIN)
        for first, second in ((these, those), (those, these))
    )
    return np.asarray(gained.view(np.int8) - lost.view(np.int8))


def edge_balance(outline: Outline, leads: NDArray[np.int8]) -> float:
    """The mean of `edge_leads` along an outline, but not along the frame's border."""
    halved = outline >> 1
    x, y = halved[:, 0, 0], halved[:, 0, 1]
    along = leads[y, x]
    left, top, width, height = cv2.boundingRect(outline)
    rows, columns = leads.shape
    if min(left, top, 2 * columns - left - width, 2 * rows - top - height) < 2:
        along = along[(x > 0) & (y > 0) & (x < columns - 1) & (y < rows - 1)]
    return sum(along.tolist()) / max(len(along), 1)


def differing(first: Pixels, second: Pixels, tolerance: int) -> NDArray[np.uint8]:
    """255 where any channel differs by more than `tolerance`."""
    excess = cv2.threshold(cv2.absdiff(first, second), tolerance, 255, cv2.THRESH_BINARY)[1]
    grey = cv2.cvtColor(excess, cv2.COLOR_RGB2GRAY)
    return np.asarray(cv2.threshold(grey, 0, 255, cv2.THRESH_BINARY)[1])
