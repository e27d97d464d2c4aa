"""Making rows: the frames and sound that each stands for, decoded ahead and kept on disk."""

import mmap
from collections import deque
from collections.abc import Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import repeat
from pathlib import Path
from tempfile import SpooledTemporaryFile, gettempdir
from typing import IO, Any, TypeVar

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from vidkit.errors import PluginError, SourceError
from vidkit.files import writing
from vidkit.host.models import RunningModel
from vidkit.video.video import Video

Floats = NDArray[np.float32]

_SHORTEST_SOUND_SECONDS, _LONGEST_SOUND_SECONDS = 0.1, 30
# A time that is the end but for rounding is past the last frame.
_SLACK = 1e-6

T = TypeVar("T")

MOST_BYTES_IN_MEMORY = 16 << 20
_BLOCK_ROWS = 1024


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


def row_ends(
    video: Video, windows: NDArray[np.int64]
) -> tuple[NDArray[np.int64], NDArray[np.float64]]:
    """The frame and time at which each row ends: at the next, or the end of a longer window."""
    stops = np.maximum(np.append(windows[1:, 0], video.stretch.stop), windows[:, -1] + 1)
    return stops, np.append(video.info.seconds, video.info.duration_seconds)[stops]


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


def ahead(items: Iterator[T], count: int) -> Generator[T, None, None]:
    """`items`, of which at most `count` wait. Closing this waits for the one being made."""
    thread = ThreadPoolExecutor(1, "vidkit-embed")
    try:
        coming = deque(thread.submit(next, each, None) for each in repeat(items, count))
        while (item := coming.popleft().result()) is not None:
            coming.append(thread.submit(next, items, None))
            yield item
    finally:
        thread.shutdown(cancel_futures=True)


class RowStore(SpooledTemporaryFile[bytes]):
    def __init__(self, model_name: str) -> None:
        super().__init__(MOST_BYTES_IN_MEMORY)
        self._model_name, self._width = model_name, 0

    def add(self, rows: object, count: int) -> None:
        """Take a model's output for `count` inputs."""
        rows = np.asarray(rows, np.float32)
        self._width = self._width or (rows.shape[-1] if rows.ndim else 0)
        if rows.shape != (count, self._width) or not self._width:
            raise PluginError(
                f"{self._model_name} gave the shape {rows.shape} for {count} inputs. It must give "
                "a row for each, all of one width."
            )
        if not np.isfinite(rows).all():
            raise SourceError(
                f"{self._model_name} gives NaN or infinity. Its weights may be broken."
            )
        with writing(Path(gettempdir())):
            self.write(rows.tobytes())
            self.flush()

    def rows(self) -> NDArray[np.float32]:
        """All that were added. They outlive the store."""
        if self.tell() > MOST_BYTES_IN_MEMORY:
            return np.memmap(self, np.float32, "r").reshape(-1, self._width)
        self.seek(0)
        return np.frombuffer(bytearray(self.read()), np.float32).reshape(-1, self._width)


def write_rows(file: IO[bytes], rows: NDArray[Any]) -> None:
    """`np.save`, without all of a mapped file ending up in memory."""
    npy.write_array_header_1_0(file, npy.header_data_from_array_1_0(rows))
    mapping = getattr(rows, "_mmap", None)
    for start in range(0, len(rows), _BLOCK_ROWS):
        file.write(rows[start : start + _BLOCK_ROWS].tobytes())
        if mapping and hasattr(mmap, "MADV_DONTNEED"):
            mapping.madvise(mmap.MADV_DONTNEED)
