"""Finding out whether a GPU really works, which a driver and a device count do not prove."""

import os
from functools import cache
from importlib.util import find_spec

import numpy as np

from vidkit_builtins.subtractors.mog2.mixtures import Layout, rules_of, schedule
from vidkit_builtins.subtractors.mog2.settings import Settings


def gpu_problem() -> str | None:
    """Why the kernel cannot run here, and the remedy; `None` if it can."""
    return _try_kernel(os.getpid())


@cache
def _try_kernel(process: int) -> str | None:
    # Once for each process, because CUDA does not survive a fork.
    if find_spec("cupy") is None:
        return 'CuPy is not installed. Run pip install "cupy-cuda13x[ctk]" (or cupy-cuda12x)'
    settings = Settings()
    grey_shadow_white = np.repeat(np.array([100] * 20 + [70, 255], np.uint8), 3).reshape(
        -1, 1, 1, 3
    )
    try:
        from vidkit_builtins.subtractors.mog2.cuda.mixtures import CudaMixtures

        mixtures = CudaMixtures(Layout(1, 1, 3, np.dtype(np.uint8)), settings.modes, None)
        steps = schedule(settings, 0, len(grey_shadow_white), None)
        masks = mixtures.update(grey_shadow_white, steps, rules_of(settings), 0)
    except Exception as error:
        return (
            f"CuPy could not run the kernel ({type(error).__name__}: {error!s:.500}). "
            "Check that nvidia-smi shows a GPU and that CuPy, 14 or later, suits its CUDA version"
        )
    if masks[-3:].ravel().tolist() != [0, settings.shadow_value, 255]:
        return "the GPU gave wrong masks in a trial. Check its driver"
    return None
