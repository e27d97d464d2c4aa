"""The F-measure of the default masks, beside plain MOG2's.

    python -m tests.benchmarks.motion_quality [CDNET_SEQUENCE...]

Each argument is a folder with `input` and `groundtruth`. The generated scenes are always scored.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np

import vidkit
from tests.motion import scenes
from tests.motion.checks import f_measure

LEAST_MEAN_F = 0.79


def plain_masks(source):
    model = vidkit.subtractor("mog2").start()
    with vidkit.open(source) as video:
        for frames in video.chunks():
            yield from model.apply_many(frames) == 255


def main():
    print(f"{'':24}defaults  plain MOG2")
    real = []
    for folder in map(Path, sys.argv[1:]):
        ours, plain = (
            vidkit.score_masks(masks(folder / "input"), folder).f_measure
            for masks in (vidkit.foreground_masks, plain_masks)
        )
        print(f"{folder.name:24}{ours:8.3f}{plain:12.3f}", flush=True)
        real.append(ours)
    with tempfile.TemporaryDirectory() as scratch:
        for scene in scenes.HARD:
            path, truths = scenes.record(Path(scratch) / "scene.mp4", scene())
            ours, plain = (
                f_measure(masks(path), truths) for masks in (vidkit.foreground_masks, plain_masks)
            )
            print(f"{scene.__name__:24}{ours:8.3f}{plain:12.3f}", flush=True)
    if real:
        print(f"mean of the sequences: {np.mean(real):.3f} (target: {LEAST_MEAN_F})")
    return not real or np.mean(real) >= LEAST_MEAN_F


if __name__ == "__main__":
    sys.exit(not main())
