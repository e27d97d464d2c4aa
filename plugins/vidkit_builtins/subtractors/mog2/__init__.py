"""MOG2, with OpenCV's masks, on the CPU or a GPU.

mixtures      the options, and the interface that both devices implement
model         the running model: restarts, saving, and choosing the device
cpu           mixtures in host memory; its kernel is `cpu_kernel`, written with `simd`
cuda          mixtures on a GPU, through CuPy; its kernel is kernels.cu
"""

from os import PathLike

import vidkit
from vidkit_builtins.subtractors.mog2.mixtures import MOG2Settings


class MOG2(MOG2Settings, vidkit.BackgroundSubtractor):
    """Zivkovic's adaptive mixture of Gaussians for each pixel, with OpenCV's masks and defaults."""

    name = "mog2"

    def start(self) -> vidkit.BackgroundModel:
        from vidkit_builtins.subtractors.mog2.model import MOG2Model

        return MOG2Model(self)

    def resume(self, path: str | PathLike[str]) -> vidkit.BackgroundModel:
        from vidkit_builtins.subtractors.mog2.model import MOG2Model

        model = MOG2Model(self)
        model.load(path)
        return model
