"""For plugins: what they must do the same way as vidkit itself."""

from vidkit.files import printable, whole
from vidkit.host.cores import usable_cores
from vidkit.host.models import Normalization
from vidkit.sources.suffixes import VIDEO_SUFFIXES
from vidkit.video.cursors import Cursor

__all__ = ["VIDEO_SUFFIXES", "Cursor", "Normalization", "printable", "usable_cores", "whole"]
