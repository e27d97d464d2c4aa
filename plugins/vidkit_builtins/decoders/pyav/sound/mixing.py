"""Sample formats, channel layouts and sample rates."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cache

import av
import numpy as np
from numpy.typing import NDArray

#: `(channels, n)`
Samples = NDArray[np.float32]


def joined(frames: Sequence[av.AudioFrame], layout: av.AudioLayout, rate: int) -> Samples:
    """Decoded frames of one format, end to end, in that layout and at that rate."""
    queue = av.AudioFifo()
    for frame in frames:
        frame.pts = None
        queue.write(frame)
    whole = queue.read()
    assert whole is not None
    samples = _from_frames(av.AudioResampler("flt").resample(whole), whole.layout.nb_channels)
    samples = mixed(samples, whole.layout, layout)
    return np.hstack(list(resampled([samples], len(samples), whole.sample_rate, rate)))


def mixed(samples: Samples, source: av.AudioLayout, target: av.AudioLayout) -> Samples:
    if source.nb_channels == target.nb_channels:
        return samples
    # Unlike a matrix product, this rounds a sample the same way wherever it lies in the array.
    weights = _weights(source.name, target.name)
    return np.asarray(sum(weights[:, [at]] * channel for at, channel in enumerate(samples)))


@cache
def _weights(source: str, target: str) -> Samples:
    """FFmpeg's mix, scaled so that each channel is a weighted mean and cannot clip."""
    count, target_count = av.AudioLayout(source).nb_channels, av.AudioLayout(target).nb_channels
    impulses = _to_frame(np.eye(count, dtype=np.float32), source, 48_000)
    try:
        weights = _from_frames(av.AudioResampler("flt", target).resample(impulses), target_count)
    except av.FFmpegError:  # Nothing says where these channels' speakers stand.
        weights = np.ones((target_count, count), np.float32)
    return np.asarray(weights / weights.sum(axis=1, keepdims=True).clip(1e-6), np.float32)


def resampled(
    blocks: Iterable[Samples], channels: int, rate: int, new_rate: int
) -> Iterator[Samples]:
    if rate == new_rate:
        yield from blocks
        return
    resampler = av.AudioResampler("flt", rate=new_rate)
    for block in blocks:
        frame = _to_frame(block, f"{channels} channels", rate)
        yield _from_frames(resampler.resample(frame), channels)
    yield _from_frames(resampler.resample(None), channels)


def _to_frame(samples: Samples, layout: str, rate: int) -> av.AudioFrame:
    frame = av.AudioFrame.from_ndarray(samples.T.reshape(1, -1).copy(), "flt", layout)
    frame.sample_rate = rate
    return frame


def _from_frames(frames: Iterable[av.AudioFrame], channels: int) -> Samples:
    parts = [frame.to_ndarray().reshape(-1, channels).T for frame in frames]
    return np.hstack([np.empty((channels, 0), np.float32), *parts], dtype=np.float32)
