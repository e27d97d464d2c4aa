"""The contracts of samplers and transforms: valid output that the seed alone decides."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.random import default_rng
from numpy.typing import NDArray

from vidkit.demo.numbered import paint_number
from vidkit.errors import TooShortError
from vidkit.host.components import Pixels, Sampler, Transform
from vidkit.testing.contracts.common import declared, must_work, require
from vidkit.video.info import VideoInfo

_SEEDS = range(4)
_FRAME_SIZES = ((240, 320), (321, 181), (24, 32))


def check_sampler(sampler: Sampler | str) -> None:
    """Check a sampler on short, long and variable-rate videos, with and without keyframes."""
    sampler = declared(Sampler, sampler)
    sampled = False
    for info in _videos():
        with must_work(f"On {info.name}, a sampler must give indices or raise TooShortError."):
            try:
                for seed in _SEEDS:
                    _check_indices(sampler, info, seed)
            except TooShortError:
                continue
        sampled = True
    require(sampled, "The sampler found every video too short, even one of an hour.")


def _videos() -> Iterator[VideoInfo]:
    for count, fps in ((1, 30), (2, 1), (7, 25), (64, 2), (300, 29.97), (108_000, 30)):
        for keyframes in (None, np.arange(0, count, 48)):
            yield VideoInfo.at_constant_rate(
                name=f"{count} frames at {fps} fps" + (" with no keyframes" * (keyframes is None)),
                frame_count=count,
                fps=fps,
                height=240,
                width=320,
                keyframes=keyframes,
            )
    steps = default_rng(0).choice([0.0, 0.02, 0.04, 0.5], 600)
    yield VideoInfo(
        name="600 frames at a variable rate",
        frame_count=600,
        height=240,
        width=320,
        fps=600 / (steps.sum() + 0.04),
        seconds=np.concatenate([[0], np.cumsum(steps[1:])]),
    )


def _check_indices(sampler: Sampler, info: VideoInfo, seed: int) -> None:
    indices = np.asarray(sampler.indices(info, default_rng(seed)))
    require(
        indices.ndim == 2 and indices.size and indices.dtype.kind in "iu",
        f"On {info.name}, indices must be integers (clips, T), "
        f"not {indices.dtype} {indices.shape}.",
    )
    require(
        indices.min() >= 0 and indices.max() < info.frame_count,
        f"On {info.name}, indices run from {indices.min()} to {indices.max()}, outside the video.",
    )
    require(
        np.array_equal(indices, sampler.indices(info, default_rng(seed))),
        f"On {info.name}, one seed gave two samples. Take all randomness from rng.",
    )


def check_transform(transform: Transform | str) -> None:
    """Check a transform on wide, tall and tiny frames."""
    transform = declared(Transform, transform)
    for height, width in _FRAME_SIZES:
        frames = np.stack([paint_number(number, height, width) for number in range(4)])
        with must_work(f"The transform must take frames of {width}x{height}."):
            for seed in _SEEDS:
                _check_clip(transform, frames, seed)
    if (normalization := transform.normalization()) is not None:
        require(np.shape(normalization) == (2, 3), "normalization must give 3 means and 3 stds.")


def _check_clip(transform: Transform, frames: Pixels, seed: int) -> None:
    given = frames.copy()
    clip = transform.apply(given, default_rng(seed))
    require(np.array_equal(given, frames), "apply must not change its frames; clips share them.")
    dtype = "uint8" if transform.keeps_bytes() else "float32"
    require(
        clip.dtype == dtype and clip.ndim in (4, 5) and clip.shape[-4:-2] == (3, len(frames)),
        f"apply must give {dtype} (3, T, h, w) or (crops, 3, T, h, w), "
        f"not {clip.dtype} {clip.shape} for T={len(frames)}.",
    )
    require(np.isfinite(clip).all(), "apply gave NaN or infinity.")
    require(
        np.array_equal(clip, transform.apply(frames, default_rng(seed))),
        "One seed gave two clips. Take all randomness from rng.",
    )
    prepared = np.stack([transform.prepare(frame) for frame in frames])
    finished = transform.finish(prepared, default_rng(seed))
    require(_close(clip, finished), "prepare and then finish must give what apply gives.")
    require(
        not np.may_share_memory(finished, transform.finish(prepared.copy(), default_rng(seed))),
        "Two clips share their memory. Return a new array each time; callers keep it.",
    )
    height, width = frames.shape[1:3]
    regions = transform.regions(height, width, default_rng(seed))
    crops = len(clip) if clip.ndim == 5 else 1
    require(
        len(regions) == crops or type(transform).regions is Transform.regions,
        f"regions gave {len(regions)} boxes for {crops} crops.",
    )


def _close(first: NDArray[Any], second: NDArray[Any]) -> bool:
    return first.shape == second.shape and np.allclose(first, second, atol=1e-5)
