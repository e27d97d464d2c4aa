"""The frame index: which packet gives which frame, and where decoding must start to reach it."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vidkit_builtins.decoders.pyav.bitstream import (
    BROKEN,
    DISPOSABLE,
    ENTRY_POINT,
    NO_PICTURE,
    PERIOD,
    SECOND_FIELD,
)
from vidkit_builtins.decoders.pyav.packets import (
    DISCARD,
    KEYFRAME,
    MISSING,
    MOST_REORDERED,
    Integers,
    Packets,
    gives_display_order,
)

NO_FRAME = -1

# An encoder that skips more often than this does so on purpose.
_MOST_SKIPS = 0.05


@dataclass
class FrameIndex:
    """Maps frames, numbered in display order, to packets, numbered in file order."""

    packets: Packets
    #: Each frame's packet.
    shown: Integers
    #: The entry points (packets where decoding may start), and the first exact frame from each.
    entries: Integers
    entry_frames: Integers
    #: Packets that no other frame needs.
    disposable: NDArray[np.bool_]
    #: Packets known to be damaged. Reading adds the ones it finds.
    damaged: NDArray[np.bool_]
    #: The CRC of each frame's pixels, if the index was built by decoding.
    checksums: Integers | None = None
    frame_of_packet: Integers = field(init=False)

    def __post_init__(self) -> None:
        self.frame_of_packet = np.full(len(self.packets), NO_FRAME)
        self.frame_of_packet[self.shown[::-1]] = np.arange(len(self.shown))[::-1]

    @cached_property
    def last_fed(self) -> int:
        """The last packet to decode. A cut-off packet after it would only disturb the decoder."""
        if self.checksums is not None:
            return len(self.packets) - 1
        return self.last_packet(int(self.shown.max()))

    def last_packet(self, packet: int) -> int:
        """Return the packet that completes the frame which `packet` begins."""
        return packet + bool((self.packets.flags[packet + 1 : packet + 2] & SECOND_FIELD).any())

    def entry_place(self, frames: Any) -> Any:
        """Return the position in `entries` of the last entry point that reaches each frame."""
        return self.entry_frames.searchsorted(frames, "right") - 1

    def is_corrupt(self, frame: int) -> bool:
        """Return whether the frame is damaged, or may be predicted from one that is."""
        packet = self.shown[frame]
        place = self.entry_place(frame)
        if self.entries[place] > packet:  # output out of order, beside damage
            place = self.entries.searchsorted(packet, "right") - 1
        start = self.entries[place]
        if not self.damaged[start : packet + 1].any():
            return False
        if len(self.entries) == 1:
            # With gradual refresh there is no entry point, but a whole cycle renews the picture.
            cycles = np.flatnonzero(self.packets.flags[:packet] & KEYFRAME)
            start = cycles[-2] if len(cycles) > 1 else 0
        needed = start + np.flatnonzero(self.damaged[start:packet] > self.disposable[start:packet])
        # A picture that is shown before the entry matters only through its header.
        is_leading = self.frame_of_packet[needed] < self.entry_frames[place]
        is_garbled = self.packets.flags[needed] & BROKEN > 0
        is_harmless = is_leading & ~is_garbled & (self.checksums is None)
        return bool(self.damaged[packet] or not is_harmless.all())


def index_from_headers(packets: Packets, first_shown: int, reorder_depth: int) -> FrameIndex | None:
    """Build the index from the codec's headers, or return `None` if they leave any doubt.

    `first_shown` is the packet of the first frame that decoding gave. Frames due before it are
    never shown, because they need frames from before the start of the file.
    """
    if packets.order is None:
        return None
    broken, is_entry = packets.flagged(BROKEN), packets.flagged(ENTRY_POINT)
    is_picture = ~packets.flagged(NO_PICTURE)
    start = int(np.argmax(is_picture))
    # Frames lost with a garbled first keyframe keep their places, like any other lost frames.
    has_lost_head = bool(broken[start] and packets.flags[start] & KEYFRAME)
    if not has_lost_head:
        # Without an earlier entry, nothing before the first frame's packet can be shown.
        if is_entry[first_shown] or not is_entry[start]:
            start = first_shown
        if not is_entry[start] or broken[first_shown]:
            return None
    if broken[start:].mean() > 0.5:
        return None
    is_picture[:start] = False
    if packets.ends_mid_packet:
        is_picture[-1] = is_picture[packets.stranded()] = False
    pictures = _in_shown_order(packets, packets.order, np.flatnonzero(is_picture))
    if pictures is None or first_shown not in pictures or packets.reorder_depth > reorder_depth:
        return None

    is_shown = ~packets.flagged(DISCARD)[pictures]
    if not has_lost_head:
        is_shown[: np.argmax(pictures == first_shown)] = False
    frames_before: Integers = np.cumsum(is_shown) - is_shown
    later_entries = is_entry[pictures] & (pictures > 0)
    return FrameIndex(
        packets,
        shown=pictures[is_shown],
        entries=np.concatenate([[0], pictures[later_entries]]),
        entry_frames=np.concatenate([[0], frames_before[later_entries]]),
        disposable=packets.flagged(DISPOSABLE),
        damaged=broken & is_picture,
    )


def _in_shown_order(packets: Packets, order: Integers, pictures: Integers) -> Integers | None:
    """Sort `pictures` into display order, or return `None` if headers and timestamps disagree."""
    keys, pts = order[pictures], packets.pts[pictures]
    readable = keys != MISSING
    if (np.diff(keys[readable]) > 0).all():
        return pictures
    has_pts = gives_display_order(pts)
    is_whole = not packets.flagged(BROKEN)[pictures].any()
    # A garbled picture goes after all that came before it.
    guessed = keys if is_whole else np.where(readable, keys, np.maximum.accumulate(keys))
    ranked = np.argsort(pts if has_pts and not is_whole else guessed, kind="stable")
    if np.abs(ranked - np.arange(len(ranked))).max() > MOST_REORDERED:
        return None
    # Within a period, the headers and the timestamps must agree.
    checked = ranked[~packets.flagged(BROKEN)[pictures[ranked]]]
    checked = checked[np.argsort(keys[checked] // PERIOD, kind="stable")]
    rising = np.diff(keys[checked]) > 0
    if has_pts:
        rising &= (np.diff(pts[checked]) > 0) | (np.diff(keys[checked] // PERIOD) > 0)
    return pictures[ranked] if rising.all() else None


# Damage that the finished index reveals
# --------------------------------------


def mark_damage(index: FrameIndex, stated_depth: int) -> list[str]:
    """Mark frames whose times are unsure as damaged, and return messages about all damage.

    If the timestamps are in file order, they are only *slots*, which frames fill in display order.
    """
    notes = []
    packets, first = index.packets, int(index.shown.min())
    # A stream that starts between keyframes is intact; one that lost its first keyframe is not.
    starts_well = packets.flags[0] & (KEYFRAME | ENTRY_POINT) and not packets.flags[0] & DISCARD
    if starts_well and packets.flagged(KEYFRAME)[1 : first + 1].any():
        notes.append(f"Its first {first} packets do not decode.")
    has_slots = not gives_display_order(packets.pts[np.sort(index.shown)])
    gaps = _gaps_in_order(index, has_slots=has_slots)
    if count := np.count_nonzero(index.damaged):
        notes.append(f"{count} of its packets are garbled; frames that need them are skipped.")
    elif gaps:
        notes.append(f"Frames are missing at {len(gaps)} place(s).")
    if notes and (packets.dts[1:] == MISSING).all() and (packets.pts[1:] == MISSING).all():
        notes.append("It has no timestamps, so later times are unsure.")
    depth = stated_depth if packets.order is None else packets.reorder_depth
    if notes and depth and has_slots:
        _mark_unsure_times(index, gaps, depth)
    elif index.checksums is not None and not has_slots:
        _mark_unsure_order(index)
    return notes


def _gaps_in_order(index: FrameIndex, *, has_slots: bool) -> list[int]:
    """Return the frames before which an otherwise steady order count skips, except at cuts."""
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


def _mark_unsure_times(index: FrameIndex, gaps: list[int], depth: int) -> None:
    """Mark the frames beside a loss, where one may have taken another's slot."""
    damaged = index.damaged
    for loss in _losses(index):
        frames = index.frame_of_packet[max(0, loss - MOST_REORDERED) : loss]
        waiting = np.sort(frames[frames != NO_FRAME])[-depth:]
        damaged[index.shown[waiting]] = True
    for gap in gaps:
        damaged[index.shown[max(0, gap - depth) : gap + depth]] = True


def _mark_unsure_order(index: FrameIndex) -> None:
    """Mark the frames beside a loss that FFmpeg output in the wrong order."""
    for loss in _losses(index):
        nearby = index.shown[np.abs(index.shown - loss) < MOST_REORDERED // 2]
        pts = index.packets.pts[nearby]
        index.damaged[nearby[pts != np.sort(pts)]] = True


def _losses(index: FrameIndex) -> list[int]:
    """Return the first packet of each run of damaged packets."""
    return list(np.flatnonzero(np.diff(index.damaged, prepend=True) & index.damaged).tolist())
