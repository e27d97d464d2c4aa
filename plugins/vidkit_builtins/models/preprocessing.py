"""Preparing frames for models, and explaining a model's failure on its input."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

import numpy as np
from numpy.typing import NDArray

import vidkit
from vidkit.errors import OptionError

Floats = NDArray[np.float32]

#: The size and the normalisation of R(2+1)D-18's input.
SIZE = (112, 112)
KINETICS = vidkit.transform("r2plus1d", normalize=True).normalization()


def prepared(frame: NDArray[np.uint8], *, normalize: bool) -> Floats:
    """Resize and crop one frame as R(2+1)D-18 takes it."""
    transform = vidkit.transform("r2plus1d", normalize=normalize)
    return transform.apply(frame[None], np.random.default_rng(0))[:, 0]


def over_frames(run: Callable[[Floats], Floats], clips: Floats) -> Floats:
    """Run an image model on every frame, and return the mean row of each clip."""
    count, channels, length, *size = clips.shape
    rows = run(clips.swapaxes(1, 2).reshape(-1, channels, *size))
    return np.asarray(rows.reshape(count, length, -1).mean(axis=1))


def scaled(pixels: NDArray[np.uint8], mean: Sequence[float], std: Sequence[float]) -> Floats:
    """Convert `(h, w, 3)` bytes to normalised `(3, h, w)` floats."""
    offsets, deviations = np.array([mean, std], np.float32).reshape(2, -1, 1, 1) * 255
    planes = np.moveaxis(pixels, 2, 0).astype(np.float32, order="C")
    planes -= offsets
    planes /= deviations
    return planes


@contextmanager
def explaining_errors(name: str, given: Floats) -> Iterator[None]:
    """Turn a model's failure into an `OptionError` that gives the input's shape."""
    try:
        yield
    except (AssertionError, RuntimeError, TypeError, ValueError) as error:
        cause = " ".join(str(error).split())
        raise OptionError(f"{name} fails on input shaped {given.shape}: {cause:.200}") from error
