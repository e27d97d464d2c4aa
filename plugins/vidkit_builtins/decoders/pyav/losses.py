"""Signs that a container has lost data: a cut-off end, or a stretch the demuxer skipped."""

from collections.abc import Callable, Iterator
from typing import Any

import av
import numpy as np

from vidkit_builtins.decoders.pyav.container import demux
from vidkit_builtins.decoders.pyav.framing import breaks_in
from vidkit_builtins.decoders.pyav.headers.base import BROKEN, ENTRY
from vidkit_builtins.decoders.pyav.packets import (
    KEYFRAME,
    MISSING,
    Integers,
    Packets,
    scan,
)
from vidkit_builtins.decoders.pyav.session import Session
from vidkit_builtins.decoders.pyav.transport import CELL_LAYOUTS, holes_in

_CUT_OFF = "It is cut off: the file ends in the middle of its data."
# More than the block and cluster headers that lie between two Matroska packets.
_MOST_FRAMING_BYTES = 128
_MATROSKA_SEGMENT, _MATROSKA_CLUSTER = b"\x18\x53\x80\x67", b"\x1f\x43\xb6\x75"


def scan_for_losses(session: Session, report: Callable[[int], None]) -> tuple[Packets, list[str]]:
    """Scan the main stream, mark the packets beside a loss, and say what is missing."""
    kind = session.container.format.name
    holes: list[int] = []  # the packets that follow missing data
    notes: list[str] = []
    if kind.startswith("matroska"):
        every_packet = _watch_for_holes(session, holes, notes)
    else:
        session.ignore_other_streams()
        every_packet = demux(session.file, session.container, session.stream)
    packets = scan(
        session.stream, session.keeping(every_packet), lambda: report(session.file.tell())
    )
    holes = [n for n in holes if n == len(packets) or _time_leaps(packets, n)]
    session.next_number = len(packets)
    if not len(packets):
        return packets, []

    is_cut_off = packets.ends_mid_packet or _stated_bytes(session) > session.file.size
    if kind == "mpegts":
        holes = holes_in(session.file, packets)
        if all(session.file.size % size for size in CELL_LAYOUTS):
            is_cut_off = True
            packets.flags[-1] |= BROKEN
    elif kind.startswith(("mov", "avi")):
        holes = _listed_but_unread(session, packets)
        # FFmpeg takes the keyframe flag off a packet that it cannot parse.
        if len(listed := session.stream.index_entries) and listed[0].is_keyframe:
            packets.flags[0] |= KEYFRAME
        is_cut_off |= len(packets) in holes
    for place in breaks_in(session.file, kind):
        number = int(np.maximum.accumulate(packets.position).searchsorted(place))
        if number == len(packets) and place < session.file.size and not is_cut_off:
            notes.append(f"No frame can be read from its last {session.file.size - place:,} bytes.")
        # A fragment's header lies after the end of the packet before it.
        if number < len(packets) or not kind.startswith("mov"):
            holes = sorted({*holes, number})
    packets.flags[blank_ends(session, packets)] |= BROKEN
    if session.codec.name == "ffv1":
        holes = sorted({*holes, *_short_groups(packets)})
    if is_cut_off:
        holes = [number for number in holes if number < len(packets)]
    _mark_broken(packets, holes)
    if holes:
        notes.append(f"Data is missing at {len(holes)} place(s) in the file.")
    return packets, [*notes, _CUT_OFF] if is_cut_off else notes


def _mark_broken(packets: Packets, holes: list[int]) -> None:
    """A bad stretch begins inside a packet, whose sound header hides a garbled end."""
    broken = packets.flagged(BROKEN)
    is_last_before = np.zeros(len(packets), np.bool_)
    if packets.order is not None:
        garbled = np.pad(broken & (packets.order == MISSING), (0, 2))
        is_last_before = garbled[1:-1] & (garbled[2:] | (packets.mark & 0xFFFF == 0))
    for number in holes:
        is_last_before[max(number - 1, 0)] = True
        if number < len(packets) and not packets.flags[number] & ENTRY:
            broken[number] = True
    packets.flags[broken | is_last_before] |= BROKEN


