"""The `keyframes` sampler."""

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

import vidkit
from vidkit.errors import TooShortError


class KeyframeSampler(vidkit.Sampler):
    """Clips that start at keyframes: the cheapest to decode, and often the start of a shot."""

    name = "keyframes"

    clips: int = Field(4, ge=1, le=1000)
    """The number of clips; fewer if the video has fewer keyframes with room for one."""
    frames_per_clip: int = Field(8, ge=1, le=1000)
    """The number of frames in a clip."""
    stride: int = Field(1, ge=1, le=1000)
    """The step between a clip's frames."""
    train: bool = False
    """Choose the keyframes at random, in place of evenly."""

    def indices(self, info: vidkit.VideoInfo, rng: np.random.Generator) -> NDArray[np.int64]:
        offsets = np.arange(self.frames_per_clip, dtype=np.int64) * self.stride
        # In a folder of images, which has no keyframes, every frame is as cheap as another.
        keyframes = np.arange(info.frame_count) if info.keyframes is None else info.keyframes
        # Decoding can always begin at frame 0, marked or not.
        starts = np.union1d(keyframes, [0]).astype(np.int64)
        starts = starts[starts + offsets[-1] < info.frame_count]
        if not len(starts):
            raise TooShortError(
                f"{info.name} has {info.frame_count} frames; a clip spans {offsets[-1] + 1}. "
                "Lower frames_per_clip or stride."
            )
        count = min(self.clips, len(starts))
        if self.train:
            chosen = np.sort(rng.choice(len(starts), count, replace=False))
        else:
            chosen = np.linspace(0, len(starts) - 1, count).round().astype(np.int64)
        return np.asarray(starts[chosen, None] + offsets)
