"""Mixtures in host memory."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from vidkit_builtins.subtractors.mog2 import loops
from vidkit_builtins.subtractors.mog2.lanes import WIDTH
from vidkit_builtins.subtractors.mog2.rules import Rules
from vidkit_builtins.subtractors.mog2.threads import together, usable_cores


def _aligned_zeros(*shape: int) -> NDArray[np.float32]:
    size = int(np.prod(shape))
    memory = np.zeros(size + 16, np.float32)
    start = -memory.ctypes.data % 64 // 4
    return memory[start : start + size].reshape(shape)


class CpuMixtures:
    def __init__(self, pixels: int, channels: int, modes: int, threads: int) -> None:
        self.pixels, self.channels, self.modes, self.threads = pixels, channels, modes, threads
        groups = pixels // WIDTH + 7
        self._weights = _aligned_zeros(groups, modes + 1, WIDTH)
        self._gaussians = _aligned_zeros(modes, groups, channels + 1, WIDTH)

    def update(self, frames: NDArray[Any], steps: NDArray[np.float32], rules: Rules) -> Any:
        frames = np.ascontiguousarray(frames).reshape(len(frames), self.pixels, self.channels)
        masks = self._run(0, frames, steps, rules)
        if rest := self.pixels % WIDTH:
            padded = np.zeros((len(frames), WIDTH, self.channels), frames.dtype)
            padded[:, :rest] = frames[:, -rest:]
            masks[:, -rest:] = self._run(self.pixels // WIDTH, padded, steps, rules)[:, :rest]
        return masks

    def _run(self, offset, frames, steps, rules):
        update = loops.updater(self.channels, frames.dtype, 5 if self.modes == 5 else 0)
        masks = np.empty(frames.shape[:2], np.uint8)
        tickets = np.zeros(1, np.int64)
        together(
            lambda: update(
                self._weights, self._gaussians, offset, frames, steps, rules, masks, tickets
            ),
            min(self.threads or usable_cores(), 1 + masks.size // 65536),
        )
        return masks

    def background(self, rules):
        total = np.zeros_like(self._weights[:, :1])
        image = np.zeros_like(self._gaussians[0, :, :-1])
        for mode in range(self.modes):
            weight = self._weights[:, mode, None] * (
                (self._weights[:, -1:] > mode) & (total <= rules.background_ratio)
            )
            image += weight * self._gaussians[mode, :, :-1]
            total += weight
        image *= 1 / np.maximum(total, 1e-7)
        return image.transpose(0, 2, 1).reshape(-1, self.channels)[: self.pixels]
