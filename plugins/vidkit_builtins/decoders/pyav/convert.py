"""From decoded frames to upright RGB of one size."""

import math
from dataclasses import dataclass
from typing import cast

import av
import numpy as np
from av.sidedata.sidedata import SideDataContainer, Type
from av.video.plane import VideoPlane
from av.video.reformatter import Colorspace, VideoReformatter
from numpy.typing import NDArray

from vidkit.errors import SourceError

#: Width and height.
Size = tuple[int, int]

_BT2020_VARIANTS = (10, 14)
_REDUCIBLE = ("yuv420p", "yuvj420p", "yuv422p", "yuvj422p")


@dataclass(frozen=True)
class Layout:
    """How the first frame is stored, and how to stand it upright: mirror, then turn."""

    height: int
    width: int
    quarter_turns: int
    mirrored: bool

    @classmethod
    def of(cls, frame: av.VideoFrame) -> "Layout":
        # `frame.side_data` would tie the frame into a cycle that outlives its use.
        stored = SideDataContainer(frame).get(Type.DISPLAYMATRIX)  # type: ignore[call-arg]
        a, b, _, c, d = np.frombuffer(stored, np.int32)[:5].tolist() if stored else (1, 0, 0, 0, 1)
        mirrored = a * d - b * c < 0
        angle = math.atan2(b, -a) if mirrored else math.atan2(-b, a)
        return cls(frame.height, frame.width, round(angle / (math.pi / 2)) % 4, mirrored)

    @property
    def upright_size(self) -> tuple[int, int]:
        return (self.width, self.height) if self.quarter_turns % 2 else (self.height, self.width)


class Converter:
    def __init__(self, name: str, layout: Layout) -> None:
        self._name, self._layout = name, layout
        self._reformatter = VideoReformatter()

    def upright_rgb(self, frame: av.VideoFrame, min_size: Size | None = None) -> NDArray[np.uint8]:
        size = self._layout.width, self._layout.height
        if min_size and frame.format.name in _REDUCIBLE:
            width, height = min_size[::-1] if self._layout.quarter_turns % 2 else min_size
            if width < size[0] and height < size[1]:
                size = width + width % 2, height + height % 2
                frame = _reduced(frame, size)
        try:
            rgb = self._to_rgb(frame, size, None)
        except av.FFmpegError:
            # FFmpeg refuses rare and reserved matrices. Players take the nearest common one.
            nearest = (
                Colorspace.BT2020 if frame.colorspace in _BT2020_VARIANTS else Colorspace.ITU601
            )
            try:
                rgb = self._to_rgb(frame, size, nearest)
            except av.FFmpegError as error:
                raise SourceError(
                    f"{self._name} has {frame.format.name} frames, which FFmpeg cannot make RGB."
                ) from error
        # A frame that was RGB already is the decoder's own memory, which later frames may use.
        pixels = np.array(rgb.to_ndarray(), np.uint8, order="C", copy=rgb is frame or None)
        return (
            self._upright(pixels) if self._layout.quarter_turns or self._layout.mirrored else pixels
        )

    def _to_rgb(self, frame: av.VideoFrame, size: Size, matrix: Colorspace | None) -> av.VideoFrame:
        return self._reformatter.reformat(frame, *size, "rgb24", matrix, matrix, threads=1)

    def _upright(self, pixels: NDArray[np.uint8]) -> NDArray[np.uint8]:
        import cv2  # several times faster here than copying a turned NumPy view

        turned = cv2.flip(pixels, 1) if self._layout.mirrored else pixels
        if self._layout.quarter_turns:
            turns = (cv2.ROTATE_90_COUNTERCLOCKWISE, cv2.ROTATE_180, cv2.ROTATE_90_CLOCKWISE)
            turned = cv2.rotate(turned, turns[self._layout.quarter_turns - 1])
        return np.asarray(turned, np.uint8)


def _reduced(frame: av.VideoFrame, size: Size) -> av.VideoFrame:
    """Reduce each plane with OpenCV, which is several times quicker at it than FFmpeg."""
    import cv2

    small = av.VideoFrame(*size, frame.format.name)
    small.colorspace, small.color_range = frame.colorspace, frame.color_range
    for plane, target in zip(frame.planes, small.planes, strict=True):
        samples = _samples(plane)
        # Interpolating by more than 3 to 1 would skip most samples, and keep their noise.
        while min(samples.shape[0] // target.height, samples.shape[1] // target.width) >= 3:
            samples = np.asarray(cv2.resize(samples, None, fx=0.5, fy=0.5))
        cv2.resize(samples, (target.width, target.height), _samples(target))
    return small


def _samples(plane: VideoPlane) -> NDArray[np.uint8]:
    rows = np.frombuffer(cast(memoryview, plane), np.uint8).reshape(plane.height, plane.line_size)
    return rows[:, : plane.width]
