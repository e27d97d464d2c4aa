"""An open demuxer and decoder that always know the number of their next packet."""

import ctypes
import os
import weakref
from bisect import bisect_left
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from itertools import chain
from typing import Any, Self

import av
import numpy as np
from av.codec.context import ThreadType
from av.format import Flags
from av.stream import Discard
from av.video.codeccontext import VideoCodecContext

from vidkit_builtins.decoders.pyav.bitstream import ENTRY_POINT
from vidkit_builtins.decoders.pyav.container import (
    PIXEL_LIMIT,
    SourceFile,
    changed_error,
    demux,
    has_format_flag,
    main_stream,
    open_container,
)
from vidkit_builtins.decoders.pyav.packets import KEYFRAME, MISSING, UNCHECKED, Packets, mark_of

#: Decoders that need nothing from the container but `CodecParameters`.
SELF_CONTAINED = {"h264", "hevc", "av1", "vp8", "vp9", "mpeg4"}
LIBVPX = "libvpx"
#: On damage, FFmpeg's own VP8 decoder shows whatever its memory held, and does not say so.
PREFERRED_DECODERS = {"vp8": LIBVPX}
_NUMBERS = (
    *("width", "height", "reorder_depth"),
    *("color_range", "color_primaries", "color_trc", "colorspace"),
)

# Reading past this many packets costs about as much as a seek.
_NEAR_PACKETS = 64
_MOST_DELAYED_FRAMES = 16
# A short clip's packets stay in memory after the scan, which spares reading them a second time.
_MOST_KEPT_BYTES, _MOST_KEPT_PACKETS = 4 * 2**20, 2_000
# These neither fail on damage nor mark it, unless asked to.
_HIDE_THEIR_ERRORS = {"mjpeg", "msmpeg4v2", "msmpeg4v3", "wmv1", "wmv2", "h263"}
_open_sessions: "weakref.WeakSet[DecodeSession]" = weakref.WeakSet()


@dataclass(frozen=True)
class CodecParameters:
    """What is needed to create a stream's decoder without opening its container."""

    decoder: str
    extradata_hex: str
    numbers: tuple[int, ...]
    #: Each packet is the file's bytes at its position, so that reading needs no demuxer either.
    is_direct: bool = False

    @classmethod
    def of(cls, unused: VideoCodecContext) -> Self:
        numbers = tuple(int(getattr(unused, name)) for name in _NUMBERS)
        return cls(
            PREFERRED_DECODERS.get(unused.name, unused.name),
            (unused.extradata or b"").hex(),
            numbers,
        )

    def new_decoder(self) -> VideoCodecContext:
        codec = av.CodecContext.create(self.decoder, "r")
        assert isinstance(codec, VideoCodecContext)
        codec.extradata = bytes.fromhex(self.extradata_hex) or None
        for name, number in zip(_NUMBERS, self.numbers, strict=True):
            setattr(codec, name, number)
        return codec


class SeekMismatchError(Exception):
    """After a seek, the demuxer gave other packets than it gives when read from the start."""


