"""What a finished index shows of damage, and the frames whose times that leaves unsure."""

import numpy as np

from vidkit_builtins.decoders.pyav.headers.base import ENTRY, PERIOD
from vidkit_builtins.decoders.pyav.index import NO_FRAME, Index
from vidkit_builtins.decoders.pyav.packets import (
    DISCARD,
    KEYFRAME,
    MISSING,
    MOST_REORDERED,
    tell_the_order,
)

# An encoder that skips more often than this does so on purpose.
_MOST_SKIPS = 0.05


def settle_damage(index: Index, stated_depth: int) -> list[str]:
    """Mark the frames that cannot be placed as damaged, and say what is wrong."""
    notes = []
    packets, first = index.packets, int(index.shown.min())
    # A stream that is joined between keyframes is sound; one that loses its first is not.
    starts_well = packets.flags[0] & (KEYFRAME | ENTRY) and not packets.flags[0] & DISCARD
    if starts_well and packets.flagged(KEYFRAME)[1 : first + 1].any():
        notes.append(f"Its first {first} packets do not decode.")
    has_slots = not tell_the_order(packets.pts[np.sort(index.shown)])
    gaps = _gaps_in_order(index, has_slots=has_slots)
    if count := np.count_nonzero(index.damaged):
        notes.append(f"{count} of its packets are garbled; frames that need them are skipped.")
    elif gaps:
        notes.append(f"Frames are missing at {len(gaps)} place(s).")
    if notes and (packets.dts[1:] == MISSING).all() and (packets.pts[1:] == MISSING).all():
        notes.append("It has no timestamps, so later times are unsure.")
    depth = stated_depth if packets.order is None else packets.reorder_depth
    if notes and depth and has_slots:
        _doubt_times(index, gaps, depth)
    elif index.checksums is not None and not has_slots:
        _doubt_order(index)
    return notes


def _gaps_in_order(index: Index, *, has_slots: bool) -> list[int]:
    """The frames before which a codec's otherwise steady count skips, away from any cut."""
    if index.packets.order is None:
        return []
    keys = index.packets.order[index.shown]
    steps = np.diff(keys)
    is_inside = (np.diff(keys // PERIOD) == 0) & (steps > 0) & (steps < PERIOD // 8)
    gaps = np.flatnonzero(is_inside & (steps > steps[is_inside].min(initial=PERIOD))) + 1
    if len(gaps) > _MOST_SKIPS * np.count_nonzero(is_inside):
        return []
    # Cutting a stream leaves out frames that are shown before the last ones stored, or the first.
    # Between two cuts that does no harm, unless it moves a frame into another's slot.
    is_first = np.zeros(len(keys) + 1, np.bool_)
    is_first[index.entry_frames] = True
    follows_cut = np.concatenate([[True], ~is_inside, [True]]) | is_first
    follows_cut[:-1] &= not has_slots
    reach = index.packets.reorder_depth + 1
    return [
        gap for gap in gaps.tolist() if not (is_first[gap] or follows_cut[gap : gap + reach].any())
    ]


def _doubt_times(index: Index, gaps: list[int], depth: int) -> None:
    """Stamps in file order are only slots. Beside a loss, a frame may fill another's."""
    damaged = index.damaged
    for loss in _losses(index):
        frames = index.frame_of_packet[max(0, loss - MOST_REORDERED) : loss]
        waiting = np.sort(frames[frames != NO_FRAME])[-depth:]
        damaged[index.shown[waiting]] = True
    for gap in gaps:
        damaged[index.shown[max(0, gap - depth) : gap + depth]] = True


def _doubt_order(index: Index) -> None:
    """Beside a loss FFmpeg may let frames out of order, which puts them at one another's times."""
    for loss in _losses(index):
        nearby = index.shown[np.abs(index.shown - loss) < MOST_REORDERED // 2]
        pts = index.packets.pts[nearby]
        index.damaged[nearby[pts != np.sort(pts)]] = True


def _losses(index: Index) -> list[int]:
    """The first packet of each damaged run."""
    return list(np.flatnonzero(np.diff(index.damaged, prepend=True) & index.damaged).tolist())
