"""What a pack stores of each source."""

from typing import Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from vidkit.host.info import VideoInfo
from vidkit.video.job import DisplayJob
from vidkit.video.video import Video

Quality = Literal["low", "normal", "high", "lossless"]

# Matroska rounds both a frame's time and the first frame's to a millisecond.
_ROUNDING_SECONDS = 0.0011


class Storage(DisplayJob):
    short_side: int | None = Field(256, ge=2, le=4320)
    """Shrink frames to this many pixels along the short side. Not set: keep their size."""
    quality: Quality = "normal"
    """The least PSNR: 33, 37 or 40 dB. Lossless takes over ten times the space of normal."""
    max_fps: float | None = Field(None, ge=0.001, le=1000)
    """Store no more frames a second than this. The nearest stored frame serves for the others."""
    sound: bool = False
    """Store the sound too."""
    sample_rate: int = Field(16_000, ge=1000, le=192_000)
    """Samples a second of the stored sound."""
    channels: int = Field(1, ge=1, le=2)
    """Channels of the stored sound."""

    def size_of(self, info: VideoInfo) -> tuple[int, int]:
        """Width and height, rounded as `resize_crop` does, so that it draws the same crops."""
        short = min(info.width, info.height)
        wanted = min(self.short_side or short, short)
        return info.width * wanted // short, info.height * wanted // short

    def frames_of(self, video: Video) -> NDArray[np.int64]:
        """The frames to store: those of the stretch or, with a cap, the first of each interval."""
        frames = np.arange(video.stretch.start, video.stretch.stop)
        if self.max_fps:
            since = video.info.seconds[frames] - video.info.seconds[frames[0]]
            intervals = np.floor((since + _ROUNDING_SECONDS) * self.max_fps)
            frames = frames[np.unique(intervals, return_index=True)[1]]
        return np.unique(video.nearest_held(frames))
