"""Where a torch model runs."""

from typing import Any

import torch

from vidkit.errors import UnavailableError


def choose_device(device: str) -> str:
    if device != "cpu" and torch.cuda.is_available():
        return "cuda"
    if device == "cuda":
        raise UnavailableError('device="cuda" was asked for, but torch finds no GPU. Use "cpu".')
    return "cpu"


def to_device(module: Any, device: str) -> Any:
    """Move a module to the device for inference. 2-D convolutions are fastest channels-last."""
    is_3d = any(each.ndim == 5 for each in module.parameters())
    return module.to(
        device, memory_format=torch.preserve_format if is_3d else torch.channels_last
    ).eval()
