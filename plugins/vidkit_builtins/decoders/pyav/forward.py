"""One forward pass of the decoder, from an entry, that accounts for every frame."""

from collections.abc import Container, Iterable
from dataclasses import dataclass

import av

from vidkit_builtins.decoders.pyav.headers.base import SECOND_FIELD
from vidkit_builtins.decoders.pyav.index import NO_FRAME, Index
from vidkit_builtins.decoders.pyav.session import Session


class TroubleError(Exception):
    """A quick pass met damage. Only a careful one can tell which packet it is in."""


@dataclass(frozen=True)
class Request:
    """What a pass may assume while it works towards one frame."""

    wanted: Container[int]
    #: Frames after this one are kept, as the next request may well begin with them.
    last_frame: int
    #: Nothing after this packet is of use before the next seek, if that is known.
    last_packet: int | None


class ForwardPass:
    """A careful pass has one thread and skips nothing, and marks damage in the index."""

    def __init__(self, session: Session, index: Index, first_frame: int, *, careful: bool) -> None:
        self.session, self.careful = session, careful
        self.is_from_start = session.is_unused and session.next_number == 0
        self._index, self._first_frame = index, first_frame
        self._held: dict[int, av.VideoFrame] = {}
        #: The frame that is due from each packet inside the decoder.
        self._due: dict[int, int] = {}
        self._latest = NO_FRAME
        self._drained = False

    def adopt(self, frames: Iterable[av.VideoFrame]) -> None:
        """Go on from a session that has decoded from the start and gave these frames."""
        for number in range(self.session.next_number):
            self._expect(number)
        self._receive(frames, keep_from=0)

    def reaches(self, frame: int, entry: int) -> bool:
        """Whether `frame` is still ahead, and no further than starting anew at `entry`."""
        if frame in self._held:
            return True
        packet = int(self._index.shown[frame])
        is_ahead = packet >= self.session.next_number or packet in self._due
        is_near = entry <= self.session.next_number
        return is_ahead and is_near and frame >= self._first_frame and not self._drained

    def decode(self, frame: int, request: Request) -> av.VideoFrame | None:
        """The frame, once all it may be predicted from are out too; `None` if it never comes."""
        self._held = {number: held for number, held in self._held.items() if number >= frame}
        packet = int(self._index.shown[frame])
        while not self._drained and (
            self._latest < frame or any(earlier < packet for earlier in self._due)
        ):
            self._step(frame, request)
        return self._held.get(frame)

    def _step(self, target: int, request: Request) -> None:
        index, number = self._index, self.session.next_number
        last = index.last_fed if request.last_packet is None else request.last_packet
        # Damage makes FFmpeg drop sound frames that are waiting, so those are let out first.
        is_over = number > last or (index.damaged[number] and self._may_stop(number, target))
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
                raise TroubleError from None
            begun = number - bool(packet is not None and index.packets.flags[number] & SECOND_FIELD)
            if begun in self._due:
                self._note_damage(begun)
        if self._drained:
            self._give_up_before(len(index.shown))

    def _may_stop(self, damaged: int, target: int) -> bool:
        """Whether all that follows a damaged packet is lost, or reached from another entry."""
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
        """Frames come out in order, so those still due before this one are lost."""
        for packet in [packet for packet, due in self._due.items() if due < frame]:
            del self._due[packet]
            self._note_damage(packet)

    def _note_damage(self, packet: int) -> None:
        if not self.careful:
            raise TroubleError
        if self._index.checksums is None:
            self._index.damaged[packet] = True
