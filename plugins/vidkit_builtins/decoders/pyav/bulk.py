"""The headers of many H.264 or HEVC packets at once, where nothing in them is unusual.

This repeats the plainest path through the readers in `headers` on arrays, and raises
`UndecidedError` wherever those would take another.
"""

import numpy as np
from numpy.typing import NDArray

from vidkit_builtins.decoders.pyav.headers.base import (
    DISPOSABLE,
    ENTRY,
    PERIOD,
    UndecidedError,
)
from vidkit_builtins.decoders.pyav.headers.h264 import H264
from vidkit_builtins.decoders.pyav.headers.hevc import Hevc
from vidkit_builtins.decoders.pyav.headers.nal import NalReader, unescape
from vidkit_builtins.decoders.pyav.packets import Integers, Settings

Marks = NDArray[np.bool_]

_HEAD_BYTES = 16
_MOST_UNITS = 256


def numbers_at(block: bytes, places: Integers, width: int) -> Integers:
    """The big-endian numbers of that many bytes."""
    return _rows(block, places, width) @ (256 ** np.arange(width - 1, -1, -1))


def _rows(block: bytes, places: Integers, width: int) -> NDArray[np.uint8]:
    return np.frombuffer(block, np.uint8).take(places[:, None] + np.arange(width), mode="clip")


def _require(condition: Marks | bool) -> None:
    if not np.all(condition):
        raise UndecidedError


class _Bits:
    """`Bits`, on the first 8 bytes of many headers. A count may differ from row to row."""

    def __init__(self, rows: NDArray[np.uint8]) -> None:
        self._value = np.ascontiguousarray(rows[:, :8]).view(">u8")[:, 0].astype(np.uint64)
        self.used = np.zeros(len(rows), np.int64)

    def take(self, count: Integers | int) -> Integers:
        shift = np.asarray(count, np.uint64)
        field = self._value >> (np.uint64(64) - shift)
        self._value <<= shift
        self.used += count
        return field.astype(np.int64)

    def golomb(self, where: Marks | bool = True) -> Integers:
        zeros = 32 - np.frexp(self._value >> np.uint64(32))[1].astype(np.int64)
        return self.take((2 * zeros + 1) * where) - 1


