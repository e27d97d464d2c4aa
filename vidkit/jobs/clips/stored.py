"""Reading saved clips back."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from vidkit.host.stored import open_npz
from vidkit.jobs.clips.model.prediction import Prediction
from vidkit.jobs.clips.result import FORMAT_VERSION, Clips


def load_clips(path: Path) -> Clips | None:
    with open_npz(path, "data", FORMAT_VERSION) as saved:
        if saved is None:
            return None
        # Release 0.1.0 stored none of this.
        about = json.loads(str(saved.get("about", "{}")))
        values = [tuple(saved[name].tolist()) for name in ("mean", "std") if name in saved]
        return Clips(
            data=saved["data"],
            indices=saved["indices"],
            seconds=saved["seconds"],
            name=about.get("name"),
            decoder=about.get("decoder"),
            normalization=(values[0], values[1]) if values else None,
            slow_positions=saved.get("slow_positions"),
            crops=about.get("crops"),
            lost_frames=tuple(saved["lost_frames"].tolist()),
            damage=None if about.get("damage") is None else tuple(about["damage"]),
            prediction=_prediction(saved, about),
        )


def _prediction(saved: Mapping[str, Any], about: Mapping[str, Any]) -> Prediction | None:
    if "scores" not in saved and "embeddings" not in saved:
        return None
    top = (saved[name].tolist() for name in ("top_labels", "top_scores") if name in saved)
    return Prediction(
        model=about.get("model"),
        device=about.get("device"),
        trained=bool(saved["trained"]) if "trained" in saved else None,
        scores=saved.get("scores"),
        top=tuple(zip(*top, strict=True)),
        embeddings=saved.get("embeddings"),
    )