def blank_ends(session: Session, packets: Packets) -> Integers:
    """HEVC packets that end in zeros, which decode with no error, unless that is their padding."""
    blank = np.flatnonzero(packets.mark[:-1] == 0)
    is_damage = session.codec.name == "hevc" and len(blank) <= max(2, len(packets) / 1000)
    return blank if is_damage else blank[:0]


def _short_groups(packets: Packets) -> list[int]:
    """FFV1 has keyframes at a fixed interval, so fewer packets in as much time are a loss."""
    keys = np.flatnonzero(packets.flagged(ENTRY))
    if len(keys) < 3 or (packets.pts == MISSING).any():
        return []
    steps, lengths = np.diff(packets.pts), np.diff(keys)
    is_odd = np.repeat(lengths != np.median(lengths), lengths)
    after_leaps = (
        keys[0] + 1 + np.flatnonzero(is_odd & (steps > 1.5 * np.median(steps))[keys[0] : keys[-1]])
    )
    return list(np.setdiff1d(after_leaps, keys).tolist())


def _listed_but_unread(session: Session, packets: Packets) -> list[int]:
    entries = session.stream.index_entries
    if len(entries) <= len(packets):
        return []
    # An AVI's table points at the 8 bytes of framing before a packet.
    rows = [(entry.pos, entry.timestamp) for entry in entries if entry.size]
    listed, stamps = np.array(rows, np.int64).reshape(-1, 2).T
    unread = listed[~np.isin(listed, packets.position) & ~np.isin(listed + 8, packets.position)]
    if len(unread) and session.container.format.name == "avi":
        # FFmpeg counts an AVI's time by the packets that it finds, and the table knows better.
        _, found, matches = np.intersect1d(packets.position, listed + 8, return_indices=True)
        late = np.zeros(len(packets), np.int64)
        late[found] = stamps[matches] - packets.dts[found]
        for column in (packets.pts, packets.dts):
            column += np.where(column == MISSING, 0, np.maximum.accumulate(late))
    return sorted(set(packets.position.searchsorted(unread).tolist()))


def _watch_for_holes(
    session: Session, after_holes: list[int], notes: list[str]
) -> Iterator["av.Packet[Any]"]:
    """The main stream's packets. Matroska's demuxer skips damage without a word."""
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
    # Bytes enough for a good part of the missing time are more than a table of contents.
    if missing_seconds > 0.2 and unread_bytes * seconds > 0.5 * (end or 0) * missing_seconds:
        after_holes.append(number)


def _time_leaps(packets: Packets, number: int) -> bool:
    if not 0 < number < len(packets):
        return False
    nearby = np.diff(np.sort(packets.pts[max(0, number - 8) : number + 8]))
    return bool(nearby.max() > 1.5 * np.median(nearby))


def _skips_its_start(session: Session, first_packet: int) -> bool:
    """Whether a Matroska file's sections fail to lead up to the first packet that was found."""
    place = 0
    while place < first_packet - _MOST_FRAMING_BYTES:
        head = session.file.bytes_at(place, 12).ljust(12, b"\0")
        kind = head[: 9 - head[0].bit_length()]
        if len(kind) > 4 or kind == _MATROSKA_CLUSTER:
            return True
        width, size = _matroska_size(head[len(kind) :])
        place += len(kind) + width + (0 if kind == _MATROSKA_SEGMENT else size)
    return False


def _matroska_size(data: bytes) -> tuple[int, int]:
    """How many bytes state a size, and the size; 0 for an unknown one."""
    width = 9 - data[0].bit_length()
    unknown = (1 << 7 * width) - 1
    return width, (int.from_bytes(data[:width]) & unknown) % unknown


def _stated_bytes(session: Session) -> int:
    """The size that an AVI or Matroska file says it has; 0 if it does not say."""
    head = session.file.bytes_at(0, 256)
    if head.startswith(b"RIFF"):
        size = int.from_bytes(head[4:8], "little")
        return size if size < 0xFFFFFFFF else 0
    if (start := head.find(_MATROSKA_SEGMENT) + 4) > 4 and start < len(head):
        return _matroska_size(head[start:])[1]
    return 0
