"""What the header parsers of all codecs share: packet flags, order keys and a bit reader."""

import re
from collections.abc import Hashable

# Packet flags. They are plain integers for speed, as they are combined for every packet.
#: Decoding can start here, and is exact for every frame shown from this one on.
ENTRY_POINT = 1
#: No other frame is predicted from it.
DISPOSABLE = 2
#: It holds no picture of its own, by design.
NO_PICTURE = 4
#: It should yield a frame, but it or a frame it needs is missing or garbled.
BROKEN = 8
#: It holds the second field of the frame that the packet before it began.
SECOND_FIELD = 128

#: An order key is `period * PERIOD + place`. No frame is shown before one of an earlier period.
PERIOD = 1 << 34

#: A table for `bytes.translate` that reverses each byte's bits, for checksums.
BIT_REVERSED = bytes(int(f"{byte:08b}"[::-1], 2) for byte in range(256))
BLANK, _NOT_ZERO = bytes(8), re.compile(b"[^\0]")


class BadHeaderError(Exception):
    """The bytes are not a valid header."""


class NeedsDecodingError(Exception):
    """The stream uses a feature whose effect on the frames only decoding can tell."""


def check_not_blanked(data: bytes) -> None:
    """Raise `BadHeaderError` for a long run of zeros, unless it is padding before a start code."""
    place = data.find(BLANK)
    while place >= 0 and (following := _NOT_ZERO.search(data, place)):
        if following[0] != b"\1":
            raise BadHeaderError
        place = data.find(BLANK, following.end())


class HeaderReader:
    """Parses the headers of one stream's packets, in file order."""

    def __init__(self, extradata: bytes) -> None:
        #: Parameter sets in the last packet that the decoder keeps for later packets.
        self.parameter_sets: dict[Hashable, bytes] = {}
        self._period = 0

    def read(self, packet: bytes) -> tuple[int, int]:
        """Return the packet's flags, and a key that sorts pictures into display order."""
        raise NotImplementedError

    def new_period(self) -> int:
        """Start a period, and return its first order key."""
        self._period += PERIOD
        return self._period

    def reset(self) -> None:
        """Forget the earlier packets, as after a keyframe that restarts the counts, or a loss."""
        self.new_period()


class InOrderReader(HeaderReader):
    """For codecs that do not reorder pictures. By default, every picture is a keyframe."""

    def read(self, packet: bytes) -> tuple[int, int]:
        return self.flags(packet), self.new_period()

    def flags(self, packet: bytes) -> int:
        return ENTRY_POINT | DISPOSABLE


class BitReader:
    """Reads bit fields, starting at the most significant bit."""

    __slots__ = ("_left", "_value")

    def __init__(self, data: bytes) -> None:
        self._value, self._left = int.from_bytes(data), 8 * len(data)

    def take(self, count: int) -> int:
        left = self._left = self._left - count
        if left < 0:
            raise BadHeaderError
        field = self._value >> left
        self._value ^= field << left
        return field

    def golomb(self) -> int:
        """Read an unsigned Exp-Golomb code."""
        # As many bits follow the first 1 as zeros came before it.
        left = self._left = 2 * self._value.bit_length() - self._left - 1
        if left < 0:
            raise BadHeaderError
        field = self._value >> left
        self._value ^= field << left
        return field - 1

    def signed_golomb(self) -> int:
        code = self.golomb()
        return (code + 1) // 2 if code % 2 else -code // 2
