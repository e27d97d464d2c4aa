"""The results of the drop-in replacement for TorchCodec's `VideoDecoder`."""

from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from typing import TYPE_CHECKING, Any, Self

from vidkit.compat.reading import average_fps
from vidkit.video.info import VideoInfo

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


@dataclass
class Frame:
    data: "Tensor"
    pts_seconds: float
    duration_seconds: float

    def __iter__(self) -> Iterator[Any]:
        return iter((self.data, self.pts_seconds, self.duration_seconds))


@dataclass
class FrameBatch:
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
