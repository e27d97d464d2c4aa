"""Pictures one above the other, each under a title."""

from collections.abc import Sequence

from PIL import Image, ImageDraw, ImageFont

from vidkit.pictures.sheet import INK, PAPER

_MARGIN, _TITLE_HEIGHT = 5, 22


def titled_stack(parts: Sequence[tuple[str, Image.Image]]) -> Image.Image:
    font = ImageFont.load_default(13)
    width = max(max(part.width, int(font.getlength(title)) + 2 * _MARGIN) for title, part in parts)
    stack = Image.new("RGB", (width, sum(_TITLE_HEIGHT + part.height for _, part in parts)), PAPER)
    pen, top = ImageDraw.Draw(stack), 0
    for title, part in parts:
        pen.text((_MARGIN, top + _MARGIN), title, INK, font)
        stack.paste(part, (0, top + _TITLE_HEIGHT))
        top += _TITLE_HEIGHT + part.height
    return stack
