"""Decoding forward through a stream, while accounting for every frame."""

import zlib
from collections.abc import Callable, Container, Iterable, Iterator
from dataclasses import dataclass

import av
import numpy as np
from numpy.typing import NDArray

from vidkit_builtins.decoders.pyav.bitstream import BROKEN, DISPOSABLE, NO_PICTURE, SECOND_FIELD
from vidkit_builtins.decoders.pyav.convert import FrameConverter
from vidkit_builtins.decoders.pyav.groups import check_group
from vidkit_builtins.decoders.pyav.index import NO_FRAME, FrameIndex
from vidkit_builtins.decoders.pyav.packets import (
    DISCARD,
    KEYFRAME,
    MISSING,
    UNCHECKED,
    Integers,
    Packets,
)
from vidkit_builtins.decoders.pyav.session import DecodeSession


class DamageFoundError(Exception):
    """A fast pass met damage. Only a careful pass can tell which packet it is in.

    In a file that has not been scanned, it may also be that the container's tables are wrong.
    """


@dataclass(frozen=True)
class FrameRequest:
    """The whole request that a frame belongs to, so that a pass can skip and stop early."""

    wanted: Container[int]
    #: Frames after this one are kept, as the next request may well begin with them.
    last_frame: int
    #: Nothing after this packet is of use before the next seek, if that is known.
    last_packet: int | None


class ForwardPass:
    """Decodes forward from one entry point.

    A fast pass uses threads, skips unwanted non-reference frames, and raises `DamageFoundError` at
    damage. A careful pass has one thread, skips nothing, and marks damage in the index.
    """

    def __init__(
        self, session: DecodeSession, index: FrameIndex, first_frame: int, *, careful: bool
    ) -> None:
        self.session, self.careful = session, careful
        self.is_from_start = session.is_unused and session.next_number == 0
        self._index, self._first_frame = index, first_frame
        self._held: dict[int, av.VideoFrame] = {}
        #: The frame that is due from each packet inside the decoder.
        self._due: dict[int, int] = {}
        self._latest = NO_FRAME
        self._drained = False

    def adopt(self, frames: Iterable[av.VideoFrame]) -> None:
        """Continue a session that has decoded from the start and gave these frames."""
        for number in range(self.session.next_number):
            self._expect(number)
        self._receive(frames, keep_from=0)

    def reaches(self, frame: int, entry: int) -> bool:
        """Return whether going on reaches `frame` no later than starting again at `entry`."""
        if frame in self._held:
            return True
        packet = int(self._index.shown[frame])
        is_ahead = packet >= self.session.next_number or packet in self._due
        is_near = entry <= self.session.next_number
        return is_ahead and is_near and frame >= self._first_frame and not self._drained

    def decode(self, frame: int, request: FrameRequest) -> av.VideoFrame | None:
        """Return the frame, or `None` if the decoder never gives it.

        This also waits for every frame that it may be predicted from, so that their damage is
        known.
        """
        self._held = {number: held for number, held in self._held.items() if number >= frame}
        packet = int(self._index.shown[frame])
        while not self._drained and (
            self._latest < frame or any(earlier < packet for earlier in self._due)
        ):
            self._step(frame, request)
        return self._held.get(frame)

    def _step(self, target: int, request: FrameRequest) -> None:
        index, number = self._index, self.session.next_number
        # Checksums are of a pass that was never drained early.
        last = request.last_packet if index.checksums is None else None
        last = index.last_fed if last is None else last
        # Damage makes FFmpeg drop intact frames that are waiting, so drain those first.
        is_over = number > last or (index.damaged[number] and self._may_stop(number, target))
        if not is_over and index.packets.mark[number] == UNCHECKED:
            if not check_group(self.session.file, self.session.codec, index.packets, number):
                raise DamageFoundError
            index.disposable = index.packets.flagged(DISPOSABLE)
        packet = None if is_over else self.session.take(index.packets)
        if packet is None:
            self._drained = True
        else:
            frame = int(index.frame_of_packet[number])
            is_unwanted = frame < request.last_frame and frame not in request.wanted
            if index.disposable[number] and is_unwanted and not self.careful:
                return
            self._expect(number)
        try:
            self._receive(self.session.decode(packet), keep_from=target)
        except av.FFmpegError:
            if not self.careful:
                raise DamageFoundError from None
            begun = number - bool(packet is not None and index.packets.flags[number] & SECOND_FIELD)
            if begun in self._due:
                self._note_damage(begun)
        if self._drained:
            self._give_up_before(len(index.shown))

    def _may_stop(self, damaged: int, target: int) -> bool:
        """Return whether all after a damaged packet is lost, or reached from a later entry."""
        index = self._index
        is_refused = self.session.strict and index.checksums is None and len(index.entries) > 1
        return bool(is_refused and damaged > index.shown[target] and not index.disposable[damaged])

    def _expect(self, number: int) -> None:
        frame = int(self._index.frame_of_packet[number])
        if frame >= self._first_frame:
            self._due[number] = frame

    def _receive(self, frames: Iterable[av.VideoFrame], keep_from: int) -> None:
        for decoded in frames:
            frame = self._identify(decoded)
            if frame < self._first_frame or frame <= self._latest:
                continue
            packet = int(self._index.shown[frame])
            self._latest = frame
            self._due.pop(packet, None)
            self._give_up_before(frame)
            if decoded.is_corrupt:
                self._note_damage(packet)
            if frame >= keep_from:
                self._held[frame] = decoded

    def _identify(self, decoded: av.VideoFrame) -> int:
        shown, following = self._index.shown, self._latest + 1
        # A few codecs give several frames for one packet.
        if following < len(shown) and decoded.pts in (None, shown[following]):
            return following
        return NO_FRAME if decoded.pts is None else int(self._index.frame_of_packet[decoded.pts])

    def _give_up_before(self, frame: int) -> None:
        """Count the frames still due before `frame` as lost, since frames come out in order."""
        for packet in [packet for packet, due in self._due.items() if due < frame]:
            del self._due[packet]
            self._note_damage(packet)

    def _note_damage(self, packet: int) -> None:
        if not self.careful:
            raise DamageFoundError
        if self._index.checksums is None:
            self._index.damaged[packet] = True


