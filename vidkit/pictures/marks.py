"""Frames with crops and regions drawn on them."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw

from vidkit.pictures.sheet import fitted

Polygon = Sequence[Sequence[float]]

_CROP, _WATCHED, _IGNORED = (255, 176, 32), (64, 220, 130), (255, 90, 90)
_SHADE = 130


def with_boxes(frame: NDArray[np.uint8], boxes: Sequence[Sequence[float]]) -> Image.Image:
    """Outline each `(left, top, right, bottom)`, and shade what none of them holds."""
    polygons = [[(x0, y0), (x1, y0), (x1, y1), (x0, y1)] for x0, y0, x1, y1 in boxes]
    return _marked(frame, polygons, _CROP, ())


def with_regions(
    frame: NDArray[np.uint8], watch: Sequence[Polygon], ignore: Sequence[Polygon]
) -> Image.Image:
    """Outline the polygons, and shade what is ignored or not watched."""
    return _marked(frame, watch, _WATCHED, ignore)


def _marked(
    frame: NDArray[np.uint8],
    kept: Sequence[Polygon],
    kept_colour: tuple[int, int, int],
    dropped: Sequence[Polygon],
) -> Image.Image:
    picture = fitted(frame)
    scale = (picture.width - 1) / frame.shape[1], (picture.height - 1) / frame.shape[0]
    shade = Image.new("L", picture.size, _SHADE if kept else 0)
    outlines = []
    for polygons, darkness, colour in [(kept, 0, kept_colour), (dropped, _SHADE, _IGNORED)]:
        for polygon in polygons:
            corners = [(x * scale[0], y * scale[1]) for x, y in polygon]
            ImageDraw.Draw(shade).polygon(corners, darkness)
            outlines.append(([*corners, corners[0]], colour))
    picture.paste((0, 0, 0), mask=shade)
    for corners, colour in outlines:
        ImageDraw.Draw(picture).line(corners, colour, width=3, joint="curve")
    return picture
