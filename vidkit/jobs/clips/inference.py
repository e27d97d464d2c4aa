"""The model step's settings, and running it."""

import warnings
from collections.abc import Sequence
from typing import Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, field_validator, model_validator

from vidkit.errors import OptionError, SourceError, VidkitWarning
from vidkit.files import existing_path
from vidkit.host.components import Progress
from vidkit.host.libraries import require
from vidkit.host.models import Normalization, RunningModel
from vidkit.jobs.clips.result import UNTRAINED, Prediction, renormalized
from vidkit.jobs.models import ModelJob, started, warn_of_rate

_KINETICS = "kinetics400"


class ModelStep(ModelJob):
    model_output: Literal["labels", "embeddings"] = "labels"
    """The top labels, averaged over the clips, or a vector for each clip."""
    top_k: int = Field(5, ge=1)
    """How many labels to give."""
    class_names: str | None = None
    """A file that names the classes, or kinetics400. The published weights need none."""

    @field_validator("class_names", mode="before")
    @classmethod
    def _locate_names(cls, value: str | None) -> str | None:
        try:
            return value if value in (None, _KINETICS) else str(existing_path(value))
        except (OptionError, SourceError):
            raise ValueError(f"Give {_KINETICS!r}, or a file that exists") from None

    @model_validator(mode="after")
    def _check_output(self) -> Self:
        wanted = self.class_names or self.model_options or self.model_output == "embeddings"
        if wanted and self.model is None:
            raise OptionError("Labels, embeddings and options need a model.", option="model")
        return self

    def predict(
        self,
        data: NDArray[np.float32],
        normalization: Normalization,
        seconds: NDArray[np.float64],
        progress: Progress | None = None,
    ) -> Prediction:
        """Run the model on clips to which `normalization` has been applied, counting frames."""
        network, embed = started(self._model(), progress), self.model_output == "embeddings"
        if network.trained is False:
            warnings.warn(f"{network.name}: {UNTRAINED}", VidkitWarning, stacklevel=2)
        if span := np.median(np.ptp(seconds, axis=1)):
            warn_of_rate(network, (seconds.shape[1] - 1) / span, "the sampler's fps")
        wanted = network.normalization(normalization)
        run = network.embed if embed else network.classify
        rows = []
        for clip in data:
            rows.append(run(renormalized(clip[None], have=normalization, want=wanted))[0])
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

    def _try_model(self) -> None:
        network = started(self._model())
        if self.model_output == "labels" and network.trained is not False and network.class_count:
            self._names(network, network.class_count)

    def _top(
        self, scores: NDArray[np.float32], network: RunningModel
    ) -> tuple[tuple[str, float], ...]:
        names = self._names(network, len(scores))
        best = np.argsort(-scores, kind="stable")[: self.top_k]
        return tuple((names[number], float(scores[number])) for number in best)

    def _names(self, network: RunningModel, count: int) -> Sequence[str]:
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
            from torchvision.models.video import R2Plus1D_18_Weights

            return list(R2Plus1D_18_Weights.KINETICS400_V1.meta["categories"])
        if self.class_names is None:
            return None
        from vidkit.jobs.features.vocabulary import read_vocabulary

        # In order of their numbers, which some lists count from 1.
        return [name for _, name in sorted(read_vocabulary(self.class_names).items())]


def _probabilities(outputs: NDArray[np.float32]) -> NDArray[np.float32]:
    # Some exports end in a softmax, and a second one would flatten the scores.
    if (outputs >= 0).all() and np.allclose(outputs.sum(axis=1), 1, atol=1e-3):
        return outputs
    powers = np.exp(outputs - outputs.max(axis=1, keepdims=True))
    return np.asarray(powers / powers.sum(axis=1, keepdims=True))
