"""torchvision's R(2+1)D-18."""

import argparse
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torchvision.models.video import R2Plus1D_18_Weights, r2plus1d_18

import vidkit
from vidkit.errors import OptionError, SourceError, UnavailableError
from vidkit.support import Normalization
from vidkit_builtins.models.devices import choose_device
from vidkit_builtins.models.files import digest
from vidkit_builtins.models.preprocessing import KINETICS, prepared

_PUBLISHED = R2Plus1D_18_Weights.KINETICS400_V1


class TorchNetwork(vidkit.RunningModel):
    frames_per_clip = 16

    def __init__(self, weights: str, device: str) -> None:
        """`weights` is one of torchvision's names, or a file."""
        self.device = choose_device(device)
        self.name = f"r2plus1d_18 with {Path(weights).name}"
        named = weights in R2Plus1D_18_Weights.__members__
        state = _download(weights) if named else _read(Path(weights))
        self._module = _build(state, Path(weights).name).to(self.device).eval()
        self._head, self._module.fc = self._module.fc, torch.nn.Identity()
        self.class_count = self._head.out_features
        self.trained = _was_trained(self._module)
        if named or _is_published(Path(weights)):
            self.class_names = _PUBLISHED.meta["categories"]
            self.fps = 15

    def normalization(self, applied: Normalization) -> Normalization:
        return KINETICS

    def prepare(self, frame: NDArray[np.uint8]) -> NDArray[np.float32]:
        return prepared(frame, normalize=True)

    @torch.inference_mode()
    def classify(self, clips: NDArray[np.float32]) -> NDArray[np.float32]:
        return np.asarray(self._head(torch.from_numpy(self.embed(clips)).to(self.device)).cpu())

    @torch.inference_mode()
    def embed(self, clips: NDArray[np.float32]) -> NDArray[np.float32]:
        return np.asarray(self._module(torch.from_numpy(clips).to(self.device)).cpu())


def _download(name: str) -> Mapping[str, Any]:
    weights = R2Plus1D_18_Weights[name]
    try:
        return dict(weights.get_state_dict(progress=True, check_hash=True, weights_only=True))
    except (OSError, RuntimeError) as error:
        raise UnavailableError(
            f"The weights {name} could not be fetched ({error}). Download {weights.url} "
            "and give that file as weights."
        ) from error


def _read(path: Path) -> Mapping[str, Any]:
    try:
        # torchvision's training script saves its arguments too. A Namespace only holds values.
        with torch.serialization.safe_globals([argparse.Namespace]):
            state = torch.load(path, map_location="cpu", weights_only=True)
    except Exception as error:  # A file that is not torch's can fail in any way.
        raise SourceError(
            f"{path.name} does not load as plain tensors ({type(error).__name__}). "
            "Save it with torch.save(model.state_dict(), path)."
        ) from error
    # Training scripts wrap the weights in a checkpoint, and data-parallel ones add a prefix.
    for wrapper in ("state_dict", "model_state_dict", "model"):
        state = state.get(wrapper, state) if isinstance(state, Mapping) else {}
    items = state.items() if isinstance(state, Mapping) else ()
    return {str(key).removeprefix("module."): value for key, value in items}


def _build(state: Mapping[str, Any], name: str) -> Any:
    try:
        # On the meta device, no time or random numbers go on weights that are then replaced.
        with torch.device("meta"):
            module = r2plus1d_18(num_classes=len(state["fc.weight"]))
        module.load_state_dict(state, assign=True)
    except (KeyError, RuntimeError, TypeError) as error:
        cause = " ".join(str(error).split())
        raise OptionError(
            f"{name} does not hold the weights of torchvision's r2plus1d_18: "
            f"{type(error).__name__}: {cause:.200}",
            option="weights",
        ) from error
    return module.float()


def _was_trained(module: torch.nn.Module) -> bool:
    """Training moves batch normalisation's scales or offsets from the 1 and 0 they start at."""
    norms = [each for each in module.modules() if isinstance(each, torch.nn.BatchNorm3d)]
    return any(bool((each.weight != 1).any() or each.bias.any()) for each in norms)


def _is_published(path: Path) -> bool:
    # torchvision ends a file's name with the start of its SHA-256.
    prefix = Path(_PUBLISHED.url).stem.rpartition("-")[2]
    return digest(path).startswith(f"sha256:{prefix}")
