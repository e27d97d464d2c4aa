"""Store an embed batch of two stretches, for later versions to search: `python write_embed.py DIR`.

Run it as write.py is run.
"""

import os
import shutil
import sys

import numpy as np

import vidkit
from vidkit.testing import write_video


class Looking(vidkit.RunningModel):
    name = "colours"

    def prepare(self, frame):
        return frame.mean(axis=(0, 1), dtype=np.float32)[:, None, None]

    def embed(self, clips):
        return clips.mean(axis=(2, 3, 4))


class Colours(vidkit.Model):
    """A row is the mean red, green and blue."""

    name = "colours"

    def start(self):
        return Looking()


if __name__ == "__main__":
    os.chdir(sys.argv[1])
    frames = np.full((25, 48, 64, 3), (0, 200, 0), np.uint8)
    frames[:5] = (200, 0, 0)
    os.utime(write_video("a.mp4", frames, fps=5), (1_700_000_000,) * 2)
    shots = [
        vidkit.Entry("a.mp4", labels="walk", frame_range=(0, 13)),
        vidkit.Entry("a.mp4", labels="run", start_seconds=2.6, end_seconds=4),
    ]
    vidkit.register(Colours)
    for shot in shots:
        assert vidkit.run_batch({"name": "embed", "model": "colours"}, shot, "rows").ok
    shutil.rmtree("rows/.vidkit-batch")
