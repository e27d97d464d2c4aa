"""Times for frames: from 0 and never backwards, whatever the file's timestamps do."""

from fractions import Fraction

import numpy as np
from numpy.typing import NDArray

from vidkit_builtins.decoders.pyav.packets import (
    KEYFRAME,
    MISSING,
    MOST_REORDERED,
    Integers,
    Packets,
)

# As in FFmpeg: in a broadcast stream, a longer leap is a new clock and not a pause.
_LONGEST_PAUSE_SECONDS = 10

Ticks = NDArray[np.float64]


def frame_times(
    packets: Packets, shown: Integers, *, tick: Fraction, fallback_fps: Fraction, may_leap: bool
) -> tuple[NDArray[np.float64], float]:
    """Each frame's start in seconds, and the rate. `shown` is each frame's packet."""
    in_file_order = np.argsort(shown, kind="stable")
    stamps = _stamps(packets, shown)
    steps = np.zeros(0)
    if stamps is not None:
        keyframes = packets.flagged(KEYFRAME)[shown]
        steps = _steps(stamps[in_file_order], keyframes[in_file_order])
    if np.count_nonzero(steps > 0) * 2 <= len(steps):
        stated = int(packets.duration[shown[0]]) if len(shown) == 1 else 0
        fps = float(1 / (stated * tick) if stated > 0 else fallback_fps)
        return np.arange(len(shown)) / fps, fps

    usual = float(np.median(steps[steps > 0]))
    if may_leap:
        steps[steps > max(_LONGEST_PAUSE_SECONDS / float(tick), 100 * usual)] = np.nan
    steps[np.isnan(steps)] = usual
    starts = np.concatenate([[0], np.cumsum(steps)])
    last = float(packets.duration[shown[-1]])
    # A duration of one tick is what a container gives when it does not know.
    if last <= 1:
        last = float(steps[-1]) or usual
    fps = float(len(shown) / (Fraction(starts[-1] + last) * tick))
    return starts * tick.numerator / tick.denominator, fps


def _stamps(packets: Packets, shown: Integers) -> Ticks | None:
    """A timestamp for each frame. Only their sorted values matter, so dts serves too."""
    # Xvid and DivX fill their B-frames' delay with one-byte packets, which take no real time.
    fillers = int(np.argmax(np.append(packets.size[1:MOST_REORDERED] > 1, True)))
    timed_by = np.maximum(shown, fillers) if shown[0] == 0 and 1 not in shown[:2] else shown
    # Stamps in file order are slots, which a frame left out at a cut passes to the next packet.
    timed_by = timed_by - np.setdiff1d(packets.stranded(), shown).searchsorted(timed_by)
    pts, dts = packets.pts[timed_by], packets.dts[timed_by]
    for stamps in (pts, dts):
        if (stamps != MISSING).all():
            return stamps.astype(np.float64)
    known = np.flatnonzero(pts != MISSING)
    if len(known) < 2:
        return None
    usual = np.median(np.diff(pts[known]) / np.diff(known))
    places = np.arange(len(pts))
    beyond = places - places.clip(known[0], known[-1])
    return np.asarray(np.interp(places, known, pts[known]) + usual * beyond, np.float64)


def _steps(stamps: Ticks, keyframes: NDArray[np.bool_]) -> Ticks:
    """The gaps between sorted stamps; NaN where the clock restarts."""
    changes = np.diff(stamps)
    if not (changes > 0).any():
        return np.zeros(len(changes))
    far = MOST_REORDERED * np.median(np.abs(changes[changes != 0]))
    restarts = np.flatnonzero((changes < -far) | ((changes < 0) & keyframes[1:])) + 1
    steps = np.diff(np.concatenate([np.sort(run) for run in np.split(stamps, restarts)]))
    steps[restarts - 1] = np.nan
    return steps
