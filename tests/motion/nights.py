"""Small, long recordings of a block that comes and goes, whole or cut into a recorder's files."""

import csv
from datetime import datetime, timedelta
from itertools import pairwise

import cv2
import numpy as np

import vidkit
from vidkit.testing import write_video

FPS, WIDTH, HEIGHT = 10, 96, 64
DUSK = datetime(2026, 12, 25, 23, 59, 40)
#: Each is a visitor's way, as seconds and places across the view.
VISITS = [
    ([4, 7], [-12, WIDTH]),
    ([11, 13, 19, 21], [-12, 40, 40, WIDTH]),
    ([25, 26.5], [WIDTH, -12]),
    ([27.5, 29], [-12, WIDTH]),
    ([33, 39], [-12, 30]),
]


def film(seconds=42, visits=VISITS):
    rng = np.random.default_rng(0)
    scene = cv2.resize(rng.integers(90, 160, (8, 12, 3), np.uint8), (WIDTH, HEIGHT))
    block = cv2.resize(rng.integers(0, 50, (4, 3, 3), np.uint8), (12, 20))
    frames = []
    for time in np.arange(round(seconds * FPS)) / FPS:
        wide = np.pad(scene, ((0, 0), (12, 12), (0, 0)))
        for times, places in visits:
            if times[0] <= time <= times[-1]:
                left = 12 + round(np.interp(time, times, places))
                wide[24:44, left : left + 12] = block
        frames.append(wide[:, 12:-12] + rng.integers(0, 4, scene.shape, np.uint8))
    return frames


def record(folder, frames, start=0, camera="gate"):
    """Without loss, so that a frame is the same in any file. `start` is its first one's number."""
    folder.mkdir(parents=True, exist_ok=True)
    time = DUSK + timedelta(seconds=start / FPS)
    path = folder / f"{camera}_{time:%Y%m%d_%H%M%S}.{time.microsecond // 1000:03}.avi"
    return write_video(path, frames, fps=FPS, codec="rawvideo", pixel_format="bgr24")


def cut(folder, frames, cuts):
    ends = [0, *cuts, len(frames)]
    return [record(folder, frames[start:stop], start) for start, stop in pairwise(ends)]


def scan(sources, out, **settings):
    job = {"name": "motion", "learn_seconds": 2} | settings
    return vidkit.run_batch(job, sources, out, progress=False)


def table(out, name="events"):
    with (out / f"{name}.csv").open(newline="") as file:
        return list(csv.DictReader(file))
