"""From decoded frames to upright RGB of one size: rotation, scaling, tone mapping and cropping."""

import math
import struct
from collections.abc import Iterable, Iterator
from contextlib import suppress
from ctypes import CFUNCTYPE, c_ssize_t, c_void_p, create_string_buffer
from dataclasses import dataclass, replace
from functools import cache
from itertools import islice
from typing import Any, cast

import av
import numpy as np
from av.sidedata.sidedata import SideDataContainer, Type
from av.video.plane import VideoPlane
from av.video.reformatter import Colorspace, VideoReformatter
from av.video.stream import VideoStream
from numpy.typing import NDArray

import vidkit
from vidkit.errors import SourceError
from vidkit.support import HDR_TRANSFERS, tone_mapped
from vidkit_builtins.decoders.pixels import windowed
from vidkit_builtins.decoders.pyav.container import (
    MATROSKA_SEGMENT,
    MOST_SIBLINGS,
    Extent,
    SourceFile,
    boxes,
    matroska_elements,
)

#: Width and height.
Size = tuple[int, int]
#: Left, top, width and height.
Crop = tuple[int, int, int, int]

_BT2020_VARIANTS = (10, 14)
# These tell a phone's zone, and whether its `creation_time` is the start or the end.
_CLOCK_TAGS = ("com.apple.quicktime.creationdate", "com.android.", "com.samsung.android.utc_offset")


@dataclass(frozen=True)
class Geometry:
    """The first frame's stored size, and how to make it upright: mirror first, then rotate."""

    height: int
    width: int
    quarter_turns: int
    mirrored: bool

    @classmethod
    def of(cls, frame: av.VideoFrame) -> "Geometry":
        # `frame.side_data` would tie the frame into a cycle that outlives its use.
        stored = SideDataContainer(frame).get(Type.DISPLAYMATRIX)  # type: ignore[call-arg]
        a, b, _, c, d = np.frombuffer(stored, np.int32)[:5].tolist() if stored else (1, 0, 0, 0, 1)
        mirrored = a * d - b * c < 0
        angle = math.atan2(b, -a) if mirrored else math.atan2(-b, a)
        return cls(frame.height, frame.width, round(angle / (math.pi / 2)) % 4, mirrored)

    @property
    def upright_size(self) -> tuple[int, int]:
        return (self.width, self.height) if self.quarter_turns % 2 else (self.height, self.width)


class FrameConverter:
    """Converts one video's frames to upright arrays. It is not thread-safe."""

    def __init__(self, name: str, geometry: Geometry) -> None:
        self._name, self._geometry = name, geometry
        self._reformatter, self._reducer = VideoReformatter(), Reducer()

    def upright_rgb(self, frame: av.VideoFrame, min_size: Size | None = None) -> NDArray[np.uint8]:
        size = self.size(min_size if frame.format.name in REDUCIBLE else None)
        if size != self.size(None):
            frame = self._reducer.reduced(frame, size)
        return self._upright(frame, size, "rgb24")

    def upright_rgb48(self, frame: av.VideoFrame, min_size: Size | None) -> NDArray[np.uint16]:
        return self._upright(frame, self.size(min_size), "rgb48le")

    def upright_stored(self, frame: av.VideoFrame) -> NDArray[Any]:
        """Return grey `(H, W, 1)` or RGB `(H, W, 3)` values at the frame's own bit depth."""
        bits = bit_depth(frame)
        is_grey = frame.format.name.startswith(("gray", "ya", "mono"))
        if bits > 8:
            values = self._upright(frame, self.size(None), "gray16le" if is_grey else "rgb48le")
            values >>= 16 - bits
        else:
            values = self._upright(frame, self.size(None), "gray" if is_grey else "rgb24")
        return values[..., None] if is_grey else values

    def size(self, min_size: Size | None) -> Size:
        """Return the smallest even size in the frame's proportions that covers `min_size`."""
        whole = self._geometry.width, self._geometry.height
        if min_size is None:
            return whole
        least = min_size[::-1] if self._geometry.quarter_turns % 2 else min_size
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
                # An unconverted frame is the decoder's own buffer, which it may reuse.
                return self._turned(
                    np.array(made.to_ndarray(), order="C", copy=made is frame or None)
                )
        raise SourceError(
            f"{self._name} has {frame.format.name} frames, which FFmpeg cannot make RGB."
        )

    def _turned(self, pixels: NDArray[Any]) -> NDArray[Any]:
        if not (self._geometry.quarter_turns or self._geometry.mirrored):
            return pixels
        import cv2  # several times faster here than copying a turned NumPy view

        turned = cv2.flip(pixels, 1) if self._geometry.mirrored else pixels
        if self._geometry.quarter_turns:
            turns = (cv2.ROTATE_90_COUNTERCLOCKWISE, cv2.ROTATE_180, cv2.ROTATE_90_CLOCKWISE)
            turned = cv2.rotate(turned, turns[self._geometry.quarter_turns - 1])
        return np.asarray(turned)


