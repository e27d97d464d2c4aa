"""Codecs that show pictures as they arrive, and begin each with its type."""

import zlib

from vidkit_builtins.decoders.pyav.headers.base import (
    ENTRY,
    Bits,
    GarbledError,
    InOrder,
    UndecidedError,
)

_EXTENDED_TYPE = 7
_MOST_PADDING_BYTES = 128
_MIRRORED = bytes(int(f"{byte:08b}"[::-1], 2) for byte in range(256))


class MicrosoftMpeg4(InOrder):
    """Versions 2 and 3 (DivX 3), and Windows Media Video 7."""

    def flags(self, packet: bytes) -> int:
        if packet[0] >> 6 > 1:
            raise GarbledError
        return 0 if packet[0] >> 6 else ENTRY


class Wmv2(InOrder):
    def __init__(self, height: int, width: int) -> None:
        super().__init__(b"")
        self._rows, self._columns = -(-height // 16), -(-width // 16)

    def flags(self, packet: bytes) -> int:
        if packet[0] < 0x80:
            return ENTRY
        # A picture that skips every row, or every column, yields no frame.
        if packet[0] & 2:
            count = self._columns if packet[0] & 1 else self._rows
            if Bits(packet[1 : 2 + count // 8]).take(count) == (1 << count) - 1:
                raise UndecidedError
        return 0


class Ffv1(InOrder):
    """RFC 9043. FFmpeg fills a slice that fails its checksum from the last frame, unmarked."""

    def __init__(self, extradata: bytes) -> None:
        super().__init__(extradata)
        # Versions without extradata have no checksums. Of the others, the first packet tells.
        self._has_checksums = None if extradata else False

    def flags(self, packet: bytes) -> int:
        if self._has_checksums is not False:
            # Each slice leaves no remainder, so nor does the packet. zlib mirrors the bits.
            is_sound = zlib.crc32(packet.translate(_MIRRORED), 0xFFFFFFFF) == 0xFFFFFFFF
            if self._has_checksums and not is_sound:
                raise GarbledError
            self._has_checksums = is_sound
        # The first symbol of its range coder, which starts at even odds, marks a keyframe.
        return ENTRY if packet[:2] >= b"\x7f\x80" else 0


class MotionJpeg(InOrder):
    def flags(self, packet: bytes) -> int:
        # Without its start, a picture is decoded with the tables of whichever came before.
        if b"\xff\xd8" not in packet[:_MOST_PADDING_BYTES]:
            raise GarbledError
        return super().flags(packet)


class Theora(InOrder):
    def flags(self, packet: bytes) -> int:
        if packet[0] & 0x80:
            raise UndecidedError  # the headers of another stream
        return 0 if packet[0] & 0x40 else ENTRY


class H263(InOrder):
    """ITU-T H.263, 5.1."""

    def flags(self, packet: bytes) -> int:
        bits = Bits(packet[:12])
        if bits.take(22) != 0x20:
            raise GarbledError
        bits.take(13)  # the time, and how to display it
        has_options = True
        if bits.take(3) != _EXTENDED_TYPE:
            kind, is_two_pictures = bits.take(1), bits.take(4) & 1
        else:
            has_options = bits.take(3) == 1
            bits.take(18 * has_options)
            kind, is_two_pictures = bits.take(3), False
        if kind > 1 or is_two_pictures:
            raise UndecidedError
        return ENTRY if kind == 0 and has_options else 0
