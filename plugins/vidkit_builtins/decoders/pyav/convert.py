"""From decoded frames to upright RGB of one size."""

import math
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import av
import numpy as np
from av.sidedata.sidedata import SideDataContainer, Type
from av.video.reformatter import Colorspace, VideoReformatter
from numpy.typing import NDArray

from vidkit.errors import SourceError
from vidkit_builtins.decoders.pyav.reducing import REDUCIBLE, Reducer

#: Width and height.
Size = tuple[int, int]

_BT2020_VARIANTS = (10, 14)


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
        self._reformatter, self._reducer = VideoReformatter(), Reducer()

    def upright_rgb(self, frame: av.VideoFrame, min_size: Size | None = None) -> NDArray[np.uint8]:
        size = self.size(min_size if frame.format.name in REDUCIBLE else None)
        if size != self.size(None):
            frame = self._reducer.reduced(frame, size)
        return self._upright(frame, size, "rgb24")

    def upright_rgb48(self, frame: av.VideoFrame, min_size: Size | None) -> NDArray[np.uint16]:
        return self._upright(frame, self.size(min_size), "rgb48le")

    def upright_stored(self, frame: av.VideoFrame) -> NDArray[Any]:
        """Grey `(H, W, 1)` or RGB `(H, W, 3)`, with as many bits as the frame has."""
        bits = bit_depth(frame)
        is_grey = frame.format.name.startswith(("gray", "ya", "mono"))
        if bits > 8:
            values = self._upright(frame, self.size(None), "gray16le" if is_grey else "rgb48le")
            values >>= 16 - bits
        else:
            values = self._upright(frame, self.size(None), "gray" if is_grey else "rgb24")
        return values[..., None] if is_grey else values

    def size(self, min_size: Size | None) -> Size:
        """The least even size in the frame's proportions that covers `min_size`."""
        whole = self._layout.width, self._layout.height
        if min_size is None:
            return whole
        least = min_size[::-1] if self._layout.quarter_turns % 2 else min_size
        scale = max(least[0] / whole[0], least[1] / whole[1])
        width, height = (round(side * scale) for side in whole)
        return (
            (width + width % 2, height + height % 2)
            if width < whole[0] and height < whole[1]
            else whole
        )

    def _upright(self, frame: av.VideoFrame, size: Size, pixel_format: str) -> NDArray[Any]:
        # FFmpeg refuses rare and reserved matrices. Players take the nearest common one.
        nearest = Colorspace.BT2020 if frame.colorspace in _BT2020_VARIANTS else Colorspace.ITU601
        for matrix in (None, nearest):
            with suppress(av.FFmpegError):
                made = self._reformatter.reformat(
                    frame, *size, pixel_format, matrix, matrix, threads=1
                )
                # A frame left as it was is the decoder's own memory, which later frames may use.
                return self._turned(
                    np.array(made.to_ndarray(), order="C", copy=made is frame or None)
                )
        raise SourceError(
            f"{self._name} has {frame.format.name} frames, which FFmpeg cannot make RGB."
        )

    def _turned(self, pixels: NDArray[Any]) -> NDArray[Any]:
        if not (self._layout.quarter_turns or self._layout.mirrored):
            return pixels
        import cv2  # several times faster here than copying a turned NumPy view

        turned = cv2.flip(pixels, 1) if self._layout.mirrored else pixels
        if self._layout.quarter_turns:
            turns = (cv2.ROTATE_90_COUNTERCLOCKWISE, cv2.ROTATE_180, cv2.ROTATE_90_CLOCKWISE)
            turned = cv2.rotate(turned, turns[self._layout.quarter_turns - 1])
        return np.asarray(turned)


def bit_depth(frame: av.VideoFrame) -> int:
    """Bits per stored value. Fewer than 8 count as 8, and floats as 16."""
    bits = [each.bits for each in frame.format.components]
    depth = sum(bits) if frame.format.is_bayer else max(bits, default=8)
    return min(max(depth, 8), 16)
