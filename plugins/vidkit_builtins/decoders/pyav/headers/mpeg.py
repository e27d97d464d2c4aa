"""MPEG-1, MPEG-2 and MPEG-4 part 2 headers: picture types, from which the order follows."""

import re

from vidkit_builtins.decoders.pyav.headers.base import (
    BROKEN,
    DISPOSABLE,
    ENTRY,
    PERIOD,
    GarbledError,
    HeaderReader,
    UndecidedError,
    check_not_blanked,
)

_PICTURE, _SEQUENCE, _VOP = b"\0\0\1\x00", b"\0\0\1\xb3", b"\0\0\1\xb6"
_PICTURE_EXTENSION = re.compile(b"\0\0\1\xb5[\x80-\x8f].(.)", re.DOTALL)
_QUANTISER_TABLES, _SLICE = re.compile(b"\0\0\1\xb5[\x30-\x3f]"), b"\0\0\1\x01"
_OBJECT_LAYER = re.compile(b"\0\0\1[\x20-\x2f].*?(?=\0\0\1|\\Z)", re.DOTALL)
_USER_DATA = re.compile(b"\0\0\1\xb2(?:DivX|XviD|Lavc|FFmpeg)[ -~]*")
_WHOLE_FRAME = 3
# A picture marked "not coded" yields no frame. It is a header and nothing more.
_MOST_UNCODED_BYTES = 10


class _BetweenAnchors(HeaderReader):
    """B-pictures are shown at once; any other waits for the next of its sort."""

    def __init__(self, extradata: bytes) -> None:
        super().__init__(extradata)
        self._between = 0
        self._layout: bytes | None = None

    def place(self, *, is_between: bool, is_entry: bool) -> tuple[int, int]:
        if is_between:
            self._between += 1
            return DISPOSABLE, self._period + self._between
        self._between = 0
        return ENTRY if is_entry else 0, self.new_period() + PERIOD - 1

    def expect_layout(self, layout: bytes) -> None:
        # When the size changes, FFmpeg may drop the frame that was waiting.
        before, self._layout = self._layout, layout
        if before not in (None, layout):
            raise UndecidedError


class Mpeg2(_BetweenAnchors):
    def __init__(self, extradata: bytes) -> None:
        super().__init__(extradata)
        self._anchor_time: int | None = None
        #: How many B-pictures the latest P-picture's time leaves room for.
        self._room: int | None = None

    def lose_track(self) -> None:
        super().lose_track()
        self._room = self._anchor_time = None

    def _follows_gap(self, kind: int, time: int) -> bool:
        """Whether pictures are missing. Editors drop those that lead a group, so these pass."""
        if kind == 3:
            is_late = self._anchor_time is not None and 0 < (time - self._anchor_time) % 1024 < 512
            return is_late or (self._room is not None and self._between >= self._room)
        is_short = self._room is not None and self._between < self._room
        step = 0 if self._anchor_time is None else (time - self._anchor_time) % 1024
        self._anchor_time = time
        self._room = step - 1 if kind == 2 and step else None
        return is_short and kind == 2

    def read(self, packet: bytes) -> tuple[int, int]:
        start = packet.find(_PICTURE)
        kind = packet[start + 5] >> 3 & 7 if start >= 0 else 0
        if kind not in (1, 2, 3):
            raise GarbledError
        extension = _PICTURE_EXTENSION.search(packet, start, start + 32)
        if (extension and extension[1][0] & 3 != _WHOLE_FRAME) or packet.find(
            _PICTURE, start + 4
        ) > 0:
            raise UndecidedError
        # Only a sequence header resets the quantiser tables that earlier pictures set.
        sequence = packet.find(_SEQUENCE, 0, start)
        if sequence >= 0:
            self.expect_layout(packet[sequence + 4 : sequence + 8])
        check_not_blanked(packet[start:])
        is_broken = self._follows_gap(kind, packet[start + 4] << 2 | packet[start + 5] >> 6)
        flags, key = self.place(is_between=kind == 3, is_entry=kind == 1 and sequence >= 0)
        if _QUANTISER_TABLES.search(packet, start, packet.find(_SLICE, start)):
            flags &= ~DISPOSABLE  # Later pictures use them too.
        return BROKEN if is_broken else flags, key


class Mpeg4(_BetweenAnchors):
    def read(self, packet: bytes) -> tuple[int, int]:
        start = packet.find(_VOP)
        if len(packet) - max(start, 0) <= _MOST_UNCODED_BYTES or packet.find(_VOP, start + 4) > 0:
            raise UndecidedError  # not coded, or two pictures packed together
        if start < 0:
            raise GarbledError
        if layer := _OBJECT_LAYER.search(packet, 0, start):
            self.expect_layout(layer[0])
            self.carried["layer"] = layer[0]
        if encoder := _USER_DATA.findall(packet, 0, start):
            self.carried["encoder"] = b"".join(encoder)
        kind = packet[start + 4] >> 6
        return self.place(is_between=kind == 2, is_entry=kind == 0)
