"""Where to look and where not to: polygons as people type them, and mask images."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import numpy as np
import yaml
from numpy.typing import NDArray
from pydantic import BeforeValidator

from vidkit.errors import OptionError, SourceError
from vidkit.files import existing_path
from vidkit.host.options import ADDS_UP
from vidkit.host.typed_yaml import load_yaml

if TYPE_CHECKING:
    from PIL.Image import Image

Polygon = tuple[tuple[float, float], ...]
#: Width and height.
Size = tuple[int, int]
#: Left, top, right and bottom; the last two are just outside.
Box = tuple[int, int, int, int]

_MAX_COORDINATE = 100_000
_ASPECT_TOLERANCE = 0.02
_SUBPIXEL_BITS = 4
_FORMS = (
    "Give a box [left, top, right, bottom], a polygon [[x, y], [x, y], [x, y], ...], or a list "
    "of those, in the source's pixels. A mask image goes in watch_image or ignore_image"
)


def _polygons(regions: Any) -> tuple[Polygon, ...]:
    if regions is None:
        return ()
    if isinstance(regions, str):
        regions = _parsed(regions)
    if not isinstance(regions, Sequence | np.ndarray):
        raise ValueError(_FORMS)
    if (only := _polygon(regions)) is not None:
        return (only,)
    polygons = tuple(filter(None, map(_polygon, regions)))
    if len(polygons) < len(regions):
        raise ValueError(_FORMS)
    return polygons


def _parsed(text: str) -> Any:
    if "*" in text:  # YAML's aliases let a few characters stand for gigabytes.
        raise ValueError(_FORMS)
    # Round brackets and no outer brackets, as in "(0, 0), (9, 0), (0, 9)", are taken too.
    try:
        items = load_yaml(f"[{text.translate(str.maketrans('()', '[]'))}]")
    except (yaml.YAMLError, RecursionError):
        raise ValueError(_FORMS) from None
    return items[0] if len(items) == 1 else items


def _polygon(shape: Any) -> Polygon | None:
    try:
        points = np.array(shape, np.float64)
    except (TypeError, ValueError, OverflowError):
        return None
    if points.shape == (4,):
        left, top, right, bottom = points
        if np.isfinite(points).all() and (left >= right or top >= bottom):
            raise ValueError("A box is [left, top, right, bottom], not a corner and a size")
        points = np.array([(left, top), (right, top), (right, bottom), (left, bottom)])
    if points.shape[1:] != (2,) or len(points) < 3:
        return None
    if not (np.abs(points) <= _MAX_COORDINATE).all():
        raise ValueError(f"Coordinates must be numbers within {_MAX_COORDINATE:,} of the corner")
    if np.linalg.matrix_rank(points - points[0]) < 2:
        raise ValueError("A polygon whose corners lie on one line has no area")
    return tuple((x, y) for x, y in points.tolist())


Polygons = Annotated[tuple[Polygon, ...], BeforeValidator(_polygons), ADDS_UP]


def region_map(
    option: str, polygons: Sequence[Polygon], image: Path | None, source_size: Size, size: Size
) -> NDArray[np.uint8]:
    """255 inside the polygons and where the image is white, at the analysed `size`."""
    import cv2

    region = np.zeros(size[::-1], np.uint8)
    if image is not None:
        region |= _read_image(f"{option}_image", image, source_size, size)
    for polygon in polygons:
        points = np.array(polygon)
        outside = (points.min(axis=0) >= source_size).any() or (points.max(axis=0) <= 0).any()
        if outside or (np.abs(points) <= 1).all():
            fault = "lies outside the frame" if outside else "looks like fractions of the frame"
            raise OptionError(
                f"{option} has the polygon {points.tolist()}, which {fault}. "
                f"Give pixels of the {source_size[0]}x{source_size[1]} source.",
                option=option,
            )
        # Coordinates run along pixels' edges, and OpenCV's through their centres.
        centres = points * size / source_size - 0.5
        inward = np.sign(centres.mean(axis=0) - centres) / (1 << _SUBPIXEL_BITS)
        fixed = ((centres + inward) * (1 << _SUBPIXEL_BITS)).round().astype(np.int32)
        cv2.fillPoly(region, [fixed], 255, cv2.LINE_8, _SUBPIXEL_BITS)
    return region


def watched_box(polygons: Sequence[Polygon], image: Path | None, size: Size) -> Box:
    """Around all that is watched in a frame of that size."""
    import cv2

    if not (polygons or image):
        return 0, 0, *size
    left, top, width, height = cv2.boundingRect(region_map("watch", polygons, image, size, size))
    return left, top, left + width, top + height


def painted_image(option: str, path: Path) -> "Image":
    """A mask image in grey, black where it is transparent."""
    from PIL import Image

    try:
        with Image.open(existing_path(path)) as image:
            grey, alpha = image.convert("RGBA").convert("LA").split()
    except (OSError, SourceError, Image.DecompressionBombError) as error:
        raise OptionError(f"{option} cannot be read as an image: {error}", option=option) from error
    return Image.composite(grey, Image.new("L", grey.size), alpha)


def _read_image(option: str, path: Path, source_size: Size, size: Size) -> NDArray[np.uint8]:
    from PIL.Image import Resampling

    grey = painted_image(option, path)
    width, height = source_size
    if abs(grey.width * height / (grey.height * width) - 1) > _ASPECT_TOLERANCE:
        raise OptionError(
            f"{option} is {grey.width}x{grey.height}, another shape than the {width}x{height} "
            "video. Paint it over a frame, or over background.png.",
            option=option,
        )
    levels = np.asarray(grey.resize(size, Resampling.NEAREST))
    # Half of the brightest value, so that masks of 0 and 1, or painted in a colour, work too.
    white = levels > levels.max() // 2
    if not white.any():
        raise OptionError(f"{option} is all black. Paint the region white.", option=option)
    return np.where(white, 255, 0).astype(np.uint8)
