"""Which packet gives which frame, and where decoding must start to reach it."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vidkit_builtins.decoders.pyav.headers.base import (
    BROKEN,
    DISPOSABLE,
    ENTRY,
    PERIOD,
    SECOND_FIELD,
    SILENT,
)
from vidkit_builtins.decoders.pyav.packets import (
    DISCARD,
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
    #: Packets known to be damaged. Reading adds the ones it finds.
    damaged: NDArray[np.bool_]
    #: Each frame's pixels as decoding from the start gave them, if that is how it was indexed.
    checksums: Integers | None = None
    frame_of_packet: Integers = field(init=False)

    def __post_init__(self) -> None:
        self.frame_of_packet = np.full(len(self.packets), NO_FRAME)
        self.frame_of_packet[self.shown[::-1]] = np.arange(len(self.shown))[::-1]

    @cached_property
    def last_fed(self) -> int:
        """The last packet worth decoding. A cut-off one could only disturb the decoder."""
        if self.checksums is not None:
            return len(self.packets) - 1
        return self.last_packet(int(self.shown.max()))

    def last_packet(self, packet: int) -> int:
        """The packet that completes the frame which `packet` begins."""
        return packet + bool((self.packets.flags[packet + 1 : packet + 2] & SECOND_FIELD).any())

    def entry_place(self, frames: Any) -> Any:
        """The place in `entries` of the latest one that reaches a frame, or each of several."""
        return self.entry_frames.searchsorted(frames, "right") - 1

    def is_spoilt(self, frame: int) -> bool:
        """Whether the frame is damaged, or may be predicted from one that is."""
        packet = self.shown[frame]
        place = self.entry_place(frame)
        if self.entries[place] > packet:  # let out of order, beside damage
            place = self.entries.searchsorted(packet, "right") - 1
        start = self.entries[place]
        if not self.damaged[start : packet + 1].any():
            return False
        if len(self.entries) == 1:
            # With gradual refresh no frame is an entry, but a whole cycle renews the picture.
            cycles = np.flatnonzero(self.packets.flags[:packet] & KEYFRAME)
            start = cycles[-2] if len(cycles) > 1 else 0
        needed = start + np.flatnonzero(self.damaged[start:packet] > self.disposable[start:packet])
        # A picture that is shown before the entry matters only through its header.
        is_leading = self.frame_of_packet[needed] < self.entry_frames[place]
        is_garbled = self.packets.flags[needed] & BROKEN > 0
        is_harmless = is_leading & ~is_garbled & (self.checksums is None)
        return bool(self.damaged[packet] or not is_harmless.all())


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
    return Index(
        packets,
        shown=pictures[is_shown],
        entries=np.concatenate([[0], pictures[later_entries]]),
        entry_frames=np.concatenate([[0], frames_before[later_entries]]),
        disposable=packets.flagged(DISPOSABLE),
        damaged=broken & is_picture,
    )


def _in_shown_order(packets: Packets, order: Integers, pictures: Integers) -> Integers | None:
    keys, pts = order[pictures], packets.pts[pictures]
    readable = keys != MISSING
    if (np.diff(keys[readable]) > 0).all():
        return pictures
    has_pts = tell_the_order(pts)
    is_whole = not packets.flagged(BROKEN)[pictures].any()
    # A garbled picture goes after all that came before it.
    guessed = keys if is_whole else np.where(readable, keys, np.maximum.accumulate(keys))
    ranked = np.argsort(pts if has_pts and not is_whole else guessed, kind="stable")
    if np.abs(ranked - np.arange(len(ranked))).max() > MOST_REORDERED:
        return None
    # Within a period, the headers and the stamps must tell one story.
    checked = ranked[~packets.flagged(BROKEN)[pictures[ranked]]]
    checked = checked[np.argsort(keys[checked] // PERIOD, kind="stable")]
    rising = np.diff(keys[checked]) > 0
    if has_pts:
        rising &= (np.diff(pts[checked]) > 0) | (np.diff(keys[checked] // PERIOD) > 0)
    return pictures[ranked] if rising.all() else None
