"""Still pictures: contact sheets, captions, boxes and regions on frames, and a bar of shares."""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont

PAPER, INK = (32, 34, 38), (226, 228, 232)
_GAP, _CAPTION_HEIGHT = 4, 18

Polygon = Sequence[Sequence[float]]

_CROP, _WATCHED, _IGNORED = (255, 176, 32), (64, 220, 130), (255, 90, 90)
_SHADE = 130

_COLOURS = {
    "done": (86, 180, 120),
    "already done": (96, 140, 200),
    "failed": (226, 96, 84),
    "missing": (230, 180, 70),
    "crashed": (200, 110, 200),
    "hung": (170, 170, 176),
}
_WIDTH, _MARGIN, _THINNEST = 720, 12, 4


def frame_caption(index: int, seconds: float) -> str:
    return f"#{index}  {seconds:.2f} s"


def spread(count: int, most: int) -> list[int]:
    """At most `most` positions below `count`, evenly spaced, with both ends."""
    return [int(each) for each in np.linspace(0, count - 1, min(count, most)).round()]


def contact_sheet(
    frames: Sequence[NDArray[np.uint8]],
    captions: Sequence[str],
    *,
    columns: int = 8,
    cell_size: int = 128,
) -> Image.Image:
    """RGB or grey frames, each scaled to fit a square of `cell_size`."""
    cells = [fitted(frame, cell_size, fine=True) for frame in frames]
    columns = max(1, min(columns, len(cells)))
    rows = -(-len(cells) // columns)
    step_x = cell_size + _GAP
    step_y = max((cell.height for cell in cells), default=0) + _CAPTION_HEIGHT + _GAP
    sheet = Image.new("RGB", (columns * step_x + _GAP, rows * step_y + _GAP), PAPER)
    pen, font = ImageDraw.Draw(sheet), ImageFont.load_default(12)
    for place, (cell, caption) in enumerate(zip(cells, captions, strict=True)):
        left, top = _GAP + place % columns * step_x, _GAP + place // columns * step_y
        sheet.paste(cell, (left + (cell_size - cell.width) // 2, top))
        pen.text((left + cell_size / 2, top + cell.height + 3), caption, INK, font, anchor="ma")
    return sheet


def fitted(frame: NDArray[np.uint8], side: int = 640, *, fine: bool = False) -> Image.Image:
    """The frame with its longer side `side` pixels long. `fine` is slower, for tiny pictures."""
    height, width = frame.shape[:2]
    scale = side / max(height, width)
    size = max(1, round(width * scale)), max(1, round(height * scale))
    return Image.fromarray(frame).resize(size, Image.Resampling.BILINEAR, reducing_gap=1 + fine)


def text_card(text: str) -> Image.Image:
    """One line of text as a picture."""
    font = ImageFont.load_default(13)
    picture = Image.new("RGB", (int(font.getlength(text)) + 10, 22), PAPER)
    ImageDraw.Draw(picture).text((5, 5), text, INK, font)
    return picture


def stacked(pictures: Sequence[Image.Image]) -> Image.Image:
    """The pictures one above the other."""
    size = max(each.width for each in pictures), sum(each.height for each in pictures)
    sheet, top = Image.new("RGB", size, PAPER), 0
    for picture in pictures:
        sheet.paste(picture, (0, top))
        top += picture.height
    return sheet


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


def share_bar(counts: Mapping[str, int]) -> Image.Image:
    """A stacked bar of a batch's statuses. One failure in a million gets a visible sliver."""
    shown = {status: count for status, count in counts.items() if count}
    picture = Image.new("RGB", (_WIDTH, 70), PAPER)
    pen, font = ImageDraw.Draw(picture), ImageFont.load_default(13)
    room = _WIDTH - 2 * _MARGIN - _THINNEST * len(shown)
    left = key = float(_MARGIN)
    for status, count in shown.items():
        right = left + _THINNEST + room * count / sum(shown.values())
        pen.rectangle((left, _MARGIN, right - 2, 36), _COLOURS[status])
        caption = f"{count:,} {status}"
        pen.rectangle((key, 47, key + 9, 56), _COLOURS[status])
        pen.text((key + 15, 52), caption, INK, font, anchor="lm")
        left, key = right, key + 33 + font.getlength(caption)
    return picture
