"""Which sample of the sound a decoded frame starts at, without counting from the start.

Timestamps are rounded (to 1 ms in Matroska) or jitter, so none is believed alone. Frames are laid
end to end in runs, and a run is moved to the nearest place at which a frame can start. Runs end
at fixed times, so a run and its place are the same wherever decoding began.
"""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

import av
import numpy as np
from numpy.typing import NDArray

RUN_SECONDS = 2
# Just under the shortest usual packet, so that one lost packet is a gap.
_LEAST_GAP_SECONDS = 0.018
_ROUNDING_SECONDS = 0.0015


@dataclass
class Run:
    """Frames of one format that follow each other without a gap."""

    frames: list[av.AudioFrame] = field(default_factory=list)
    #: Each frame's timestamp.
    seconds: list[float] = field(default_factory=list)

    def sizes(self) -> NDArray[np.int64]:
        return np.array([frame.samples for frame in self.frames])

    def starts(self) -> NDArray[np.float64]:
        """When the run starts, according to each of its frames."""
        sizes = self.sizes()
        return np.asarray(self.seconds - (sizes.cumsum() - sizes) / self.frames[0].sample_rate)


def runs(frames: Iterable[av.AudioFrame], tick: float) -> Iterator[Run]:
    run, due, last_kind = Run(), 0.0, None
    for frame in frames:
        seconds = due if frame.pts is None else frame.pts * tick
        kind = (seconds // RUN_SECONDS, frame.sample_rate, frame.format.name, frame.layout.name)
        if run.frames and (kind != last_kind or abs(seconds - due) > _LEAST_GAP_SECONDS + tick):
            yield run
            run = Run()
        run.frames.append(frame)
        run.seconds.append(seconds)
        due, last_kind = seconds + frame.samples / frame.sample_rate, kind
    if run.frames:
        yield run


class Grid:
    """The places at which frames can start, learnt from the first runs of a stream."""

    def __init__(self, head: list[Run]) -> None:
        first = head[0].frames[0]
        self.rate, self.layout = first.sample_rate, first.layout
        #: The timestamp of sample 0.
        self.start_seconds = head[0].seconds[0]
        # The first frame is short where the encoder's delay was cut from it.
        self._phase = first.samples
        sizes = np.concatenate([run.sizes() for run in head])
        self._step = int(np.gcd.reduce(sizes[1:-1]))
        # Rounding moved the first timestamp too, which the others reveal.
        whole = Run([f for run in head for f in run.frames], [s for r in head for s in r.seconds])
        error = float(np.median(whole.starts())) - self.start_seconds
        self._error = error if abs(error) < _LEAST_GAP_SECONDS else 0.0

    def place(self, run: Run) -> int:
        if run.seconds[0] == self.start_seconds:
            return 0
        starts = run.starts()
        stated = (float(np.median(starts)) - self._error - self.start_seconds) * self.rate
        step = math.gcd(self._step, *run.sizes()[:-1].tolist()) or 1
        nearest = self._phase + round((stated - self._phase) / step) * step
        doubt = max(_ROUNDING_SECONDS, float(np.ptp(starts)), abs(self._error)) * self.rate
        return nearest if abs(nearest - stated) <= doubt else round(stated)
