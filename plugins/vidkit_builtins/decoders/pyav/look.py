"""The options that change a frame's pixels, and the facts that tell when they are needed."""

from dataclasses import dataclass, replace
from typing import Any, Self

import av
from av.video.stream import VideoStream
from numpy.typing import NDArray

import vidkit
from vidkit_builtins.decoders.pyav.aperture import Crop, stated_crop
from vidkit_builtins.decoders.pyav.convert import Converter, Layout, Size, bit_depth
from vidkit_builtins.decoders.pyav.source import SourceFile
from vidkit_builtins.decoders.pyav.tone_mapping import HLG, PQ, tone_mapped
from vidkit_builtins.decoders.window import windowed


@dataclass(frozen=True, kw_only=True)
class Look:
    tone_map: bool = False
    window: tuple[float, float] | None = None
    crop: Crop | None = None
    min_size: Size | None = None
    #: The frames that no other is predicted from need not be deblocked.
    is_rough: bool = False
    as_stored: bool = False

    @classmethod
    def of(cls, info: vidkit.VideoInfo, *, crop: bool, **options: Any) -> Self:
        return cls(crop=info.crop if crop else None, **options)

    def describe(self, info: vidkit.VideoInfo) -> vidkit.VideoInfo:
        return replace(info, width=self.crop[2], height=self.crop[3]) if self.crop else info

    def render(self, converter: Converter, frame: av.VideoFrame) -> NDArray[Any]:
        if self.as_stored:
            pixels = converter.upright_stored(frame)
        elif self.window:
            pixels = windowed(converter.upright_stored(frame), self.window)
        elif self.tone_map and frame.color_trc in (PQ, HLG):
            signal = converter.upright_rgb48(frame, self.min_size)
            pixels = tone_mapped(signal, frame.color_trc, frame.color_primaries)
        else:
            pixels = converter.upright_rgb(frame, self.min_size)
        if self.crop is None:
            return pixels
        left, top, width, height = self.crop
        return pixels[top : top + height, left : left + width].copy()


PLAIN = Look()


def picture_facts(file: SourceFile, stream: VideoStream, first: av.VideoFrame) -> dict[str, Any]:
    """Fields of `VideoInfo`."""
    tick = stream.time_base
    return {
        "hdr": first.color_trc in (PQ, HLG),
        "bit_depth": bit_depth(first),
        "crop": stated_crop(file, stream, Layout.of(first)),
        "header": {
            "stream_index": stream.index,
            "time_base": str(tick or 1),
            "start_seconds": None
            if stream.start_time is None
            else float(stream.start_time * (tick or 1)),
            "creation_time": (stream.metadata | stream.container.metadata).get("creation_time"),
            "bit_rate": stream.codec_context.bit_rate,
            "pixel_format": first.format.name,
            "color_primaries": int(first.color_primaries),
            "color_transfer": int(first.color_trc),
            "color_matrix": int(first.colorspace),
        },
    }
