"""A run of tiny frames, and measures of how two of them differ."""

import cv2
import numpy as np
from numpy.typing import NDArray

from vidkit.jobs.shots.matching import Floats, correlation, detail_of, mismatch

SIZE = (64, 36)

_BAR_LEVEL, _LEAST_SIDE = 10, 16


class Thumbnails:
    """Frames are addressed by their place in the run. `numbers` are their numbers in the video.

    Attributes:
        brightness: Each frame's mean level.
        contrast: Each frame's standard deviation.
        detail: Each frame less its local mean, in which a change of light is only a factor.
        energy: The mean square of `detail`.
        steps: From each frame to the next: 0 between equal pictures, about 1 between unrelated.
    """

    def __init__(self, pixels: NDArray[np.uint8], numbers: NDArray[np.int64], fps: float) -> None:
        self.pixels, self.numbers, self.fps = _without_bars(pixels), numbers, fps
        count, height, width, _ = self.pixels.shape
        tall = self.pixels.reshape(-1, width, 3)
        self.grey = cv2.cvtColor(tall, cv2.COLOR_RGB2GRAY).reshape(count, height, width)
        self.brightness = self.grey.mean(axis=(1, 2), dtype=np.float32)
        self.contrast = self.grey.std(axis=(1, 2), dtype=np.float32)
        self.detail = np.stack([detail_of(each) for each in self.pixels])
        self._compare()

    def _compare(self) -> None:
        flat = self.detail.reshape(len(self), -1)
        self.energy: Floats = np.vecdot(flat, flat) / flat.shape[1]
        shared = np.vecdot(flat[:-1], flat[1:]) / flat.shape[1]
        likeness = correlation(shared, self.energy[:-1], self.energy[1:])
        self.steps: Floats = np.sqrt((1 - likeness).clip(0))
        self._mismatches: dict[tuple[int, int], float] = {}

    def __len__(self) -> int:
        return len(self.numbers)

    def frames_in(self, seconds: float) -> int:
        return max(1, round(seconds * self.fps))

    def drop(self, places: NDArray[np.bool_]) -> None:
        """Go on as if those frames had not decoded."""
        if places.any():
            for name in ("pixels", "grey", "numbers", "brightness", "contrast", "detail"):
                setattr(self, name, getattr(self, name)[~places])
            self._compare()

    def mismatch(self, one: int, other: int) -> float:
        if (one, other) not in self._mismatches:
            self._mismatches[one, other] = mismatch(self.detail[one], self.detail[other])
        return self._mismatches[one, other]


def _without_bars(pixels: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """The edge of a black bar would make any two frames alike."""
    lit = pixels.max(axis=0).max(axis=2) > _BAR_LEVEL
    kept = []
    for line in (lit.any(axis=1), lit.any(axis=0)):
        start, stop = int(line.argmax()), len(line) - int(line[::-1].argmax())
        start, stop = start + (start > 0), stop - (stop < len(line))  # The edge is blurred.
        kept.append(slice(start, stop) if stop - start >= _LEAST_SIDE else slice(None))
    return np.ascontiguousarray(pixels[:, kept[0], kept[1]])
