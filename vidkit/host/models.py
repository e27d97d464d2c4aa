"""Models: the settings of a trained network, and the network once it is loaded."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from vidkit.errors import OptionError
from vidkit.host.components import Component, Pixels

Device = Literal["auto", "cpu", "cuda"]
#: A mean and a standard deviation for each channel; `None` for plain values in [0, 1].
Normalization = tuple[Sequence[float], Sequence[float]] | None
#: A label, its score, and its box `(left, top, right, bottom)` in pixels.
Detection = tuple[str, float, tuple[float, float, float, float]]


class RunningModel:
    """A loaded model. It defines only what it can do."""

    name: str = "The model"
    #: Where it runs; results record it.
    device: str = "cpu"
    #: `None` where that cannot be told.
    trained: bool | None = True
    #: `None` where only running the model tells.
    class_count: int | None = None
    #: Set only where the weights are known to have been trained on these classes.
    class_names: Sequence[str] | None = None
    #: The `T` that `embed` is given by the embed job. An image model's clips are one frame long.
    frames_per_clip: int = 1
    #: The rate of a clip's frames that the weights are known to suit.
    fps: float | None = None
    #: The height and width that `prepare` gives.
    input_size: tuple[int, int] = (224, 224)
    #: The rate of the sound that `embed_sound` is given.
    sample_rate: int = 16_000

    def normalization(self, applied: Normalization) -> Normalization:
        """How clips must be normalised. vidkit converts them from what a transform `applied`."""
        return applied

    def prepare(self, frame: Pixels) -> NDArray[np.float32]:
        """The model's own preprocessing, from RGB `(H, W, 3)` to `(3, h, w)`. It runs on a thread.

        By default, the frame is scaled to cover `input_size`, cropped and normalised.
        """
        from PIL import Image, ImageOps

        fitted = ImageOps.fit(Image.fromarray(frame), self.input_size[::-1])
        mean, std = np.array(self.normalization(None) or (0, 1), np.float32).reshape(2, -1, 1, 1)
        return np.asarray((np.moveaxis(np.asarray(fitted, np.float32), 2, 0) / 255 - mean) / std)

    def classify(self, clips: NDArray[np.float32]) -> NDArray[np.float32]:
        """`(n, 3, T, h, w)` to logits or probabilities, `(n, classes)`."""
        raise self._cannot("gives no labels", "model")

    def embed(self, clips: NDArray[np.float32]) -> NDArray[np.float32]:
        """`(n, 3, T, h, w)` to `(n, width)`."""
        raise self._cannot("embeds no pictures", "model")

    def embed_sound(self, samples: NDArray[np.float32]) -> NDArray[np.float32]:
        """Mono windows `(n, samples)` to `(n, width)`."""
        raise self._cannot("embeds no sound", "sound_model")

    def detect(self, frame: Pixels) -> Sequence[Detection]:
        """The objects in an RGB `(H, W, 3)` frame."""
        raise self._cannot("detects no objects", "detector")

    def _cannot(self, what: str, option: str) -> OptionError:
        remedy = f"Choose another {option}."
        if type(self).embed_sound is not RunningModel.embed_sound:
            remedy = "It is for embed's sound_model."
        return OptionError(f"{self.name} {what}. {remedy}", option=option)


class Model(Component):
    """The settings of a trained network."""

    kind = "model"

    device: Device = "auto"
    """Where the model runs."""

    @classmethod
    def claims(cls, location: str) -> bool:
        """Whether to take a file, folder or hub name. It arrives as the option `location`."""
        return False

    def revision(self) -> str | None:
        """What identifies the weights, if that can be told without downloading or loading them."""
        return None

    @abstractmethod
    def start(self) -> RunningModel:
        """Load the model. vidkit does so once in each process."""
