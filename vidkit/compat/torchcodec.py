"""A drop-in replacement for TorchCodec's `VideoDecoder`."""

import math
import os
from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from numbers import Integral
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray

from vidkit.compat.reading import (
    ReaderError,
    UnsupportedError,
    average_fps,
    frame_edges,
    open_video,
    reader_errors,
    truncated,
)
from vidkit.errors import FrameIndexError, OptionError
from vidkit.host.info import VideoInfo
from vidkit.host.libraries import require

if TYPE_CHECKING:
    from torch import Tensor

# FFmpeg's names for the codes of ITU-T H.273.
_COMMON = {1: "bt709", 6: "smpte170m", 7: "smpte240m"}
_PRIMARIES = _COMMON | {4: "bt470m", 5: "bt470bg", 9: "bt2020", 11: "smpte431", 12: "smpte432"}
_MATRICES = _COMMON | {0: "gbr", 4: "fcc", 5: "bt470bg", 8: "ycgco", 9: "bt2020nc", 10: "bt2020c"}
_TRANSFERS = _COMMON | {
    4: "bt470m", 5: "bt470bg", 8: "linear", 13: "iec61966-2-1", 14: "bt2020-10", 15: "bt2020-12",
    16: "smpte2084", 18: "arib-std-b67",
}  # fmt: skip

__all__ = ["Frame", "FrameBatch", "VideoDecoder", "VideoStreamMetadata"]

_ROUNDING_SECONDS = 1e-9
_MOST_FPS = 100_000


@dataclass
class Frame:
    """TorchCodec's `Frame`. Here `duration_seconds` is always the time until the next frame.

    Example:
        >>> from vidkit.compat.torchcodec import VideoDecoder
        >>> VideoDecoder("video.mp4").get_frame_at(15).pts_seconds
        0.5
    """

    data: "Tensor"
    pts_seconds: float
    duration_seconds: float

    def __iter__(self) -> Iterator[Any]:
        return iter((self.data, self.pts_seconds, self.duration_seconds))


@dataclass
class FrameBatch:
    """TorchCodec's `FrameBatch`. Here `duration_seconds` is always the time until the next frame.

    Example:
        >>> from vidkit.compat.torchcodec import VideoDecoder
        >>> VideoDecoder("video.mp4").get_frames_at([0, 15]).pts_seconds.tolist()
        [0.0, 0.5]
    """

    data: "Tensor"
    pts_seconds: "Tensor"
    duration_seconds: "Tensor"

    def __len__(self) -> int:
        return len(self.data)

    def __getitem__(self, key: Any) -> "FrameBatch":
        return FrameBatch(self.data[key], self.pts_seconds[key], self.duration_seconds[key])

    def __iter__(self) -> Iterator["FrameBatch"]:
        return (self[place] for place in range(len(self)))


@dataclass(frozen=True, kw_only=True)
class VideoStreamMetadata:
    """TorchCodec's metadata. Counts and times come from the content, in either seek mode.

    Example:
        >>> from vidkit.compat.torchcodec import VideoDecoder
        >>> VideoDecoder("video.mp4").metadata.num_frames
        300
    """

    num_frames: int
    width: int
    height: int
    average_fps: float
    begin_stream_seconds: float
    end_stream_seconds: float
    duration_seconds: float
    num_frames_from_content: int
    begin_stream_seconds_from_content: float
    end_stream_seconds_from_content: float
    num_frames_from_header: int | None
    average_fps_from_header: float | None
    begin_stream_seconds_from_header: float | None
    duration_seconds_from_header: float | None
    stream_index: int
    media_type: str = "video"
    codec: str | None
    bit_rate: float | None
    time_base: Fraction | None
    rotation: float | None
    pixel_aspect_ratio: Fraction
    pixel_format: str | None
    color_primaries: str | None
    color_space: str | None
    color_transfer_characteristic: str | None

    @classmethod
    def of(cls, info: VideoInfo) -> Self:
        header, turn = info.header, info.rotation_degrees
        begin = header.get("start_seconds") or 0.0
        end = round(begin + info.duration_seconds, 12)
        return cls(
            num_frames=info.frame_count,
            width=info.width,
            height=info.height,
            average_fps=average_fps(info),
            begin_stream_seconds=begin,
            end_stream_seconds=end,
            duration_seconds=end - begin,
            num_frames_from_content=info.frame_count,
            begin_stream_seconds_from_content=begin,
            end_stream_seconds_from_content=end,
            num_frames_from_header=info.header_frame_count,
            average_fps_from_header=info.header_fps,
            begin_stream_seconds_from_header=header.get("start_seconds"),
            duration_seconds_from_header=info.header_duration_seconds,
            stream_index=header.get("stream_index", 0),
            codec=info.codec,
            bit_rate=header.get("bit_rate"),
            time_base=Fraction(header["time_base"]) if "time_base" in header else None,
            rotation=float(turn - 360 * (turn >= 180)) or None,
            pixel_aspect_ratio=Fraction(info.pixel_aspect).limit_denominator(2**16),
            pixel_format=header.get("pixel_format"),
            color_primaries=_PRIMARIES.get(header.get("color_primaries", -1)),
            color_space=_MATRICES.get(header.get("color_matrix", -1)),
            color_transfer_characteristic=_TRANSFERS.get(header.get("color_transfer", -1)),
        )


