"""Header parsers for codecs other than H.264 and HEVC, and choosing the parser for a stream.

Containers are often wrong about keyframes and about the order of frames. The decoder obeys the
codec's own headers, so the index is built from those.
"""

import re
import zlib

from av.video.codeccontext import VideoCodecContext

from vidkit_builtins.decoders.pyav.bitstream import (
    BIT_REVERSED,
    BROKEN,
    DISPOSABLE,
    ENTRY_POINT,
    NO_PICTURE,
    PERIOD,
    BadHeaderError,
    BitReader,
    HeaderReader,
    InOrderReader,
    NeedsDecodingError,
    check_not_blanked,
)
from vidkit_builtins.decoders.pyav.h26x import H264, Hevc

# MPEG-1, MPEG-2 and MPEG-4 part 2, whose display order follows from the picture types
# ------------------------------------------------------------------------------------

_PICTURE, _SEQUENCE, _VOP = b"\0\0\1\x00", b"\0\0\1\xb3", b"\0\0\1\xb6"
_PICTURE_EXTENSION = re.compile(b"\0\0\1\xb5[\x80-\x8f].(.)", re.DOTALL)
_QUANTISER_TABLES, _SLICE = re.compile(b"\0\0\1\xb5[\x30-\x3f]"), b"\0\0\1\x01"
_OBJECT_LAYER = re.compile(b"\0\0\1[\x20-\x2f].*?(?=\0\0\1|\\Z)", re.DOTALL)
_USER_DATA = re.compile(b"\0\0\1\xb2(?:DivX|XviD|Lavc|FFmpeg)[ -~]*")
_WHOLE_FRAME = 3
# A picture marked "not coded" yields no frame. It is a header and nothing more.
_MOST_UNCODED_BYTES = 10


class _MpegReader(HeaderReader):
    """B-pictures are shown at once. An I- or P-picture is shown when the next of those arrives."""

    def __init__(self, extradata: bytes) -> None:
        super().__init__(extradata)
        self._b_pictures = 0
        self._size: bytes | None = None

    def place(self, *, is_b_picture: bool, is_entry: bool) -> tuple[int, int]:
        if is_b_picture:
            self._b_pictures += 1
            return DISPOSABLE, self._period + self._b_pictures
        self._b_pictures = 0
        return ENTRY_POINT if is_entry else 0, self.new_period() + PERIOD - 1

    def require_same_size(self, size: bytes) -> None:
        # When the size changes, FFmpeg may drop the frame that was waiting.
        before, self._size = self._size, size
        if before not in (None, size):
            raise NeedsDecodingError


class Mpeg2(_MpegReader):
    def __init__(self, extradata: bytes) -> None:
        super().__init__(extradata)
        self._anchor_time: int | None = None
        #: How many B-pictures the latest P-picture's time leaves room for.
        self._room: int | None = None

    def reset(self) -> None:
        super().reset()
        self._room = self._anchor_time = None

    def _follows_gap(self, kind: int, time: int) -> bool:
        """Return whether pictures are missing, by their temporal references.

        Editors drop the B-pictures that lead a group, so those do not count as missing.
        """
        if kind == 3:
            is_late = self._anchor_time is not None and 0 < (time - self._anchor_time) % 1024 < 512
            return is_late or (self._room is not None and self._b_pictures >= self._room)
        is_short = self._room is not None and self._b_pictures < self._room
        step = 0 if self._anchor_time is None else (time - self._anchor_time) % 1024
        self._anchor_time = time
        self._room = step - 1 if kind == 2 and step else None
        return is_short and kind == 2

    def read(self, packet: bytes) -> tuple[int, int]:
        start = packet.find(_PICTURE)
        kind = packet[start + 5] >> 3 & 7 if start >= 0 else 0
        if kind not in (1, 2, 3):
            raise BadHeaderError
        extension = _PICTURE_EXTENSION.search(packet, start, start + 32)
        is_field = extension and extension[1][0] & 3 != _WHOLE_FRAME
        if is_field or packet.find(_PICTURE, start + 4) > 0:
            raise NeedsDecodingError
        # Only a sequence header resets the quantiser tables that earlier pictures set.
        sequence = packet.find(_SEQUENCE, 0, start)
        if sequence >= 0:
            self.require_same_size(packet[sequence + 4 : sequence + 8])
        check_not_blanked(packet[start:])
        is_broken = self._follows_gap(kind, packet[start + 4] << 2 | packet[start + 5] >> 6)
        flags, key = self.place(is_b_picture=kind == 3, is_entry=kind == 1 and sequence >= 0)
        if _QUANTISER_TABLES.search(packet, start, packet.find(_SLICE, start)):
            flags &= ~DISPOSABLE  # Later pictures use them too.
        return BROKEN if is_broken else flags, key


