"""A table of a stream's packets, made in one pass without decoding.

Packets are numbered from 0 in file order.
"""

from array import array
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, field
from typing import Any

import av
import numpy as np
from av.video.stream import VideoStream
from numpy.typing import NDArray

from vidkit_builtins.decoders.pyav.bitstream import (
    BROKEN,
    DISPOSABLE,
    ENTRY_POINT,
    NO_PICTURE,
    BadHeaderError,
    NeedsDecodingError,
)
from vidkit_builtins.decoders.pyav.headers import header_reader

# Flags of the packet itself, beside those of the codec's headers.
KEYFRAME, DISCARD, INCOMPLETE = 16, 32, 64
MISSING = -(2**63)
#: The mark of a packet that is known only from the container's tables so far.
UNCHECKED = -1
#: No codec shows a frame this many frames away from its place in the file.
MOST_REORDERED = 32
_PACKETS_PER_REPORT = 256
_COLUMNS = ("position", "size", "pts", "dts", "duration", "flags", "mark", "order")

Integers = NDArray[np.int64]


@dataclass
class ParameterSetLog:
    """Records which packets carry parameter sets (SPS, PPS and the like) that later ones need."""

    #: The packets, other than the first, at which a parameter set changes.
    changes: list[int] = field(default_factory=list)
    #: For an entry point, the earlier packets whose parameter sets it needs and does not repeat.
    needed_by: dict[int, list[int]] = field(default_factory=dict)
    _latest: dict[Hashable, tuple[bytes, int]] = field(default_factory=dict, init=False)

    def note(self, number: int, parameter_sets: dict[Hashable, bytes], *, is_entry: bool) -> None:
        if number and any(
            self._latest.get(key, [None])[0] != parameter_sets[key] for key in parameter_sets
        ):
            self.changes.append(number)
        self._latest.update((key, (value, number)) for key, value in parameter_sets.items())
        if is_entry and (earlier := {at for _, at in self._latest.values()} - {0, number}):
            self.needed_by[number] = sorted(earlier)


@dataclass
class Packets:
    """Columns with a row for each packet. Times are in the stream's ticks, or `MISSING`."""

    settings: ParameterSetLog
    #: Keys that sort pictures into display order; `None` if the headers cannot tell.
    order: Integers | None
    position: Integers
    size: Integers
    pts: Integers
    dts: Integers
    duration: Integers
    flags: Integers
    #: See `mark_of`.
    mark: Integers
    #: The most frames that must wait in the decoder for one that is shown before them.
    reorder_depth: int = -1

    def __post_init__(self) -> None:
        if self.reorder_depth < 0:
            self.reorder_depth = self._deepest_reordering()

    def __len__(self) -> int:
        return len(self.size)

    def flagged(self, flags: int) -> NDArray[np.bool_]:
        return (self.flags & flags).astype(np.bool_)

    @property
    def has_unchecked(self) -> bool:
        return bool((self.mark == UNCHECKED).any())

    @property
    def ends_mid_packet(self) -> bool:
        return bool(self.flags[-1] & INCOMPLETE)

    def stranded(self) -> Integers:
        """Return the packets shown after a cut-off last one, if no timestamp can place them."""
        is_cut_picture = self.ends_mid_packet and not self.flags[-1] & (NO_PICTURE | BROKEN)
        if self.order is None or not is_cut_picture or gives_display_order(self.pts):
            return np.zeros(0, np.int64)
        return np.flatnonzero(self.order > self.order[-1])

    def _deepest_reordering(self) -> int:
        if self.order is None:
            return 0
        keys = self.order[(self.order != MISSING) & ~self.flagged(NO_PICTURE)]
        moved = np.abs(np.argsort(keys, kind="stable") - np.arange(len(keys))).max(initial=0)
        waiting = np.zeros(len(keys), np.int64)
        for distance in range(1, min(2 * moved, MOST_REORDERED, len(keys) - 1) + 1):
            waiting[distance:] += keys[:-distance] > keys[distance:]
        return int(waiting.max(initial=0))


def gives_display_order(pts: Integers) -> bool:
    """Return whether the timestamps give the display order.

    Timestamps that only rise may have been assigned in file order, and then say nothing.
    """
    return bool((pts != MISSING).all() and (np.diff(pts) < 0).any())


def mark_of(data: bytes | memoryview) -> int:
    """Return a packet's last 4 bytes, by which it is recognised when it is read again."""
    return int.from_bytes(data[-4:])


def scan_packets(
    stream: VideoStream, packets: Iterable["av.Packet[Any]"], report: Callable[[], None]
) -> Packets:
    """Parse each packet's headers into a table. `report` is called now and then."""
    headers, settings, rows = header_reader(stream.codec_context), ParameterSetLog(), array("q")
    is_decided = headers is not None
    for number, packet in enumerate(packets):
        flags, order, is_keyframe = 0, MISSING, packet.is_keyframe
        if headers and number and is_keyframe and packet.has_sidedata("new_extradata"):
            headers, is_decided = None, False
        if not number % _PACKETS_PER_REPORT:
            report()
        data = bytes(packet)
        if headers:
            try:
                flags, order = headers.read(data)
            except (BadHeaderError, IndexError):
                flags = BROKEN
                headers.reset()
            except NeedsDecodingError:
                is_decided = False
                headers.reset()
            if headers.parameter_sets or flags & ENTRY_POINT:
                settings.note(number, headers.parameter_sets, is_entry=bool(flags & ENTRY_POINT))
            if headers.parameter_sets:
                flags &= ~DISPOSABLE
                headers.parameter_sets.clear()
        flags |= KEYFRAME * is_keyframe | DISCARD * packet.is_discard
        flags |= INCOMPLETE * packet.is_corrupt
        position, pts, dts = packet.pos, packet.pts, packet.dts
        rows.extend(
            (
                MISSING if position is None else position,
                len(data),
                MISSING if pts is None else pts,
                MISSING if dts is None else dts,
                packet.duration or 0,
                flags,
                mark_of(data),
                order,
            )
        )
    columns = dict(
        zip(_COLUMNS, np.frombuffer(rows, np.int64).reshape(-1, 8).T.copy(), strict=True)
    )
    return Packets(settings, **columns if is_decided else columns | {"order": None})
