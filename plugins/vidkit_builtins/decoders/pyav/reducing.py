"""Making a frame smaller before it is made RGB, which is quicker here than in FFmpeg."""

import struct
from ctypes import CFUNCTYPE, c_ssize_t, c_void_p, create_string_buffer
from functools import cache
from typing import Any, cast

import av
import numpy as np
from av.video.plane import VideoPlane
from numpy.typing import NDArray

REDUCIBLE = ("yuv420p", "yuvj420p", "yuv422p", "yuvj422p")
_AVERAGED_FACTORS = range(4, 17, 2)


class Reducer:
    def __init__(self) -> None:
        self._kind: tuple[int, int, str] | None = None

    def reduced(self, frame: av.VideoFrame, size: tuple[int, int]) -> av.VideoFrame:
        """The frame at an even size. The next call overwrites it."""
        if (kind := (*size, frame.format.name)) != self._kind:
            self._small, self._kind = av.VideoFrame(*kind), kind
            self._targets = _described(self._small)
        small, factor = self._small, frame.width // size[0]
        small.colorspace, small.color_range = frame.colorspace, frame.color_range
        is_multiple = (frame.width, frame.height) == (factor * size[0], factor * size[1])
        if is_multiple and factor in _AVERAGED_FACTORS:
            _averager()(
                _described(frame) + self._targets, create_string_buffer(frame.width), factor
            )
        else:
            for plane, target in zip(frame.planes, small.planes, strict=True):
                _resize(_samples(plane), _samples(target))
        return small


def _described(frame: av.VideoFrame) -> bytes:
    return b"".join(
        struct.pack("4n", p.buffer_ptr, p.line_size, p.width, p.height) for p in frame.planes
    )


@cache
def _averager() -> Any:
    from vidkit_builtins.machine_code import address_of

    signature = CFUNCTYPE(None, c_void_p, c_void_p, c_ssize_t)
    return signature(address_of(f"{__package__}.averaging", "average"))


def _resize(samples: NDArray[np.uint8], target: NDArray[np.uint8]) -> None:
    import cv2

    # Interpolating by more than 3 to 1 would skip most samples, and keep their noise.
    while min(samples.shape[0] // target.shape[0], samples.shape[1] // target.shape[1]) >= 3:
        samples = np.asarray(cv2.resize(samples, None, fx=0.5, fy=0.5))
    cv2.resize(samples, target.shape[::-1], target)


def _samples(plane: VideoPlane) -> NDArray[np.uint8]:
    rows = np.frombuffer(cast(memoryview, plane), np.uint8).reshape(plane.height, plane.line_size)
    return rows[:, : plane.width]
