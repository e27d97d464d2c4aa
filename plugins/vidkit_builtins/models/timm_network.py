"""An image model from timm."""

from pathlib import Path
from typing import Any

import numpy as np
import timm
import torch
from numpy.typing import NDArray
from PIL import Image

import vidkit
from vidkit.support import Normalization
from vidkit_builtins.models.devices import to_device
from vidkit_builtins.models.inputs import Floats, explained, over_frames, scaled


class TimmNetwork(vidkit.RunningModel):
    def __init__(self, folder: Path, device: str) -> None:
        self._module = to_device(timm.create_model(f"local-dir:{folder}", pretrained=True), device)
        self._config = timm.data.resolve_model_data_config(self._module)
        # All but its last step, which makes a tensor: torch's threads are for the model alone.
        self._steps = timm.data.create_transform(**self._config, normalize=False).transforms[:-1]

    def normalization(self, applied: Normalization) -> Normalization:
        return self._config["mean"], self._config["std"]

    def prepare(self, frame: NDArray[np.uint8]) -> Floats:
        image = Image.fromarray(frame)
        for step in self._steps:
            image = step(image)
        return scaled(np.asarray(image), self._config["mean"], self._config["std"])

    def embed(self, clips: Floats) -> Floats:
        with explained(self.name, clips):
            return over_frames(self._pooled, clips)

    @torch.inference_mode()
    def _pooled(self, images: Floats) -> Any:
        features = self._module.forward_features(torch.from_numpy(images).to(self.device))
        return self._module.forward_head(features, pre_logits=True).cpu().numpy()
