"""Which packet gives which frame, and where decoding must start to reach it."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from vidkit_builtins.decoders.pyav.headers.base import BROKEN, DISPOSABLE, ENTRY, PERIOD, SILENT
from vidkit_builtins.decoders.pyav.packets import (
    DISCARD,
    INCOMPLETE,
    KEYFRAME,
    MISSING,
    MOST_REORDERED,
    Integers,
    Packets,
    tell_the_order,
)

NO_FRAME = -1


@dataclass
class Index:
    packets: Packets
    #: Each frame's packet.
    shown: Integers
    #: The packets where decoding may start, from 0, and the first frame that each gets right.
    entries: Integers
    entry_frames: Integers
    #: Packets that no other frame needs.
    disposable: NDArray[np.bool_]
    #: Packets known to be damaged. Reading adds the ones it finds, with `mark_damaged`.
    damaged: NDArray[np.bool_]
    #: Each frame's pixels as decoding from the start gave them, if that is how it was indexed.
    checksums: Integers | None = None
    frame_of_packet: Integers = field(init=False)

    def __post_init__(self) -> None:
        self.frame_of_packet = np.full(len(self.packets), NO_FRAME)
        self.frame_of_packet[self.shown[::-1]] = np.arange(len(self.shown))[::-1]
        self._has_damage = bool(self.damaged.any())

    def mark_damaged(self, packet: int) -> None:
        self.damaged[packet] = self._has_damage = True

    def entry_place(self, frame: int) -> int:
        """The place in `entries` of the latest one that reaches `frame`."""
        return int(self.entry_frames.searchsorted(frame, "right")) - 1

    def is_spoilt(self, frame: int) -> bool:
        """Whether the frame is damaged, or may be predicted from one that is."""
        if not self._has_damage:
            return False
        packet = self.shown[frame]
        start = self.entries[self.entry_place(frame)]
        if not self.damaged[start : packet + 1].any():
            return False
        if len(self.entries) == 1:
            # With gradual refresh no frame is an entry, but a whole cycle renews the picture.
            cycles = np.flatnonzero(self.packets.flags[:packet] & KEYFRAME)
            start = cycles[-2] if len(cycles) > 1 else 0
        earlier = slice(start, packet)
        return bool(
            self.damaged[packet] or (self.damaged[earlier] > self.disposable[earlier]).any()
        )


def from_headers(packets: Packets, first_shown: int, reorder_depth: int) -> Index | None:
    """The index that the codec's headers give, or `None` if they leave any doubt.

    `first_shown` is the packet of the first frame that decoding gave. Frames due before it are
    never shown: they need frames from before the start of the file.
    """
    if packets.order is None:
        return None
    broken, is_entry = packets.flagged(BROKEN), packets.flagged(ENTRY)
    is_picture = ~packets.flagged(SILENT)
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
    if ends_mid_packet(packets):
        is_picture[-1] = is_picture[packets.stranded()] = False
    pictures = _in_shown_order(packets, packets.order, np.flatnonzero(is_picture))
    if pictures is None or first_shown not in pictures or packets.reorder_depth > reorder_depth:
        return None

    is_shown = ~packets.flagged(DISCARD)[pictures]
    if not has_lost_head:
        is_shown[: np.argmax(pictures == first_shown)] = False
    frames_before: Integers = np.cumsum(is_shown) - is_shown
    later_entries = is_entry[pictures] & (pictures > 0)
    return Index(
        packets,
        shown=pictures[is_shown],
        entries=np.concatenate([[0], pictures[later_entries]]),
        entry_frames=np.concatenate([[0], frames_before[later_entries]]),
        disposable=packets.flagged(DISPOSABLE),
        damaged=broken & is_picture,
    )


def ends_mid_packet(packets: Packets) -> bool:
    return bool(packets.flags[-1] & INCOMPLETE)


def _in_shown_order(packets: Packets, order: Integers, pictures: Integers) -> Integers | None:
    keys, pts = order[pictures], packets.pts[pictures]
    readable = keys != MISSING
    if (np.diff(keys[readable]) > 0).all():
        return pictures
    has_pts = tell_the_order(pts)
    is_whole = not packets.flagged(BROKEN)[pictures].any()
    if not (is_whole or has_pts):
        return None
    ranked = np.argsort(keys if is_whole else pts, kind="stable")
    if np.abs(ranked - np.arange(len(ranked))).max() > MOST_REORDERED:
        return None
    # Within a period, the headers and the stamps must tell one story.
    checked = ranked[readable[ranked]]
    checked = checked[np.argsort(keys[checked] // PERIOD, kind="stable")]
    rising = np.diff(keys[checked]) > 0
    if has_pts:
        rising &= (np.diff(pts[checked]) > 0) | (np.diff(keys[checked] // PERIOD) > 0)
    return pictures[ranked] if rising.all() else None
