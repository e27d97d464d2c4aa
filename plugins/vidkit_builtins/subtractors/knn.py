"""OpenCV's nearest-neighbours subtractor (Zivkovic and van der Heijden, 2006)."""

from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, model_validator

import vidkit
from vidkit.errors import OptionError
from vidkit_builtins.subtractors.inputs import check_frames, fixed_rate, host_array, nothing_learnt

#: OpenCV turns a rate into periods that overflow near 0, and then learns at full speed.
_SLOWEST = 1e-8


class KNN(vidkit.BackgroundSubtractor):
    """OpenCV's KNN: a pixel is background if enough of its earlier values lie close to it."""

    name = "knn"

    history: int = Field(500, ge=1, lt=2**31)
    """How many frames the model remembers."""
    distance_threshold: float = Field(400.0, ge=0)
    """The squared colour distance within which an earlier value counts as close."""
    detect_shadows: bool = True
    """Mark darker copies of the background as shadow instead of foreground."""
    shadow_threshold: float = Field(0.5, ge=0, le=1)
    """The darkest shadow, as a share of the background's brightness."""
    shadow_value: int = Field(127, ge=0, le=255)
    """The value of shadows in the mask."""
    samples: int = Field(7, ge=1, le=64)
    """Values kept per pixel in each of the short, middle and long memories."""
    neighbors: int = Field(2, ge=1)
    """How many values must be close for a pixel to be background."""

    @model_validator(mode="after")
    def _enough_samples(self) -> Self:
        if self.neighbors > 3 * self.samples:
            raise OptionError(
                f"knn: neighbors={self.neighbors} is more than the {3 * self.samples} values kept "
                "per pixel. Lower it, or raise samples.",
                option="neighbors",
            )
        return self

    def settled_rate(self) -> float | None:
        return 1 / self.history if self.history > 1 else None

    def start(self) -> vidkit.BackgroundModel:
        return KNNModel(self)


class KNNModel(vidkit.BackgroundModel):
    def __init__(self, settings: KNN) -> None:
        import cv2

        self._model = cv2.createBackgroundSubtractorKNN(
            settings.history, settings.distance_threshold, settings.detect_shadows
        )
        self._model.setShadowThreshold(settings.shadow_threshold)
        self._model.setShadowValue(settings.shadow_value)
        self._model.setNSamples(settings.samples)
        self._model.setkNNSamples(settings.neighbors)
        self._shape: tuple[int, ...] | None = None
        self._frames_seen = 0

    def apply(self, frame: Any, learning_rate: float | None = None) -> NDArray[Any]:
        import cv2

        pixels, rate = host_array(frame), fixed_rate(learning_rate)
        check_frames(pixels[None], ("uint8",))
        self._shape = pixels.shape
        colours = np.ascontiguousarray(np.atleast_3d(pixels)[..., :3])
        # OpenCV draws on its generator for this thread, so masks would depend on earlier work.
        self._frames_seen += 1
        cv2.setRNGSeed(self._frames_seen % 2**31)
        return self._model.apply(colours, learningRate=-1 if rate is None else max(rate, _SLOWEST))

    def apply_many(self, frames: Any, learning_rate: float | None = None) -> NDArray[Any]:
        frames = host_array(frames)
        self.check_stack(frames.shape)
        check_frames(frames, ("uint8",))
        masks = np.empty(frames.shape[:3], np.uint8)
        for place, frame in enumerate(frames):
            masks[place] = self.apply(frame, learning_rate)
        return masks

    def background(self) -> NDArray[Any]:
        if self._shape is None:
            raise nothing_learnt()
        image = np.full(self._shape, 255, np.uint8)
        np.atleast_3d(image)[..., :3] = np.atleast_3d(self._model.getBackgroundImage())
        return image
