"""Reading image files as frames, with Pillow."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps

import vidkit
from vidkit.errors import DamagedFrameError, SourceError
from vidkit_builtins.decoders.images.series import first_gap
from vidkit_builtins.decoders.limits import check_frame_size

# Pillow goes by content, and hands some other formats to outside programs.
_FORMATS = ("JPEG", "PNG", "BMP", "TIFF", "WEBP", "AVIF", "PPM")


class ImagesReader(vidkit.Reader):
    """Holds no file open between reads."""

    def __init__(self, name: str, files: Sequence[Path], fps: float) -> None:
        #: Each frame's file.
        self.files = tuple(files)
        width, height = self._first_size(name)
        gap = first_gap([file.name for file in files])
        self.info = vidkit.VideoInfo.at_constant_rate(
            name=name,
            frame_count=len(files),
            fps=fps,
            height=height,
            width=width,
            codec=files[0].suffix[1:].lower(),
            damage=(f"Files are missing between {gap[0]} and {gap[1]}.",) if gap else (),
        )

    def read(self, indices: Sequence[int]) -> NDArray[np.uint8]:
        height, width = self.info.height, self.info.width
        frames = np.empty((len(indices), height, width, 3), np.uint8)
        for place, index in enumerate(indices):
            image = self._image(index).resize((width, height), Image.Resampling.BILINEAR)
            frames[place] = np.asarray(image)
        return frames

    def _first_size(self, name: str) -> tuple[int, int]:
        for index in range(len(self.files)):
            with suppress(DamagedFrameError):
                return self._image(index).size
        raise SourceError(f"None of the {len(self.files)} images in {name} decodes.")

    def _image(self, index: int) -> Image.Image:
        file = self.files[index]
        try:
            with Image.open(file, formats=_FORMATS) as image:
                check_frame_size(file.name, image.height, image.width)
                return _as_rgb(file.name, ImageOps.exif_transpose(image))
        except Image.DecompressionBombError as error:
            raise SourceError(f"{file.name} is too large. {error}") from None
        except (OSError, SyntaxError, ValueError, TypeError) as error:
            raise DamagedFrameError(
                f"Frame {index}, {file.name}, does not decode ({error}). Replace or remove it."
            ) from error


def _as_rgb(name: str, image: Image.Image) -> Image.Image:
    if image.mode.startswith(("I", "F")):
        # Pillow's own conversion clips deep grey at 255 instead of scaling it.
        grey = np.asarray(image)
        if image.mode == "F" or grey.min() < 0 or grey.max() > np.iinfo(np.uint16).max:
            raise SourceError(f"{name} has 32-bit pixels. Save the frames with 8 or 16 bits.")
        image = Image.fromarray((grey >> 8).astype(np.uint8))
    return image.convert("RGBA" if image.has_transparency_data else "RGB").convert("RGB")
