"""What a player makes of stored frames: the clean aperture, square pixels and SDR."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from vidkit.host.components import Decoder, Pixels
from vidkit.host.info import VideoInfo
from vidkit.video.tone import HDR_TRANSFERS, tone_mapped

# Scaling to even sides leaves aspects such as 1280:1281, which nobody sees.
_SQUARE_TOLERANCE = 0.01
# Video reaches 3, and scans a little more. A header that claims more is wrong.
_MOST_STRETCH = 8
_MOST_PIXELS = 8192 * 8192


@dataclass(frozen=True, eq=False)
class Display:
    """Takes a decoder's frames, and places in them, to what a player shows."""

    stored: VideoInfo
    #: Describes the result. Its `hdr`, `crop` and `pixel_aspect` are what could not be applied.
    shown: VideoInfo
    #: `(left, top, width, height)` of the stored frame.
    aperture: tuple[int, int, int, int]
    #: The transfer and the primaries to tone-map from.
    colours: tuple[int, int] | None = None

    @classmethod
    def of(cls, info: VideoInfo, decoder: Decoder, *, as_stored: bool) -> Self:
        """For the frames that `decoder` gives. With `as_stored` it changes nothing."""
        shown, aperture, colours = info, (0, 0, info.width, info.height), None
        if as_stored:
            return cls(info, shown, aperture)
        # A pack records neither how far it was shrunk, nor whether it was tone-mapped.
        is_packed = decoder.name == "pack"
        if info.crop and not is_packed:
            if info.crop[2:] != aperture[2:]:  # Or else the decoder has cut it out.
                aperture = info.crop
            shown = replace(shown, crop=None, width=aperture[2], height=aperture[3])
        if info.hdr and decoder.tone_mapping() == decoder:
            shown = replace(shown, hdr=False)
        elif info.hdr and not is_packed and info.header.get("color_transfer") in HDR_TRANSFERS:
            colours = info.header["color_transfer"], info.header.get("color_primaries", 0)
            shown = replace(shown, hdr=False)
        aspect = info.pixel_aspect
        if not _is_square(info) and 1 / _MOST_STRETCH <= aspect <= _MOST_STRETCH:
            # One side grows, so that no detail is lost, whichever way the frame was turned.
            width = round(shown.width * max(aspect, 1))
            height = round(shown.height / min(aspect, 1))
            if width * height <= _MOST_PIXELS:
                shown = replace(shown, pixel_aspect=1.0, width=width, height=height)
        return cls(info, shown, aperture, colours)

    @cached_property
    def is_plain(self) -> bool:
        """Whether frames pass through unchanged."""
        sizes = {self.aperture[2:], *((e.width, e.height) for e in (self.stored, self.shown))}
        return len(sizes) == 1 and not self.colours

    def shortfall(self) -> str | None:
        """Why the result is not what a player shows, with the remedy."""
        info = self.shown
        if info.hdr or info.crop:
            return (
                f"Frames are not {'tone-mapped' if info.hdr else 'cropped'} as players do it, "
                "since they were packed as stored or their decoder states too little. Read or "
                "pack the original with the pyav decoder, or set as_stored."
            )
        if not _is_square(info):
            return (
                f"{info.name} states a pixel aspect of {info.pixel_aspect:.4g}, which is too "
                "extreme to apply, so it is ignored. Correct the file, or set as_stored."
            )
        return None

    def __call__(self, pixels: Pixels, box: Sequence[int] | None = None) -> Pixels:
        """Tone-map a stored frame, and give it its `shaped` form."""
        return self.shaped(tone_mapped(pixels, *self.colours) if self.colours else pixels, box)

    def shaped(self, picture: NDArray[Any], box: Sequence[int] | None = None) -> NDArray[Any]:
        """Crop and stretch a frame, a uint8 mask or a heat map. A reduced one stays as reduced.

        `box` is the `(left, top, right, bottom)` that it covers, if not the whole stored frame.
        """
        if self.is_plain:
            return picture
        import cv2

        corner, far = np.reshape(box or (0, 0, self.stored.width, self.stored.height), (2, 2))
        start = np.clip(self.aperture[:2], corner, far - 1)
        sides = np.add(self.aperture[:2], self.aperture[2:]).clip(start + 1, far) - start
        scale = picture.shape[1::-1] / (far - corner)
        left, top = ((start - corner) * scale).astype(int)
        width, height = _whole(sides * scale)
        size = _whole(sides * scale.max() * self._stretch)
        return cv2.resize(picture[top : top + height, left : left + width], size)

    def least_stored(self, size: tuple[int, int]) -> tuple[int, int]:
        """How small a stored frame may be, if it is to cover `size` when it is shown."""
        if self.is_plain:
            return size
        scale = max(size[0] / self.shown.width, size[1] / self.shown.height)
        return _whole([scale * self.stored.width, scale * self.stored.height])

    def placed(self, points: ArrayLike) -> NDArray[np.float64]:
        """Where stored `(x, y)` points, or boxes of two, lie in the shown frame."""
        shown = (np.reshape(points, (-1, 2)) - self.aperture[:2]) * self._stretch
        return np.reshape(shown, np.shape(points))

    @property
    def _stretch(self) -> NDArray[np.float64]:
        return np.divide((self.shown.width, self.shown.height), self.aperture[2:])


def _whole(sides: ArrayLike) -> tuple[int, int]:
    """Round a size up, but not for a float's error."""
    width, height = np.ceil(np.subtract(sides, 1e-6))
    return int(width), int(height)


def _is_square(info: VideoInfo) -> bool:
    return abs(info.pixel_aspect - 1) <= _SQUARE_TOLERANCE
