"""The built-in models. Each imports its library only when it starts."""

import json
import re
from importlib.util import find_spec
from pathlib import Path
from typing import Self

from pydantic import field_validator, model_validator

import vidkit
from vidkit.errors import OptionError, SourceError, VidkitError
from vidkit_builtins.models import files

_PUBLISHED_NAMES = ("KINETICS400_V1", "DEFAULT")
_HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*(@[\w./-]+)?")
_FILE_ENDINGS = (".onnx", ".pt", ".pth", ".bin", ".ckpt", ".safetensors")


def _missing_libraries(*libraries: str) -> str | None:
    """Return a message that says which of the libraries to install, or `None` if none."""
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
        return _missing_libraries("torchvision")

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
        return _missing_libraries("onnxruntime")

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
        return _missing_libraries("timm", "transformers")

    def revision(self) -> str | None:
        return files.revision(self.location)

    def start(self) -> vidkit.RunningModel:
        return _load_pretrained(self.location, self.device)


def _load_pretrained(location: str, device: str) -> vidkit.RunningModel:
    """Load a model with timm or transformers, whichever it is for, running none of its code."""
    from vidkit_builtins.models.devices import choose_device

    folder = files.fetch(location)
    name = folder.name if folder == Path(location) else location
    device = choose_device(device)
    running: vidkit.RunningModel
    try:
        config = json.loads((folder / "config.json").read_bytes())
        # Each takes seconds to import, so only the one that is needed is.
        if "architecture" in config:
            from vidkit_builtins.models.timm_network import TimmNetwork

            running = TimmNetwork(folder, device)
        else:
            from vidkit_builtins.models.transformers_networks import load_network

            running = load_network(folder, location, device)
    except VidkitError:
        raise
    except Exception as error:  # A folder that is not a model can fail in any way.
        cause = " ".join(str(error).split())
        if "trust_remote_code" in cause:
            cause = "it needs code of its own, which vidkit never runs"
        raise SourceError(
            f"{name} does not load as a model of pictures or sound ({cause:.200}). "
            "Choose another, or export it to ONNX."
        ) from error
    running.name, running.device = name, device
    return running


@vidkit.hookimpl
def vidkit_models() -> list[type[vidkit.Model]]:
    return [R2Plus1D, Onnx, HuggingFace]
