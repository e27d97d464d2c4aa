"""How the frames' clock relates to the file's timestamps."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

import vidkit
from vidkit_builtins.decoders.pyav.index import Index
from vidkit_builtins.decoders.pyav.packets import MISSING, Integers

_LEAST_LEAP_SECONDS = 0.1


class FrameStamps(NamedTuple):
    """Columns with a row for each frame, in the order shown."""

    seconds: NDArray[np.float64]
    pts: Integers
    dts: Integers
    position: Integers

    @classmethod
    def of(cls, index: Index, info: vidkit.VideoInfo) -> "FrameStamps":
        packets, shown = index.packets, index.shown
        return cls(info.seconds, packets.pts[shown], packets.dts[shown], packets.position[shown])


class Span(NamedTuple):
    """A part of the file in which timestamps neither restart nor leap."""

    start_seconds: float
    end_seconds: float
    #: A timestamp in seconds, less its time on the frames' clock.
    offset_seconds: float
    start_byte: int
    end_byte: float


def spans(frames: FrameStamps, tick: float, *, may_leap: bool) -> list[Span]:
    stamps = frames.dts if frames.pts[0] == MISSING else frames.pts
    known = np.flatnonzero(stamps != MISSING)
    if not len(known):
        return [Span(0, math.inf, 0, 0, math.inf)]
    stamped, seconds = stamps[known] * tick, frames.seconds[known]
    is_leap = np.abs(np.diff(stamped - seconds)) > _LEAST_LEAP_SECONDS
    firsts = [0, *np.flatnonzero(is_leap & may_leap) + 1]
    offsets = np.minimum.reduceat(stamped, firsts) - seconds[firsts]
    times = [0, *seconds[firsts[1:]].tolist(), math.inf]
    positions = np.maximum.accumulate(frames.position)[known]
    places = [0, *positions[firsts[1:]].tolist(), math.inf]
    return [
        Span(times[at], times[at + 1], offset, int(places[at]), places[at + 1])
        for at, offset in enumerate(offsets.tolist())
    ]
