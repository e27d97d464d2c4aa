"""What a packet's first bytes tell of its picture, with no decoding.

Containers are often wrong about keyframes and about the order of frames. The codec's own
headers are what the decoder obeys, so the index is built from those.
"""

from av.video.codeccontext import VideoCodecContext

from vidkit_builtins.decoders.pyav.headers.base import HeaderReader, InOrder
from vidkit_builtins.decoders.pyav.headers.h264 import H264
from vidkit_builtins.decoders.pyav.headers.hevc import Hevc
from vidkit_builtins.decoders.pyav.headers.mpeg import Mpeg2, Mpeg4
from vidkit_builtins.decoders.pyav.headers.simple import (
    H263,
    Ffv1,
    MicrosoftMpeg4,
    MotionJpeg,
    Theora,
    Wmv2,
)
from vidkit_builtins.decoders.pyav.headers.vpx import Av1, Vp8, Vp9

_READERS: dict[str, type[HeaderReader]] = {
    "h264": H264,
    "hevc": Hevc,
    "mpeg1video": Mpeg2,
    "mpeg2video": Mpeg2,
    "mpeg4": Mpeg4,
    "msmpeg4v2": MicrosoftMpeg4,
    "msmpeg4v3": MicrosoftMpeg4,
    "wmv1": MicrosoftMpeg4,
    "h263": H263,
    "ffv1": Ffv1,
    "mjpeg": MotionJpeg,
    "theora": Theora,
    "vp8": Vp8,
    "vp9": Vp9,
    "av1": Av1,
}
_KEYFRAMES_ONLY = {
    *("prores", "dnxhd", "dvvideo", "rawvideo", "v210"),
    *("huffyuv", "ffvhuff", "utvideo", "magicyuv"),
}


def header_reader(codec: VideoCodecContext) -> HeaderReader | None:
    """A reader for this stream's headers; `None` if only decoding can tell its frames."""
    name = codec.codec.canonical_name
    # A palette travels beside the packets, where no header shows it.
    if name == "rawvideo" and (codec.format is None or codec.format.has_palette):
        return None
    if name in _KEYFRAMES_ONLY:
        return InOrder(b"")
    if name == "wmv2":
        return Wmv2(codec.height, codec.width)
    return _READERS[name](codec.extradata or b"") if name in _READERS else None
