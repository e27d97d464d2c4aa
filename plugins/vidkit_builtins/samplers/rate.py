"""The `rate` sampler, for vision-language models."""

import math
from typing import Self

import numpy as np
from pydantic import Field, model_validator

import vidkit
from vidkit.errors import OptionError
from vidkit_builtins.samplers.options import MOST_FRAMES_PER_CLIP, Fps, Indices


class RateSampler(vidkit.Sampler):
    """One clip of the whole video at about `fps`, within limits: for vision-language models."""

    name = "rate"

    fps: Fps = 2
    min_frames: int = Field(4, ge=1, le=MOST_FRAMES_PER_CLIP)
    """A short video is sampled faster to give this many, and its frames repeat if need be."""
    max_frames: int = Field(768, ge=1, le=MOST_FRAMES_PER_CLIP)
    """A long video is sampled slower to give no more than this."""
    multiple: int = Field(2, ge=1, le=MOST_FRAMES_PER_CLIP)
    """The number of frames is a multiple of this: the model's patch length in time."""

    @model_validator(mode="after")
    def _check_limits(self) -> Self:
        if self.max_frames // self.multiple * self.multiple < self.min_frames:
            raise OptionError(
                f"No multiple of {self.multiple} lies between min_frames={self.min_frames} and "
                f"max_frames={self.max_frames}. Raise max_frames, or lower the others.",
                option="max_frames",
            )
        return self

    def indices(self, info: vidkit.VideoInfo, rng: np.random.Generator) -> Indices:
        wanted = min(round(info.duration_seconds * self.fps, 6), info.frame_count, self.max_frames)
        patches = max(int(wanted // self.multiple), math.ceil(self.min_frames / self.multiple))
        count = patches * self.multiple
        if not info.variable_rate:
            return np.linspace(0, info.frame_count - 1, count).round().astype(np.int64)[None]
        last = min(info.seconds[-1], info.duration_seconds)
        return info.indices_at(np.linspace(0, last, count), nearest=True)[None]
