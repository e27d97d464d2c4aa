"""Finding data that a container has lost: a cut-off end, or a stretch that the demuxer skipped.

Demuxers pass over most losses without an error. A *hole* is given as the number of the first packet
after the missing data.
"""

import re
import zlib
from collections.abc import Callable, Iterator
from typing import Any

import av
import numpy as np

from vidkit_builtins.decoders.pyav.bitstream import BIT_REVERSED, BROKEN, ENTRY_POINT
from vidkit_builtins.decoders.pyav.container import (
    MATROSKA_CLUSTER,
    MATROSKA_SEGMENT,
    SourceFile,
    boxes,
    demux,
    matroska_size,
)
from vidkit_builtins.decoders.pyav.packets import (
    INCOMPLETE,
    KEYFRAME,
    MISSING,
    MOST_REORDERED,
    Integers,
    Packets,
    scan_packets,
)
from vidkit_builtins.decoders.pyav.session import DecodeSession

_CUT_OFF = "It is cut off: the file ends in the middle of its data."
# More than the block and cluster headers that lie between two Matroska packets.
_MOST_FRAMING_BYTES = 128

_SHORTEST_COUNTER_CYCLE = 16

_ASF_BLOCK_BYTES = 2**20
_BLANK_END_BYTES = 1024
_OGG_PAGE, _LARGEST_OGG_PAGE_BYTES = b"OggS", 2**16
_ASF_FILE_PROPERTIES = bytes.fromhex("a1dcab8c47a9cf118ee400c00c205365")

#: The sizes of transport stream packets, and the offset of the header in each.
_TS_LAYOUTS = {188: 0, 192: 4, 204: 0}
# FFmpeg flags a packet up to this many before the break in the continuity counter.
_FLAG_LEAD = 3
_SYNC = 0x47


def scan_for_losses(
    session: DecodeSession, report: Callable[[int], None]
) -> tuple[Packets, list[str]]:
    """Scan the video's packets and flag those beside a loss. Also return damage messages."""
    kind = session.container.format.name
    holes: list[int] = []  # the packets that follow missing data
    notes: list[str] = []
    if kind.startswith("matroska"):
        every_packet = _matroska_packets(session, holes, notes)
    else:
        session.ignore_other_streams()
        every_packet = demux(session.file, session.container, session.stream)
    packets = scan_packets(
        session.stream, session.keep_packets(every_packet), lambda: report(session.file.tell())
    )
    holes = [n for n in holes if n == len(packets) or _time_jumps(packets, n)]
    session.next_number = len(packets)
    if not len(packets):
        return packets, []

    is_cut_off = packets.ends_mid_packet or _stated_bytes(session) > session.file.size
    if kind == "mpegts":
        holes = _ts_holes(session.file, packets)
        if all(session.file.size % size for size in _TS_LAYOUTS):
            is_cut_off = True
            packets.flags[-1] |= BROKEN
    elif kind.startswith(("mov", "avi")):
        holes = _listed_but_unread(session, packets)
        # FFmpeg takes the keyframe flag off a packet that it cannot parse.
        if len(listed := session.stream.index_entries) and listed[0].is_keyframe:
            packets.flags[0] |= KEYFRAME
        is_cut_off |= len(packets) in holes
    for place in _framing_breaks(session.file, kind):
        number = int(np.maximum.accumulate(packets.position).searchsorted(place))
        if number == len(packets) and place < session.file.size and not is_cut_off:
            notes.append(f"No frame can be read from its last {session.file.size - place:,} bytes.")
        # A fragment's header lies after the end of the packet before it.
        if number < len(packets) or not kind.startswith("mov"):
            holes = sorted({*holes, number})
    packets.flags[blank_ends(session, packets)] |= BROKEN
    packets.flags[lost_keyframes(session, packets)] |= BROKEN
    if session.codec.name == "ffv1":
        holes = sorted({*holes, *_short_groups(packets)})
    if is_cut_off:
        holes = [number for number in holes if number < len(packets)]
    _mark_broken(packets, holes)
    if holes:
        notes.append(f"Data is missing at {len(holes)} place(s) in the file.")
    return packets, [*notes, _CUT_OFF] if is_cut_off else notes


