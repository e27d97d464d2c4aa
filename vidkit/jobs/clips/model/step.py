"""The model step's settings, and running it."""

import warnings
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, ValidationInfo, field_validator, model_validator

from vidkit.errors import OptionError, SourceError, VidkitWarning
from vidkit.files import existing_path
from vidkit.host.components import Progress
from vidkit.host.libraries import require
from vidkit.host.options import Options
from vidkit.host.registry import transform
from vidkit.jobs.clips.model.network import Network
from vidkit.jobs.clips.model.prediction import UNTRAINED, Prediction
from vidkit.jobs.clips.normalization import Normalization, renormalized

_R2PLUS1D = "r2plus1d_18"
_PUBLISHED_WEIGHTS = "KINETICS400_V1"
_KINETICS = "kinetics400"
#: The names that each setting takes instead of a file.
_NAMES = {
    "model": (_R2PLUS1D,),
    "weights": (_PUBLISHED_WEIGHTS, "DEFAULT"),
    "class_names": (_KINETICS,),
}


class ModelStep(Options):
    model: str | None = None
    """Also run the clips through a model: r2plus1d_18 (torchvision's), or an ONNX file."""
    weights: str = _PUBLISHED_WEIGHTS
    """For r2plus1d_18: the name of torchvision's weights, to download once, or a file."""
    onnx_normalizes: bool | None = None
    """For ONNX, and required: whether the graph normalises its input. If not, vidkit does."""
    model_output: Literal["labels", "embeddings"] = "labels"
    """The top labels, averaged over the clips, or a vector for each clip."""
    top_k: int = Field(5, ge=1)
    """How many labels to give."""
    class_names: str | None = None
    """A file that names the classes, or kinetics400. The published weights need none."""
    device: Literal["auto", "cpu", "cuda"] = "auto"
    """Where the model runs."""

    @field_validator(*_NAMES, mode="before")
    @classmethod
    def _name_or_file(cls, value: str | None, field: ValidationInfo) -> str | None:
        names = _NAMES[str(field.field_name)]
        if value is None or value in names:
            return value
        try:
            # Absolute, because workers may run in another folder.
            return str(existing_path(value))
        except (OptionError, SourceError):
            raise ValueError(f"Give {names[0]!r}, or a file that exists") from None

    @model_validator(mode="after")
    def _check_model(self) -> Self:
        if self.model == _R2PLUS1D:
            require("torchvision", _R2PLUS1D)
            if self.onnx_normalizes:
                raise OptionError(
                    f"onnx_normalizes=True is for ONNX files; vidkit normalises for {_R2PLUS1D}.",
                    option="onnx_normalizes",
                )
            return self
        if self.weights not in _NAMES["weights"]:
            raise OptionError(f'A weights file needs model="{_R2PLUS1D}".', option="weights")
        if self.model is None:
            if self.class_names or self.model_output == "embeddings":
                raise OptionError("Labels and embeddings need a model. Name one.", option="model")
            return self
        name = Path(self.model).name
        if name.endswith((".pt", ".pth")):
            raise OptionError(
                f'{name} is not ONNX. Give it as weights, with model="{_R2PLUS1D}".', option="model"
            )
        require("onnxruntime", name)
        if self.onnx_normalizes is None:
            raise OptionError(
                f"Does {name} normalise its input? It must happen exactly once. Set "
                "onnx_normalizes to true if the graph does it, or to false for vidkit to do it.",
                option="onnx_normalizes",
            )
        return self

    def predict(
        self,
        data: NDArray[np.float32],
        normalization: Normalization,
        progress: Progress | None = None,
    ) -> Prediction:
        """Run the model on clips to which `normalization` has been applied, counting frames."""
        network, embed = self._network(), self.model_output == "embeddings"
        if network.trained is False:
            warnings.warn(f"{network.name}: {UNTRAINED}", VidkitWarning, stacklevel=2)
        wanted = self._wanted_normalization(normalization)
        rows = []
        for clip in data:
            rows.append(
                network.run(renormalized(clip, have=normalization, want=wanted), embed=embed)
            )
            if progress:
                progress(len(rows) * clip.shape[1], len(data) * clip.shape[1])
        outputs = np.stack(rows)
        if not np.isfinite(outputs).all():
            raise SourceError(f"{network.name} gives NaN or infinity. Its weights may be broken.")
        scores = None if embed else _probabilities(outputs).mean(axis=0)
        return Prediction(
            model=network.name,
            device=network.device,
            trained=network.trained,
            scores=scores,
            top=() if scores is None or network.trained is False else self._top(scores, network),
            embeddings=outputs if embed else None,
        )

    def _wanted_normalization(self, applied: Normalization) -> Normalization:
        kinetics = transform("r2plus1d", normalize=True).normalization()
        if self.model == _R2PLUS1D:
            return kinetics
        return None if self.onnx_normalizes else applied or kinetics

    def _network(self) -> Network:
        choice = self.weights if self.model == _R2PLUS1D else str(self.model)
        if choice in _NAMES["weights"]:
            return _load(self.model, choice, self.device, None)
        path = existing_path(choice)
        status = path.stat()
        return _load(self.model, path, self.device, (status.st_mtime_ns, status.st_size))

    def _try_model(self) -> None:
        network = self._network()
        if self.model_output == "labels" and network.trained is not False and network.class_count:
            self._names(network, network.class_count)

    def _top(self, scores: NDArray[np.float32], network: Network) -> tuple[tuple[str, float], ...]:
        names = self._names(network, len(scores))
        best = np.argsort(-scores, kind="stable")[: self.top_k]
        return tuple((names[number], float(scores[number])) for number in best)

    def _names(self, network: Network, count: int) -> Sequence[str]:
        names = self._given_names()
        if names is None:
            names = network.class_names or [f"class {number}" for number in range(count)]
        if len(names) != count:
            raise OptionError(
                f"{self.class_names or _KINETICS} names {len(names)} classes, but {network.name} "
                f"has {count}. Give class_names a file with a line for each class.",
                option="class_names",
            )
        return names

    def _given_names(self) -> Sequence[str] | None:
        if self.class_names == _KINETICS:
            require("torchvision", f'class_names="{_KINETICS}"')
            from vidkit.jobs.clips.model.torch_network import KINETICS_CLASSES

            return KINETICS_CLASSES
        if self.class_names is None:
            return None
        from vidkit.jobs.features.vocabulary import read_vocabulary

        # In order of their numbers, which some lists count from 1.
        return [name for _, name in sorted(read_vocabulary(self.class_names).items())]


@lru_cache(maxsize=2)
def _load(model: str, weights: str | Path, device: str, version: object) -> Network:
    """Loaded once in a process, and again only if the file's `version` changes."""
    if model == _R2PLUS1D:
        from vidkit.jobs.clips.model.torch_network import TorchNetwork

        return TorchNetwork(weights, device)
    from vidkit.jobs.clips.model.onnx_network import OnnxNetwork

    return OnnxNetwork(Path(weights), device)


def _probabilities(outputs: NDArray[np.float32]) -> NDArray[np.float32]:
    # Some exports end in a softmax, and a second one would flatten the scores.
    if (outputs >= 0).all() and np.allclose(outputs.sum(axis=1), 1, atol=1e-3):
        return outputs
    powers = np.exp(outputs - outputs.max(axis=1, keepdims=True))
    return np.asarray(powers / powers.sum(axis=1, keepdims=True))