class DecodeSession:
    """Feeds a decoder with packets by number. It owns `file`, and closes it.

    With `parameters.is_direct`, packets are read straight from the file, and there is no
    `container` or `stream`.
    """

    def __init__(
        self,
        file: SourceFile,
        threads: int,
        parameters: CodecParameters | None = None,
        *,
        strict: bool,
        may_seek: bool = True,
    ) -> None:
        self.threads, self.strict, self.may_seek = threads, strict, may_seek
        self._closer = weakref.finalize(self, (resources := ExitStack()).close)
        # Another thread may still be decoding when the interpreter exits.
        self._closer.atexit = False
        self.file, self._parameters = resources.enter_context(file), parameters
        self._is_direct = bool(parameters and parameters.is_direct)
        if not self._is_direct:
            try:
                self.container = resources.enter_context(open_container(file))
                self.stream = main_stream(self.container, file.name)
            except BaseException:
                self.close()
                raise
            self._packets = demux(file, self.container, self.stream)
        self.codec = parameters.new_decoder() if parameters else self.stream.codec_context
        self.may_hold_back, self.skips_deblocking = True, False
        self._holds_back = False
        self._stated_depth = self.codec.reorder_depth
        self._kept: list[av.Packet[Any]] = []
        resources.callback(self._kept.clear)
        self.next_number = 0
        #: The packet after the last one whose parameter sets the decoder has; 0 if it is unused.
        self._settings_until = 0
        self._has_sought = False
        _open_sessions.add(self)

    def _configure_decoder(self, packets: Packets) -> None:
        codec, name = self.codec, self.codec.codec.canonical_name
        codec.thread_count, codec.thread_type = self.threads, ThreadType.AUTO
        codec.options = dict(PIXEL_LIMIT)
        if self.skips_deblocking and name == "h264":
            codec.options["skip_loop_filter"] = "noref"
        # A frame output before its own thread ends may lack its corrupt flag. H.264 can
        # hold frames back; other codecs are made to fail, which calls for a careful pass.
        if name == "h264" and self.may_hold_back:
            # Given too small a depth, FFmpeg drops frames until it has learnt the real one.
            depth = max(self._stated_depth, packets.reorder_depth)
            self._holds_back = self.threads > 1
            held_back = self.threads if self._holds_back else 0
            codec.reorder_depth = min(depth + held_back, _MOST_DELAYED_FRAMES)
        elif self.threads > 1 or (self.strict and name in _HIDE_THEIR_ERRORS):
            codec.options["err_detect"] = "explode"

    def fresh(self, threads: int) -> "DecodeSession":
        """Open the same source in a new session."""
        return DecodeSession(SourceFile(self.file.entry), threads, strict=self.strict)

    @property
    def is_unused(self) -> bool:
        return self._settings_until == 0 and not self._has_sought

    def close(self) -> None:
        self._closer()

    def abandon(self) -> None:
        """Give up the session in a forked child.

        It is leaked, because freeing the decoder would wait for threads that the child does not
        have.
        """
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(self))
        self._closer.detach()
        if self.file.is_local:  # a connection is still the parent's
            self.file.close()

    def is_short(self, packet_count: int) -> bool:
        return self.file.size <= _MOST_KEPT_BYTES and packet_count <= _MOST_KEPT_PACKETS

    def ignore_other_streams(self) -> None:
        for other in self.container.streams:
            if other is not self.stream:
                other.discard = Discard.all

    def keep_packets(self, every_packet: Iterable["av.Packet[Any]"]) -> Iterator["av.Packet[Any]"]:
        """Yield the packets, and keep them in memory for `take` if they are few enough."""
        rest = iter(every_packet)
        if self.file.size <= _MOST_KEPT_BYTES:
            kept, size = [], 0
            for packet in rest:
                yield packet
                kept.append(packet)
                size += packet.size
                if size > _MOST_KEPT_BYTES or len(kept) > _MOST_KEPT_PACKETS:
                    break
            else:
                self._kept += kept
        yield from rest

    def take(self, packets: Packets) -> "av.Packet[Any]":
        """Return the next packet, with its number as its pts, which identifies its frame."""
        parameters = self._parameters
        if (
            parameters
            and parameters.decoder == LIBVPX
            and packets.flags[self.next_number] & ENTRY_POINT
        ):
            self.codec = (
                parameters.new_decoder()
            )  # It refuses a damaged keyframe only as its first.
        if not self.codec.is_open:
            self._configure_decoder(packets)
        packet = self._kept[self.next_number] if self._kept else self._read_next(packets)
        packet.pts, packet.dts = self.next_number, None
        self.next_number += 1
        return packet

    def _read_next(self, packets: Packets) -> "av.Packet[Any]":
        number = self.next_number
        packet: av.Packet[Any] | None
        size = int(packets.size[number])
        if self._is_direct:
            # Unlike one made from bytes, this has the padding that decoders read into.
            data = self.file.bytes_at(int(packets.position[number]), size)
            (packet := av.Packet(len(data))).update(data)
            packet.is_keyframe = bool(packets.flags[number] & KEYFRAME)
        else:
            packet = next(self._packets, None)
        mark = packets.mark[number]
        if (
            packet is None
            or packet.size != size
            or mark not in (mark_of(memoryview(packet)), UNCHECKED)
        ):
            raise SeekMismatchError if self._has_sought else changed_error(self.file.name)
        return packet

    def decode(self, packet: "av.Packet[Any] | None") -> list[av.VideoFrame]:
        """Decode a packet, or drain the decoder if it is `None`."""
        if packet is None:
            return (self._let_threads_end() if self._holds_back else []) + self.codec.decode(None)
        self._settings_until = self.next_number
        return self.codec.decode(packet)

    def _let_threads_end(self) -> list[av.VideoFrame]:
        """Give each thread an empty packet, since draining does not wait for them to finish."""
        # Only while it skips frames does H.264 accept a packet that holds no picture.
        self.codec.skip_frame = "NONREF"
        try:
            return [
                frame for _ in range(self.threads) for frame in self.codec.decode(av.Packet(b"\0"))
            ]
        finally:
            self.codec.skip_frame = "DEFAULT"

    def prepare_for(self, packets: Packets, entry: int) -> bool:
        """Prepare to decode from the packet `entry`. Return False if that needs a new session."""
        changes = packets.settings.changes
        known, needed = bisect_left(changes, self._settings_until), bisect_left(changes, entry)
        if known > needed:
            return False
        carriers = [0] if entry and not self._settings_until else []
        if known < needed:
            carriers += packets.settings.needed_by.get(entry, [])
        for carrier in carriers:
            if not self._go_to(packets, carrier):
                return False
            with suppress(av.FFmpegError):
                self.decode(self.take(packets))
        self.codec.flush_buffers()
        return self._go_to(packets, entry)

    def _go_to(self, packets: Packets, number: int) -> bool:
        ahead = number - self.next_number
        if self._kept or self._is_direct:
            self.next_number = number
        elif self.may_seek and not 0 <= ahead <= _NEAR_PACKETS:
            if not any(self._seek(packets, each) for each in _seek_targets(packets, number)):
                raise SeekMismatchError
        elif ahead < 0:
            return False
        while self.next_number < number:
            self.take(packets)
        return True

    def _seek(self, packets: Packets, number: int) -> bool:
        """Seek to a packet. Return True only if the demuxer then gives that very packet."""
        self._has_sought = True
        position = int(packets.position[number])
        by_byte = has_format_flag(self.container, Flags.ts_discont | Flags.no_timestamps)
        targets = [packets.pts[number], packets.dts[number]]
        if by_byte:
            # The first packet after a seek by byte may be a fragment, so start a little early.
            before = packets.position[max(0, number - _NEAR_PACKETS) : number]
            targets = [before.max(initial=0), position]
        for target in targets:
            if target == MISSING:
                continue
            try:
                self.container.seek(
                    int(target), stream=self.stream, unsupported_byte_offset=by_byte
                )
            except (av.FFmpegError, OSError):
                self.file.check()
                continue
            following = demux(self.file, self.container, self.stream)
            for packet in following:
                if (packet.pos, packet.size) == (position, packets.size[number]):
                    self._packets, self.next_number = chain([packet], following), number
                    return True
                if (packet.pos or 0) > position:
                    break
        return False


def _seek_targets(packets: Packets, number: int) -> Iterator[int]:
    """Yield up to three packets at or before `number` whose byte position is unique."""
    tried = 0
    for candidate in range(number, max(-1, number - _NEAR_PACKETS), -1):
        position = packets.position[candidate]
        if position != MISSING and np.count_nonzero(packets.position == position) == 1:
            yield candidate
            if (tried := tried + 1) == 3:
                return


def _abandon_all() -> None:
    for session in list(_open_sessions):
        session.abandon()
    _open_sessions.clear()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_abandon_all)
