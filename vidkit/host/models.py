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
    """A loaded model, as `Model.start` returns it.

    Override at least one of `classify`, `embed`, `embed_sound` and `detect`, and `embed_text` if
    the model also reads. The others raise an `OptionError` that tells the user to choose another.

    Attributes:
        name: The model's name in results and messages.
        device: Where it runs, such as `"cpu"` or `"cuda"`. Results record it.
        trained: Whether the weights are trained; `None` if that cannot be told.
        class_count: The number of classes; `None` if only running the model tells.
        class_names: The classes in order. Set it only if the weights were trained on them.
        frames_per_clip: The `T` of the clips that the embed job passes. It is 1 for an image model.
        fps: The frames a second within a clip that the weights suit, if that is known.
        input_size: The `(height, width)` in pixels that `prepare` gives.
        sample_rate: The samples a second that `embed_sound` is given.

    Example:
        >>> import numpy as np
        >>> class MeanColour(vidkit.RunningModel):
        ...     def embed(self, clips):
        ...         return clips.mean(axis=(2, 3, 4))
        >>> model = MeanColour()
        >>> frame = model.prepare(np.zeros((96, 128, 3), np.uint8))
        >>> frame.shape, model.embed(frame[None, :, None]).shape
        ((3, 224, 224), (1, 3))
    """

    name: str = "The model"
    device: str = "cpu"
    trained: bool | None = True
    class_count: int | None = None
    class_names: Sequence[str] | None = None
    frames_per_clip: int = 1
    fps: float | None = None
    input_size: tuple[int, int] = (224, 224)
    sample_rate: int = 16_000

    def normalization(self, applied: Normalization) -> Normalization:
        """Return the normalisation that the model's input needs. vidkit converts clips to it.

        Args:
            applied: The `(mean, std)` for each channel that the transform applied, or `None`.

        Returns:
            A `(mean, std)` for values in [0, 1], or `None` for those values as they are. The
            default accepts whatever was applied.
        """
        return applied

    def prepare(self, frame: Pixels) -> NDArray[np.float32]:
        """Preprocess one frame for the embed job. It runs on a thread, beside the model.

        By default, the frame is scaled to cover `input_size`, cropped and normalised.

        Args:
            frame: RGB uint8 `(H, W, 3)`.

        Returns:
            Float32 `(3, h, w)`.
        """
        from PIL import Image, ImageOps

        fitted = ImageOps.fit(Image.fromarray(frame), self.input_size[::-1])
        mean, std = np.array(self.normalization(None) or (0, 1), np.float32).reshape(2, -1, 1, 1)
        return np.asarray((np.moveaxis(np.asarray(fitted, np.float32), 2, 0) / 255 - mean) / std)

    def classify(self, clips: NDArray[np.float32]) -> NDArray[np.float32]:
        """Score each clip for each class. The clips job calls this.

        Args:
            clips: Float32 `(n, 3, T, h, w)`, normalised as `normalization` asks.

        Returns:
            Logits or probabilities, `(n, classes)`.
        """
        raise self._cannot("gives no labels", "model")

    def embed(self, clips: NDArray[np.float32]) -> NDArray[np.float32]:
        """Compute a feature vector for each clip. The clips and embed jobs call this.

        Args:
            clips: Float32 `(n, 3, T, h, w)`, normalised as `normalization` asks.

        Returns:
            Float32 `(n, width)`.
        """
        raise self._cannot("embeds no pictures", "model")

    def embed_text(self, texts: Sequence[str]) -> NDArray[np.float32]:
        """Compute a feature vector for each text, to compare with `embed`'s by cosine similarity.

        A model that has both can be the motion job's `detector`, with `detector_labels`.

        Args:
            texts: Short descriptions, such as `"a photo of a fox."`.

        Returns:
            Float32 `(n, width)`, as wide as `embed`'s.
        """
        raise self._cannot("embeds no text", "model")

    def embed_sound(self, samples: NDArray[np.float32]) -> NDArray[np.float32]:
        """Compute a feature vector for each window of sound, as the embed job's `sound_model`.

        Args:
            samples: Mono float32 `(n, samples)`, at `sample_rate`.

        Returns:
            Float32 `(n, width)`.
        """
        raise self._cannot("embeds no sound", "sound_model")

    def detect(self, frame: Pixels) -> Sequence[Detection]:
        """Find the objects in a frame or a crop of one, as the motion job's `detector`.

        Args:
            frame: RGB uint8 `(H, W, 3)`.

        Returns:
            A `(label, score, (left, top, right, bottom))` for each object, with the score from 0
            to 1 and the box in the frame's pixels.
        """
        raise self._cannot("detects no objects", "detector")

    def _cannot(self, what: str, option: str) -> OptionError:
        remedy = f"Choose another {option}."
        if type(self).embed_sound is not RunningModel.embed_sound:
            remedy = "It is for embed's sound_model."
        return OptionError(f"{self.name} {what}. {remedy}", option=option)


class Model(Component):
    """The settings of a trained network. Subclass it to add a model as a plugin.

    Its fields are its options. It is frozen and sent to workers, so `start` loads the weights.

    Example:
        >>> class RunningColour(vidkit.RunningModel):
        ...     def embed(self, clips):
        ...         return clips.mean(axis=(2, 3, 4))
        >>> @vidkit.register
        ... class Colour(vidkit.Model):
        ...     'A frame as its mean red, green and blue.'
        ...     name = "colour"
        ...     def start(self):
        ...         return RunningColour()
        >>> vidkit.embed("video.mp4", model="colour", fps=0.5).features.shape
        (5, 3)
    """

    kind = "model"

    device: Device = "auto"
    """Where the model runs."""

    @classmethod
    def claims(cls, location: str) -> bool:
        """Return whether this class loads a model that the user named by its location.

        Args:
            location: A file, a folder or a name on a hub. If you claim it, it arrives as your
                option `location`.
        """
        return False

    def revision(self) -> str | None:
        """Return what identifies the weights, such as a hash, or `None` if only loading tells.

        Results record it, and a batch redoes the outputs that another revision made.
        """
        return None

    @abstractmethod
    def start(self) -> RunningModel:
        """Load the weights and return the model. vidkit calls this once in each process."""