def bit_depth(frame: av.VideoFrame) -> int:
    """Return the bits per stored value. Fewer than 8 count as 8, and floats as 16."""
    bits = [each.bits for each in frame.format.components]
    depth = sum(bits) if frame.format.is_bayer else max(bits, default=8)
    return min(max(depth, 8), 16)


# The options that change a frame's pixels
# ----------------------------------------


@dataclass(frozen=True, kw_only=True)
class RenderOptions:
    """How a decoded frame becomes an array. The defaults give plain 8-bit RGB."""

    tone_map: bool = False
    window: tuple[float, float] | None = None
    crop: Crop | None = None
    min_size: Size | None = None
    #: Skip the deblocking filter on non-reference frames.
    skips_deblocking: bool = False
    as_stored: bool = False

    def describe(self, info: vidkit.VideoInfo) -> vidkit.VideoInfo:
        """Return `info` with the size that rendered frames have."""
        return replace(info, width=self.crop[2], height=self.crop[3]) if self.crop else info

    def render(self, converter: FrameConverter, frame: av.VideoFrame) -> NDArray[Any]:
        if self.as_stored:
            pixels = converter.upright_stored(frame)
        elif self.window:
            pixels = windowed(converter.upright_stored(frame), self.window)
        elif self.tone_map and frame.color_trc in HDR_TRANSFERS:
            signal = converter.upright_rgb48(frame, self.min_size)
            pixels = tone_mapped(signal, frame.color_trc, frame.color_primaries)
        else:
            pixels = converter.upright_rgb(frame, self.min_size)
        if self.crop is None:
            return pixels
        left, top, width, height = self.crop
        return pixels[top : top + height, left : left + width].copy()


PLAIN_RGB = RenderOptions()


def picture_info(file: SourceFile, stream: VideoStream, first: av.VideoFrame) -> dict[str, Any]:
    """Return the fields of `VideoInfo` that describe colour, cropping and the stream's header."""
    tick, tags = stream.time_base, stream.metadata | stream.container.metadata
    return {
        "hdr": first.color_trc in HDR_TRANSFERS,
        "bit_depth": bit_depth(first),
        "crop": _stated_crop(file, stream, Geometry.of(first)),
        "header": {
            "stream_index": stream.index,
            "time_base": str(tick or 1),
            "start_seconds": None
            if stream.start_time is None
            else float(stream.start_time * (tick or 1)),
            "creation_time": tags.get("creation_time"),
            **{key: tags[key] for key in tags if key.startswith(_CLOCK_TAGS)},
            "bit_rate": stream.codec_context.bit_rate,
            "pixel_format": first.format.name,
            "color_primaries": int(first.color_primaries),
            "color_transfer": int(first.color_trc),
            "color_matrix": int(first.colorspace),
        },
    }


# Downscaling before the conversion to RGB, which is faster here than in FFmpeg
# -----------------------------------------------------------------------------

REDUCIBLE = ("yuv420p", "yuvj420p", "yuv422p", "yuvj422p")
_AVERAGED_FACTORS = range(4, 17, 2)


class Reducer:
    """Downscales YUV frames into a buffer that it reuses."""

    def __init__(self) -> None:
        self._kind: tuple[int, int, str] | None = None

    def reduced(self, frame: av.VideoFrame, size: tuple[int, int]) -> av.VideoFrame:
        """Return the frame at `size`, which must be even. The next call overwrites the result."""
        if (kind := (*size, frame.format.name)) != self._kind:
            self._small, self._kind = av.VideoFrame(*kind), kind
            self._targets = _plane_table(self._small)
        small, factor = self._small, frame.width // size[0]
        small.colorspace, small.color_range = frame.colorspace, frame.color_range
        is_multiple = (frame.width, frame.height) == (factor * size[0], factor * size[1])
        if is_multiple and factor in _AVERAGED_FACTORS:
            _averager()(
                _plane_table(frame) + self._targets, create_string_buffer(frame.width), factor
            )
        else:
            for plane, target in zip(frame.planes, small.planes, strict=True):
                _resize(_samples(plane), _samples(target))
        return small


