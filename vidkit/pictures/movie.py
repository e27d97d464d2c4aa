"""H.264 and AAC in MP4, as browsers play it, from RGB frames and their real times."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from fractions import Fraction
from math import inf
from pathlib import Path
from typing import NamedTuple

import av
import numpy as np
from av.container import OutputContainer
from av.video.reformatter import ColorPrimaries, ColorRange, Colorspace, ColorTrc, VideoReformatter
from numpy.typing import NDArray

CLOCK = Fraction(1, 90_000)
_BT709 = 1  # FFmpeg's code for that matrix in a stream's header.


class Soundtrack(NamedTuple):
    sample_rate: int
    channels: int
    #: Each `(channels, n)`, without gaps from the movie's start.
    chunks: Iterator[NDArray[np.float32]]


@contextmanager
def new_movie(path: Path) -> Iterator[OutputContainer]:
    # With the default of 1,000, the start of an edit list could miss its frame.
    options = {"movflags": "faststart", "movie_timescale": str(CLOCK.denominator)}
    with av.open(f"file:{path}", "w", "mp4", container_options=options) as movie:
        yield movie


@contextmanager
def sounding(movie: OutputContainer, sound: Soundtrack | None) -> Iterator[Callable[[float], None]]:
    """Add an audio stream. Yields a function that writes it up to a time, for interleaving."""
    if sound is None:
        yield lambda seconds: None
        return
    layout, written = "mono" if sound.channels == 1 else "stereo", 0
    stream = movie.add_stream("aac", sound.sample_rate, {"aac_coder": "fast"}, layout=layout)
    stream.codec_context.bit_rate = sound.channels * min(64_000, 4 * sound.sample_rate)

    def advance(seconds: float) -> None:
        nonlocal written
        while written < seconds * sound.sample_rate:
            if (samples := next(sound.chunks, None)) is None:
                return
            frame = av.AudioFrame.from_ndarray(np.ascontiguousarray(samples), "fltp", layout)
            frame.sample_rate, frame.pts = sound.sample_rate, written
            written += frame.samples
            movie.mux(stream.encode(frame))

    yield advance
    advance(inf)
    movie.mux(stream.encode())


def write_movie(
    path: Path,
    frames: Iterable[tuple[NDArray[np.uint8], float]],
    *,
    end_seconds: float,
    fps: float,
    pixel_aspect: float = 1.0,
    preset: str = "veryfast",
    crf: int = 21,
    sound: Soundtrack | None = None,
) -> None:
    """Encode `(pixels, seconds)` pairs. The movie runs from the first of them to `end_seconds`."""
    # Without B-frames packets leave in the order of their frames, so the last one ends the movie.
    options = {"preset": preset, "crf": str(crf), "bf": "0"}
    with new_movie(path) as movie, ExitStack() as tracks:
        stream = movie.add_stream("libx264", Fraction(fps).limit_denominator(1001) or 1, options)
        add_sound = tracks.enter_context(sounding(movie, sound))
        codec = stream.codec_context
        codec.pix_fmt, codec.time_base, codec.thread_type = "yuv420p", CLOCK, "FRAME"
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
            tick = max(tick + 1, round((seconds - start_seconds) / CLOCK))
            frame.pts, frame.time_base = tick, CLOCK
            held += stream.encode(frame)
            add_sound(seconds - start_seconds)
            movie.mux(held[:-1])
            del held[:-1]
        if tick >= 0:
            held += stream.encode()
            held[-1].duration = max(1, round((end_seconds - start_seconds) / CLOCK) - tick)
            movie.mux(held)


def _even_sized(pixels: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """Browsers want 4:2:0, which needs even sides: repeat the last row or column."""
    height, width = pixels.shape[:2]
    if height % 2 or width % 2:
        return np.pad(pixels, [(0, height % 2), (0, width % 2), (0, 0)], mode="edge")
    return np.ascontiguousarray(pixels)