def _mark_broken(packets: Packets, holes: list[int]) -> None:
    """Flag the packets around each loss.

    A loss usually begins inside a packet, whose header is intact although its end is not.
    """
    broken = packets.flagged(BROKEN)
    is_last_before = np.zeros(len(packets), np.bool_)
    if packets.order is not None:
        garbled = np.pad(broken & (packets.order == MISSING), (0, 2))
        is_last_before = garbled[1:-1] & (garbled[2:] | (packets.mark & 0xFFFF == 0))
    for number in holes:
        is_last_before[max(number - 1, 0)] = True
        if number < len(packets) and not packets.flags[number] & ENTRY_POINT:
            broken[number] = True
    packets.flags[broken | is_last_before] |= BROKEN


def blank_ends(session: DecodeSession, packets: Packets) -> Integers:
    """Return the HEVC packets that end in zeros, unless so many do that it is padding.

    They are damaged, but decode without an error.
    """
    blank = np.flatnonzero(packets.mark[:-1] == 0)
    is_damage = session.codec.name == "hevc" and len(blank) <= max(2, len(packets) / 1000)
    return blank if is_damage else blank[:0]


def lost_keyframes(session: DecodeSession, packets: Packets) -> list[int]:
    """Return the H.264 and HEVC packets that follow a lost keyframe which their headers hide.

    That happens where the frame counter had just wrapped to 0. A steady clock then skips where a
    keyframe was due. A frame that was dropped before encoding leaves its group's length alone.
    """
    keys = np.flatnonzero(packets.flagged(ENTRY_POINT))
    if session.codec.name not in ("h264", "hevc") or not len(keys):
        return []
    skips = np.array([n for n in _after_time_skips(packets) if n > keys[0]], np.int64)
    groups, lengths = keys.searchsorted(skips) - 1, np.diff(keys, append=len(packets))
    longest = np.delete(lengths, groups).max(initial=0)
    before = skips - keys[groups]
    is_halved = (2 * before - 1 == lengths[groups]) & (before > longest) & (groups < len(keys) - 1)
    is_due = ((before == longest) | is_halved) & (before < lengths[groups])
    return list(skips[is_due & (before % _SHORTEST_COUNTER_CYCLE == 1)].tolist())


def _short_groups(packets: Packets) -> list[int]:
    """Find holes in FFV1, which has keyframes at a fixed interval, by its short groups."""
    keys = np.flatnonzero(packets.flagged(ENTRY_POINT))
    if len(keys) < 3 or (packets.pts == MISSING).any():
        return []
    steps, lengths = np.diff(packets.pts), np.diff(keys)
    is_odd = np.repeat(lengths != np.median(lengths), lengths)
    after_leaps = (
        keys[0] + 1 + np.flatnonzero(is_odd & (steps > 1.5 * np.median(steps))[keys[0] : keys[-1]])
    )
    return list(np.setdiff1d(after_leaps, keys).tolist())


def _listed_but_unread(session: DecodeSession, packets: Packets) -> list[int]:
    """Find holes in an MP4 or AVI: packets in its index that the demuxer did not deliver."""
    entries = session.stream.index_entries
    if len(entries) <= len(packets):
        return []
    # An AVI's table points at the 8 bytes of framing before a packet.
    rows = [(entry.pos, entry.timestamp) for entry in entries if entry.size]
    listed, stamps = np.array(rows, np.int64).reshape(-1, 2).T
    unread = listed[~np.isin(listed, packets.position) & ~np.isin(listed + 8, packets.position)]
    if len(unread) and session.container.format.name == "avi":
        # FFmpeg times an AVI by counting the packets that it finds, so take the index's times.
        _, found, matches = np.intersect1d(packets.position, listed + 8, return_indices=True)
        late = np.zeros(len(packets), np.int64)
        late[found] = stamps[matches] - packets.dts[found]
        for column in (packets.pts, packets.dts):
            column += np.where(column == MISSING, 0, np.maximum.accumulate(late))
    return sorted(set(packets.position.searchsorted(unread).tolist()))


