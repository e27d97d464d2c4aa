"""What the clips and motion panels share: an open video, a scrubber and a timeline."""

from abc import abstractmethod
from collections import deque
from typing import Any, TypeVar

import numpy as np

from vidkit.errors import DamagedFrameError
from vidkit.sources.entry import Entry
from vidkit.video.frames import Frames
from vidkit.video.job import VideoJob
from vidkit.widgets.footage import Footage
from vidkit.widgets.latest import Later
from vidkit.widgets.panel import Panel
from vidkit.widgets.parts import Figure, Note, box
from vidkit.widgets.pointer import Pointer, Points
from vidkit.widgets.stepper import Stepper

J = TypeVar("J", bound=VideoJob)

# Frames kept ready on each side of the cursor, since a step back otherwise decodes a whole GOP.
_READ_AROUND = 24


class Player(Panel[J]):
    _footage: Footage | None = None

    def _build_player(self) -> Any:
        self.scrubber = Stepper("frame", self.redraw, play=True)
        self._cursor = Pointer("point", self._seek)
        self.timeline = Figure(layer=self._cursor, lossless=True)
        self.about = Note("help")
        self._around: Later[bool] = self._later()
        return box("player", self.scrubber.widget, self.timeline.widget)

    @abstractmethod
    def _draw_frame(self, job: J, entry: Entry, footage: Footage, frame: Frames) -> bool:
        """Draw the stage at a frame, and return whether nothing is still to come."""

    def _draw(self, job: J, entries: list[Entry]) -> None:
        entry = self._chosen(entries)
        footage = self._open(entry.within(job.stretch()), job.decoder)
        info, index = footage.info, self.scrubber.position
        self.scrubber.readout.show(f"frame {index}, {info.seconds[index]:.2f} s")
        self._cursor.mark = float(info.seconds[index] / info.duration_seconds)
        frame = next(footage.video("screen").stream([index]), None)
        if frame is None:
            raise DamagedFrameError(f"Frame {index} of {info.name} is damaged and does not decode.")
        if self._draw_frame(job, entry, footage, frame):
            self._read_around(footage, index)

    def _open(self, entry: Entry, decoder: Any) -> Footage:
        footage = self._footage
        if footage is None or (footage.entry, footage.decoder) != (entry, decoder):
            self._forget()
            self._footage = footage = Footage(entry, decoder)
            self.scrubber.span(footage.info.frame_count, footage.info.fps)
            self.about.show("\n".join([footage.video("screen").summary(), *footage.info.damage]))
        return footage

    def _read_around(self, footage: Footage, index: int) -> None:
        reach = min(_READ_AROUND, footage.capacity // 5)
        if not reach or self.scrubber.playing:
            return
        block = index // reach
        frames = slice(max(0, block - 1) * reach, (block + 2) * reach)

        def read() -> bool:
            deque(footage.video("around", self._around.lane.check).stream(frames), maxlen=0)
            return True

        self._around.get(block, read)

    def _seek(self, points: Points) -> None:
        if self._footage is not None:
            info = self._footage.info
            seconds = points[0][0] * info.duration_seconds
            self.scrubber.go(int(np.searchsorted(info.seconds, seconds, side="right")) - 1)

    def _release(self) -> None:
        if self._footage is not None:
            self._footage.close()
            self._footage = None
