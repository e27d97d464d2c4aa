"""An image model from timm."""

from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import timm
import torch
from numpy.typing import NDArray
from PIL import Image
from torch.fx.experimental.optimization import fuse
from torchvision.transforms import Resize

import vidkit
from vidkit.support import Normalization
from vidkit_builtins.models.devices import to_device
from vidkit_builtins.models.preprocessing import Floats, explaining_errors, over_frames, scaled


class TimmNetwork(vidkit.RunningModel):
    def __init__(self, folder: Path, device: str) -> None:
        whole = timm.create_model(f"local-dir:{folder}", pretrained=True).eval()
        self._config = timm.data.resolve_model_data_config(whole)
        # All but the last step, which makes a tensor.
        self._steps = timm.data.create_transform(**self._config, normalize=False).transforms[:-1]
        module: torch.nn.Module = _PooledFeatures(whole)
        if any(type(each) is torch.nn.BatchNorm2d for each in whole.modules()):
            # Folding these into the convolutions saves a tenth. Not every model can be traced.
            with suppress(Exception):
                module = fuse(module)
        self._module = to_device(module, device)

    def normalization(self, applied: Normalization) -> Normalization:
        return self._config["mean"], self._config["std"]

    def prepare(self, frame: NDArray[np.uint8]) -> Floats:
        for step in self._steps:
            frame = _apply(step, frame)
        return scaled(frame, self._config["mean"], self._config["std"])

    def embed(self, clips: Floats) -> Floats:
        with explaining_errors(self.name, clips):
            return over_frames(self._pooled, clips)

    @torch.inference_mode()
    def _pooled(self, images: Floats) -> Any:
        return self._module(torch.from_numpy(images).to(self.device)).cpu().numpy()


class _PooledFeatures(torch.nn.Module):
    def __init__(self, whole: Any) -> None:
        super().__init__()
        self.whole = whole

    def forward(self, images: torch.Tensor) -> Any:
        return self.whole.forward_head(self.whole.forward_features(images), pre_logits=True)


def _apply(step: Any, frame: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """A step of timm's preprocessing. torch resizes bytes as Pillow does, several times faster."""
    mode = step.interpolation.value if type(step) is Resize else None
    if mode not in ("bilinear", "bicubic"):
        return np.asarray(step(Image.fromarray(frame)))
    size = step.size
    if isinstance(size, int):
        size = [int(size * side / min(frame.shape[:2])) for side in frame.shape[:2]]
    pixels = torch.from_numpy(np.require(frame, requirements=["C", "W"]))[None].permute(0, 3, 1, 2)
    resized = torch.nn.functional.interpolate(pixels, size, mode=mode, antialias=True)
    return resized[0].permute(1, 2, 0).numpy()
