"""What the model step needs of a loaded model."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray


class Network(ABC):
    name: str
    device: str
    trained: bool | None = None
    #: `None` where only running the model tells.
    class_count: int | None = None
    #: Set only where the weights are known to have been trained on these classes.
    class_names: Sequence[str] | None = None

    @abstractmethod
    def run(self, clip: NDArray[np.float32], *, embed: bool) -> NDArray[np.float32]:
        """One clip `(3, T, h, w)` to a vector: its class scores, or its embedding."""
