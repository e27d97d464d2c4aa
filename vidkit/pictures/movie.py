"""H.264 in MP4, as browsers play it, from RGB frames and their real times."""

from collections.abc import Iterable
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
from av.video.reformatter import ColorPrimaries, ColorRange, Colorspace, ColorTrc, VideoReformatter
from numpy.typing import NDArray

_CLOCK = Fraction(1, 90_000)
_BT709 = 1  # FFmpeg's code for that matrix in a stream's header.


def write_movie(
    path: Path,
    frames: Iterable[tuple[NDArray[np.uint8], float]],
    *,
    end_seconds: float,
    fps: float,
    pixel_aspect: float = 1.0,
    preset: str = "veryfast",
) -> None:
    """Encode `(pixels, seconds)` pairs. The movie runs from the first of them to `end_seconds`."""
    # Without B-frames packets leave in the order of their frames, so the last one ends the movie.
    options = {"preset": preset, "crf": "21", "bf": "0"}
    with av.open(f"file:{path}", "w", "mp4", container_options={"movflags": "faststart"}) as movie:
        stream = movie.add_stream("libx264", Fraction(fps).limit_denominator(1001) or 1, options)
        codec = stream.codec_context
        codec.pix_fmt, codec.time_base, codec.thread_type = "yuv420p", _CLOCK, "FRAME"
        codec.sample_aspect_ratio = Fraction(pixel_aspect).limit_denominator(1000)
        codec.colorspace, codec.color_range = _BT709, ColorRange.MPEG
        codec.color_primaries, codec.color_trc = ColorPrimaries.BT709, ColorTrc.BT709
        converter = VideoReformatter()
        start_seconds, tick = 0.0, -1
        held: list[av.Packet[av.VideoStream]] = []
        for pixels, seconds in frames:
            frame = converter.reformat(
                av.VideoFrame.from_ndarray(_even_sized(pixels), "rgb24"),
                format="yuv420p",
                dst_colorspace=Colorspace.ITU709,
                dst_color_range=ColorRange.MPEG,
            )
            if tick < 0:
                start_seconds, codec.width, codec.height = seconds, frame.width, frame.height
            tick = max(tick + 1, round((seconds - start_seconds) / _CLOCK))
            frame.pts, frame.time_base = tick, _CLOCK
            held += stream.encode(frame)
            movie.mux(held[:-1])
            del held[:-1]
        if tick >= 0:
            held += stream.encode()
            held[-1].duration = max(1, round((end_seconds - start_seconds) / _CLOCK) - tick)
            movie.mux(held)


def _even_sized(pixels: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """Browsers want 4:2:0, which needs even sides: repeat the last row or column."""
    height, width = pixels.shape[:2]
    if height % 2 or width % 2:
        return np.pad(pixels, [(0, height % 2), (0, width % 2), (0, 0)], mode="edge")
    return np.ascontiguousarray(pixels)
