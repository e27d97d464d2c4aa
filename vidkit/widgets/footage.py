"""One source, read by several threads that share the frames they have decoded."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vidkit.host.components import Decoder
from vidkit.sources.entry import Entry
from vidkit.video.frames import Frames
from vidkit.video.video import Video

_CACHE_BYTES = 400 * 2**20


class Footage:
    """Each thread reads through a `video` of its own, so a long seek holds up no other."""

    def __init__(self, entry: Entry, decoder: Decoder | None) -> None:
        self.entry, self.decoder = entry, decoder
        self._videos: dict[str, Video] = {}
        self._frames: OrderedDict[int, Frames] = OrderedDict()
        self._lock = threading.Lock()
        self.info = self.video("screen").info
        self.capacity = max(2, _CACHE_BYTES // (3 * self.info.height * self.info.width))

    def video(self, name: str, check: Callable[[], None] = lambda: None) -> Video:
        """The reader of that name. `check` is called for each frame, and may raise."""
        if name not in self._videos:
            self._videos[name] = _CachedVideo(self, check)
        return self._videos[name]

    def recall(self, index: int) -> Frames | None:
        with self._lock:
            if index in self._frames:
                self._frames.move_to_end(index)
            return self._frames.get(index)

    def keep(self, frame: Frames) -> None:
        with self._lock:
            self._frames[int(frame.indices)] = frame
            if len(self._frames) > self.capacity:
                self._frames.popitem(last=False)

    def close(self) -> None:
        for video in self._videos.values():
            video.close()
        self._frames.clear()


class _CachedVideo(Video):
    def __init__(self, footage: Footage, check: Callable[[], None]) -> None:
        super().__init__(footage.entry, footage.decoder)
        self._footage, self._check = footage, check

    def stream(
        self,
        indices: slice | Sequence[int] | NDArray[Any] | None = None,
        *,
        min_size: tuple[int, int] | None = None,
    ) -> Iterator[Frames]:
        # Only whole frames are shared.
        reduced = super().stream(indices, min_size=min_size)
        for frame in reduced if min_size else self._through_cache(indices):
            yield frame
            self._check()

    def _through_cache(
        self, indices: slice | Sequence[int] | NDArray[Any] | None
    ) -> Iterator[Frames]:
        wanted = np.unique(self.nearest_held(slice(None) if indices is None else indices)).tolist()
        held = {
            index: frame for index in wanted if (frame := self._footage.recall(index)) is not None
        }
        fresh = super().stream([index for index in wanted if index not in held])
        decoded = None
        for index in wanted:
            if index in held:
                yield held.pop(index)
                continue
            if decoded is None:
                decoded = next(fresh, None)
            # A lost frame is skipped, so what was decoded may belong further on.
            if decoded is not None and decoded.indices == index:
                self._footage.keep(decoded)
                yield decoded
                decoded = None

    def _warn_once(self, damage: str) -> None:
        """A panel shows damage itself; a warning from its thread would land in any cell."""
