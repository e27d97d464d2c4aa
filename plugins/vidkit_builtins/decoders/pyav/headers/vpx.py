"""VP8, VP9 and AV1 headers: which packets are true keyframes, and which show nothing."""

from vidkit_builtins.decoders.pyav.headers.base import (
    ENTRY,
    SILENT,
    Bits,
    GarbledError,
    InOrder,
    UndecidedError,
)

_SEQUENCE_HEADER, _FRAME_HEADER, _FRAME = 1, 3, 6


class Vp8(InOrder):
    def flags(self, packet: bytes) -> int:
        is_key, is_shown = not packet[0] & 1, packet[0] & 0x10
        first_part_bytes = int.from_bytes(packet[:3], "little") >> 5
        if (is_key and packet[3:6] != b"\x9d\x01\x2a") or first_part_bytes > len(packet):
            raise GarbledError
        return (ENTRY if is_key else 0) if is_shown else SILENT


class Vp9(InOrder):
    def flags(self, packet: bytes) -> int:
        sizes = _superframe_sizes(packet)
        starts = [sum(sizes[:place]) for place in range(len(sizes))]
        frames = [self._frame_flags(packet[start : start + 2]) for start in starts]
        shown = sum(flags != SILENT for flags in frames)
        if shown > 1:
            raise UndecidedError
        return frames[0] & ENTRY if shown else SILENT

    def _frame_flags(self, head: bytes) -> int:
        bits = Bits(head)
        if bits.take(2) != 2:
            raise GarbledError
        if bits.take(2) == 3:  # profile 3 has a spare bit
            bits.take(1)
        if bits.take(1):  # shows a frame that was decoded earlier
            return 0
        is_key, is_shown = not bits.take(1), bits.take(1)
        return (ENTRY if is_key else 0) if is_shown else SILENT


def _superframe_sizes(packet: bytes) -> list[int]:
    marker = packet[-1]
    count, width = marker % 8 + 1, (marker >> 3) % 4 + 1
    table = packet[-2 - count * width : -1]
    if marker >> 5 != 6 or len(table) != 1 + count * width or table[0] != marker:
        return [len(packet)]
    return [int.from_bytes(table[1 + n * width :][:width], "little") for n in range(count)]


class Av1(InOrder):
    def flags(self, packet: bytes) -> int:
        place, has_sequence, frames = 0, False, []
        while place < len(packet):
            head = packet[place]
            if head & 0x80:
                raise GarbledError
            if head & 4 or not head & 2:
                raise UndecidedError  # layers, or units that state no size
            size, place = _read_size(packet, place + 1)
            if head >> 3 == _SEQUENCE_HEADER:
                if packet[place] & 0x10:
                    raise UndecidedError  # a still picture, whose headers are shortened
                has_sequence = True
            elif head >> 3 in (_FRAME_HEADER, _FRAME):
                frames.append(packet[place])
            place += size
        if place > len(packet) or not frames:
            raise GarbledError
        # A frame starts with: shows an earlier frame (1 bit), type (2, key is 0), is shown (1).
        if sum(bool(frame & 0x90) for frame in frames) != 1:
            raise UndecidedError
        return ENTRY if has_sequence and frames[0] >> 4 == 1 else 0


def _read_size(packet: bytes, place: int) -> tuple[int, int]:
    size = 0
    for digit in range(8):
        size |= (packet[place + digit] & 0x7F) << 7 * digit
        if not packet[place + digit] & 0x80:
            return size, place + digit + 1
    raise GarbledError
