"""The framing and the picture counter that H.264 and HEVC share."""

import re
from collections.abc import Iterator

from vidkit_builtins.decoders.pyav.headers.base import (
    BLANK,
    GarbledError,
    HeaderReader,
    check_not_blanked,
)

_START_CODE = re.compile(b"\0\0\1")
#: Enough of a slice to hold the fields that are read from its header.
SLICE_HEAD_BYTES = 24


def unescape(unit: bytes) -> bytes:
    return unit.replace(b"\0\0\3", b"\0\0")


def sized_units(data: bytes, size_bytes: int) -> list[bytes]:
    """Units that each follow their length, as in MP4 and Matroska."""
    units, start, total = [], size_bytes, len(data)
    while start < total:
        end = start + int.from_bytes(data[start - size_bytes : start])
        if end > total:
            raise GarbledError
        if end > start:
            units.append(data[start:end])
        start = end + size_bytes
    return units


def counted_units(data: bytes, start: int, count: int) -> tuple[list[bytes], int]:
    """`count` units of a container's codec record, and where they end."""
    units = []
    for _ in range(count):
        end = start + 2 + int.from_bytes(data[start : start + 2])
        units.append(data[start + 2 : end])
        start = end
    return units, start


class NalReader(HeaderReader):
    #: The length of a unit's own header.
    header_bytes: int

    def __init__(self, extradata: bytes) -> None:
        super().__init__(extradata)
        #: The width of each unit's length field; 0 where units follow start codes.
        self.size_bytes = 0
        #: Whether a unit has ended the sequence in a way that affects later pictures.
        self.has_ended = False
        self._anchor: int | None = None
        self._keys: set[int] = set()

    def is_slice(self, first_byte: int) -> bool:
        raise NotImplementedError

    def is_remark(self, first_byte: int) -> bool:
        """Whether such a unit is a delimiter, a message or filler."""
        raise NotImplementedError

    def is_repeated(self, key: int, *, is_entry: bool) -> bool:
        """Two pictures claim one place if the keyframe that restarted the count is missing."""
        is_known = key in self._keys
        if is_entry:
            self._keys.clear()
        self._keys.add(key)
        return is_known

    def lose_track(self) -> None:
        super().lose_track()
        self._anchor = None

    def units(self, data: bytes) -> list[bytes]:
        size_bytes = self.size_bytes
        units = sized_units(data, size_bytes) if size_bytes else list(self._delimited_units(data))
        if BLANK in data:
            for unit in units:
                if self.is_slice(unit[0]):
                    check_not_blanked(unit)
        return units

    def _delimited_units(self, data: bytes) -> Iterator[bytes]:
        # Everything from the first slice on is one unit: only that slice's header is read.
        code = _START_CODE.search(data)
        while code and (start := code.end()) < len(data):
            if self.is_slice(data[start]):
                yield data[start:]
                # A unit that ends the sequence is only a header, so it is in the last bytes.
                if last := _START_CODE.search(data, max(start, len(data) - 6)):
                    yield from filter(len, [data[last.end() :]])
                return
            code = _START_CODE.search(data, start)
            if unit := data[start : code.start() if code else None].rstrip(b"\0"):
                yield unit

    def order_key(self, low_bits: int, width: int, *, is_anchor: bool) -> int:
        """Unwrap a picture order count: the value nearest the last anchor with those low bits."""
        count = low_bits
        if self._anchor is not None:
            half = 1 << width - 1
            count = self._anchor + half - (self._anchor + half - low_bits) % (2 * half)
        if is_anchor:
            self._anchor = count
        return self._period + (1 << 32) + count
