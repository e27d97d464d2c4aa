"""Making a stream's decoder without opening its container."""

from dataclasses import dataclass
from typing import Self

import av
from av.video.codeccontext import VideoCodecContext

#: Decoders that need nothing from a container but what a recipe holds.
SELF_CONTAINED = {"h264", "hevc", "av1", "vp8", "vp9", "mpeg4"}
LIBVPX = "libvpx"
#: On damage, FFmpeg's own VP8 decoder shows whatever its memory held, and does not say so.
PREFERRED = {"vp8": LIBVPX}
_NUMBERS = (
    *("width", "height", "reorder_depth"),
    *("color_range", "color_primaries", "color_trc", "colorspace"),
)


@dataclass(frozen=True)
class Recipe:
    decoder: str
    extradata_hex: str
    numbers: tuple[int, ...]
    #: Each packet is the file's bytes at its position, so that reading needs no demuxer either.
    is_direct: bool = False

    @classmethod
    def of(cls, unused: VideoCodecContext) -> Self:
        numbers = tuple(int(getattr(unused, name)) for name in _NUMBERS)
        return cls(
            PREFERRED.get(unused.name, unused.name), (unused.extradata or b"").hex(), numbers
        )

    def new_decoder(self) -> VideoCodecContext:
        codec = av.CodecContext.create(self.decoder, "r")
        assert isinstance(codec, VideoCodecContext)
        codec.extradata = bytes.fromhex(self.extradata_hex) or None
        for name, number in zip(_NUMBERS, self.numbers, strict=True):
            setattr(codec, name, number)
        return codec
