"""Moving clips from one normalisation to another, so that none is ever applied twice."""

import numpy as np
from numpy.typing import NDArray

from vidkit.host.models import Normalization


def renormalized(
    data: NDArray[np.float32], *, have: Normalization, want: Normalization
) -> NDArray[np.float32]:
    """Convert `(..., 3, T, h, w)`."""
    if have is not None:
        mean, std = _per_channel(have)
        data = data * std + mean
    if want is not None:
        mean, std = _per_channel(want)
        data = (data - mean) / std
    return data


def _per_channel(normalization: Normalization) -> NDArray[np.float32]:
    return np.asarray(normalization, np.float32).reshape(2, -1, 1, 1, 1)
