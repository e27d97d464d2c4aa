"""Signs that a container has lost data: a cut-off end, or a stretch the demuxer skipped."""

from collections.abc import Iterator
from typing import Any

import av
import numpy as np

from vidkit_builtins.decoders.pyav.container import demux
from vidkit_builtins.decoders.pyav.headers.base import BROKEN, ENTRY
from vidkit_builtins.decoders.pyav.index import ends_mid_packet
from vidkit_builtins.decoders.pyav.packets import (
    ENDS_IN_ZEROS,
    INCOMPLETE,
    KEYFRAME,
    MISSING,
    Packets,
    scan,
)
from vidkit_builtins.decoders.pyav.session import Session

_CUT_OFF = "It is cut off: the file ends in the middle of its data."
# More than the block and cluster headers that lie between two Matroska packets.
_MOST_FRAMING_BYTES = 128
_TRANSPORT_PACKET_BYTES = (188, 192, 204)
_MATROSKA_SEGMENT = b"\x18\x53\x80\x67"


def scan_for_losses(session: Session) -> tuple[Packets, list[str]]:
    """Scan the main stream, mark the packets beside a loss, and say what is missing."""
    kind = session.container.format.name
    holes: list[int] = []  # the packets that follow missing data
    if kind.startswith("matroska"):
        packets = scan(session.stream, session.keeping(_watch_for_holes(session, holes)))
        holes = [n for n in holes if n == len(packets) or _time_leaps(packets, n)]
    else:
        session.ignore_other_streams()
        packets = scan(
            session.stream, session.keeping(demux(session.file, session.container, session.stream))
        )
    session.next_number = len(packets)
    if not len(packets):
        return packets, []

    is_cut_off = ends_mid_packet(packets) or _stated_bytes(session) > session.file.size
    if kind == "mpegts":
        holes = _breaks_in_continuity(packets)
        if all(session.file.size % size for size in _TRANSPORT_PACKET_BYTES):
            is_cut_off = True
            packets.flags[-1] |= BROKEN
    elif kind.startswith(("mov", "avi")):
        holes = _listed_but_unread(session, packets)
        # FFmpeg takes the keyframe flag off a packet that it cannot parse.
        if len(listed := session.stream.index_entries) and listed[0].is_keyframe:
            packets.flags[0] |= KEYFRAME
        is_cut_off |= len(packets) in holes
    if is_cut_off:
        holes = [number for number in holes if number < len(packets)]
    _mark_broken(packets, holes)
    notes = [f"Data is missing at {len(holes)} place(s) in the file."] if holes else []
    return packets, [*notes, _CUT_OFF] if is_cut_off else notes


def _mark_broken(packets: Packets, holes: list[int]) -> None:
    """A bad stretch begins inside a packet, whose sound header hides a garbled end."""
    broken = packets.flagged(BROKEN)
    is_last_before = np.zeros(len(packets), np.bool_)
    if packets.order is not None:
        garbled = np.pad(broken & (packets.order == MISSING), (0, 2))
        is_last_before = garbled[1:-1] & (garbled[2:] | packets.flagged(ENDS_IN_ZEROS))
    for number in holes:
        is_last_before[max(number - 1, 0)] = True
        if number < len(packets) and not packets.flags[number] & ENTRY:
            broken[number] = True
    packets.flags[broken | is_last_before] |= BROKEN


def _breaks_in_continuity(packets: Packets) -> list[int]:
    """A transport stream's counter also skips where recordings were joined, before an entry."""
    flagged = np.flatnonzero(packets.flagged(INCOMPLETE)[:-1]).tolist()
    if len(flagged) > len(packets) / 5:  # a muxer that does not count
        return []
    starts = packets.flagged(ENTRY | KEYFRAME)
    return [number + 1 for number in flagged if not starts[number + 1 : number + 4].any()]


def _listed_but_unread(session: Session, packets: Packets) -> list[int]:
    entries = session.stream.index_entries
    if len(entries) <= len(packets):
        return []
    # An AVI's table points at the 8 bytes of framing before a packet.
    listed = np.array([entry.pos for entry in entries if entry.size], np.int64)
    unread = listed[~np.isin(listed, packets.position) & ~np.isin(listed + 8, packets.position)]
    return sorted(set(packets.position.searchsorted(unread).tolist()))


def _watch_for_holes(session: Session, after_holes: list[int]) -> Iterator["av.Packet[Any]"]:
    """The main stream's packets. Matroska's demuxer skips damage without a word."""
    number, position, end, seconds = 0, None, None, 0.0
    for packet in demux(session.file, session.container):
        if packet.pos is not None and packet.pos != position:
            if end is not None and packet.pos - end > _MOST_FRAMING_BYTES:
                after_holes.append(number)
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


def _stated_bytes(session: Session) -> int:
    """The size that an AVI or Matroska file says it has; 0 if it does not say."""
    place = session.file.tell()
    head = session.file.bytes_at(0, 256)
    session.file.seek(place)
    if head.startswith(b"RIFF"):
        size = int.from_bytes(head[4:8], "little")
        return size if size < 0xFFFFFFFF else 0
    if (start := head.find(_MATROSKA_SEGMENT) + 4) > 4 and start < len(head):
        width = 9 - head[start].bit_length()
        unknown = (1 << 7 * width) - 1
        size = int.from_bytes(head[start : start + width]) & unknown
        return size if size < unknown else 0
    return 0
