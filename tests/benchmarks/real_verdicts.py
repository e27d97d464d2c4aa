"""Verdicts on short clips cut from labelled scenes.

    python -m tests.benchmarks.real_verdicts FOLDER...

Each folder is as for `motion_quality`. Its scored part is cut into stretches, and each stretch
gives five clips: the whole picture and its quarters. The ground truth says which are occupied.
"""

import sys
import tempfile
from pathlib import Path

import cv2
import numpy as np

from tests.benchmarks.verdicts import report
from vidkit import open as open_video
from vidkit.testing import write_video

FRAMES, STEP, FPS = 200, 2, 15
MOVING = 255
# A clip with less than this of a subject, or with only its shadow, is left out.
LEAST_SHARE = 0.002


def cuts(scene):
    """Each clip as whether it is occupied, and its frames."""
    first, last = map(int, (scene / "temporalROI.txt").read_text().split())
    with open_video(
        scene / "input" if (scene / "input").exists() else scene / "video.mp4"
    ) as video:
        for start in range(first - 1, last - FRAMES + 1, FRAMES):
            numbers = range(start, start + FRAMES, STEP)
            frames = np.stack([each.pixels.copy() for each in video.stream(numbers)])
            names = (scene / f"groundtruth/gt{number + 1:06}.png" for number in numbers)
            truths = np.stack([cv2.imread(name, cv2.IMREAD_GRAYSCALE) for name in names])
            rows, columns = ((slice(side // 2), slice(side // 2, None)) for side in truths[0].shape)
            for part in [np.s_[:], *(np.s_[:, row, column] for row in rows for column in columns)]:
                truth = truths[part]
                occupied = (truth == MOVING).mean(axis=(1, 2)).max() >= LEAST_SHARE
                if occupied or not truth.any():
                    yield occupied, frames[part]


def clips(scenes, folder):
    for scene in scenes:
        for occupied, frames in cuts(scene):
            options = {"preset": "ultrafast", "crf": "18"}
            path = write_video(folder / "clip.mp4", frames, fps=FPS, options=options)
            yield occupied, scene.name, path


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(not report(clips(map(Path, sys.argv[1:]), Path(scratch))))
