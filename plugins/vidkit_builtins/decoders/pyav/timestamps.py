"""Frame times that start at 0 and never go backwards, whatever the file's timestamps do."""

from fractions import Fraction

import numpy as np
from numpy.typing import NDArray

from vidkit_builtins.decoders.pyav.bitstream import BROKEN
from vidkit_builtins.decoders.pyav.packets import (
    KEYFRAME,
    MISSING,
    MOST_REORDERED,
    Integers,
    Packets,
)

# As in FFmpeg: in a broadcast stream, a longer jump is a discontinuity.
_LONGEST_PAUSE_SECONDS = 10
_MOST_DELAYED_SLOTS = 5

Ticks = NDArray[np.float64]


def frame_times(
    packets: Packets, shown: Integers, *, tick: Fraction, fallback_fps: Fraction, may_jump: bool
) -> tuple[NDArray[np.float64], float, tuple[tuple[float, float], ...]]:
    """Return each frame's start in seconds, the mean frame rate, and the pauses.

    `shown` is each frame's packet, and `tick` is the stream's time base. With `may_jump`, a long
    jump in the timestamps is closed up and returned as a pause: `(start, length)` in seconds.
    """
    in_file_order = np.argsort(shown, kind="stable")
    stamps = _stamps(packets, shown)
    steps = np.zeros(0)
    if stamps is not None:
        keyframes = packets.flagged(KEYFRAME)[shown]
        stamps, keyframes = stamps[in_file_order], keyframes[in_file_order]
        _repair_stray_stamps(stamps, keyframes, packets.flagged(BROKEN)[shown[in_file_order]])
        steps = _steps(stamps, keyframes)
    if np.count_nonzero(steps > 0) * 2 <= len(steps):
        stated = int(packets.duration[shown[0]]) if len(shown) == 1 else 0
        fps = float(1 / (stated * tick) if stated > 0 else fallback_fps)
        return np.arange(len(shown)) / fps, fps, ()

    usual = float(np.median(steps[steps > 0]))
    longest = max(_LONGEST_PAUSE_SECONDS / float(tick), 100 * usual) if may_jump else np.inf
    jumps = np.flatnonzero(steps > longest)
    # If the clock jumps straight back, that was one wrong timestamp and no pause.
    paused = jumps[~np.isnan(np.append(steps, 0)[jumps + 1])]
    lengths = (steps[paused] - usual) * float(tick)
    steps[jumps] = steps[np.isnan(steps)] = usual
    if _starts_with_encoder_delay(packets, shown, steps / usual):
        steps[0] = usual
    starts = np.concatenate([[0], np.cumsum(steps)])
    last = float(packets.duration[shown[-1]])
    # A duration of one tick is what a container gives when it does not know.
    if last <= 1:
        last = float(steps[-1]) or usual
    fps = float(len(shown) / (Fraction(starts[-1] + last) * tick))
    seconds = starts * tick.numerator / tick.denominator
    return seconds, fps, tuple(zip(seconds[paused + 1].tolist(), lengths.tolist(), strict=True))


def _starts_with_encoder_delay(packets: Packets, shown: Integers, slots: Ticks) -> bool:
    """Return whether an AVI starts with slots left empty while Xvid waited for B-frames."""
    if packets.pts[0] != MISSING or packets.flagged(BROKEN)[:2].any():
        return False
    return bool(1 < slots[0] <= _MOST_DELAYED_SLOTS and (np.diff(shown) < 0).any())


def _stamps(packets: Packets, shown: Integers) -> Ticks | None:
    """Return a timestamp for each frame. Only their sorted values matter, so dts serves too."""
    # Xvid and DivX fill their B-frames' delay with one-byte packets, which take no real time.
    fillers = int(np.argmax(np.append(packets.size[1:MOST_REORDERED] > 1, True)))
    timed_by = np.maximum(shown, fillers) if shown[0] == 0 and 1 not in shown[:2] else shown
    # Stamps in file order are slots, which a frame left out at a cut passes to the next packet.
    timed_by = timed_by - np.setdiff1d(packets.stranded(), shown).searchsorted(timed_by)
    pts, dts = packets.pts[timed_by], packets.dts[timed_by]
    for stamps in (pts, dts):
        if (stamps != MISSING).all():
            return stamps.astype(np.float64)
    # Where two packets begin in one piece of a program stream, the stamp is the second's.
    known = np.flatnonzero((pts != MISSING) & (pts != np.append(pts[1:], MISSING)))
    if len(known) < 2:
        return None
    gaps = np.diff(known)
    usual = np.median(np.diff(pts[known]) / gaps)
    places = np.arange(len(pts))
    beyond = places - places.clip(known[0], known[-1])
    filled = np.asarray(np.interp(places, known, pts[known]) + usual * beyond, np.float64)
    # A jump lies at one frame, a keyframe if there is one, and is not spread over those around it.
    for gap in np.flatnonzero(np.abs(np.diff(pts[known]) - usual * gaps) > MOST_REORDERED * usual):
        before, after = known[gap : gap + 2]
        between = places[before + 1 : after]
        is_later = np.logical_or.accumulate(packets.flags[shown[between]] & KEYFRAME > 0)
        nearest = np.where(is_later | ~is_later.any(), after, before)
        filled[between] = pts[nearest] + usual * (between - nearest)
    return filled


def _repair_stray_stamps(
    stamps: Ticks, keyframes: NDArray[np.bool_], broken: NDArray[np.bool_]
) -> None:
    """Replace the stray timestamps of garbled packets, which would look like a clock restart."""
    for place in np.flatnonzero(broken[1:-1]) + 1:
        before, after = stamps[max(0, place - 8) : place], stamps[place + 1 : place + 9]
        least = before.max() if keyframes[place] else before.min()
        most = after.max() + MOST_REORDERED * np.ptp(after) / len(after)
        if before.max() < after.max() and len(after) > 1 and not least <= stamps[place] <= most:
            stamps[place] = (before.max() + after[after > before.max()].min()) / 2


def _steps(stamps: Ticks, keyframes: NDArray[np.bool_]) -> Ticks:
    """Return the gaps between sorted timestamps, with NaN where the clock restarts."""
    changes = np.diff(stamps)
    if not (changes > 0).any():
        return np.zeros(len(changes))
    far = MOST_REORDERED * np.median(np.abs(changes[changes != 0]))
    restarts = np.flatnonzero((changes < -far) | ((changes < 0) & keyframes[1:])) + 1
    steps = np.diff(np.concatenate([np.sort(run) for run in np.split(stamps, restarts)]))
    steps[restarts - 1] = np.nan
    return steps
