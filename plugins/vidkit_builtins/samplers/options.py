"""Options that several samplers share, so that each has one name, limit and meaning."""

from typing import Annotated, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

import vidkit
from vidkit.errors import TooShortError

Indices = NDArray[np.int64]

MOST_CLIPS = 10_000
MOST_FRAMES_PER_CLIP = 4096

ClipCount = Annotated[int, Field(ge=1, le=MOST_CLIPS, description="How many clips to take.")]
FramesPerClip = Annotated[
    int, Field(ge=1, le=MOST_FRAMES_PER_CLIP, description="Frames in each clip.")
]
Segments = Annotated[
    int, Field(ge=1, le=MOST_FRAMES_PER_CLIP, description="Equal parts to cut the video into.")
]
Stride = Annotated[
    int, Field(ge=1, le=10_000, description="Frames from one sampled frame to the next.")
]
Fps = Annotated[
    float, Field(ge=0.001, le=10_000, description="The frame rate to resample the video to.")
]
Train = Annotated[
    bool, Field(description="Draw positions at random, from the seed, the epoch and the source.")
]
Short = Annotated[
    Literal["error", "repeat", "wrap"],
    Field(description="For a video shorter than a clip: fail, repeat the last frame, or loop."),
]


def fill_short_clip(
    info: vidkit.VideoInfo, *, available: int, needed: int, fps: float, short: Short
) -> Indices:
    """Which of the `available` resampled frames make up a clip that needs more."""
    if short == "error":
        raise TooShortError(
            f"{info.name} gives {available} frame{'' if available == 1 else 's'} at {fps:g} fps; "
            f'a clip needs {needed}. Lower frames_per_clip, or set short="repeat".'
        )
    # A video shorter than one step still has its first frame.
    available = max(available, 1)
    places = np.arange(needed, dtype=np.int64)
    return places % available if short == "wrap" else np.minimum(places, available - 1)
