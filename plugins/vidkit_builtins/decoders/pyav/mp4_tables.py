"""A fast way to the packet table of an intact H.264 or HEVC MP4.

Positions and times come from the file's sample tables, and all slice headers are parsed at once
with NumPy. The result equals that of `scan_packets`. At anything unusual this gives up, and the
caller scans packet by packet.
"""

from collections.abc import Callable, Iterator
from itertools import islice
from operator import attrgetter

import av
import numpy as np
from numpy.typing import NDArray

from vidkit_builtins.decoders.pyav.bitstream import (
    DISPOSABLE,
    ENTRY_POINT,
    PERIOD,
    BadHeaderError,
    NeedsDecodingError,
)
from vidkit_builtins.decoders.pyav.container import SourceFile, boxes, demux
from vidkit_builtins.decoders.pyav.h26x import H264, Hevc, NalReader, unescape
from vidkit_builtins.decoders.pyav.headers import header_reader
from vidkit_builtins.decoders.pyav.packets import (
    DISCARD,
    KEYFRAME,
    Integers,
    Packets,
    ParameterSetLog,
)
from vidkit_builtins.decoders.pyav.session import DecodeSession

# Fewer packets are as quickly scanned one by one.
_LEAST_PACKETS = 200
_BLOCK_BYTES = 4 * 2**20
_COMPARED_PACKETS = 32
# The flags of FFmpeg's index entries.
_LISTED_KEYFRAME, _LISTED_DISCARD = 1, 2

_Mask = NDArray[np.bool_]

_HEAD_BYTES = 16
_MOST_UNITS = 256


def scan_tables(session: DecodeSession, report: Callable[[int], None]) -> Packets | None:
    """Return the packet table, or `None` if the file needs a full scan.

    `report` gets the number of bytes read so far. The demuxer is left at an arbitrary position.
    """
    headers = header_reader(session.codec)
    if not isinstance(headers, NalReader) or not headers.size_bytes:
        return None
    try:
        position, size, pts, dts, duration, flags = columns(session)
        _require(size >= 5)
        bulk, marks = _BulkHeaders(headers, (flags & KEYFRAME).astype(np.bool_)), []
        for rows in blocks(position):
            starts = position[rows] - position[rows.start]
            ends = starts + size[rows]
            block = session.file.bytes_at(int(position[rows.start]), int(ends[-1]))
            if len(block) < ends[-1]:
                return None
            bulk.add(block, starts, ends)
            marks.append(_numbers_at(block, ends - 4, 4))
            report(int(position[rows.stop - 1]))
        picture_flags, order = bulk.pictures()
    except (BadHeaderError, NeedsDecodingError, IndexError, ValueError, av.FFmpegError):
        session.file.check()
        return None
    if not np.array_equal(flags & KEYFRAME > 0, picture_flags & ENTRY_POINT > 0):
        return None
    flags |= picture_flags
    mark = np.concatenate(marks)
    return Packets(bulk.settings, order, position, size, pts, dts, duration, flags, mark)


def has_long_tables(session: DecodeSession) -> bool:
    """Return whether the file is an MP4 long enough for `scan_tables` to pay off."""
    is_mp4 = session.container.format.name.startswith("mov")
    count = len(session.stream.index_entries)
    # A scan keeps a short clip's packets, which is worth more where reading is slow.
    return (
        is_mp4 and count > _LEAST_PACKETS and (session.file.is_local or not session.is_short(count))
    )


