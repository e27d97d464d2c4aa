"""Generated shots, as lists of frames."""

import cv2
import numpy as np

from vidkit.testing import write_video

WIDTH, HEIGHT = 128, 72


def scenery(seed):
    """A wide picture with coarse and fine detail."""
    rng, size = np.random.default_rng(seed), (8 * WIDTH, HEIGHT)
    layers = [
        rng.normal(0, 1, (rows, 14 * rows, 3)) + rng.normal(0, 1.5, (rows, 14 * rows, 1))
        for rows in (3, 8, 20)
    ]
    picture = sum(cv2.resize(each, size, interpolation=cv2.INTER_CUBIC) for each in layers)
    return (110 + 14 * picture).clip(0, 255)


def shot(seed, count, speeds=0.3):
    """The camera pans by so many pixels in each frame, and the sensor adds noise."""
    picture, rng = scenery(seed), np.random.default_rng(seed)
    lefts = np.cumsum(np.broadcast_to(speeds, count))
    moves = (np.array([[1, 0, -left], [0, 1, 0]]) for left in lefts.astype(float))
    frames = np.array([cv2.warpAffine(picture, move, (WIDTH, HEIGHT)) for move in moves])
    return list(frames + rng.normal(0, 1.5, (count, HEIGHT, WIDTH, 1)))


def dissolved(one, other, length):
    shares = np.arange(1, length + 1) / (length + 1)
    mixed = [a + (b - a) * share for a, b, share in zip(one[-length:], other, shares, strict=False)]
    return [*one[:-length], *mixed, *other[length:]]


def plain(level, count):
    return [np.zeros((HEIGHT, WIDTH, 3)) + level] * count


def written(path, frames, **how):
    pixels = (each.clip(0, 255).astype(np.uint8) for each in frames)
    return write_video(path, pixels, **{"fps": 25, "options": {"preset": "veryfast"}} | how)
