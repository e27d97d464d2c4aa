"""The F-measure of the default masks on labelled scenes.

    python -m tests.benchmarks.motion_quality FOLDER...

Each folder has `groundtruth`, and either `input` or `video.mp4`.
"""

import sys
import time
from pathlib import Path

import numpy as np

import vidkit

LEAST_MEAN_F = 0.87
LEAST_F = {"canoe": 0.84, "HighwayI": 0.77}


def main():
    scores, short = [], []
    for folder in map(Path, sys.argv[1:]):
        source = folder / "input" if (folder / "input").exists() else folder / "video.mp4"
        start = time.process_time()
        scores.append(vidkit.score_masks(vidkit.foreground_masks(source), folder).f_measure)
        seconds = time.process_time() - start
        print(f"{folder.name:12}{scores[-1]:.3f}  {seconds:5.1f} s of CPU time", flush=True)
        if scores[-1] < LEAST_F.get(folder.name, 0):
            short.append(folder.name)
    print(f"mean {np.mean(scores):.3f} (target: {LEAST_MEAN_F}); under their own target: {short}")
    return np.mean(scores) >= LEAST_MEAN_F and not short


if __name__ == "__main__":
    sys.exit(not main())
