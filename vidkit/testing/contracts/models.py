"""The model's contract: a row of numbers for each input, which depends on that input alone."""

import numpy as np

from vidkit.host.models import Model, RunningModel
from vidkit.testing.contracts.common import declared, must_work, require


def check_model(model: Model | str, shape: tuple[int, int, int] = (16, 112, 112)) -> None:
    """Check what a model can do on noise. `shape` is a clip's frames, height and width."""
    model, rng = declared(Model, model), np.random.default_rng(0)
    with must_work("start must load the model."):
        running = model.start()
    require(isinstance(running, RunningModel), "start must return a vidkit.RunningModel.")
    clips = rng.random((2, 3, *shape), np.float32)
    sounds = rng.random((2, running.sample_rate), np.float32) - 0.5
    frame = rng.integers(0, 256, (96, 128, 3), np.uint8)
    inputs = {"classify": clips, "embed": clips, "embed_sound": sounds, "detect": frame}
    own = [name for name in inputs if getattr(type(running), name) != getattr(RunningModel, name)]
    require(own, f"A running model must define one of {', '.join(inputs)}.")
    for name in own:
        with must_work(f"{name} must take {inputs[name].dtype} {inputs[name].shape}."):
            if name == "detect":
                for label, score, box in running.detect(frame):
                    is_sound = isinstance(label, str) and 0 <= score <= 1 and len(box) == 4
                    require(is_sound, "detect must give names, scores from 0 to 1, and boxes.")
                continue
            method = getattr(running, name)
            rows, alone = np.asarray(method(inputs[name])), method(inputs[name][1:])
            require(rows.shape[:-1] == (2,), f"{name} must give a row an input, not {rows.shape}.")
            same = np.abs(rows[1:] - alone).max() <= 0.01 * np.abs(rows).max()
            require(same, f"{name} must give an input the same finite row in any batch.")
    with must_work("prepare must take an RGB frame."):
        require(running.prepare(frame).shape[:-2] == (3,), "prepare must give (3, h, w).")