class BulkHeaders:
    def __init__(self, reader: NalReader, keyframes: Marks) -> None:
        self.settings = Settings()
        self._reader, self._keyframes = reader, keyframes
        self._is_slice = np.array([reader.is_slice(byte) for byte in range(256)])
        self._is_remark = np.array([reader.is_remark(byte) for byte in range(256)])
        self._heads = np.zeros((len(keyframes), _HEAD_BYTES), np.uint8)
        self._head_bytes = np.zeros(len(keyframes), np.int64)
        #: The flags of packets that were read singly; -1 for the others.
        self._single_flags = np.full(len(keyframes), -1)
        self._count = 0

    def add(self, block: bytes, starts: Integers, ends: Integers) -> None:
        """Keep the head of the first slice of each of the next packets, which lie in `block`."""
        reader, first = self._reader, self._count
        self._count += len(starts)
        head_bytes, keyframes = self._head_bytes[first:], self._keyframes[first:]
        # Any run of zeros that counts as blank holds a whole word.
        blanks = 4 * np.flatnonzero(np.frombuffer(block, np.uint32, len(block) // 4) == 0)
        is_odd = blanks.searchsorted(starts) < blanks.searchsorted(ends - 3)

        rows, places = np.arange(len(starts)), starts
        for _ in range(_MOST_UNITS):
            units, sizes = places + reader.size_bytes, numbers_at(block, places, reader.size_bytes)
            _require((sizes > 0) & (units + sizes <= ends[rows]))
            heads = _rows(block, units, _HEAD_BYTES)
            is_slice, has_head = self._is_slice[heads[:, 0]], head_bytes[rows] > 0
            _require(heads[is_slice & has_head, reader.header_bytes] < 0x80)  # a second picture
            is_head = is_slice & ~has_head
            self._heads[first + rows[is_head]] = heads[is_head]
            head_bytes[rows[is_head]] = sizes[is_head]
            # A keyframe's messages say whether decoding may start there.
            is_odd[rows] |= ~is_slice & (keyframes[rows] | ~self._is_remark[heads[:, 0]])
            goes_on = units + sizes < ends[rows]
            rows, places = rows[goes_on], (units + sizes)[goes_on]
            if not len(rows):
                break
        _require(not len(rows))
        for row in np.flatnonzero(is_odd).tolist():
            self._read_singly(first + row, block[starts[row] : ends[row]])

    def _read_singly(self, number: int, packet: bytes) -> None:
        reader = self._reader
        reader.lose_track()
        flags, _ = reader.read(packet)
        self.settings.note(number, reader.carried, is_entry=False)
        _require(not self.settings.changes and not reader.has_ended)
        self._single_flags[number] = flags & ~DISPOSABLE if reader.carried else flags
        reader.carried.clear()

    def pictures(self) -> tuple[Integers, Integers]:
        """Every packet's flags and order key."""
        reader, heads = self._reader, self._heads
        is_escape = (heads[:, 2:10] == 3) & ((heads[:, :8] | heads[:, 1:9]) == 0)
        for row in np.flatnonzero(is_escape.any(axis=1)).tolist():
            heads[row] = list(unescape(heads[row].tobytes()).ljust(_HEAD_BYTES))
        bits = _Bits(heads[:, reader.header_bytes :])
        if isinstance(reader, H264):
            flags, order = _h264(reader, heads[:, 0], bits)
        else:
            assert isinstance(reader, Hevc)
            flags, order = _hevc(reader, heads[:, 0], heads[:, 1], bits)
        _require(bits.used <= 8 * np.minimum(8, self._head_bytes - reader.header_bytes))
        _require(np.diff(np.sort(order, kind="stable")) > 0)
        return np.where(self._single_flags < 0, flags, self._single_flags), order


def _h264(reader: H264, first_bytes: NDArray[np.uint8], bits: _Bits) -> tuple[Integers, Integers]:
    [sequence] = set(reader.sequences.values())
    _require(sequence.order_type != 1 and not sequence.separate_planes)
    _require(first_bytes < 0x80)
    is_idr, is_reference = first_bytes & 31 == 5, first_bytes & 0x60 > 0
    bits.golomb()  # first macroblock
    bits.golomb()  # slice type
    known = [n for n, each in reader.pictures.items() if each.sequence in reader.sequences]
    _require(np.isin(bits.golomb(), known))
    number = bits.take(sequence.number_bits)
    if not sequence.frames_only:
        _require(bits.take(1) == 0)
    bits.golomb(is_idr)

    steps = (number - number[_previous(is_reference)]) % (1 << sequence.number_bits)
    _require(bool(is_reference[0]) and (sequence.gaps_allowed or (is_idr | (steps == 1))[1:]))
    flags = ENTRY * is_idr | DISPOSABLE * ~is_reference
    if sequence.order_type == 2:
        return flags, PERIOD * np.arange(1, len(flags) + 1)
    width = sequence.order_bits
    return flags, _order_keys(bits.take(width), width, is_reference, is_idr)


def _hevc(
    reader: Hevc, first_bytes: NDArray[np.uint8], second_bytes: NDArray[np.uint8], bits: _Bits
) -> tuple[Integers, Integers]:
    [sequence], [picture] = set(reader.sequences.values()), set(reader.pictures.values())
    _require(not picture.has_output_flag and not sequence.separate_planes)
    _require((first_bytes & 1 == 0) & (second_bytes < 8) & (bits.take(1) == 1))
    kind, layer = first_bytes >> 1, second_bytes.astype(np.int64) - 1
    is_entry, is_idr = kind >= 16, (kind == 19) | (kind == 20)
    drops_waiting_frames = (bits.take(is_entry.astype(np.int64)) == 1) & is_idr
    _require(~drops_waiting_frames[1:] & (~is_entry | (kind >= 19))[1:])
    _require(np.isin(bits.golomb(), list(reader.pictures)))
    bits.take(picture.extra_bits)
    bits.golomb()  # slice type
    unused_in_layer = ~is_entry & (kind % 2 == 0)
    is_anchor = (layer == 0) & ~unused_in_layer & ((kind < 6) | (kind > 9))
    flags = ENTRY * is_entry | DISPOSABLE * (unused_in_layer & (layer == sequence.top_layer))
    width = sequence.order_bits
    return flags, _order_keys(bits.take(width * ~is_idr), width, is_anchor, is_idr)


def _latest(marks: Marks) -> Integers:
    """For each row, the last marked one up to it."""
    return np.maximum.accumulate(np.where(marks, np.arange(len(marks)), 0))


def _previous(marks: Marks) -> Integers:
    return np.concatenate([[0], _latest(marks)[:-1]])


def _order_keys(low_bits: Integers, width: int, is_anchor: Marks, is_idr: Marks) -> Integers:
    """`NalReader.order_key`, for every picture."""
    _require(bool(is_anchor[0]))
    half = 1 << width - 1
    steps = half - (half + low_bits[_previous(is_anchor)] - low_bits) % (2 * half)
    counts = np.cumsum(steps * is_anchor) + steps * ~is_anchor
    starts = _latest(is_idr)
    periods = PERIOD * np.cumsum(is_idr) + (1 << 32)
    return np.asarray(periods + counts - counts[starts] + low_bits[starts], np.int64)