# Indexing by decoding every frame, for streams whose headers do not tell enough
# ------------------------------------------------------------------------------


def checksum(pixels: NDArray[np.uint8]) -> int:
    return zlib.crc32(pixels.data)


def index_by_decoding(
    session: DecodeSession,
    packets: Packets,
    converter: FrameConverter,
    report: Callable[[float], None],
) -> FrameIndex | None:
    """Build the index by decoding every frame, and keep each frame's checksum.

    Return `None` if no frame decodes, or if several threads meet damage, which they cannot locate.
    """
    # Around a splice, holding frames back would output some that plain decoding drops.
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
    return FrameIndex(
        packets,
        shown=np.insert(shown, places, lost),
        entries=np.concatenate([[0], shown[keys]]),
        entry_frames=np.concatenate([[0], keys + places.searchsorted(keys, "right")]),
        disposable=np.zeros(len(packets), np.bool_),
        damaged=damaged,
        checksums=np.insert(checksums, places, 0),
    )


def _every_frame(
    session: DecodeSession, packets: Packets, damaged: NDArray[np.bool_]
) -> Iterator[av.VideoFrame | None]:
    """Yield every frame and fill in `damaged`. With several threads, yield `None` at an error."""
    for number in range(len(packets) + 1):
        is_packet = number < len(packets)
        try:
            yield from session.decode(session.take(packets) if is_packet else None)
        except av.FFmpegError:
            if session.threads > 1:
                yield None
            elif is_packet and not packets.flags[number] & NO_PICTURE:
                damaged[number] = True


def _lost_frames(packets: Packets, shown: Integers, damaged: NDArray[np.bool_]) -> Integers:
    """Return the packets whose frames were lost, in time order, if timestamps can place them."""
    pts = packets.pts
    if (pts == MISSING).any() or (np.diff(pts[shown]) <= 0).any():
        return np.zeros(0, np.int64)
    numbers = np.arange(len(packets))
    gave_frame = np.isin(numbers, shown)
    # A decoder may report an error only some packets after the one that caused it.
    groups = np.cumsum(packets.flagged(KEYFRAME))
    is_lost = (
        np.isin(groups, groups[damaged]) & ~gave_frame & ~packets.flagged(DISCARD | NO_PICTURE)
    )
    lost = np.flatnonzero(is_lost & (pts > pts[shown[0]]) & (pts < pts[shown[-1]]))
    return lost[np.argsort(pts[lost])]
