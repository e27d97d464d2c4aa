"""Videos whose frames show their own number, so that a test can tell which frame it got."""

from collections.abc import Iterable, Mapping, Sequence
from fractions import Fraction
from pathlib import Path
from typing import Any, cast

import numpy as np
from numpy.typing import ArrayLike

from vidkit.files import Source
from vidkit.host.components import Pixels

_ROWS, _COLUMNS = 3, 4
_CLOCK = Fraction(1, 90_000)


def paint_number(number: int, height: int = 96, width: int = 128) -> Pixels:
    """Paint a frame that shows a number, in a way that survives compression and resizing.

    The number is a 4x3 grid of light and dark bits, with the lowest at the top left.

    Args:
        number: From 0 to 4095.
        height: The frame's height, in pixels.
        width: The frame's width, in pixels.

    Returns:
        RGB uint8 `(height, width, 3)`.

    Example:
        >>> from vidkit.testing import paint_number, read_number
        >>> read_number(paint_number(42))
        42
    """
    y, x = np.arange(height), np.arange(width)
    bits = (number >> np.arange(_ROWS * _COLUMNS) & 1).reshape(_ROWS, _COLUMNS)
    levels = np.where(bits, 195, 25).astype(np.uint8)[y * _ROWS // height][:, x * _COLUMNS // width]
    # Drifting colour gives the encoder motion to predict, so a bad reference changes pixels.
    drifts = x + 3 * number, (y + 2 * number)[:, None], x + (y - number)[:, None]
    return np.stack([levels + (each.astype(np.uint8) & 31) for each in drifts], axis=-1)


def read_number(frame: ArrayLike) -> int:
    """Return the number that `paint_number` painted on a frame.

    Args:
        frame: One upright, uncropped frame `(H, W, 3)` of any size, with values from 0 to 255.

    Example:
        >>> from vidkit.testing import numbered_video, read_number
        >>> read_number(vidkit.open(numbered_video("numbered.mp4", 10))[7])
        7
    """
    pixels = np.asarray(frame)
    height, width = pixels.shape[:2]
    number = 0
    for bit in range(_ROWS * _COLUMNS):
        row, column = divmod(bit, _COLUMNS)
        y, x = (2 * row + 1) * height // (2 * _ROWS), (2 * column + 1) * width // (2 * _COLUMNS)
        number |= int(pixels[y, x].mean() > 127) << bit
    return number


def write_video(
    path: Source,
    frames: Iterable[Pixels],
    *,
    fps: float | Fraction = 30,
    seconds: Sequence[float] | None = None,
    codec: str = "libx264",
    pixel_format: str = "yuv420p",
    options: Mapping[str, str] | None = None,
    container_options: Mapping[str, str] | None = None,
) -> Path:
    """Encode frames as a video file.

    Args:
        path: Where to write. Its extension chooses the container.
        frames: RGB uint8 arrays `(H, W, 3)`.
        fps: Frames a second.
        seconds: When each frame starts, for a variable rate. By default they are evenly spaced.
        codec: FFmpeg's name for the encoder.
        pixel_format: FFmpeg's name for the stored format. The default needs even sides.
        options: The encoder's options, such as `{"crf": "18"}`.
        container_options: The container's options, such as `{"movflags": "faststart"}`.

    Returns:
        The path that was written.

    Example:
        >>> from vidkit.testing import paint_number, write_video
        >>> path = write_video("slow.mp4", map(paint_number, range(10)), fps=5)
        >>> vidkit.open(path).info.duration_seconds
        2.0
    """
    import av

    path = Path(path)
    rate = Fraction(fps).limit_denominator(1001)
    clock = 1 / rate if seconds is None else _CLOCK
    muxing = dict(container_options or {})
    with av.open(f"file:{path}", "w", container_options=muxing) as container:
        stream = cast(Any, container.add_stream(codec, rate, dict(options or {})))
        encoder = stream.codec_context
        encoder.pix_fmt, encoder.time_base = pixel_format, clock
        for number, pixels in enumerate(frames):
            if number == 0:
                encoder.height, encoder.width = pixels.shape[:2]
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(pixels), "rgb24")
            frame.time_base = clock
            frame.pts = number if seconds is None else round(seconds[number] / clock)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def numbered_video(
    path: Source, count: int = 120, *, height: int = 96, width: int = 128, **encoding: Any
) -> Path:
    """Write a video whose frames show their own numbers, for `read_number` to check.

    By default it is H.264 at 30 fps, with B-frames and a keyframe every 30 frames.

    Args:
        path: Where to write. Its extension chooses the container.
        count: The number of frames. Their numbers are right up to 4095.
        height: The frames' height, in pixels.
        width: The frames' width, in pixels.
        **encoding: Keywords of `write_video`, such as `fps` or `codec`.

    Returns:
        The path that was written.

    Example:
        >>> from vidkit.testing import numbered_video
        >>> len(vidkit.open(numbered_video("numbered.mp4", 10)))
        10
    """
    if encoding.get("codec", "libx264") == "libx264":
        regular = {"g": "30", "bf": "3", "b_strategy": "0", "sc_threshold": "0"}
        encoding["options"] = regular | dict(encoding.get("options", {}))
    return write_video(path, (paint_number(n, height, width) for n in range(count)), **encoding)
