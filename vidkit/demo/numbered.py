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
    """A frame with `number` (below 4096) as a 4x3 grid of bits, the lowest at the top left."""
    y, x = np.indices((height, width))
    bit = y * _ROWS // height * _COLUMNS + x * _COLUMNS // width
    # Drifting colour gives the encoder motion to predict, so a bad reference changes pixels.
    drift = np.stack([x + 3 * number, y + 2 * number, x + y - number], axis=-1) % 32
    painted: Pixels = (np.where(number >> bit & 1, 195, 25)[..., None] + drift).astype(np.uint8)
    return painted


def read_number(frame: ArrayLike) -> int:
    """The number on an upright painted frame of any size."""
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
    """Encode RGB frames, evenly spaced or starting at `seconds`. `options` go to the encoder."""
    import av

    path = Path(path)
    rate = Fraction(fps).limit_denominator(1001)
    clock = 1 / rate if seconds is None else _CLOCK
    muxing = dict(container_options or {})
    with av.open(f"file:{path}", "w", container_options=muxing) as container:
        stream = cast(Any, container.add_stream(codec, rate, dict(options or {})))
        stream.pix_fmt, stream.codec_context.time_base = pixel_format, clock
        for number, pixels in enumerate(frames):
            if number == 0:
                stream.height, stream.width = pixels.shape[:2]
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(pixels), "rgb24")
            frame.time_base = clock
            frame.pts = number if seconds is None else round(seconds[number] / clock)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def numbered_video(
    path: Source, count: int = 120, *, height: int = 96, width: int = 128, **encoding: Any
) -> Path:
    """Write frames that show 0 to `count - 1`. Other arguments are `write_video`'s.

    The default is H.264 with B-frames and a keyframe every 30 frames.
    """
    if encoding.get("codec", "libx264") == "libx264":
        regular = {"g": "30", "bf": "3", "b_strategy": "0", "sc_threshold": "0"}
        encoding["options"] = regular | dict(encoding.get("options", {}))
    return write_video(path, (paint_number(n, height, width) for n in range(count)), **encoding)