def _plane_table(frame: av.VideoFrame) -> bytes:
    """Pack each plane's address, stride, width and height, as `averaging.average` takes them."""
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


# The crop that players apply. FFmpeg reads it, but PyAV does not pass it on
# --------------------------------------------------------------------------

_SAMPLE_ENTRY_BYTES = 78
# The ids of Matroska elements.
_TRACKS, _TRACK, _VIDEO = 0x1654AE6B, 0xAE, 0xE0
_LEFT, _TOP, _RIGHT, _BOTTOM = 0x54CC, 0x54BB, 0x54DD, 0x54AA


def _stated_crop(file: SourceFile, stream: VideoStream, geometry: Geometry) -> Crop | None:
    """Return the crop in the upright frame, or `None` if it is the whole frame or invalid."""
    container, width, height = stream.container, geometry.width, geometry.height
    resume, crop = file.tell(), None
    if "mov" in container.format.name:
        crop = _clean_aperture(file, stream.index, width, height)
    elif "matroska" in container.format.name:
        crop = _pixel_crop(file, container.streams.video.index(stream), width, height)
    file.seek(resume)  # FFmpeg expects the file position to be unchanged.
    if crop is None or crop == (0, 0, width, height):
        return None
    left, top, across, down = crop
    if not (0 <= left < left + across <= width and 0 <= top < top + down <= height):
        return None
    if geometry.mirrored:
        left = width - left - across
    for _ in range(geometry.quarter_turns):
        left, top, across, down = top, width - left - across, down, across
        width, height = height, width
    return left, top, across, down


def _clean_aperture(file: SourceFile, track: int, width: int, height: int) -> Crop | None:
    """Read QuickTime's `clap` box."""

    def children(start: int, end: int) -> Iterator[tuple[bytes, int, int]]:
        return islice(boxes(file, start, end, may_be_cut_off=True), MOST_SIBLINGS)

    def find(name: bytes, within: Extent, skip: int = 0) -> Extent:
        found = ((start, end) for kind, start, end in children(*within) if kind == name)
        return next(islice(found, skip, None), (0, 0))

    extent = find(b"trak", find(b"moov", (0, file.size)), track)
    for name in (b"mdia", b"minf", b"stbl", b"stsd"):
        extent = find(name, extent)
    _, start, end = next(children(extent[0] + 8, extent[1]), (b"", 0, 0))
    start, end = find(b"clap", (start + _SAMPLE_ENTRY_BYTES, end))
    if end - start < 32 or end > file.size:
        return None
    fractions = list(struct.iter_unpack(">iI", file.bytes_at(start, 32)))
    if not all(below for _, below in fractions):
        return None
    # The offsets are those of the aperture's centre from the frame's.
    across, down, right, lower = (above / below for above, below in fractions)
    left, top = (width - across) / 2 + right, (height - down) / 2 + lower
    return int(left), int(top), round(across), round(down)


def _pixel_crop(file: SourceFile, video_track: int, width: int, height: int) -> Crop | None:
    """Read Matroska's PixelCrop elements."""

    def find(name: int, parents: Iterable[Extent]) -> Iterator[Extent]:
        children = (child for parent in parents for child in matroska_elements(file, *parent))
        return (extent for kind, extent in children if kind == name)

    segment = islice(find(int.from_bytes(MATROSKA_SEGMENT), [(0, file.size)]), 1)
    extents = list(find(_VIDEO, find(_TRACK, islice(find(_TRACKS, segment), 1))))
    if video_track >= len(extents):
        return None
    fields = dict(matroska_elements(file, *extents[video_track]))
    places = (fields.get(name, (0, 0)) for name in (_LEFT, _TOP, _RIGHT, _BOTTOM))
    left, top, right, bottom = (
        int.from_bytes(file.bytes_at(start, min(end - start, 8))) for start, end in places
    )
    return left, top, width - left - right, height - top - bottom
