"""A stretch of a video's sound."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True, eq=False)
class Sound:
    """Float32 `(channels, n)`. Sample `i` plays at `start_seconds + i / sample_rate`."""

    samples: NDArray[np.float32] = field(repr=False)
    sample_rate: int
    #: On the frames' clock, where 0 is the start of the first frame.
    start_seconds: float = 0.0

    @property
    def duration_seconds(self) -> float:
        return int(self.samples.shape[1]) / self.sample_rate
