"""The `uniform` sampler, which picks the frames that torchvision's `VideoClips` picks."""

import math
from typing import Literal, Self

import numpy as np
from pydantic import model_validator

import vidkit
from vidkit.errors import OptionError
from vidkit_builtins.samplers.options import (
    ClipCount,
    Fps,
    FramesPerClip,
    Indices,
    Short,
    Train,
    fill_short_clip,
)


class UniformSampler(vidkit.Sampler):
    """Clips at a fixed rate, spread evenly from the start to the end, as torchvision takes them."""

    name = "uniform"

    clips: ClipCount = 1
    frames_per_clip: FramesPerClip = 16
    fps: Fps = 4
    strategy: Literal["uniform", "first"] = "uniform"
    """Spread the clips over the video, or repeat the first."""
    short: Short = "error"
    train: Train = False

    @model_validator(mode="after")
    def _check_strategy(self) -> Self:
        if self.train and self.strategy == "first":
            raise OptionError(
                'strategy="first" leaves nothing for train=True to draw. Drop one of them.',
                option="strategy",
            )
        return self

    def indices(self, info: vidkit.VideoInfo, rng: np.random.Generator) -> Indices:
        step = info.fps / self.fps
        if step.is_integer():
            available = math.ceil(info.frame_count / step)
        else:
            available = math.floor(info.frame_count * self.fps / info.fps)
        places = self._places(info, available, rng)
        if step.is_integer():
            return places * int(step)
        frames = (places.astype(np.float32) * np.float32(step)).astype(np.int64)
        # float32 can round up past the end of a video with millions of frames.
        return np.minimum(frames, info.frame_count - 1)

    def _places(self, info: vidkit.VideoInfo, available: int, rng: np.random.Generator) -> Indices:
        """Each clip's places among the resampled frames."""
        candidates = available - self.frames_per_clip + 1
        if candidates < 1:
            clip = fill_short_clip(
                info,
                available=available,
                needed=self.frames_per_clip,
                fps=self.fps,
                short=self.short,
            )
            return np.tile(clip, (self.clips, 1))
        if self.train:
            starts = rng.integers(candidates, size=self.clips)
        elif self.strategy == "first" or self.clips == 1:
            starts = np.zeros(self.clips, np.int64)
        else:
            starts = _torch_linspace(candidates - 1, self.clips)
        return starts[:, None] + np.arange(self.frames_per_clip)


def _torch_linspace(last: int, count: int) -> Indices:
    """`torch.linspace(0, last, count).floor()`, which works inwards from both ends in float32."""
    step = float(np.float32(last) / np.float32(count - 1))
    i = np.arange(count)
    points = np.where(i < count // 2, step * i, last - step * (count - 1 - i))
    return points.astype(np.float32).astype(np.int64)
