"""For plugins: what they must do the same way as vidkit itself."""

from vidkit.files import printable, whole
from vidkit.host.cores import usable_cores
from vidkit.host.models import Detection, Normalization
from vidkit.sources.suffixes import VIDEO_SUFFIXES
from vidkit.video.cursors import Cursor

__all__ = [
    "VIDEO_SUFFIXES",
    "Cursor",
    "Detection",
    "Normalization",
    "printable",
    "usable_cores",
    "whole",
]