def _matroska_packets(
    session: DecodeSession, after_holes: list[int], notes: list[str]
) -> Iterator["av.Packet[Any]"]:
    """Yield the video's packets, and append what was skipped to `after_holes` and `notes`."""
    number, position, end, seconds = 0, None, None, 0.0
    for packet in demux(session.file, session.container):
        if packet.pos is not None and packet.pos != position:
            if end is not None and packet.pos - end > _MOST_FRAMING_BYTES:
                after_holes.append(number)
            elif end is None and (packet.pts or 0) > 0 and _skips_its_start(session, packet.pos):
                missing = float((packet.pts or 0) * packet.time_base)
                notes.append(f"Its first {missing:.3g} s are missing; times count from there.")
            position = end = packet.pos
        if end is not None:
            end += packet.size + sum(extra.data_size for extra in packet.iter_sidedata())
        if packet.stream_index == session.stream.index:
            number += 1
            yield packet
        ticks = (packet.pts or 0) + (packet.duration or 0)
        seconds = max(seconds, ticks * packet.time_base.numerator / packet.time_base.denominator)
    missing_seconds = (session.container.duration or 0) / av.time_base - seconds
    unread_bytes = session.file.size - (end or 0)
    # If the unread bytes could hold much of the missing time, they are not just an index.
    if missing_seconds > 0.2 and unread_bytes * seconds > 0.5 * (end or 0) * missing_seconds:
        after_holes.append(number)


def _time_jumps(packets: Packets, number: int) -> bool:
    """Return whether the timestamps around a packet have a gap."""
    if not 0 < number < len(packets):
        return False
    nearby = np.diff(np.sort(packets.pts[max(0, number - 8) : number + 8]))
    return bool(nearby.max() > 1.5 * np.median(nearby))


def _skips_its_start(session: DecodeSession, first_packet: int) -> bool:
    """Return whether a Matroska file lost data before the first packet that was found."""
    place = 0
    while place < first_packet - _MOST_FRAMING_BYTES:
        head = session.file.bytes_at(place, 12).ljust(12, b"\0")
        kind = head[: 9 - head[0].bit_length()]
        if len(kind) > 4 or kind == MATROSKA_CLUSTER:
            return True
        width, size = matroska_size(head[len(kind) :])
        place += len(kind) + width + (0 if kind == MATROSKA_SEGMENT else size)
    return False


def _stated_bytes(session: DecodeSession) -> int:
    """Return the size that an AVI or Matroska file says it has, or 0 if it does not say."""
    head = session.file.bytes_at(0, 256)
    if head.startswith(b"RIFF"):
        size = int.from_bytes(head[4:8], "little")
        return size if size < 0xFFFFFFFF else 0
    if (start := head.find(MATROSKA_SEGMENT) + 4) > 4 and start < len(head):
        return matroska_size(head[start:])[1]
    return 0


# Breaks in the container's own framing, which these demuxers skip or stop at silently
# ------------------------------------------------------------------------------------


def _framing_breaks(file: SourceFile, kind: str) -> list[int]:
    """Return the byte position of each break. `kind` is FFmpeg's name for the format."""
    find = _FINDERS.get(kind.partition(",")[0])
    return list(find(file)) if find else []


def is_fragmented(file: SourceFile) -> bool:
    moov = next((span for kind, *span in boxes(file, 0, file.size) if kind == b"moov"), (0, 0))
    return any(kind == b"mvex" for kind, _, _ in boxes(file, *moov))


def _in_fragments(file: SourceFile) -> Iterator[int]:
    """Find a break in a fragmented MP4, where each fragment's size leads to the next."""
    if is_fragmented(file):
        *_, (kind, _, end) = boxes(file, 0, file.size)
        # The last box of packets may state no size, or be cut off, and yet be read.
        if end < file.size and kind != b"mfra" and file.bytes_at(end + 4, 4) != b"mdat":
            yield end


def _in_ogg(file: SourceFile) -> Iterator[int]:
    """Find Ogg pages that fail their checksum."""
    place, was_intact = 0, True
    while place < file.size:
        head = file.bytes_at(place, 27 + 255).ljust(27, b"\0")
        page = file.bytes_at(place, 27 + head[26] + sum(head[27 : 27 + head[26]]))
        # Ogg's checksum is zlib's with every bit mirrored, and without its inversions.
        mirrored = (page[:22] + bytes(4) + page[26:]).translate(BIT_REVERSED)
        checksum = (
            (zlib.crc32(mirrored, 0xFFFFFFFF) ^ 0xFFFFFFFF).to_bytes(4).translate(BIT_REVERSED)
        )
        is_intact = page.startswith(_OGG_PAGE) and checksum == page[22:26]
        if is_intact:
            place += len(page)
        else:
            if was_intact:
                yield place
            found = file.bytes_at(place, _LARGEST_OGG_PAGE_BYTES).find(_OGG_PAGE, 1)
            place += found if found > 0 else _LARGEST_OGG_PAGE_BYTES - len(_OGG_PAGE)
        was_intact = is_intact


