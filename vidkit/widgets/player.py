"""What the panels of videos share: an open video, a scrubber and a timeline."""

import threading
from abc import abstractmethod
from collections import OrderedDict, deque
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from vidkit.errors import DamagedFrameError
from vidkit.host.components import Decoder
from vidkit.sources.entry import Entry, Stretch
from vidkit.video.frames import Frames
from vidkit.video.job import VideoJob
from vidkit.video.video import Video
from vidkit.widgets.latest import Later
from vidkit.widgets.panel import Panel
from vidkit.widgets.parts import Figure, Note, Pointer, Points, Stepper, box, button, reveal

_CACHE_BYTES = 400 * 2**20

J = TypeVar("J", bound=VideoJob)

# Frames kept ready on each side of the cursor, since a step back otherwise decodes a whole GOP.
_READ_AROUND = 24


class OpenSource:
    """Each thread reads through a `video` of its own, so a long seek holds up no other."""

    def __init__(self, entry: Entry, decoder: Decoder | None, as_stored: bool) -> None:
        self.entry, self.decoder, self.as_stored = entry, decoder, as_stored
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
    def __init__(self, footage: OpenSource, check: Callable[[], None]) -> None:
        super().__init__(footage.entry, footage.decoder, as_stored=footage.as_stored)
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


class Player(Panel[J]):
    _footage: OpenSource | None = None

    def _build_player(self) -> Any:
        self.scrubber = Stepper("frame", self._on_move, play=True)
        self.start_here = button("", "sign-in", self._start_here, "Start the stretch here")
        self.end_here = button("", "sign-out", self._end_here, "End the stretch here")
        self.whole = button("", "arrows-h", self._take_whole, "Take the whole video")
        self.scrubber.widget.children += (self.start_here, self.end_here, self.whole)
        self._cursor = Pointer("point", self._seek)
        self.timeline = Figure(layer=self._cursor, lossless=True)
        self.about = Note("help")
        self._around: Later[bool] = self._later()
        return box("player", self.scrubber.widget, self.timeline.widget)

    @abstractmethod
    def _draw_frame(self, job: J, entry: Entry, footage: OpenSource, frame: Frames) -> bool:
        """Draw the stage at a frame, and return whether nothing is still to come."""

    def draw(self, job: J, entries: list[Entry]) -> None:
        entry = self._chosen(entries)
        footage = self._open(entry.within(job.stretch()), job)
        info, index = footage.info, self.scrubber.position
        stretch = info.frames_of(footage.entry.stretch)
        self._cursor.stretch = self._shares(stretch.start, stretch.stop)
        reveal(self.whole, not job.stretch().is_whole)
        self.scrubber.readout.show(f"frame {index}, {info.seconds[index]:.2f} s")
        [self._cursor.mark] = self._shares(index)
        frame = next(footage.video("screen").stream([index]), None)
        if frame is None:
            raise DamagedFrameError(f"Frame {index} of {info.name} is damaged and does not decode.")
        if self._draw_frame(job, entry, footage, frame):
            self._read_around(footage, index)

    def _open(self, entry: Entry, job: J) -> OpenSource:
        footage, wanted = self._footage, (entry, job.decoder, job.reads_stored())
        if footage is None or (footage.entry, footage.decoder, footage.as_stored) != wanted:
            self._forget()
            self._footage = footage = OpenSource(*wanted)
            address, position = self._view.get("at", (None, 0))
            self.scrubber.span(footage.info.frame_count, footage.info.fps)
            self.scrubber.go(position if address == entry.address else 0)
            if address != entry.address:  # A place in another video means nothing in this one.
                self._view.pop("at", None)
            self.about.show("\n".join([footage.video("screen").summary(), *footage.info.damage]))
        return footage

    def _has_opened(self) -> bool:
        return self._footage is not None

    def _read_around(self, footage: OpenSource, index: int) -> None:
        reach = min(_READ_AROUND, footage.capacity // 5)
        if not reach or self.scrubber.playing:
            return
        block = index // reach
        frames = slice(max(0, block - 1) * reach, (block + 2) * reach)

        def read() -> bool:
            deque(footage.video("around", self._around.lane.check).stream(frames), maxlen=0)
            return True

        self._around.get(block, read)

    def _seconds(self, frame: int) -> float | None:
        """When a frame starts; `None` past the last one."""
        info = self._footage.info if self._footage else None
        return round(float(info.seconds[frame]), 6) if info and frame < info.frame_count else None

    def _shares(self, *frames: int) -> list[float]:
        """Where frames start on the timeline, from 0 to 1."""
        duration = self._footage.info.duration_seconds if self._footage else 1
        return [1 if (at := self._seconds(each)) is None else at / duration for each in frames]

    def _on_move(self) -> None:
        if self.scrubber.playing:
            self._request_drawing()
        else:
            if footage := self._footage:
                self._view["at"] = footage.entry.address, self.scrubber.position
            self.redraw()

    def _start_here(self) -> None:
        start, end = self._seconds(self.scrubber.position), self._stretch().end_seconds
        self._set_stretch(start or None, end if end and end > (start or 0) else None)

    def _end_here(self) -> None:
        start, end = self._stretch().start_seconds, self._seconds(self.scrubber.position + 1)
        self._set_stretch(None if start and end and start >= end else start, end)

    def _take_whole(self) -> None:
        self._set_stretch(None, None)

    def _stretch(self) -> Stretch:
        return self._footage.entry.stretch if self._footage else Stretch()

    def _set_stretch(self, start: float | None, end: float | None) -> None:
        self.inputs.change({"start_seconds": start, "end_seconds": end, "frame_range": None})

    def _seek(self, points: Points) -> None:
        if self._footage is not None:
            info = self._footage.info
            seconds = points[0][0] * info.duration_seconds
            self.scrubber.go(int(np.searchsorted(info.seconds, seconds, side="right")) - 1)

    def _release(self) -> None:
        if self._footage is not None:
            self._footage.close()
            self._footage = None
            self.about.show("")
