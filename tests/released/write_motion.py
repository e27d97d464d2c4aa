"""Store a reviewed motion batch, for later versions to open: `python write_motion.py FOLDER`.

Run it as write.py is run.
"""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image

import vidkit
from vidkit.testing import write_video

#: git keeps no modification times, and a batch compares them.
SOURCE_TIME = 1_700_000_000
COMMAND = [sys.executable, "-m", "vidkit", "motion", "in", "--join", "--sort=copy", "--out=motion"]


class Looking(vidkit.RunningModel):
    def detect(self, frame):
        rows, columns = np.nonzero(frame[..., 0] > 200)
        if not len(rows):
            return []
        return [("fox", 0.9, (columns.min(), rows.min(), columns.max() + 1, rows.max() + 1))]


class Bright(vidkit.Model):
    """Takes whatever is bright for a fox."""

    name = "bright"

    def start(self):
        return Looking()


def scene(count, first=0, steps=0, stride=2):
    """Frames of 64x48, in which a square crosses in `steps` frames from `first`."""
    frames = np.full((count, 48, 64, 3), 90, np.uint8)
    for step in range(steps):
        frames[first + step, 18:34, stride * step : stride * step + 16] = 230
    return frames


def write():
    Path("in/photos").mkdir(parents=True)
    # A visit, something too brief to be one, and nothing.
    for second, frames in {0: scene(40, 15, 20), 4: scene(40, 25, 2), 8: scene(40)}.items():
        write_video(f"in/gate_20261225_12000{second}.mp4", frames, fps=10)
    for number, pixels in enumerate(scene(8, 3, 4, stride=12)):
        exif = Image.Exif()
        time = f"2026:12:25 13:00:0{number}"
        exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.DateTimeOriginal] = time
        Image.fromarray(pixels).save(f"in/photos/IMG_000{number + 1}.JPG", exif=exif)
    for path in Path("in").rglob("*"):
        os.utime(path, (SOURCE_TIME, SOURCE_TIME))

    vidkit.register(Bright)
    vidkit.detect_motion("in/gate_20261225_120000.mp4", detector="bright").save("labelled")
    subprocess.run(COMMAND, check=True)
    shutil.rmtree("motion/.vidkit-batch/staging", ignore_errors=True)


if __name__ == "__main__":
    os.chdir(sys.argv[1])
    write()
