"""How much each pixel of a frame has changed, in multiples of its own usual variation."""

from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from vidkit.host.components import Pixels

Floats = NDArray[np.float32]

# In log brightness, a change of light is a sum. The offset keeps noise in the dark small.
_LOG = np.log(np.arange(256, dtype=np.float32) + 16)
_LUMA_AND_CHROMA = np.array([[0.3, 0.59, 0.11], [0.4, -0.4, 0], [0, -0.2, 0.2]], np.float32)
_SUM = np.ones((1, 3), np.float32)
# Compressed video repeats pixels exactly, so no pixel is trusted to vary by less than this.
_LEAST_VARIATION = 0.015
# A subject that stirs in one place raises the usual variation there, and so would hide itself.
# Where that variation is far above most of the picture's, their geometric mean is used.
_MOST_OF_PICTURE, _FAR_ABOVE = 0.8, 1.5
# Photos are not compressed against each other, so those of one burst are trusted further.
_LEAST_BURST_VARIATION = 0.005
_TONE_POINTS, _PIXELS_A_POINT = 16, 200
_LIGHT_CELLS = 16


class Background:
    """A picture of the scene, to compare frames with whatever their exposure and light."""

    def __init__(self, picture: Pixels, heeded: NDArray[np.uint8]) -> None:
        """Exposure is judged where `heeded` is not 0."""
        self.picture = picture
        # For each channel, the same pixels in groups from dark to bright.
        shape = _TONE_POINTS, _PIXELS_A_POINT
        pixels = 3 * np.random.default_rng(0).choice(np.flatnonzero(heeded), np.prod(shape))
        places = pixels + np.arange(3)[:, None]
        order = picture.take(places).argsort(kind="stable")
        self._groups = np.take_along_axis(places, order, 1).reshape(3, *shape)
        self._levels = picture.take(self._groups)[..., _PIXELS_A_POINT // 2]
        self._logs = _LOG[picture.take(self._groups)]
        height, width = heeded.shape
        self._cells = [
            max(2, round(_LIGHT_CELLS * n / max(height, width))) for n in (width, height)
        ]

    def residual(self, frame: Pixels) -> Floats:
        """The log difference in luma and chroma that no tone curve or smooth light explains."""
        gains = _LOG[frame.take(self._groups)] - self._logs
        gains = np.sort(gains)[..., _PIXELS_A_POINT // 2]
        curves = [np.interp(range(256), *each) for each in zip(self._levels, gains, strict=True)]
        tones = (_LOG + np.array(curves, np.float32)).clip(_LOG[0], _LOG[-1])
        expected = cv2.LUT(self.picture, np.ascontiguousarray(tones.T[None]))
        residual = cv2.transform(cv2.subtract(cv2.LUT(frame, _LOG), expected), _LUMA_AND_CHROMA)
        light = cv2.medianBlur(cv2.resize(residual, self._cells, interpolation=cv2.INTER_AREA), 5)
        residual = cv2.subtract(residual, cv2.resize(light, frame.shape[1::-1]))
        return np.asarray(cv2.GaussianBlur(residual, (3, 3), 0.8))


def magnitude(residual: Floats) -> Floats:
    return np.asarray(cv2.transform(np.abs(residual), _SUM))


def usual_variation(residuals: Sequence[Floats]) -> tuple[Floats, float]:
    """How far each pixel usually is from the background, and how far most of them are at most."""
    usual = median([*map(magnitude, residuals)])
    usual = np.maximum(usual, cv2.GaussianBlur(usual, (0, 0), 2)) + _LEAST_VARIATION
    common = float(np.quantile(usual[::4, ::4], _MOST_OF_PICTURE))
    return np.minimum(usual, np.sqrt(usual * np.float32(_FAR_ABOVE * common))), common


def contrast(residual: Floats, usual: Floats) -> Floats:
    return np.asarray(cv2.GaussianBlur(magnitude(residual) / usual, (5, 5), 1))


def contrast_in_burst(residual: Floats) -> Floats:
    """Over the usual change of the picture as a whole, as a few photos tell little of one pixel."""
    change = cv2.GaussianBlur(magnitude(residual), (0, 0), 2)
    return np.asarray(change / np.float32(2 * np.quantile(change, 0.75) + _LEAST_BURST_VARIATION))


def contrast_with_photos(frame: Pixels, others: Sequence[Background]) -> tuple[Floats, float]:
    """A photo's contrast with those of other bursts that are most like it, and how unlike they are.

    It shows an animal that keeps still all through a burst. Hours may lie between the photos, so
    the usual variation is that of the picture as a whole.
    """
    changes = [cv2.GaussianBlur(magnitude(each.residual(frame)), (0, 0), 2) for each in others]
    usuals = [float(np.quantile(each, 0.75)) for each in changes]
    limit = 1.5 * min(usuals) + _LEAST_VARIATION
    alike = [each for each, usual in zip(changes, usuals, strict=True) if usual <= limit]
    # A median, since those photos have animals of their own.
    change = median(alike)
    usual = float(np.quantile(change, 0.75))
    return change / np.float32(2 * usual + _LEAST_VARIATION), usual


def median(pictures: Sequence[NDArray[Any]]) -> NDArray[Any]:
    """Each pixel's median. Of an even number, it is the lower of the middle two."""
    # An insertion sort of whole pictures is many times faster than NumPy's along the first axis.
    rank = (len(pictures) - 1) // 2
    lowest: list[NDArray[Any]] = []
    for picture in pictures:
        for place, low in enumerate(lowest):
            lowest[place], picture = np.minimum(low, picture), np.maximum(low, picture)
        lowest += [picture][: rank + 1 - len(lowest)]
    return lowest[rank]
