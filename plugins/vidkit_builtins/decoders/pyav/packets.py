"""One pass over a stream's packets, with no decoding. A packet's number is its place in it."""

from array import array
from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from typing import Any

import av
import numpy as np
from av.video.stream import VideoStream
from numpy.typing import NDArray

from vidkit_builtins.decoders.pyav.headers import header_reader
from vidkit_builtins.decoders.pyav.headers.base import (
    BROKEN,
    DISPOSABLE,
    ENTRY,
    GarbledError,
    UndecidedError,
)

# Flags that the container gives, beside those of the codec's headers.
KEYFRAME, DISCARD, INCOMPLETE = 16, 32, 64
MISSING = np.iinfo(np.int64).min

Integers = NDArray[np.int64]


class Settings:
    """Which packets carry the decoder settings that later packets rely on."""

    def __init__(self) -> None:
        #: The packets after the first at which a setting takes a new value.
        self.changes: list[int] = []
        #: For an entry, the earlier packets whose settings it needs and does not repeat.
        self.needed_by: dict[int, list[int]] = {}
        self._latest: dict[Hashable, tuple[bytes, int]] = {}

    def note(self, number: int, carried: dict[Hashable, bytes], *, is_entry: bool) -> None:
        if number and any(self._latest.get(key, [None])[0] != carried[key] for key in carried):
            self.changes.append(number)
        self._latest.update((key, (value, number)) for key, value in carried.items())
        if is_entry and (earlier := {at for _, at in self._latest.values()} - {0, number}):
            self.needed_by[number] = sorted(earlier)


@dataclass(frozen=True)
class Packets:
    """Columns with a row for each packet. Times are in the stream's ticks, or `MISSING`."""

    position: Integers
    size: Integers
    pts: Integers
    dts: Integers
    duration: Integers
    flags: Integers
    #: Keys that sort pictures as they are shown; `None` where the headers cannot tell.
    order: Integers | None
    settings: Settings

    def __len__(self) -> int:
        return len(self.size)

    def flagged(self, flags: int) -> NDArray[np.bool_]:
        return np.not_equal(self.flags & flags, 0)


def scan(stream: VideoStream, packets: Iterable["av.Packet[Any]"]) -> Packets:
    headers, settings, rows = header_reader(stream.codec_context), Settings(), array("q")
    for number, packet in enumerate(packets):
        flags = order = 0
        is_keyframe = packet.is_keyframe
        if headers and number and is_keyframe and packet.has_sidedata("new_extradata"):
            headers = None
        if headers:
            try:
                flags, order = headers.read(memoryview(packet))
            except (GarbledError, IndexError):
                flags, order = BROKEN, MISSING
                headers.lose_track()
            except UndecidedError:
                headers = None
        if headers and (headers.carried or flags & ENTRY):
            settings.note(number, headers.carried, is_entry=bool(flags & ENTRY))
            if headers.carried:
                flags &= ~DISPOSABLE
                headers.carried.clear()
        flags |= KEYFRAME * is_keyframe | DISCARD * packet.is_discard
        flags |= INCOMPLETE * packet.is_corrupt
        position, pts, dts = packet.pos, packet.pts, packet.dts
        rows.extend(
            (
                MISSING if position is None else position,
                packet.size,
                MISSING if pts is None else pts,
                MISSING if dts is None else dts,
                packet.duration or 0,
                flags,
                order,
            )
        )
    *columns, orders = np.frombuffer(rows, np.int64).reshape(-1, 7).T.copy()
    position_, size, pts_, dts_, duration, flags_ = columns
    return Packets(
        position_, size, pts_, dts_, duration, flags_, orders if headers else None, settings
    )
