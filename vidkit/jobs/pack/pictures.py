"""Encoding a group of pictures to a least PSNR, and decoding them again."""

import math
from collections.abc import Sequence
from fractions import Fraction
from functools import partial
from typing import Any

import av
import cv2
import numpy as np
from av.video.reformatter import ColorRange, Colorspace, VideoReformatter

from vidkit.host.components import Pixels
from vidkit.jobs.pack.settings import Quality

#: A keyframe, and pictures predicted from the one before. Smaller groups read faster, but take
#: over four times the space of Kinetics' files.
GROUP = 3

#: Quantizers for a group's keyframe and for its other pictures, from coarse to fine.
_STEPS = [
    (8, 9),
    (7, 7),
    (6, 6),
    (5, 6),
    (4, 5),
    (4, 4),
    (3, 4),
    (3, 3),
    (2, 3),
    (2, 2),
    (1, 2),
    (1, 1),
]
#: More than most steps gain, so that a jump seldom passes the first that would do.
_DB_A_STEP = 1.5
#: The least PSNR, and the step that is tried first.
_GOALS = {"low": (33, 0), "normal": (37, 3), "high": (40, 7)}
_RGB_A_LUMA_LEVEL = 255 / 219
_LAMBDA_A_QUANTIZER = 118  # FFmpeg's FF_QP2LAMBDA.
# MPEG-2 decodes faster than the simplest H.264 or MPEG-4, in about the same space.
_MPEG2 = {
    "flags": "+low_delay",
    "idct": "simple",  # The same on every processor.
    "intra_vlc": "1",
    "qmin": "1",
    "sc_threshold": str(2**30),
    "strict": "unofficial",  # For sides that are multiples of 4096.
    "trellis": "1",
}
_LOSSLESS = {
    "preset": "veryfast",
    "qp": "0",
    "x264-params": "scenecut=0:ref=1:weightp=0:cabac=0",
}


def encoder_name(quality: Quality) -> str:
    return "libx264rgb" if quality == "lossless" else "mpeg2video"


def set_up(encoder: Any, width: int, height: int) -> None:
    encoder.width, encoder.height, encoder.thread_count = width, height, 1
    encoder.gop_size, encoder.max_b_frames = GROUP, 0
    # MPEG-2 knows only a few rates. The container has each picture's real time.
    encoder.framerate, encoder.time_base = Fraction(30), Fraction(1, 30)
    if encoder.name == "libx264rgb":
        encoder.pix_fmt, encoder.options = "rgb24", dict(_LOSSLESS)
    else:
        encoder.pix_fmt, encoder.options = "yuv420p", dict(_MPEG2)
        encoder.colorspace, encoder.color_range = Colorspace.ITU601, ColorRange.MPEG


class Converters:
    """One for each direction, since FFmpeg takes long to set one up."""

    def __init__(self) -> None:
        self._to_yuv, self._to_rgb = VideoReformatter(), VideoReformatter()

    def to_yuv(self, group: Sequence[Pixels]) -> list[av.VideoFrame]:
        """Pictures that come back as bright as they were: on x86, `to_rgb` is a level too dark."""
        convert = partial(self._to_yuv.reformat, format="yuv420p", interpolation="AREA", threads=1)
        pictures = [convert(av.VideoFrame.from_ndarray(each, "rgb24")) for each in group]
        shown = to_rgb(pictures[0], self._to_rgb)
        if np.subtract(cv2.mean(group[0]), cv2.mean(shown))[:3].mean() > _RGB_A_LUMA_LEVEL / 2:
            for each in pictures:
                luma: Any = each.planes[0]
                np.frombuffer(luma, np.uint8)[:] += 1
        return pictures

    def error(self, pictures: Sequence[av.VideoFrame], group: Sequence[Pixels]) -> float:
        """The mean squared error in RGB."""
        pairs = zip(pictures, group, strict=True)
        total = sum(cv2.norm(to_rgb(a, self._to_rgb), b, cv2.NORM_L2SQR) for a, b in pairs)
        return total / (len(group) * group[0].size)


def encode(group: Sequence[Pixels], quality: Quality, converters: Converters) -> list[Any]:
    """A packet for each picture. They depend on this group alone."""
    if quality == "lossless":
        return _packets([av.VideoFrame.from_ndarray(each, "rgb24") for each in group], quality, {})
    pictures = converters.to_yuv(group)
    least_db, step = _GOALS[quality]
    allowed = 255**2 / 10 ** (least_db / 10)
    # No quantizer brings back what halving the colour planes has lost.
    allowed = max(allowed, converters.error(pictures, group) + allowed / 2)
    while True:
        key, other = _STEPS[min(step, len(_STEPS) - 1)]
        fixed = str(other * _LAMBDA_A_QUANTIZER)
        options = {"lmin": fixed, "lmax": fixed, "i_qfactor": str(-key / other)}
        packets, codec = _packets(pictures, quality, options), decoder("mpeg2video", b"")
        error = converters.error([codec.decode(each)[0] for each in packets], group)
        if error <= allowed or step >= len(_STEPS) - 1:
            return packets
        step += math.ceil(10 * math.log10(error / allowed) / _DB_A_STEP)


def _packets(pictures: list[av.VideoFrame], quality: Quality, options: dict[str, str]) -> list[Any]:
    encoder: Any = av.CodecContext.create(encoder_name(quality), "w")
    set_up(encoder, pictures[0].width, pictures[0].height)
    encoder.options |= options
    for number, picture in enumerate(pictures):
        picture.pts = number
    return [packet for each in (*pictures, None) for packet in encoder.encode(each)]


def decoder(name: str, extradata: bytes) -> Any:
    """One that gives each packet's picture at once."""
    codec: Any = av.CodecContext.create(name, "r")
    codec.thread_count, codec.extradata = 1, extradata or None
    codec.options = {option: _MPEG2[option] for option in ("flags", "idct")}
    return codec


def to_rgb(frame: av.VideoFrame, reformatter: VideoReformatter) -> Pixels:
    """A view of FFmpeg's memory, with any padding."""
    plane: Any = reformatter.reformat(frame, format="rgb24", threads=1).planes[0]
    return np.ndarray((plane.height, plane.width, 3), np.uint8, plane, 0, (plane.line_size, 3, 1))
