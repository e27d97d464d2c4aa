"""Reading a folder's image files as frames."""

import warnings
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from PIL import Image

import vidkit
from vidkit.errors import VidkitWarning
from vidkit_builtins.decoders.images.pillow import DAMAGE, PillowReader
from vidkit_builtins.decoders.images.series import first_gap
from vidkit_builtins.decoders.window import Window

# Pillow goes by content, and hands some other formats to outside programs.
_FORMATS = ("JPEG", "PNG", "BMP", "TIFF", "WEBP", "AVIF", "PPM")


class ImagesReader(PillowReader):
    """Holds no file open between reads."""

    def __init__(self, name: str, files: Sequence[Path], fps: float, window: Window) -> None:
        super().__init__(window)
        #: Each frame's file.
        self.files = tuple(files)
        gap = first_gap([file.name for file in files])
        self.info = vidkit.VideoInfo.at_constant_rate(
            name=name,
            frame_count=len(files),
            fps=fps,
            codec=files[0].suffix[1:].lower(),
            damage=(f"Files are missing between {gap[0]} and {gap[1]}.",) if gap else (),
            **self._first_facts(name, len(files)),
        )
        with suppress(*DAMAGE), self._opened(0) as first:
            # A phone's JPEG may hold a second picture, such as a depth map.
            if first.format != "MPO" and getattr(first, "is_animated", False):
                message = (
                    f"{files[0].name} holds several frames, but {name} gives only the first of "
                    "each file. Open the files one by one to get them all."
                )
                warnings.warn(message, VidkitWarning, stacklevel=5)

    def _opened(self, index: int) -> Image.Image:
        return Image.open(self.files[index], formats=_FORMATS)

    def _name(self, index: int) -> str:
        return self.files[index].name
