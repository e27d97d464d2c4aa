"""A generated street scene whose true masks and events are known."""

from collections.abc import Iterator
from itertools import groupby
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from vidkit.demo import street
from vidkit.files import Source, whole
from vidkit.pictures.movie import write_movie

__all__ = ["demo_events", "demo_ground_truth", "demo_mask", "demo_video"]

FPS, FRAME_COUNT = 20, 320
_NOISE_SIGMA = 2.0
_SHADOW_LABEL = 50


def demo_video(folder: Source) -> Path:
    """Write `demo.mp4` in `folder`: 16 s of 640x360 in which a walker, a car and a ball pass."""
    path = Path(folder) / "demo.mp4"
    with whole(path) as made:
        timed = ((pixels, index / FPS) for index, pixels in enumerate(_frames()))
        write_movie(made, timed, end_seconds=FRAME_COUNT / FPS, fps=FPS, preset="superfast")
    return path


def demo_mask(index: int) -> NDArray[np.bool_]:
    """The true foreground of a frame. Shadows are not part of it."""
    return street.silhouette(_shapes(index)) > 0


def demo_events() -> list[tuple[int, int]]:
    """The first and last frame of each stretch in which something is in view."""
    stretches = groupby(range(FRAME_COUNT), lambda index: bool(demo_mask(index).any()))
    runs = [list(frames) for in_view, frames in stretches if in_view]
    return [(run[0], run[-1]) for run in runs]


def demo_ground_truth(folder: Source) -> Path:
    """Write the true masks in CDnet's layout, as `demo-truth` in `folder`."""
    path = Path(folder) / "demo-truth"
    if path.exists():
        return path
    with whole(path) as made:
        (made / "groundtruth").mkdir(parents=True)
        (made / "temporalROI.txt").write_text(f"1 {FRAME_COUNT}\n")
        for index in range(FRAME_COUNT):
            shapes = _shapes(index)
            shadow = np.minimum(street.shadow(shapes), _SHADOW_LABEL)
            labels = Image.fromarray(np.maximum(street.silhouette(shapes), shadow))
            labels.save(made / "groundtruth" / f"gt{index + 1:06}.png", compress_level=1)
    return path


def _shapes(index: int) -> list[street.Shape]:
    seconds = index / FPS
    if 0.6 <= seconds < 5.6:
        return street.walker(-30 + 140 * (seconds - 0.6), ground=262)
    if 8 <= seconds < 10.6:
        return street.car(750 - 340 * (seconds - 8), ground=338)
    if 13 <= seconds < 15.3:
        return street.ball(-20 + 300 * (seconds - 13), ground=274)
    return []


def _frames() -> Iterator[NDArray[np.uint8]]:
    rng = np.random.default_rng(0)
    backdrop = street.backdrop(rng)
    # Windows on one long strip of noise cost far less than fresh noise for each frame.
    noise = (rng.standard_normal(2 * backdrop.size) * _NOISE_SIGMA).round().astype(np.int8)
    for index in range(FRAME_COUNT):
        grain = noise[rng.integers(backdrop.size) :][: backdrop.size].reshape(backdrop.shape)
        yield np.asarray(cv2.add(street.draw(backdrop, _shapes(index)), grain, dtype=cv2.CV_8U))
