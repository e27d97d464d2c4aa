"""What a model made of a video's clips."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

UNTRAINED = "Its weights are untrained, so it predicts nothing and no labels are shown."
_MOST_LABELS_IN_FACTS = 10


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Prediction:
    #: These two are `None` in clips that release 0.1.0 saved.
    model: str | None
    device: str | None
    #: Whether the weights have been trained; `None` where that cannot be told.
    trained: bool | None
    #: `(classes,)`: probabilities, averaged over the clips.
    scores: NDArray[np.float32] | None = None
    #: The likeliest classes with their scores. Empty for untrained weights.
    top: tuple[tuple[str, float], ...] = ()
    #: `(clips, width)`.
    embeddings: NDArray[np.float32] | None = None

    def arrays(self) -> dict[str, Any]:
        arrays: dict[str, Any] = {
            "scores": self.scores,
            "embeddings": self.embeddings,
            "trained": self.trained,
        }
        if self.top:
            arrays["top_labels"], arrays["top_scores"] = map(np.array, zip(*self.top, strict=True))
        return {name: array for name, array in arrays.items() if array is not None}

    def facts(self) -> dict[str, Any]:
        facts = {"model": self.model, "device": self.device, "trained": self.trained}
        top = [f"{label} ({score:.1%})" for label, score in self.top[:_MOST_LABELS_IN_FACTS]]
        return facts | ({"top_labels": top} if top else {})

    def summary(self) -> str:
        lines = [f"{self.model} ran on {self.device}." if self.model else "A model ran."]
        if self.trained is False:
            lines.append(UNTRAINED)
        elif self.trained is None:
            lines.append("Its output means something only if it was trained; vidkit cannot tell.")
        if self.embeddings is not None:
            lines.append(f"embeddings are float32 {self.embeddings.shape}")
        return "\n".join([*lines, *(f"{score:7.1%}  {label}" for label, score in self.top)])

    def __repr__(self) -> str:
        return self.summary()
