"""An audit's evidence and its counts."""

import io
from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont

from vidkit.errors import VidkitError, muted_warnings
from vidkit.files import printable
from vidkit.host.components import Decoder
from vidkit.jobs.audit.alignment import Alignment
from vidkit.pictures.sheet import INK, PAPER, contact_sheet
from vidkit.sources.entry import Entry
from vidkit.video.video import Video

#: A source, its frames and its name.
Named = tuple[Entry, range, str]

_CELL, _WIDTH = 240, 736
_MOST_GAIN, _LONGEST_CAPTION = 32, 34
_BAR_STEP, _BAR_LEFT, _MARGIN = 22, 150, 10
_GOOD, _BAD = (48, 164, 108), (240, 160, 48)


def side_by_side_jpeg(
    right: NDArray[np.uint8], returned: NDArray[np.uint8], captions: tuple[str, str]
) -> bytes:
    """Two frames and, since neighbours can look the same, their difference."""
    frames, labels = [right, returned], list(captions)
    if right.shape == returned.shape:
        difference = np.abs(right.astype(np.int16) - returned).max(axis=-1)
        gain = int(np.clip(255 // max(1, np.percentile(difference, 99.5)), 1, _MOST_GAIN))
        frames.append((difference * gain).clip(0, 255).astype(np.uint8))
        labels.append("difference" + (f" x{gain}" if gain > 1 else ""))
    return _jpeg(frames, labels)


def copies_jpeg(
    one: Named, other: Named, place: Alignment, decoder: Decoder | None
) -> bytes | None:
    """The middle of what two copies share, in each; `None` if one can no longer be read."""
    middle = (max(place.start, 0) + min(place.end, 1)) / 2
    shares = middle, (middle - place.start) / (place.end - place.start)
    pictures = []
    try:
        for (entry, frames, _), share in zip((one, other), shares, strict=True):
            with muted_warnings(), Video(entry, decoder) as video:
                start, end = video.info.span_seconds(frames)
                pictures.append(video.at(start + share * (end - start)).pixels)
    except (VidkitError, IndexError):
        return None
    return _jpeg(pictures, [printable(name)[-_LONGEST_CAPTION:] for *_, name in (one, other)])


def _jpeg(frames: list[NDArray[np.uint8]], labels: list[str]) -> bytes:
    buffer = io.BytesIO()
    contact_sheet(frames, labels, cell_size=_CELL).save(buffer, "JPEG", quality=88)
    return buffer.getvalue()


def count_bars(counts: Mapping[str, int], total: int) -> Image.Image:
    """A bar for each count out of `total`; the first is the good one."""
    picture = Image.new("RGB", (_WIDTH, len(counts) * _BAR_STEP + 2 * _MARGIN), PAPER)
    pen, font = ImageDraw.Draw(picture), ImageFont.load_default(13)
    for place, (label, count) in enumerate(counts.items()):
        middle = _MARGIN + (place + 0.5) * _BAR_STEP
        right = _BAR_LEFT + (_WIDTH - _BAR_LEFT - 70) * count / max(1, total)
        pen.text((_BAR_LEFT - _MARGIN, middle), label, INK, font, anchor="rm")
        if count:
            pen.rectangle((_BAR_LEFT, middle - 7, right, middle + 7), _BAD if place else _GOOD)
        pen.text((right + 6, middle), str(count), INK, font, anchor="lm")
    return picture
