"""Any callable as a transform, such as torchvision's."""

import random
from collections.abc import Callable
from typing import Any

import numpy as np
from pydantic import field_serializer

from vidkit.host.components import Pixels, Transform
from vidkit.host.libraries import require

TransformChoice = Transform | str | Callable[[Any], Any]


class Called(Transform):
    """Gives a function each clip as a uint8 tensor `(T, C, H, W)`, and keeps what it returns."""

    name = "callable"

    function: Callable[[Any], Any]

    @field_serializer("function")
    def _describe(self, function: object) -> str:
        return repr(function)

    def apply(self, frames: Pixels, rng: np.random.Generator) -> Any:
        require("torch", "A callable as the transform")
        import torch

        # Such functions draw from the global generators, which the caller gets back untouched.
        states = random.getstate(), np.random.get_state(), torch.get_rng_state()
        seed = int(rng.integers(2**32))
        try:
            random.seed(seed)
            np.random.seed(seed)
            torch.default_generator.manual_seed(seed)
            return self.function(torch.from_numpy(frames).permute(0, 3, 1, 2))
        finally:
            random.setstate(states[0])
            np.random.set_state(states[1])
            torch.set_rng_state(states[2])


def as_transform(choice: Any) -> Any:
    is_function = callable(choice) and not isinstance(choice, Transform | type)
    return Called(function=choice) if is_function else choice
