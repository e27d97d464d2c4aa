"""Which frames make each row, and those frames as a model's input."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from vidkit.host.models import RunningModel
from vidkit.video.video import Video

Floats = NDArray[np.float32]

_SHORTEST_SOUND_SECONDS, _LONGEST_SOUND_SECONDS = 0.1, 30
# A time that is the end but for rounding is past the last frame.
_SLACK = 1e-6


def plan_windows(video: Video, fps: float, length: int, clip_fps: float) -> NDArray[np.int64]:
    """`(rows, length)` frames. A row starts at the frame on show every `1 / fps` seconds."""
    info = video.info.part(video.stretch)
    firsts = np.unique(info.indices_at(np.arange(0, info.duration_seconds - _SLACK, 1 / fps)))
    if length == 1:
        return firsts[:, None] + video.stretch.start
    moments = info.seconds[firsts, None] + np.arange(length) / clip_fps
    # A window that runs past the end is left out, unless it is the only one.
    moments = moments[: max(1, np.sum(moments[:, -1] < info.duration_seconds - _SLACK))]
    windows = info.indices_at(np.minimum(moments, info.duration_seconds))
    return windows + video.stretch.start


def clips_of(
    video: Video, windows: NDArray[np.int64], model: RunningModel
) -> Iterator[tuple[int, Floats]]:
    """Each row's number and clip `(3, T, h, w)`. A row with a lost frame is left out."""
    ready: dict[int, Floats] = {}
    row = 0
    for frame in video.stream(windows):
        index = int(frame.indices)
        ready[index] = model.prepare(frame.pixels)
        while row < len(windows) and windows[row, -1] <= index:
            if all(each in ready for each in windows[row]):
                yield row, np.stack([ready[each] for each in windows[row]], axis=1)
            row += 1
        first = windows[min(row, len(windows) - 1), 0]
        ready = {each: planes for each, planes in ready.items() if each >= first}


def sound_at(video: Video, index: int, fps: float, sample_rate: int) -> Floats:
    """The mono sound from a row's frame until the next row, with silence past the end."""
    start = float(video.info.seconds[index])
    seconds = min(max(1 / fps, _SHORTEST_SOUND_SECONDS), _LONGEST_SOUND_SECONDS)
    window = np.zeros(round(seconds * sample_rate), np.float32)
    heard = video.sound(start, start + seconds, sample_rate, 1).samples[0, : len(window)]
    window[: len(heard)] = heard
    return window
