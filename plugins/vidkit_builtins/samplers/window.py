"""Clips that last the same time at any frame rate, as TimeSformer and SlowFast take them."""

from typing import Self

import numpy as np
from pydantic import Field, model_validator

import vidkit
from vidkit.errors import OptionError
from vidkit_builtins.samplers.options import ClipCount, Fps, FramesPerClip, Indices, Stride, Train


class WindowSampler(vidkit.Sampler):
    """Clips that span `frames_per_clip * stride` frames at `fps`, as in TimeSformer."""

    name = "window"

    clips: ClipCount = 1
    frames_per_clip: FramesPerClip = 8
    stride: Stride = 32
    fps: Fps = 30
    train: Train = False

    def indices(self, info: vidkit.VideoInfo, rng: np.random.Generator) -> Indices:
        span = self.stride * self.frames_per_clip / self.fps * info.fps
        slack = max(info.frame_count - span, 0)
        if self.train:
            starts = rng.uniform(0, slack, self.clips)
        else:
            starts = slack * np.arange(self.clips) / self.clips
        # A window shorter than one frame would otherwise run backwards.
        ends = np.maximum(starts + span - 1, starts)
        points = np.linspace(starts, ends, self.frames_per_clip, axis=1)
        return np.clip(points, 0, info.frame_count - 1).astype(np.int64)


class SlowFastSampler(WindowSampler):
    """SlowFast's fast pathway, by the `window` rule. The result's `slow` selects from it."""

    name = "slowfast"

    frames_per_clip: FramesPerClip = 32
    stride: Stride = 2
    alpha: int = Field(8, ge=1)
    """Frames in the fast pathway for each one in the slow pathway."""

    @model_validator(mode="after")
    def _check_alpha(self) -> Self:
        if self.alpha > self.frames_per_clip:
            raise OptionError(
                f"alpha={self.alpha} leaves the slow pathway none of {self.frames_per_clip} "
                "frames. Lower alpha, or raise frames_per_clip.",
                option="alpha",
            )
        return self

    def slow_positions(self) -> Indices:
        count = self.frames_per_clip
        return np.linspace(0, count - 1, count // self.alpha).astype(np.int64)
