"""The model's contract: a row of numbers for each clip, which depends on that clip alone."""

import numpy as np

from vidkit.host.models import Model, RunningModel
from vidkit.testing.contracts.common import declared, must_work, require


def check_model(model: Model | str, shape: tuple[int, int, int] = (16, 112, 112)) -> None:
    """Check a model on two clips of noise, of that `shape`: frames, height and width."""
    model = declared(Model, model)
    clips = np.random.default_rng(0).random((2, 3, *shape), np.float32)
    with must_work(f"The model must start, and take float32 clips {clips.shape}."):
        running = model.start()
        require(isinstance(running, RunningModel), "start must return a vidkit.RunningModel.")
        methods = [
            name
            for name in ("classify", "embed")
            if getattr(type(running), name) is not getattr(RunningModel, name)
        ]
        require(methods, "A running model must define classify or embed.")
        for name in methods:
            rows, alone = (np.asarray(getattr(running, name)(each)) for each in (clips, clips[1:]))
            require(rows.shape[:-1] == (2,), f"{name} must give a row a clip, not {rows.shape}.")
            same = np.abs(rows[1:] - alone).max() <= 0.01 * np.abs(rows).max()
            require(same, f"{name} must give a clip the same finite row in any batch.")
