"""Indexing by decoding every frame once, for streams whose headers leave doubt."""

import zlib
from collections.abc import Callable, Iterator

import av
import numpy as np
from numpy.typing import NDArray

from vidkit_builtins.decoders.pyav.convert import Converter
from vidkit_builtins.decoders.pyav.headers.base import BROKEN, SILENT
from vidkit_builtins.decoders.pyav.index import Index
from vidkit_builtins.decoders.pyav.packets import DISCARD, KEYFRAME, MISSING, Integers, Packets
from vidkit_builtins.decoders.pyav.session import Session


def checksum(pixels: NDArray[np.uint8]) -> int:
    return zlib.crc32(pixels.data)


def survey(
    session: Session, packets: Packets, converter: Converter, report: Callable[[float], None]
) -> Index | None:
    """`None` if no frame decodes, or if threads meet damage, which they cannot place."""
    # Around a splice, holding frames back would let out some that plain decoding drops.
    session.may_hold_back = False
    damaged = np.zeros(len(packets), np.bool_)
    sources: list[int] = []
    checksums: list[int] = []
    keyframes: list[int] = []
    for frame in _every_frame(session, packets, damaged):
        report(session.next_number / len(packets))
        if frame is None or (frame.is_corrupt and session.threads > 1):
            return None
        # A frame that names no packet, or an earlier one again, goes with the one before it.
        source = frame.pts if frame.pts is not None else sources[-1] if sources else 0
        if frame.is_corrupt:
            damaged[source] = True
        if frame.key_frame and packets.flags[source] & KEYFRAME:
            keyframes.append(len(sources))
        sources.append(source)
        checksums.append(checksum(converter.upright_rgb(frame)))
    if not sources:
        return None
    if (broken := packets.flagged(BROKEN)).mean() <= 0.5:
        damaged |= broken
    # Errors before the first frame are those of a stream that was joined midway.
    damaged[: sources[0]] = False

    shown = np.array(sources)
    lost = _lost_frames(packets, shown, damaged)
    places = packets.pts[shown].searchsorted(packets.pts[lost])
    keys = np.array(keyframes, np.int64)
    keys = keys[shown[keys] > np.maximum.accumulate(np.concatenate([[0], shown[keys]]))[:-1]]
    damaged[lost] = True
    return Index(
        packets,
        shown=np.insert(shown, places, lost),
        entries=np.concatenate([[0], shown[keys]]),
        entry_frames=np.concatenate([[0], keys + places.searchsorted(keys, "right")]),
        disposable=np.zeros(len(packets), np.bool_),
        damaged=damaged,
        checksums=np.insert(checksums, places, 0),
    )


def _every_frame(
    session: Session, packets: Packets, damaged: NDArray[np.bool_]
) -> Iterator[av.VideoFrame | None]:
    for number in range(len(packets) + 1):
        is_packet = number < len(packets)
        try:
            yield from session.decode(session.take(packets) if is_packet else None)
        except av.FFmpegError:
            if session.threads > 1:
                yield None
            elif is_packet and not packets.flags[number] & SILENT:
                damaged[number] = True


def _lost_frames(packets: Packets, shown: Integers, damaged: NDArray[np.bool_]) -> Integers:
    """The packets whose frames damage took, by time, if their timestamps can place them."""
    pts = packets.pts
    if (pts == MISSING).any() or (np.diff(pts[shown]) <= 0).any():
        return np.zeros(0, np.int64)
    numbers = np.arange(len(packets))
    gave_frame = np.isin(numbers, shown)
    # A decoder may report an error only some packets after the one that caused it.
    groups = np.cumsum(packets.flagged(KEYFRAME))
    is_lost = np.isin(groups, groups[damaged]) & ~gave_frame & ~packets.flagged(DISCARD | SILENT)
    lost = np.flatnonzero(is_lost & (pts > pts[shown[0]]) & (pts < pts[shown[-1]]))
    return lost[np.argsort(pts[lost])]