def _in_asf(file: SourceFile) -> Iterator[int]:
    """Find damaged ASF packets. All have one size, and start with the same byte."""
    header_bytes = int.from_bytes(file.bytes_at(16, 8), "little")
    properties = file.bytes_at(0, min(header_bytes, _ASF_BLOCK_BYTES)).partition(
        _ASF_FILE_PROPERTIES
    )
    size = int.from_bytes(properties[2][76:80], "little")
    count = int.from_bytes(file.bytes_at(header_bytes + 40, 8), "little")
    start = header_bytes + 50
    if not 0 < size <= _ASF_BLOCK_BYTES or file.bytes_at(start, 1) != b"\x82":
        return
    blocks = range(start, min(start + count * size, file.size), _ASF_BLOCK_BYTES // size * size)
    firsts = b"".join(file.bytes_at(place, blocks.step)[::size] for place in blocks)
    for bad in re.finditer(rb"[^\x82]+", firsts[:count]):
        yield start + bad.start() * size - 1  # It began somewhere in the packet before.


def _blank_end(file: SourceFile) -> Iterator[int]:
    """Find an end filled with zeros, as in a download that reserved its space and stopped."""
    if not any(file.bytes_at(max(0, file.size - _BLANK_END_BYTES), _BLANK_END_BYTES)):
        yield file.size


_FINDERS: dict[str, Callable[[SourceFile], Iterator[int]]] = {
    "mov": _in_fragments,
    "ogg": _in_ogg,
    "asf": _in_asf,
    "flv": _blank_end,
    "mpegts": _blank_end,
    "nut": _blank_end,
}


# MPEG transport streams
# ----------------------


def _ts_holes(file: SourceFile, packets: Packets) -> list[int]:
    """Find holes by the continuity counter, but not where two recordings were joined."""
    flagged = set(np.flatnonzero(packets.flagged(INCOMPLETE)[:-1]).tolist())
    if len(flagged) > len(packets) / 5:  # The muxer does not keep the counter.
        return []
    holes = set()
    is_start = packets.flagged(ENTRY_POINT | KEYFRAME)
    # FFmpeg does not flag every break, so look wherever time skips too.
    for number in flagged | {max(0, skip - _FLAG_LEAD) for skip in _after_time_skips(packets)}:
        nearby = np.arange(number, min(number + _FLAG_LEAD + 2, len(packets)))
        nearby = nearby[packets.position[nearby] != MISSING]
        places = packets.position[nearby]
        breaks = _ts_counter_breaks(file, places.tolist()) if len(nearby) else []
        if number in flagged and not breaks and not is_start[number + 1 :][:_FLAG_LEAD].any():
            holes.add(number + 1)
        for place, is_garbled in breaks:
            following = int(nearby[places < place][-1]) + 1
            # The counter also skips at a join, which lies just before a keyframe.
            if is_garbled or place not in places[is_start[nearby]]:
                holes.add(following)
    return sorted(holes)


def _after_time_skips(packets: Packets) -> set[int]:
    """Return the packets before which a steady clock skips a few frames."""
    known = np.flatnonzero(packets.dts != MISSING)
    steps = np.diff(packets.dts[known]) / np.diff(known)
    usual = np.median(steps) if len(steps) else 0
    skips = known[1:][(steps > 1.4 * usual) & (steps < MOST_REORDERED * usual)]
    return set(skips.tolist()) if len(skips) <= 2 + len(packets) / 100 else set()


def _ts_counter_breaks(file: SourceFile, places: list[int]) -> list[tuple[int, bool]]:
    """Return where the video's counter skips between `places`, and whether garbage lies there."""
    for size, lead in _TS_LAYOUTS.items():
        if all((place - places[0]) % size == 0 for place in places):
            data = file.bytes_at(places[0], max(0, places[-1] - places[0]) + size)
            rows = np.frombuffer(data, np.uint8, len(data) // size * size).reshape(-1, size)
            sync, high, low, control = rows[:, lead : lead + 4].T.astype(np.int64)
            stream = high % 32 * 256 + low
            own = np.flatnonzero((sync == _SYNC) & (stream == stream[:1]) & (control & 0x10 > 0))
            skips = np.flatnonzero(np.diff(control[own]) % 16 != 1)
            return [
                (places[0] + size * after, bool((sync[before:after] != _SYNC).any()))
                for before, after in zip(own[skips].tolist(), own[skips + 1].tolist(), strict=True)
            ]
    return []
