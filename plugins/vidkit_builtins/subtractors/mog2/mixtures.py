"""MOG2's options, and the interface between a model and its mixtures on either device."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, Field

MOST_MODES = 32

#: The settings as the kernels take them; `struct Params` in kernels.cu has the same order.
PARAMS = np.dtype(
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

Params = NDArray[np.void]
Steps = NDArray[np.float32]
#: A column for each pixel: its count of modes, then each mode's weight, means and variance.
#: Modes past the count have the weight 0.
Table = NDArray[np.float32]


class MOG2Settings(BaseModel):
    model_config = ConfigDict(frozen=True, use_attribute_docstrings=True)

    history: int = Field(500, ge=1, lt=2**31)
    """How many frames the model remembers."""
    variance_threshold: float = Field(16.0, ge=0)
    """The squared distance, in variances, past which a pixel is foreground. Raise it for noise."""
    background_ratio: float = Field(0.9, ge=0)
    """The share of a pixel's past that is background. Lower it to keep still objects longer."""
    detect_shadows: bool = True
    """Mark darker copies of the background as shadow instead of foreground."""
    shadow_threshold: float = Field(0.5, ge=0, le=1)
    """The darkest shadow, as a share of the background's brightness."""
    shadow_value: int = Field(127, ge=0, le=255)
    """The value of shadows in the mask."""
    modes: int = Field(5, ge=1, le=MOST_MODES)
    """The most Gaussians per pixel."""
    match_threshold: float = Field(9.0, ge=0)
    """The squared distance, in variances, within which a pixel updates a Gaussian."""
    initial_variance: float = Field(15.0, ge=0)
    """The variance of a new Gaussian."""
    min_variance: float = Field(4.0, ge=0)
    """The least variance of a Gaussian."""
    max_variance: float = Field(75.0, ge=0)
    """The greatest variance of a Gaussian."""
    complexity_reduction: float = Field(0.05, ge=0, le=1)
    """How readily Gaussians that are seldom matched are dropped. 0 keeps them."""
    device: Literal["auto", "cpu", "cuda"] = "auto"
    """Where to run. auto takes a GPU if CuPy can use one, else the CPU."""
    threads: int = Field(0, ge=0, le=256)
    """CPU threads. 0 takes the usable cores, or OMP_NUM_THREADS if that is fewer."""

    def settled_rate(self) -> float | None:
        return 1 / self.history if self.history > 1 else None


def params_of(settings: MOG2Settings) -> Params:
    """Return the settings as the kernels take them."""
    values = {name: getattr(settings, name) for name in PARAMS.names or ()}
    limits = sorted((settings.min_variance, settings.max_variance))
    values["min_variance"], values["max_variance"] = limits
    if not settings.detect_shadows:
        values["shadow_value"] = 255
    return np.array([tuple(values.values())], PARAMS)


def schedule(settings: MOG2Settings, seen: int, count: int, fixed_rate: float | None) -> Steps:
    """Return `(count, 2)`: the learning rate and pruning weight of each frame after `seen`."""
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
class FrameFormat:
    """The size and type of the frames that mixtures are made for."""

    height: int
    width: int
    channels: int
    dtype: np.dtype[Any]

    @property
    def pixels(self) -> int:
        return self.height * self.width

    def rows(self, modes: int) -> int:
        """Return the number of rows in a `Table`."""
        return 1 + modes * (self.channels + 2)

    def __str__(self) -> str:
        return f"{self.width}x{self.height} with {self.channels} {self.dtype} channels"


class Mixtures(ABC):
    """Every pixel's Gaussians, on one device. They start with none."""

    layout: FrameFormat
    modes: int

    @abstractmethod
    def update(self, frames: Any, steps: Steps, params: Params, threads: int) -> Any:
        """Learn from frames and return their `(N, H, W)` masks, in the same kind of array."""

    @abstractmethod
    def background(self, params: Params) -> Any:
        """Return the `(H, W, C)` background image, in the kind of array that was given last."""

    @abstractmethod
    def read(self, pixels: NDArray[np.intp]) -> Table:
        """Return a copy of the mixtures of the pixels at those flat indices."""

    @abstractmethod
    def write(self, pixels: NDArray[np.intp], table: Table) -> None:
        """Replace the mixtures of the pixels at those flat indices."""
