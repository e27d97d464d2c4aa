"""What the drop-in replacements for video readers share."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vidkit.errors import DamagedFrameError, SourceError, VidkitError
from vidkit.host.info import VideoInfo
from vidkit.host.registry import decoder
from vidkit.video.video import Video, open

_CLOCK_ROUNDING_SECONDS = 0.002


class ReaderError(VidkitError, RuntimeError):
    """decord and TorchCodec fail with a `RuntimeError`, so that is what their users catch."""


class UnsupportedError(ReaderError, NotImplementedError):
    """Something that the drop-in replacement cannot do."""


class _UnreadableError(ReaderError, SourceError):
    pass


class _LostFrameError(_UnreadableError, DamagedFrameError):
    pass


@contextmanager
def reader_errors() -> Iterator[None]:
    """Make a `SourceError` in the block also a `RuntimeError`."""
    try:
        yield
    except SourceError as error:
        kind = _LostFrameError if isinstance(error, DamagedFrameError) else _UnreadableError
        raise kind(str(error)) from error


def open_video(source: Any, threads: int) -> Video:
    with reader_errors():
        return open(source, decoder("pyav", threads=threads))


def average_fps(info: VideoInfo) -> float:
    """The true rate, or the header's if they differ only by rounding: `int(29.998)` is not 30."""
    if (stated := info.header_fps) is None:
        return info.fps
    agrees = abs(info.frame_count / stated - info.duration_seconds) < _CLOCK_ROUNDING_SECONDS
    return stated if agrees else info.fps


def frame_edges(info: VideoInfo) -> NDArray[np.float64]:
    """When each frame starts, and then when the last one ends."""
    return np.append(info.seconds, info.duration_seconds)


def truncated(indices: Any) -> NDArray[Any]:
    """Truncate float indices, such as those of `linspace`, as decord and TorchCodec do."""
    numbers = np.asarray(indices)
    is_float = numbers.dtype.kind == "f" and np.isfinite(numbers).all()
    return numbers.astype(np.int64) if is_float else numbers
