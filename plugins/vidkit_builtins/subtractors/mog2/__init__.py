"""MOG2, with OpenCV's masks, on the CPU or a GPU."""

from os import PathLike

import vidkit
from vidkit_builtins.subtractors.mog2.settings import Settings


class MOG2(Settings, vidkit.BackgroundSubtractor):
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
