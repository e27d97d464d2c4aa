"""Contact sheets: frames in a grid, each with a caption."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont

PAPER, INK = (32, 34, 38), (226, 228, 232)
_GAP, _CAPTION_HEIGHT = 4, 18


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
    font = ImageFont.load_default(13)
    picture = Image.new("RGB", (int(font.getlength(text)) + 10, 22), PAPER)
    ImageDraw.Draw(picture).text((5, 5), text, INK, font)
    return picture


def stacked(pictures: Sequence[Image.Image]) -> Image.Image:
    size = max(each.width for each in pictures), sum(each.height for each in pictures)
    sheet, top = Image.new("RGB", size, PAPER), 0
    for picture in pictures:
        sheet.paste(picture, (0, top))
        top += picture.height
    return sheet