def blocks(position: Integers) -> Iterator[slice]:
    """Split packets into runs that are each read at once."""
    firsts = np.flatnonzero(np.diff(position // _BLOCK_BYTES, prepend=-1)).tolist()
    return map(slice, firsts, [*firsts[1:], len(position)])


def columns(session: DecodeSession) -> tuple[Integers, ...]:
    """Return position, size, pts, dts, duration and flags for every packet.

    FFmpeg's index has the edit list applied, but has no pts.
    """
    entries = session.stream.index_entries[:]
    position, size, dts, listed = (
        np.fromiter(map(attrgetter(name), entries), np.int64, len(entries))
        for name in ("pos", "size", "timestamp", "flags")
    )
    if size.min() < 1 or (np.diff(position) < size[:-1]).any() or (np.diff(dts) <= 0).any():
        raise NeedsDecodingError
    flags = np.where(listed & _LISTED_KEYFRAME, KEYFRAME, 0)
    flags |= np.where(listed & _LISTED_DISCARD, DISCARD, 0)
    pts, duration = dts + _delays(session, size), np.diff(dts, append=0)

    # The demuxer must agree at both ends. It alone knows the last durations, and a shift in time.
    for first in (0, len(size) - _COMPARED_PACKETS):
        if first:
            session.container.seek(int(dts[first]), stream=session.stream, any_frame=True)
        following = demux(session.file, session.container, session.stream)
        for packet in following if first else islice(following, _COMPARED_PACKETS):
            row = position.searchsorted(packet.pos or 0)
            if packet.pts is None or packet.dts is None or any(packet.iter_sidedata()):
                raise NeedsDecodingError
            if row == first == 0:
                pts, dts = pts + packet.pts - pts[0], dts + packet.dts - dts[0]
            expected = position[row], size[row], pts[row], dts[row]
            if (packet.pos, packet.size, packet.pts, packet.dts) != expected:
                raise NeedsDecodingError
            duration[row] = packet.duration or 0
    return position, size, pts, dts, duration, flags


def _delays(session: DecodeSession, size: Integers) -> Integers:
    """Return each packet's composition offset, pts less dts (ISO 14496-12, 8.6.1.3)."""
    file = session.file
    tracks = list(_inside(file, 0, file.size, b"moov", b"trak"))
    [span] = _inside(file, *tracks[session.stream.index], b"mdia", b"minf", b"stbl")
    tables = {
        kind: np.frombuffer(file.bytes_at(start, (end - start) // 4 * 4), ">i4").astype(np.int64)
        for kind, start, end in boxes(file, *span)
        if kind in (b"stsd", b"stsz", b"ctts")
    }
    # Other sizes mean that an edit list skips samples, or that fragments add some.
    sizes = tables.get(b"stsz", size[:0])[3:][: len(size)]
    if not np.array_equal(sizes, size) or b"stsd" not in tables or tables[b"stsd"][1] != 1:
        raise NeedsDecodingError
    if b"ctts" not in tables:
        return np.zeros(len(size), np.int64)
    counts, delays = tables[b"ctts"][2:][: 2 * tables[b"ctts"][1]].reshape(-1, 2).T
    if counts.sum() != tables[b"stsz"][2] or counts.sum() > 2 * len(size):
        raise NeedsDecodingError
    return np.repeat(delays, counts)[: len(size)]


def _inside(file: SourceFile, start: int, end: int, *path: bytes) -> Iterator[tuple[int, int]]:
    """Yield the content start and end of each box at that path."""
    for kind, first, last in boxes(file, start, end):
        if kind == path[0]:
            yield from _inside(file, first, last, *path[1:]) if path[1:] else [(first, last)]
        if kind == b"moov":
            return


# The slice headers of all packets at once
# ----------------------------------------


def _numbers_at(block: bytes, places: Integers, width: int) -> Integers:
    """Read a big-endian number of `width` bytes at each place."""
    return _rows(block, places, width) @ (256 ** np.arange(width - 1, -1, -1))


def _rows(block: bytes, places: Integers, width: int) -> NDArray[np.uint8]:
    return np.frombuffer(block, np.uint8).take(places[:, None] + np.arange(width), mode="clip")


def _require(condition: _Mask | bool) -> None:
    if not np.all(condition):
        raise NeedsDecodingError


class _BulkBitReader:
    """A `BitReader` over the first 8 bytes of many headers. A count may differ by row."""

    def __init__(self, rows: NDArray[np.uint8]) -> None:
        self._value = np.ascontiguousarray(rows[:, :8]).view(">u8")[:, 0].astype(np.uint64)
        self.used = np.zeros(len(rows), np.int64)

    def take(self, count: Integers | int) -> Integers:
        shift = np.asarray(count, np.uint64)
        field = self._value >> (np.uint64(64) - shift)
        self._value <<= shift
        self.used += count
        return field.astype(np.int64)

    def golomb(self, where: _Mask | bool = True) -> Integers:
        zeros = 32 - np.frexp(self._value >> np.uint64(32))[1].astype(np.int64)
        return self.take((2 * zeros + 1) * where) - 1


class _BulkHeaders:
    """Follows the usual path through `H264` and `Hevc`, on arrays.

    It raises `NeedsDecodingError` wherever those would take another path.
    """

    def __init__(self, reader: NalReader, keyframes: _Mask) -> None:
        self.settings = ParameterSetLog()
        self._reader, self._keyframes = reader, keyframes
        self._is_slice = np.array([reader.is_slice(byte) for byte in range(256)])
        self._is_metadata = np.array([reader.is_metadata(byte) for byte in range(256)])
        self._heads = np.zeros((len(keyframes), _HEAD_BYTES), np.uint8)
        self._head_bytes = np.zeros(len(keyframes), np.int64)
        #: The flags of packets that were read singly; -1 for the others.
        self._single_flags = np.full(len(keyframes), -1)
        self._count = 0

    def add(self, block: bytes, starts: Integers, ends: Integers) -> None:
        """Keep the start of the first slice of each of the next packets, which lie in `block`."""
        reader, first = self._reader, self._count
        self._count += len(starts)
        head_bytes, keyframes = self._head_bytes[first:], self._keyframes[first:]
        # Any run of zeros that counts as blank holds a whole word.
        blanks = 4 * np.flatnonzero(np.frombuffer(block, np.uint32, len(block) // 4) == 0)
        is_odd = blanks.searchsorted(starts) < blanks.searchsorted(ends - 3)

        rows, places = np.arange(len(starts)), starts
        for _ in range(_MOST_UNITS):
            units, sizes = places + reader.size_bytes, _numbers_at(block, places, reader.size_bytes)
            _require((sizes > 0) & (units + sizes <= ends[rows]))
            heads = _rows(block, units, _HEAD_BYTES)
            is_slice, has_head = self._is_slice[heads[:, 0]], head_bytes[rows] > 0
            _require(heads[is_slice & has_head, reader.header_bytes] < 0x80)  # a second picture
            is_head = is_slice & ~has_head
            self._heads[first + rows[is_head]] = heads[is_head]
            head_bytes[rows[is_head]] = sizes[is_head]
            # A keyframe's messages say whether decoding may start there.
            is_odd[rows] |= ~is_slice & (keyframes[rows] | ~self._is_metadata[heads[:, 0]])
            goes_on = units + sizes < ends[rows]
            rows, places = rows[goes_on], (units + sizes)[goes_on]
            if not len(rows):
                break
        _require(not len(rows))
        for row in np.flatnonzero(is_odd).tolist():
            self._read_singly(first + row, block[starts[row] : ends[row]])

    def _read_singly(self, number: int, packet: bytes) -> None:
        reader = self._reader
        reader.reset()
        flags, _ = reader.read(packet)
        self.settings.note(number, reader.parameter_sets, is_entry=False)
        _require(not self.settings.changes and not reader.has_ended)
        self._single_flags[number] = flags & ~DISPOSABLE if reader.parameter_sets else flags
        reader.parameter_sets.clear()

    def pictures(self) -> tuple[Integers, Integers]:
        """Return every packet's flags and order key."""
        reader, heads = self._reader, self._heads
        is_escape = (heads[:, 2:10] == 3) & ((heads[:, :8] | heads[:, 1:9]) == 0)
        for row in np.flatnonzero(is_escape.any(axis=1)).tolist():
            heads[row] = list(unescape(heads[row].tobytes()).ljust(_HEAD_BYTES))
        bits = _BulkBitReader(heads[:, reader.header_bytes :])
        if isinstance(reader, H264):
            flags, order = _h264(reader, heads[:, 0], bits)
        else:
            assert isinstance(reader, Hevc)
            flags, order = _hevc(reader, heads[:, 0], heads[:, 1], bits)
        _require(bits.used <= 8 * np.minimum(8, self._head_bytes - reader.header_bytes))
        _require(np.diff(np.sort(order, kind="stable")) > 0)
        return np.where(self._single_flags < 0, flags, self._single_flags), order


def _h264(
    reader: H264, first_bytes: NDArray[np.uint8], bits: _BulkBitReader
) -> tuple[Integers, Integers]:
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
    flags = ENTRY_POINT * is_idr | DISPOSABLE * ~is_reference
    if sequence.order_type == 2:
        return flags, PERIOD * np.arange(1, len(flags) + 1)
    width = sequence.order_bits
    return flags, _order_keys(bits.take(width), width, is_reference, is_idr)


def _hevc(
    reader: Hevc,
    first_bytes: NDArray[np.uint8],
    second_bytes: NDArray[np.uint8],
    bits: _BulkBitReader,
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
    flags = ENTRY_POINT * is_entry | DISPOSABLE * (unused_in_layer & (layer == sequence.top_layer))
    width = sequence.order_bits
    return flags, _order_keys(bits.take(width * ~is_idr), width, is_anchor, is_idr)


def _latest(marks: _Mask) -> Integers:
    """Return, for each row, the last marked row at or before it."""
    return np.maximum.accumulate(np.where(marks, np.arange(len(marks)), 0))


def _previous(marks: _Mask) -> Integers:
    return np.concatenate([[0], _latest(marks)[:-1]])


def _order_keys(low_bits: Integers, width: int, is_anchor: _Mask, is_idr: _Mask) -> Integers:
    """Compute `NalReader.order_key` for every picture."""
    _require(bool(is_anchor[0]))
    half = 1 << width - 1
    steps = half - (half + low_bits[_previous(is_anchor)] - low_bits) % (2 * half)
    counts = np.cumsum(steps * is_anchor) + steps * ~is_anchor
    starts = _latest(is_idr)
    periods = PERIOD * np.cumsum(is_idr) + (1 << 32)
    return np.asarray(periods + counts - counts[starts] + low_bits[starts], np.int64)