class Mpeg4(_MpegReader):
    def read(self, packet: bytes) -> tuple[int, int]:
        start = packet.find(_VOP)
        if len(packet) - max(start, 0) <= _MOST_UNCODED_BYTES or packet.find(_VOP, start + 4) > 0:
            raise NeedsDecodingError  # not coded, or two pictures packed together
        if start < 0:
            raise BadHeaderError
        if layer := _OBJECT_LAYER.search(packet, 0, start):
            self.require_same_size(layer[0])
            self.parameter_sets["layer"] = layer[0]
        if encoder := _USER_DATA.findall(packet, 0, start):
            self.parameter_sets["encoder"] = b"".join(encoder)
        kind = packet[start + 4] >> 6
        return self.place(is_b_picture=kind == 2, is_entry=kind == 0)


# VP8, VP9 and AV1
# ----------------

_SEQUENCE_HEADER, _FRAME_HEADER, _FRAME = 1, 3, 6


class Vp8(InOrderReader):
    def flags(self, packet: bytes) -> int:
        is_key, is_shown = not packet[0] & 1, packet[0] & 0x10
        first_part_bytes = int.from_bytes(packet[:3], "little") >> 5
        if (is_key and packet[3:6] != b"\x9d\x01\x2a") or first_part_bytes > len(packet):
            raise BadHeaderError
        return (ENTRY_POINT if is_key else 0) if is_shown else NO_PICTURE


class Vp9(InOrderReader):
    def flags(self, packet: bytes) -> int:
        sizes = _superframe_sizes(packet)
        starts = [sum(sizes[:place]) for place in range(len(sizes))]
        frames = [self._frame_flags(packet[start : start + 2]) for start in starts]
        shown = sum(flags != NO_PICTURE for flags in frames)
        if shown > 1:
            raise NeedsDecodingError
        return frames[0] & ENTRY_POINT if shown else NO_PICTURE

    def _frame_flags(self, head: bytes) -> int:
        bits = BitReader(head)
        if bits.take(2) != 2:
            raise BadHeaderError
        if bits.take(2) == 3:  # profile 3 has a spare bit
            bits.take(1)
        if bits.take(1):  # shows a frame that was decoded earlier
            return 0
        is_key, is_shown = not bits.take(1), bits.take(1)
        return (ENTRY_POINT if is_key else 0) if is_shown else NO_PICTURE


def _superframe_sizes(packet: bytes) -> list[int]:
    marker = packet[-1]
    count, width = marker % 8 + 1, (marker >> 3) % 4 + 1
    table = packet[-2 - count * width : -1]
    if marker >> 5 != 6 or len(table) != 1 + count * width or table[0] != marker:
        return [len(packet)]
    return [int.from_bytes(table[1 + n * width :][:width], "little") for n in range(count)]


class Av1(InOrderReader):
    def flags(self, packet: bytes) -> int:
        place, has_sequence, frames = 0, False, []
        while place < len(packet):
            head = packet[place]
            if head & 0x80 or not head:  # a forbidden bit, or blanked data
                raise BadHeaderError
            if head & 4 or not head & 2:
                raise NeedsDecodingError  # layers, or units that state no size
            size, place = _read_size(packet, place + 1)
            if head >> 3 == _SEQUENCE_HEADER:
                if packet[place] & 0x10:
                    raise NeedsDecodingError  # a still picture, whose headers are shortened
                has_sequence = True
            elif head >> 3 in (_FRAME_HEADER, _FRAME):
                frames.append(packet[place])
            place += size
        if place > len(packet) or not frames:
            raise BadHeaderError
        # A frame starts with: shows an earlier frame (1 bit), type (2, key is 0), is shown (1).
        if sum(bool(frame & 0x90) for frame in frames) != 1:
            raise NeedsDecodingError
        return ENTRY_POINT if has_sequence and frames[0] >> 4 == 1 else 0


def _read_size(packet: bytes, place: int) -> tuple[int, int]:
    size = 0
    for digit in range(8):
        size |= (packet[place + digit] & 0x7F) << 7 * digit
        if not packet[place + digit] & 0x80:
            return size, place + digit + 1
    raise BadHeaderError


# Codecs without reordering, whose pictures start with their type
# ---------------------------------------------------------------