class _TimeError(FrameIndexError, ReaderError):
    """TorchCodec raises an `IndexError` for one time, and a `RuntimeError` for several."""


class _StreamError(UnsupportedError, ValueError):
    pass


class _FileWithTell:
    """Adds `tell` to a file object that has only the `read` and `seek` that TorchCodec needs."""

    def __init__(self, file: Any) -> None:
        self.read, self._seek = file.read, file.seek

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> Any:
        return self._seek(offset, whence)

    def tell(self) -> Any:
        return self._seek(0, os.SEEK_CUR)


class VideoDecoder:
    """A drop-in replacement for TorchCodec's `VideoDecoder`, with exact frames.

    Unlike TorchCodec's, both seek modes are exact, and `source` may be anything that `vidkit.open`
    takes. A CUDA device, `transforms`, `custom_frame_mappings` or any stream but the main one
    raises `NotImplementedError`. As in TorchCodec, times are the stream's own, and start at
    `metadata.begin_stream_seconds`.

    Example:
        >>> from vidkit.compat.torchcodec import VideoDecoder
        >>> VideoDecoder("video.mp4").get_frames_at([0, 8]).data.shape
        torch.Size([2, 3, 96, 128])
    """

    cpu_fallback = False

    def __init__(
        self,
        source: Any,
        *,
        stream_index: int | None = None,
        dimension_order: str = "NCHW",
        num_ffmpeg_threads: int = 1,
        device: Any = None,
        seek_mode: str = "exact",
        transforms: Any = None,
        output_dtype: Any = None,
        custom_frame_mappings: Any = None,
    ) -> None:
        require("torch", "VideoDecoder")
        import torch

        output_dtype = output_dtype or torch.uint8
        _check_choice("dimension_order", dimension_order, ("NCHW", "NHWC"))
        _check_choice("seek_mode", seek_mode, ("exact", "approximate"))
        _check_choice("output_dtype", output_dtype, (torch.uint8, torch.float32, "auto"))
        if (device := torch.device(device or torch.get_default_device())).type != "cpu":
            raise UnsupportedError(f"device={device}: vidkit decodes on the CPU only. Use 'cpu'.")
        if transforms:
            raise UnsupportedError("vidkit takes no transforms here. Apply them to the frames.")
        if custom_frame_mappings is not None:
            raise UnsupportedError("vidkit keeps its own index. Leave out custom_frame_mappings.")
        if isinstance(source, torch.Tensor):
            source = source.numpy().tobytes()
        elif hasattr(source, "seek") and not hasattr(source, "tell"):
            source = _FileWithTell(source)
        self._video = open_video(source, num_ffmpeg_threads)
        info = self._video.info
        self.metadata = VideoStreamMetadata.of(info)
        self.stream_index = self.metadata.stream_index
        if stream_index not in (None, self.stream_index):
            raise _StreamError(
                f"stream_index={stream_index}: vidkit reads only the main video stream of "
                f"{info.name}, which is {self.stream_index}."
            )
        self._edges = frame_edges(info) + self.metadata.begin_stream_seconds
        self._channels_first = dimension_order == "NCHW"
        self._as_float = output_dtype == torch.float32 or (output_dtype == "auto" and info.hdr)

    def __len__(self) -> int:
        return len(self._video)

    def __getitem__(self, key: int | slice) -> "Tensor":
        if not isinstance(key, Integral | slice):
            raise TypeError(
                f"{key!r:.200} must be an int or a slice. Use get_frames_at for a list."
            )
        return self._batch(key).data

    def get_frame_at(self, index: int) -> Frame:
        batch = self._batch(index)
        return Frame(batch.data, float(batch.pts_seconds), float(batch.duration_seconds))

    def get_frames_at(self, indices: "Tensor | list[int]") -> FrameBatch:
        return self._batch(truncated(indices).ravel())

    def get_frames_in_range(self, start: int, stop: int, step: int = 1) -> FrameBatch:
        return self._batch(range(len(self))[start:stop:step])

    def get_frame_played_at(self, seconds: float) -> Frame:
        return self.get_frame_at(int(self._played_at(seconds)))

    def get_frames_played_at(self, seconds: "Tensor | list[float]") -> FrameBatch:
        return self.get_frames_at(self._played_at(seconds).tolist())

    def get_frames_played_in_range(
        self, start_seconds: float, stop_seconds: float, fps: float | None = None
    ) -> FrameBatch:
        """The frames on show from the start to just before the stop, or `fps` of them a second."""
        import torch

        begin, end = self.metadata.begin_stream_seconds, self.metadata.end_stream_seconds
        if not (
            begin <= start_seconds < end
            and start_seconds <= stop_seconds <= end + _ROUNDING_SECONDS
        ):
            raise OptionError(
                f"start_seconds={start_seconds} and stop_seconds={stop_seconds} must be in order, "
                f"and within {begin:g} to {end:g} s."
            )
        if fps is None:
            first = int(self._played_at(start_seconds))
            stop = int(self._edges[:-1].searchsorted(stop_seconds - _ROUNDING_SECONDS))
            return self.get_frames_in_range(first, stop if stop_seconds > start_seconds else first)
        if not 0 < fps <= _MOST_FPS:
            raise OptionError(f"fps={fps} must be above 0, and at most {_MOST_FPS}.", option="fps")
        count = math.floor((stop_seconds - start_seconds) * fps + 0.5)
        times = torch.from_numpy(start_seconds + np.arange(count) / fps)
        frames = self.get_frames_played_at(times)
        return FrameBatch(frames.data, times, torch.full_like(times, 1 / fps))

    def get_all_frames(self, fps: float | None = None) -> FrameBatch:
        times = self.metadata.begin_stream_seconds, self.metadata.end_stream_seconds
        return (
            self._batch(slice(None))
            if fps is None
            else self.get_frames_played_in_range(*times, fps)
        )

    def _played_at(self, seconds: Any) -> NDArray[np.int64]:
        times = np.asarray(seconds, np.float64)
        begin, end = self.metadata.begin_stream_seconds, self.metadata.end_stream_seconds
        if (outside := ~((times >= begin) & (times < end))).any():
            raise _TimeError(
                f"{times[outside][0]:g} s is outside {self._video.info.name}, "
                f"which runs from {begin:g} s to just before {end:g} s."
            )
        return np.asarray(self._edges[:-1].searchsorted(times + _ROUNDING_SECONDS, "right") - 1)

    def _batch(self, key: Any) -> FrameBatch:
        import torch

        indices = self._video.info.indices_of(key)
        with reader_errors():
            pixels = self._floats(indices) if self._as_float else self._video[indices].pixels
        data = torch.from_numpy(pixels)
        starts, ends = (torch.as_tensor(self._edges[each]) for each in (indices, indices + 1))
        return FrameBatch(
            data.movedim(-1, -3) if self._channels_first else data, starts, ends - starts
        )

    def _floats(self, indices: NDArray[np.int64]) -> NDArray[np.float32]:
        stored = self._video.stored(indices)
        white = np.float32(2**self._video.info.bit_depth - 1)
        return np.asarray(stored.repeat(3 // stored.shape[-1], axis=-1) / white, np.float32)


def _check_choice(option: str, value: object, known: tuple[object, ...]) -> None:
    if value not in known:
        rule = " or ".join(map(repr, known))
        raise OptionError(f"{option}={value!r} must be {rule}.", option=option)
