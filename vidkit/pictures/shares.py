"""A bar that shows how a batch's sources ended."""

from collections.abc import Mapping

from PIL import Image, ImageDraw, ImageFont

from vidkit.pictures.sheet import INK, PAPER

_COLOURS = {
    "done": (86, 180, 120),
    "already done": (96, 140, 200),
    "failed": (226, 96, 84),
    "missing": (230, 180, 70),
    "crashed": (200, 110, 200),
    "hung": (170, 170, 176),
}
_WIDTH, _MARGIN, _THINNEST = 720, 12, 4


def share_bar(counts: Mapping[str, int]) -> Image.Image:
    """One failure among a million still gets a visible sliver."""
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
