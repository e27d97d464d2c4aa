"""What the readers of every codec's headers share."""

import re
from collections.abc import Hashable

# What a packet is. Plain integers, because they are combined for every packet of a file.
#: Decoding can start here, and is exact for every frame shown from this one on.
ENTRY = 1
#: No other frame is predicted from it.
DISPOSABLE = 2
#: It yields no frame, and is not meant to.
SILENT = 4
#: It should yield a frame, but it or a frame it needs is missing or garbled.
BROKEN = 8
#: It holds the second field of the frame that the packet before it began.
SECOND_FIELD = 128

#: An order key is `period * PERIOD + place`. No frame is shown before one of an earlier period.
PERIOD = 1 << 34

BLANK, _NOT_ZERO = bytes(8), re.compile(b"[^\0]")


class GarbledError(Exception):
    """The bytes are not a valid header."""


class UndecidedError(Exception):
    """The stream uses something whose effect only decoding can tell."""


def check_not_blanked(data: bytes) -> None:
    """Refuse a zeroed stretch. In these codecs, zeros may only pad the way to a start code."""
    place = data.find(BLANK)
    while place >= 0 and (following := _NOT_ZERO.search(data, place)):
        if following[0] != b"\1":
            raise GarbledError
        place = data.find(BLANK, following.end())


class HeaderReader:
    """Reads one stream's packets in turn."""

    def __init__(self, extradata: bytes) -> None:
        #: Settings in the packet just read that the decoder keeps for later packets.
        self.carried: dict[Hashable, bytes] = {}
        self._period = 0

    def read(self, packet: bytes) -> tuple[int, int]:
        """The packet's flags, and a key that sorts pictures into the order they are shown."""
        raise NotImplementedError

    def new_period(self) -> int:
        self._period += PERIOD
        return self._period

    def lose_track(self) -> None:
        """Assume nothing about how the next packet follows the ones so far."""
        self.new_period()


class InOrder(HeaderReader):
    """Codecs that show pictures as they arrive. By default each stands alone."""

    def read(self, packet: bytes) -> tuple[int, int]:
        return self.flags(packet), self.new_period()

    def flags(self, packet: bytes) -> int:
        return ENTRY | DISPOSABLE


class Bits:
    """Reads fields from the most significant bit on."""

    __slots__ = ("_left", "_value")

    def __init__(self, data: bytes) -> None:
        self._value, self._left = int.from_bytes(data), 8 * len(data)

    def take(self, count: int) -> int:
        left = self._left = self._left - count
        if left < 0:
            raise GarbledError
        field = self._value >> left
        self._value ^= field << left
        return field

    def golomb(self) -> int:
        """An unsigned Exp-Golomb code."""
        # As many bits follow the first 1 as zeros came before it.
        left = self._left = 2 * self._value.bit_length() - self._left - 1
        if left < 0:
            raise GarbledError
        field = self._value >> left
        self._value ^= field << left
        return field - 1

    def signed_golomb(self) -> int:
        code = self.golomb()
        return (code + 1) // 2 if code % 2 else -code // 2
