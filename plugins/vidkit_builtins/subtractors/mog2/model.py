"""A MOG2 model: which frame it is at, and when it starts again."""

from typing import Any

import numpy as np

import vidkit
from vidkit_builtins.subtractors.inputs import check_frames, fixed_rate, host_array, nothing_learnt
from vidkit_builtins.subtractors.mog2.component import MOG2
from vidkit_builtins.subtractors.mog2.cpu import CpuMixtures
from vidkit_builtins.subtractors.mog2.rules import Rules, schedule


class MOG2Model(vidkit.BackgroundModel):
    def __init__(self, settings: MOG2) -> None:
        self.settings = settings
        self.frames_seen = 0
        self._shape = None

    def apply(self, frame: Any, learning_rate: float | None = None) -> Any:
        return self.apply_many(host_array(frame)[None], learning_rate)[0]

    def apply_many(self, frames: Any, learning_rate: float | None = None) -> Any:
        frames, rate = host_array(frames), fixed_rate(learning_rate)
        check_frames(frames, ("uint8", "float32"))
        restart = rate is not None and rate >= 1
        if restart and len(frames) > 1:
            return np.stack([self.apply(frame, rate) for frame in frames])
        shape = frames.shape[1:]
        if restart or shape != self._shape:
            self._shape, self.frames_seen = shape, 0
            self._mixtures = CpuMixtures(
                shape[0] * shape[1], (*shape, 1)[2], self.settings.modes, self.settings.threads
            )
        steps = schedule(self.settings, self.frames_seen, len(frames), rate)
        self.frames_seen += len(frames)
        return self._mixtures.update(frames, steps, Rules.of(self.settings)).reshape(
            frames.shape[:3]
        )

    def background(self) -> Any:
        if self._shape is None:
            raise nothing_learnt()
        return (
            np.rint(self._mixtures.background(Rules.of(self.settings)))
            .astype(np.uint8)
            .reshape(self._shape)
        )
