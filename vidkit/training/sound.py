"""The sound of an item's clips."""

import numpy as np
import torch
from numpy.typing import NDArray
from pydantic import Field

from vidkit.host.options import Options
from vidkit.training.dataset import Item
from vidkit.video.video import Video


class Hearing(Options):
    name = "dataset"

    sample_rate: int = Field(ge=1, le=768_000)
    channels: int = Field(ge=1, le=2)
    sound_seconds: float | None = Field(gt=0, le=3600)

    def of(self, video: Video, indices: NDArray[np.int64]) -> Item:
        """From each clip's first frame, padded with silence. It stays within the row's stretch."""
        rate, limit = self.sample_rate, video.info.span_seconds(video.stretch)[1]
        spans = [video.info.span_seconds(range(row.min(), row.max() + 1)) for row in indices]
        heard = {}
        for start, end in set(spans):
            stop = min(start + self.sound_seconds, limit) if self.sound_seconds else end
            heard[start, end] = (
                video.sound(start, stop, rate, self.channels).samples
                if start < stop
                else np.zeros((self.channels, 0), np.float32)
            )
        longest = max(each.shape[1] for each in heard.values())
        length = round(self.sound_seconds * rate) if self.sound_seconds else longest
        clips = [heard[span][:, :length] for span in spans]
        padded = np.stack([np.pad(each, [(0, 0), (0, length - each.shape[1])]) for each in clips])
        counts = torch.tensor([each.shape[1] for each in clips])
        return {"sound": torch.from_numpy(padded), "sound_samples": counts}
