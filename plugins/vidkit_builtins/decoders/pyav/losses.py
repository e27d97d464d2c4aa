"""Signs that a container has lost data: a cut-off end, or a stretch the demuxer skipped."""

from collections.abc import Iterator
from typing import Any

import av
import numpy as np

from vidkit_builtins.decoders.pyav.container import demux
from vidkit_builtins.decoders.pyav.headers.base import BROKEN, ENTRY
from vidkit_builtins.decoders.pyav.index import ends_mid_packet
from vidkit_builtins.decoders.pyav.packets import Packets, scan
from vidkit_builtins.decoders.pyav.session import Session

_CUT_OFF = "It is cut off: the file ends before its header says it should."
# More than the block and cluster headers that lie between two Matroska packets.
_MOST_FRAMING_BYTES = 128
_MATROSKA_SEGMENT = b"\x18\x53\x80\x67"


def scan_for_losses(session: Session) -> tuple[Packets, list[str]]:
    """Scan the main stream, and say in sentences what the container is missing."""
    kind = session.container.format.name
    after_holes: list[int] = []
    if kind.startswith("matroska"):
        packets = scan(session.stream, _watch_for_holes(session, after_holes))
    else:
        session.ignore_other_streams()
        packets = scan(session.stream, demux(session.container, session.stream))
    session.next_number = len(packets)
    if not len(packets):
        return packets, []

    notes = []
    if holes := [number for number in after_holes if _time_leaps(packets, number)]:
        notes.append(f"Frames are missing at {len(holes)} unreadable place(s) in the file.")
        packets.flags[holes] |= np.where(packets.flagged(ENTRY)[holes], 0, BROKEN)
    listed = len(session.stream.index_entries) if kind.startswith(("mov", "avi")) else 0
    if ends_mid_packet(packets) or _stated_bytes(session) > session.container.size:
        notes.append(_CUT_OFF)
    elif listed > len(packets):
        unread = sum(entry.size > 0 for entry in session.stream.index_entries) - len(packets)
        if unread > 0:
            notes.append(f"{unread} of the {listed} frames that it lists are missing.")
    return packets, notes


def _watch_for_holes(session: Session, after_holes: list[int]) -> Iterator["av.Packet[Any]"]:
    """The main stream's packets. Matroska's demuxer skips damage without a word."""
    number, position, end = 0, None, None
    for packet in demux(session.container):
        if packet.pos is not None and packet.pos != position:
            if end is not None and packet.pos - end > _MOST_FRAMING_BYTES:
                after_holes.append(number)
            position = end = packet.pos
        if end is not None:
            end += packet.size + sum(extra.data_size for extra in packet.iter_sidedata())
        if packet.stream_index == session.stream.index:
            number += 1
            yield packet


def _time_leaps(packets: Packets, number: int) -> bool:
    if not 0 < number < len(packets):
        return False
    nearby = np.diff(np.sort(packets.pts[max(0, number - 8) : number + 8]))
    return bool(nearby.max() > 1.5 * np.median(nearby))


def _stated_bytes(session: Session) -> int:
    """The size that an AVI or Matroska file says it has; 0 if it does not say."""
    place = session.file.tell()
    session.file.seek(0)
    head = session.file.read(256)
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
