"""Helpers that keep a plugin consistent with vidkit itself.

Beside the functions and `Cursor`, it has:

- `VIDEO_SUFFIXES`, `IMAGE_SUFFIXES`: the extensions, in lower case, that are found in a folder;
- `HDR_TRANSFERS`: the ITU-T H.273 codes of PQ and HLG;
- `Detection`: the type `(label, score, (left, top, right, bottom))`, with the box in pixels;
- `Normalization`: the type `(mean, std)`, each per channel, or `None` for values in [0, 1].

Example:
    >>> from pathlib import Path
    >>> from vidkit.support import VIDEO_SUFFIXES, whole
    >>> with whole(Path("endings.txt")) as made:  # It gets its name only once it is complete.
    ...     _ = made.write_text(VIDEO_SUFFIXES[0])
    >>> Path("endings.txt").read_text()
    '.mp4'
"""

from vidkit.files import printable, whole
from vidkit.host.cores import usable_cores
from vidkit.host.models import Detection, Normalization
from vidkit.sources.exif import exif_time
from vidkit.sources.suffixes import IMAGE_SUFFIXES, VIDEO_SUFFIXES
from vidkit.video.cursors import Cursor
from vidkit.video.tone import HDR_TRANSFERS, tone_mapped

__all__ = [
    "HDR_TRANSFERS",
    "IMAGE_SUFFIXES",
    "VIDEO_SUFFIXES",
    "Cursor",
    "Detection",
    "Normalization",
    "exif_time",
    "printable",
    "tone_mapped",
    "usable_cores",
    "whole",
]
