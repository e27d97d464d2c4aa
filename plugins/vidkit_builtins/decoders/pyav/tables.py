"""Scanning a sound MP4 in bulk: from its own tables, and all its headers at once.

The result is what `packets.scan` would give. At anything unusual there is none, and the caller
scans packet by packet.
"""

from collections.abc import Callable, Iterator
from itertools import islice
from operator import attrgetter

import av
import numpy as np

from vidkit_builtins.decoders.pyav.bulk import BulkHeaders, numbers_at
from vidkit_builtins.decoders.pyav.container import boxes, demux
from vidkit_builtins.decoders.pyav.headers import header_reader
from vidkit_builtins.decoders.pyav.headers.base import ENTRY, GarbledError, UndecidedError
from vidkit_builtins.decoders.pyav.headers.nal import NalReader
from vidkit_builtins.decoders.pyav.packets import DISCARD, KEYFRAME, Integers, Packets
from vidkit_builtins.decoders.pyav.session import Session
from vidkit_builtins.decoders.pyav.source import SourceFile

# Fewer packets are as quickly scanned one by one.
_LEAST_PACKETS = 200
_BLOCK_BYTES = 4 * 2**20
_COMPARED_PACKETS = 32
# The flags of FFmpeg's index entries.
_LISTED_KEYFRAME, _LISTED_DISCARD = 1, 2


def scan_tables(session: Session, report: Callable[[int], None]) -> Packets | None:
    """`report` is told how many bytes have been read. The demuxer is left anywhere."""
    headers = header_reader(session.codec)
    if not isinstance(headers, NalReader) or not headers.size_bytes:
        return None
    try:
        position, size, pts, dts, duration, flags = _columns(session)
        bulk, marks = BulkHeaders(headers, (flags & KEYFRAME).astype(np.bool_)), []
        for rows in _blocks(position):
            starts = position[rows] - position[rows.start]
            ends = starts + size[rows]
            block = session.file.bytes_at(int(position[rows.start]), int(ends[-1]))
            if len(block) < ends[-1]:
                return None
            bulk.add(block, starts, ends)
            marks.append(numbers_at(block, ends - 4, 4))
            report(int(position[rows.stop - 1]))
        picture_flags, order = bulk.pictures()
    except (GarbledError, UndecidedError, IndexError, ValueError, av.FFmpegError):
        session.file.check()
        return None
    if not np.array_equal(flags & KEYFRAME > 0, picture_flags & ENTRY > 0):
        return None
    flags |= picture_flags
    mark = np.concatenate(marks)
    return Packets(bulk.settings, order, position, size, pts, dts, duration, flags, mark)


def has_long_tables(session: Session) -> bool:
    is_mp4 = session.container.format.name.startswith("mov")
    count = len(session.stream.index_entries)
    # A scan keeps a short clip's packets, which is worth more where reading is slow.
    return (
        is_mp4 and count > _LEAST_PACKETS and (session.file.is_local or not session.is_short(count))
    )


def _blocks(position: Integers) -> Iterator[slice]:
    firsts = np.flatnonzero(np.diff(position // _BLOCK_BYTES, prepend=-1)).tolist()
    return map(slice, firsts, [*firsts[1:], len(position)])


def _columns(session: Session) -> tuple[Integers, ...]:
    """FFmpeg lists every packet with its edit list applied, but leaves out when it is shown."""
    entries = session.stream.index_entries[:]
    position, size, dts, listed = (
        np.fromiter(map(attrgetter(name), entries), np.int64, len(entries))
        for name in ("pos", "size", "timestamp", "flags")
    )
    if size.min() < 5 or (np.diff(position) < size[:-1]).any() or (np.diff(dts) <= 0).any():
        raise UndecidedError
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
                raise UndecidedError
            if row == first == 0:
                pts, dts = pts + packet.pts - pts[0], dts + packet.dts - dts[0]
            expected = position[row], size[row], pts[row], dts[row]
            if (packet.pos, packet.size, packet.pts, packet.dts) != expected:
                raise UndecidedError
            duration[row] = packet.duration or 0
    return position, size, pts, dts, duration, flags


def _delays(session: Session, size: Integers) -> Integers:
    """How long after its decoding each packet is shown (ISO 14496-12, 8.6.1.3)."""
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
        raise UndecidedError
    if b"ctts" not in tables:
        return np.zeros(len(size), np.int64)
    counts, delays = tables[b"ctts"][2:][: 2 * tables[b"ctts"][1]].reshape(-1, 2).T
    if counts.sum() != tables[b"stsz"][2] or counts.sum() > 2 * len(size):
        raise UndecidedError
    return np.repeat(delays, counts)[: len(size)]


def _inside(file: SourceFile, start: int, end: int, *path: bytes) -> Iterator[tuple[int, int]]:
    """Where the contents of the boxes at that path lie."""
    for kind, first, last in boxes(file, start, end):
        if kind == path[0]:
            yield from _inside(file, first, last, *path[1:]) if path[1:] else [(first, last)]
        if kind == b"moov":
            return
