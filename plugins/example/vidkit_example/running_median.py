"""The `running_median` subtractor."""

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

import vidkit
from vidkit.errors import VidkitError


class RunningMedian(vidkit.BackgroundSubtractor):
    """Moves the background a small step towards each frame, so that it settles on the median."""

    name = "running_median"

    threshold: int = Field(25, ge=1, le=254)
    """A pixel is moving if a channel differs from the background by more than this."""
    step: float = Field(1.0, gt=0, le=255)
    """How many grey levels the background may change in a frame."""

    def start(self) -> vidkit.BackgroundModel:
        return RunningMedianModel(self)


class RunningMedianModel(vidkit.BackgroundModel):
    def __init__(self, settings: RunningMedian) -> None:
        self._settings = settings
        self._median: NDArray[np.float32] | None = None

    def apply(
        self, frame: NDArray[np.uint8], learning_rate: float | None = None
    ) -> NDArray[np.uint8]:
        pixels = np.array(frame, np.float32)
        if self._median is None or self._median.shape != pixels.shape:
            self._median = pixels
        difference = pixels - self._median
        distance = np.atleast_3d(np.abs(difference)).max(axis=2)
        # A rate of 0 freezes the background, and a rate of 1 replaces it.
        step = self._settings.step if learning_rate is None else 255 * learning_rate
        self._median += difference.clip(-step, step)
        return np.where(distance > self._settings.threshold, 255, 0).astype(np.uint8)

    def background(self) -> NDArray[np.uint8]:
        if self._median is None:
            raise VidkitError("There is no background yet. Apply a frame first.")
        return self._median.round().astype(np.uint8)
