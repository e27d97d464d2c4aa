"""Helpers that keep a plugin consistent with vidkit itself.

Beside the functions and `Cursor`, it has:

- `VIDEO_SUFFIXES`, `IMAGE_SUFFIXES`: the extensions, in lower case, that are found in a folder;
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

__all__ = [
    "IMAGE_SUFFIXES",
    "VIDEO_SUFFIXES",
    "Cursor",
    "Detection",
    "Normalization",
    "exif_time",
    "printable",
    "usable_cores",
    "whole",
]
