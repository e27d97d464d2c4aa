"""The `sliding` sampler, which goes by the frames' own times."""

import math

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

import vidkit
from vidkit.errors import OptionError
from vidkit_builtins.samplers.options import (
    MOST_CLIPS,
    Fps,
    FramesPerClip,
    Indices,
    Short,
    fill_short_clip,
)

_ROUNDING_SECONDS = 1e-6
_HALF_MILLISECOND = 0.0005


class SlidingSampler(vidkit.Sampler):
    """Clip after clip through the whole video, by real time: right on variable-rate video too."""

    name = "sliding"

    frames_per_clip: FramesPerClip = 16
    fps: Fps = 4
    hop_seconds: float | None = Field(None, ge=0.001)
    """From one clip's start to the next. By default a clip's length, so that none overlap."""
    short: Short = "error"

    def indices(self, info: vidkit.VideoInfo, rng: np.random.Generator) -> Indices:
        end = info.duration_seconds - _ROUNDING_SECONDS
        offsets = np.arange(self.frames_per_clip) / self.fps
        if offsets[-1] > end:
            places = fill_short_clip(
                info,
                available=int(np.sum(offsets <= end)),
                needed=self.frames_per_clip,
                fps=self.fps,
                short=self.short,
            )
            return _on_show(info, offsets[None, places])
        hop = self.hop_seconds or self.frames_per_clip / self.fps
        clips = math.floor((end - offsets[-1]) / hop) + 1
        if clips > MOST_CLIPS:
            raise OptionError(
                f"{info.name} gives {clips:,} clips at one every {hop:g} s; "
                f"the limit is {MOST_CLIPS:,}. Raise hop_seconds.",
                option="hop_seconds",
            )
        return _on_show(info, np.arange(clips)[:, None] * hop + offsets)


def _on_show(info: vidkit.VideoInfo, times: NDArray[np.float64]) -> Indices:
    slack = _ROUNDING_SECONDS
    # Matroska stores 2/30 s as 67 ms. Taken at its word, 30 fps would give frames 0, 1, 1, 3.
    if np.allclose(info.seconds, info.seconds.round(3), rtol=0, atol=_ROUNDING_SECONDS):
        slack += _HALF_MILLISECOND
    return np.searchsorted(info.seconds, times + slack, side="right").astype(np.int64) - 1
