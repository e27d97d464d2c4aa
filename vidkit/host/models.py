"""Models: the settings of a trained network, and the network once it is loaded."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from vidkit.errors import OptionError
from vidkit.host.components import Component

Device = Literal["auto", "cpu", "cuda"]
#: A mean and a standard deviation for each channel; `None` for plain values in [0, 1].
Normalization = tuple[Sequence[float], Sequence[float]] | None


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

    def normalization(self, applied: Normalization) -> Normalization:
        """How clips must be normalised. vidkit converts them from what a transform `applied`."""
        return applied

    def classify(self, clips: NDArray[np.float32]) -> NDArray[np.float32]:
        """`(n, 3, T, h, w)` to logits or probabilities, `(n, classes)`."""
        raise OptionError(f"{self.name} gives no labels. Choose another model.", option="model")

    def embed(self, clips: NDArray[np.float32]) -> NDArray[np.float32]:
        """`(n, 3, T, h, w)` to `(n, width)`."""
        raise OptionError(f"{self.name} embeds no pictures. Choose another model.", option="model")


class Model(Component):
    """The settings of a trained network."""

    kind = "model"

    device: Device = "auto"
    """Where the model runs."""

    @classmethod
    def claims(cls, location: str) -> bool:
        """Whether to take a file, folder or hub name. It arrives as the option `location`."""
        return False

    @abstractmethod
    def start(self) -> RunningModel:
        """Load the model. vidkit does so once in each process."""
