"""What folders of images and files of several have in common: Pillow decodes each frame."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps

import vidkit
from vidkit.errors import DamagedFrameError, SourceError
from vidkit_builtins.decoders.limits import check_frame_size
from vidkit_builtins.decoders.window import Window, windowed

#: What Pillow raises on a damaged file.
DAMAGE = (OSError, SyntaxError, ValueError, TypeError, EOFError, KeyError)
_DEEP_GREY = ("I", "F")


class PillowReader(vidkit.Reader):
    def __init__(self, window: Window) -> None:
        self._window = window

    @abstractmethod
    def _opened(self, index: int) -> AbstractContextManager[Image.Image]:
        """The frame's image, not yet decoded."""

    @abstractmethod
    def _name(self, index: int) -> str:
        """The frame's file."""

    def read(self, indices: Sequence[int]) -> NDArray[np.uint8]:
        height, width = self.info.height, self.info.width
        frames = np.empty((len(indices), height, width, 3), np.uint8)
        for place, index in enumerate(indices):
            image = self._as_rgb(self._name(index), self._image(index))
            frames[place] = np.asarray(image.resize((width, height), Image.Resampling.BILINEAR))
        return frames

    def read_stored(self, indices: Sequence[int]) -> NDArray[Any]:
        size = self.info.width, self.info.height
        images = (self._image(index).resize(size, Image.Resampling.NEAREST) for index in indices)
        return np.stack(np.broadcast_arrays(*map(_stored, images)))

    def _first_facts(self, name: str, count: int) -> dict[str, Any]:
        """Fields of `VideoInfo`, from the first frame that decodes."""
        for index in range(count):
            with suppress(DamagedFrameError):
                image = self._image(index)
                self._as_rgb(self._name(index), image)
                bits = 16 if image.mode.startswith(_DEEP_GREY) else 8
                return {"height": image.height, "width": image.width, "bit_depth": bits}
        raise SourceError(f"None of the {count} images in {name} decodes.")

    def _image(self, index: int) -> Image.Image:
        name = self._name(index)
        try:
            with refusing_bombs(name), self._opened(index) as image:
                check_frame_size(name, image.height, image.width)
                return ImageOps.exif_transpose(image)
        except DAMAGE as error:
            raise DamagedFrameError(
                f"Frame {index}, {name}, does not decode ({error}). Replace or remove it."
            ) from error

    def _as_rgb(self, name: str, image: Image.Image) -> Image.Image:
        if self._window:
            return Image.fromarray(windowed(_stored(image), self._window))
        if image.mode.startswith(_DEEP_GREY):
            # Pillow's own conversion clips deep grey at 255 instead of scaling it.
            grey = np.asarray(image)
            if image.mode == "F" or grey.min() < 0 or grey.max() > np.iinfo(np.uint16).max:
                raise SourceError(
                    f"{name} has 32-bit pixels, or negative ones. Name the values for black and "
                    'white, as in vidkit.decoder("images", window=(0, 1)).'
                )
            image = Image.fromarray((grey >> 8).astype(np.uint8))
        return _without_alpha(image)


@contextmanager
def refusing_bombs(name: str) -> Iterator[None]:
    try:
        yield
    except Image.DecompressionBombError as error:
        raise SourceError(f"{name} is too large. {error}") from None


def _stored(image: Image.Image) -> NDArray[Any]:
    if not image.mode.startswith((*_DEEP_GREY, "L")) or image.mode in ("LA", "LAB"):
        return np.asarray(_without_alpha(image))
    grey = np.asarray(image)
    return grey.astype(grey.dtype.newbyteorder("="))[..., None]


def _without_alpha(image: Image.Image) -> Image.Image:
    return image.convert("RGBA" if image.has_transparency_data else "RGB").convert("RGB")
