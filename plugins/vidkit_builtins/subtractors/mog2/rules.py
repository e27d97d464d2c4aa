"""Settings and learning rates as the float32 numbers that both kernels compute with."""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from vidkit_builtins.subtractors.mog2.component import MOG2


class Rules(NamedTuple):
    """In the order of the CUDA kernel's parameters."""

    variance_threshold: np.float32
    match_threshold: np.float32
    background_ratio: np.float32
    initial_variance: np.float32
    min_variance: np.float32
    max_variance: np.float32
    shadow_threshold: np.float32
    #: 255 where shadows are not detected, which is the same thing.
    shadow_value: np.float32

    @classmethod
    def of(cls, settings: MOG2) -> Self:
        values = (
            settings.variance_threshold,
            settings.match_threshold,
            settings.background_ratio,
            settings.initial_variance,
            *sorted((settings.min_variance, settings.max_variance)),
            settings.shadow_threshold,
            settings.shadow_value if settings.detect_shadows else 255,
        )
        return cls(*np.array(values, np.float32))


def schedule(settings: MOG2, seen: int, count: int, fixed: float | None) -> NDArray[np.float32]:
    """`(count, 2)`: the learning rate and the least weight for each frame after `seen` others."""
    numbers = np.arange(seen + 1, seen + count + 1)
    rates = 1 / np.minimum(2 * numbers, settings.history)
    if fixed is not None:
        rates[numbers > 1] = fixed
    steps = np.empty((count, 2), np.float32)
    steps[:, 0] = rates
    # As in OpenCV, the setting is rounded to float32 but the product is taken in float64.
    steps[:, 1] = rates * float(np.float32(settings.complexity_reduction))
    return steps