_EXTENDED_TYPE = 7
_MOST_PADDING_BYTES = 128


class MicrosoftMpeg4(InOrderReader):
    """Versions 2 and 3 (DivX 3), and Windows Media Video 7."""

    def flags(self, packet: bytes) -> int:
        if packet[0] >> 6 > 1:
            raise BadHeaderError
        return 0 if packet[0] >> 6 else ENTRY_POINT


class Wmv2(InOrderReader):
    def __init__(self, height: int, width: int) -> None:
        super().__init__(b"")
        self._rows, self._columns = -(-height // 16), -(-width // 16)

    def flags(self, packet: bytes) -> int:
        if packet[0] < 0x80:
            return ENTRY_POINT
        # A picture that skips every row, or every column, yields no frame.
        if packet[0] & 2:
            count = self._columns if packet[0] & 1 else self._rows
            if BitReader(packet[1 : 2 + count // 8]).take(count) == (1 << count) - 1:
                raise NeedsDecodingError
        return 0


class Ffv1(InOrderReader):
    """RFC 9043. FFmpeg silently fills a slice that fails its checksum from the previous frame."""

    def __init__(self, extradata: bytes) -> None:
        super().__init__(extradata)
        # Versions without extradata have no checksums. Of the others, the first packet tells.
        self._has_checksums = None if extradata else False

    def flags(self, packet: bytes) -> int:
        if self._has_checksums is not False:
            # Each slice's CRC leaves no remainder, so the whole packet's does not either.
            is_intact = zlib.crc32(packet.translate(BIT_REVERSED), 0xFFFFFFFF) == 0xFFFFFFFF
            if self._has_checksums and not is_intact:
                raise BadHeaderError
            self._has_checksums = is_intact
        # The first symbol of its range coder, which starts at even odds, marks a keyframe.
        return ENTRY_POINT if packet[:2] >= b"\x7f\x80" else 0


class MotionJpeg(InOrderReader):
    def flags(self, packet: bytes) -> int:
        # Without its start, a picture is decoded with the tables of whichever came before.
        if b"\xff\xd8" not in packet[:_MOST_PADDING_BYTES]:
            raise BadHeaderError
        return super().flags(packet)


class Theora(InOrderReader):
    def flags(self, packet: bytes) -> int:
        if packet[0] & 0x80:
            raise NeedsDecodingError  # the headers of another stream
        return 0 if packet[0] & 0x40 else ENTRY_POINT


class H263(InOrderReader):
    """ITU-T H.263, 5.1."""

    def flags(self, packet: bytes) -> int:
        bits = BitReader(packet[:12])
        if bits.take(22) != 0x20:
            raise BadHeaderError
        bits.take(13)  # the time, and how to display it
        has_options = True
        if bits.take(3) != _EXTENDED_TYPE:
            kind, is_two_pictures = bits.take(1), bits.take(4) & 1
        else:
            has_options = bits.take(3) == 1
            bits.take(18 * has_options)
            kind, is_two_pictures = bits.take(3), False
        if kind > 1 or is_two_pictures:
            raise NeedsDecodingError
        return ENTRY_POINT if kind == 0 and has_options else 0


# Choosing the reader
# -------------------

_READERS: dict[str, type[HeaderReader]] = {
    "h264": H264,
    "hevc": Hevc,
    "mpeg1video": Mpeg2,
    "mpeg2video": Mpeg2,
    "mpeg4": Mpeg4,
    "msmpeg4v2": MicrosoftMpeg4,
    "msmpeg4v3": MicrosoftMpeg4,
    "wmv1": MicrosoftMpeg4,
    "h263": H263,
    "ffv1": Ffv1,
    "mjpeg": MotionJpeg,
    "theora": Theora,
    "vp8": Vp8,
    "vp9": Vp9,
    "av1": Av1,
}
_KEYFRAMES_ONLY = {
    *("prores", "dnxhd", "dvvideo", "rawvideo", "v210"),
    *("huffyuv", "ffvhuff", "utvideo", "magicyuv"),
}


def header_reader(codec: VideoCodecContext) -> HeaderReader | None:
    """Return a parser for the stream's headers, or `None` if its codec has none here."""
    name = codec.codec.canonical_name
    # A palette comes as side data, which no header shows.
    if name == "rawvideo" and (codec.format is None or codec.format.has_palette):
        return None
    if name in _KEYFRAMES_ONLY:
        return InOrderReader(b"")
    if name == "wmv2":
        return Wmv2(codec.height, codec.width)
    return _READERS[name](codec.extradata or b"") if name in _READERS else None
