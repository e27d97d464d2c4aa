"""The built-in models. Each imports its library only when it starts."""

from importlib.util import find_spec
from pathlib import Path
from typing import Self

from pydantic import field_validator, model_validator

import vidkit
from vidkit.errors import OptionError


def _lacking(library: str) -> str | None:
    return None if find_spec(library) else f"it needs {library}. Install it: pip install {library}"


class R2Plus1D(vidkit.Model):
    """torchvision's R(2+1)D-18."""

    name = "r2plus1d_18"

    weights: str = "KINETICS400_V1"
    """The name of torchvision's weights, to download once, or a file."""

    @field_validator("weights")
    @classmethod
    def _name_or_file(cls, weights: str) -> str:
        if weights not in ("KINETICS400_V1", "DEFAULT") and not Path(weights).exists():
            raise ValueError("Give 'KINETICS400_V1', or a file that exists")
        return weights

    @classmethod
    def unavailable(cls) -> str | None:
        return _lacking("torchvision")

    def start(self) -> vidkit.RunningModel:
        from vidkit_builtins.models.torch_network import TorchNetwork

        return TorchNetwork(self.weights, self.device)


class Onnx(vidkit.Model):
    """An ONNX file. Give its path as the model."""

    name = "onnx"

    location: Path
    """The file."""
    onnx_normalizes: bool | None = None
    """Required: whether the graph normalises its input. If not, vidkit does."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        name = self.location.name
        if name.endswith((".pt", ".pth")):
            raise OptionError(
                f'{name} is not ONNX. Give it as weights, with model="r2plus1d_18".', option="model"
            )
        if self.onnx_normalizes is None:
            raise OptionError(
                f"Does {name} normalise its input? It must happen exactly once. Set "
                "onnx_normalizes to true if the graph does it, or to false for vidkit to do it.",
                option="onnx_normalizes",
            )
        return self

    @classmethod
    def claims(cls, location: str) -> bool:
        return Path(location).is_file()

    @classmethod
    def unavailable(cls) -> str | None:
        return _lacking("onnxruntime")

    def start(self) -> vidkit.RunningModel:
        from vidkit_builtins.models.onnx_network import OnnxNetwork

        return OnnxNetwork(self.location, self.device, bool(self.onnx_normalizes))


@vidkit.hookimpl
def vidkit_models() -> list[type[vidkit.Model]]:
    return [R2Plus1D, Onnx]
