"""The built-in models. Each imports its library only when it starts."""

import re
from importlib.util import find_spec
from pathlib import Path
from typing import Self

from pydantic import field_validator, model_validator

import vidkit
from vidkit.errors import OptionError
from vidkit_builtins.models import files

_PUBLISHED_NAMES = ("KINETICS400_V1", "DEFAULT")
_HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*(@[\w./-]+)?")
_FILE_ENDINGS = (".onnx", ".pt", ".pth", ".bin", ".ckpt", ".safetensors")


def _lacking(*libraries: str) -> str | None:
    missing = [library for library in libraries if not find_spec(library)]
    remedy = f"Install with: pip install {' '.join(missing)}"
    return f"it needs {' and '.join(missing)}. {remedy}" if missing else None


class R2Plus1D(vidkit.Model):
    """torchvision's R(2+1)D-18."""

    name = "r2plus1d_18"

    weights: str = "KINETICS400_V1"
    """The name of torchvision's weights, to download once, or a file."""

    @field_validator("weights")
    @classmethod
    def _name_or_file(cls, weights: str) -> str:
        if weights not in _PUBLISHED_NAMES and not Path(weights).is_file():
            raise ValueError("Give 'KINETICS400_V1', or a file that exists")
        return weights

    @classmethod
    def unavailable(cls) -> str | None:
        return _lacking("torchvision")

    def revision(self) -> str:
        named = self.weights in _PUBLISHED_NAMES
        return _PUBLISHED_NAMES[0] if named else files.digest(Path(self.weights))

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

    def revision(self) -> str:
        return files.digest(self.location)

    def start(self) -> vidkit.RunningModel:
        from vidkit_builtins.models.onnx_network import OnnxNetwork

        return OnnxNetwork(self.location, self.device, bool(self.onnx_normalizes))


class HuggingFace(vidkit.Model):
    """A model for timm or transformers. Give its name on Hugging Face, or its folder."""

    name = "huggingface"

    location: str
    """A folder, or owner/name, optionally followed by @ and a revision."""

    @classmethod
    def claims(cls, location: str) -> bool:
        named = _HUB_NAME.fullmatch(location) and not location.endswith(_FILE_ENDINGS)
        return bool(named) or (bool(location) and Path(location).is_dir())

    @classmethod
    def unavailable(cls) -> str | None:
        return _lacking("timm", "transformers")

    def revision(self) -> str | None:
        return files.revision(self.location)

    def start(self) -> vidkit.RunningModel:
        folder = files.fetch(self.location)
        from vidkit_builtins.models.pretrained import load

        name = folder.name if folder == Path(self.location) else self.location
        return load(folder, name, self.device)


@vidkit.hookimpl
def vidkit_models() -> list[type[vidkit.Model]]:
    return [R2Plus1D, Onnx, HuggingFace]
