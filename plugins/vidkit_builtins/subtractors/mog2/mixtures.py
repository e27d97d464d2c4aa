"""What the CPU and the GPU have in common: their numbers, and what a model asks of them."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vidkit_builtins.subtractors.mog2.settings import Settings

#: The settings as the kernels take them; `struct Rules` in kernels.cu has the same order.
RULES = np.dtype(
    [
        (name, np.float32)
        for name in (
            "variance_threshold",
            "match_threshold",
            "background_ratio",
            "initial_variance",
            "min_variance",
            "max_variance",
            "shadow_threshold",
            "shadow_value",
        )
    ]
)

Rules = NDArray[np.void]
Steps = NDArray[np.float32]
#: A column for each pixel: its count of modes, then each mode's weight, means and variance.
#: Modes past the count have the weight 0.
Table = NDArray[np.float32]


def rules_of(settings: Settings) -> Rules:
    values = {name: getattr(settings, name) for name in RULES.names or ()}
    limits = sorted((settings.min_variance, settings.max_variance))
    values["min_variance"], values["max_variance"] = limits
    if not settings.detect_shadows:
        values["shadow_value"] = 255
    return np.array([tuple(values.values())], RULES)


def schedule(settings: Settings, seen: int, count: int, fixed_rate: float | None) -> Steps:
    """`(count, 2)`: the learning rate and the least weight for each frame after `seen` others."""
    numbers = np.arange(seen + 1, seen + count + 1)
    rates = 1 / np.minimum(2 * numbers, settings.history)
    if fixed_rate is not None:
        rates[numbers > 1] = min(fixed_rate, 1)
    steps = np.empty((count, 2), np.float32)
    steps[:, 0] = rates
    # As in OpenCV, the setting is rounded to float32 but the product is taken in float64.
    steps[:, 1] = rates * float(np.float32(settings.complexity_reduction))
    return steps


@dataclass(frozen=True)
class Layout:
    """The frames that mixtures are made for."""

    height: int
    width: int
    channels: int
    dtype: np.dtype[Any]

    @property
    def pixels(self) -> int:
        return self.height * self.width

    def rows(self, modes: int) -> int:
        """The height of a table."""
        return 1 + modes * (self.channels + 2)

    def __str__(self) -> str:
        return f"{self.width}x{self.height} with {self.channels} {self.dtype} channels"


class Mixtures(ABC):
    """Every pixel's Gaussians, on one device. They start with none."""

    layout: Layout
    modes: int

    @abstractmethod
    def update(self, frames: Any, steps: Steps, rules: Rules, threads: int) -> Any:
        """Learn from frames and return their `(N, H, W)` masks, in the same kind of array."""

    @abstractmethod
    def background(self, rules: Rules) -> Any:
        """The `(H, W, C)` background image, in the kind of array that was given last."""

    @abstractmethod
    def read(self, pixels: NDArray[np.intp]) -> Table:
        """A copy of what the pixels at those flat places have learnt."""

    @abstractmethod
    def write(self, pixels: NDArray[np.intp], table: Table) -> None:
        """The reverse of `read`."""
