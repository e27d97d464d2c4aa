"""The CUDA source and the options that it is compiled with."""

from importlib.resources import files
from typing import Any

import numpy as np

#: Frames in one launch. Their steps travel as a parameter, and those are limited to 4 kB.
MOST_FRAMES = 256
#: Fusing a multiplication with an addition changes the rounding, and with it the masks.
OPTIONS = ("--std=c++17", "--fmad=false")


def source(channels: int, modes: int, dtype: np.dtype[Any]) -> str:
    constants = {
        "MODES": modes,
        "CHANNELS": channels,
        "PIXEL": "unsigned char" if dtype == np.uint8 else "float",
        "MOST_FRAMES": MOST_FRAMES,
    }
    definitions = "".join(f"#define {name} {value}\n" for name, value in constants.items())
    return definitions + (files(__package__) / "kernels.cu").read_text(encoding="utf-8")
