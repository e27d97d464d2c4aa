"""An open container and its decoder, which always know the number of their next packet."""

import ctypes
import os
import weakref
from bisect import bisect_left
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, suppress
from itertools import chain
from typing import Any

import av
import numpy as np
from av.codec.context import ThreadType
from av.format import Flags
from av.stream import Discard

from vidkit_builtins.decoders.pyav.container import (
    PIXEL_LIMIT,
    demux,
    has_format_flag,
    main_stream,
    open_container,
)
from vidkit_builtins.decoders.pyav.headers.base import ENTRY
from vidkit_builtins.decoders.pyav.packets import KEYFRAME, MISSING, Packets, mark_of
from vidkit_builtins.decoders.pyav.recipe import LIBVPX, Recipe
from vidkit_builtins.decoders.pyav.source import SourceFile, has_changed

# Reading past this many packets costs about as much as a seek.
_NEAR_PACKETS = 64
_MOST_DELAYED_FRAMES = 16
# A short clip's packets stay in memory after the scan, which spares reading them a second time.
_MOST_KEPT_BYTES, _MOST_KEPT_PACKETS = 4 * 2**20, 2_000
# These neither fail on damage nor mark it, unless asked to.
_HIDE_THEIR_ERRORS = {"mjpeg", "msmpeg4v2", "msmpeg4v3", "wmv1", "wmv2", "h263"}
_open_sessions: "weakref.WeakSet[Session]" = weakref.WeakSet()


class LostPlaceError(Exception):
    """After a seek, the demuxer gave other packets than it gives from the start."""


class Session:
    """It owns `file`. With a direct recipe it has no `container` and no `stream`."""

    def __init__(
        self,
        file: SourceFile,
        threads: int,
        recipe: Recipe | None = None,
        *,
        strict: bool,
        may_seek: bool = True,
    ) -> None:
        self.threads, self.strict, self.may_seek = threads, strict, may_seek
        self._closer = weakref.finalize(self, (resources := ExitStack()).close)
        # Another thread may still be decoding when the interpreter exits.
        self._closer.atexit = False
        self.file, self._recipe = resources.enter_context(file), recipe
        self._is_direct = bool(recipe and recipe.is_direct)
        if not self._is_direct:
            try:
                self.container = resources.enter_context(open_container(file))
                self.stream = main_stream(self.container, file.name)
            except BaseException:
                self.close()
                raise
            self._packets = demux(file, self.container, self.stream)
        self.codec = recipe.new_decoder() if recipe else self.stream.codec_context
        self.may_hold_back, self.is_rough = True, False
        self._holds_back = False
        self._stated_depth = self.codec.reorder_depth
        self._kept: list[av.Packet[Any]] = []
        resources.callback(self._kept.clear)
        self.next_number = 0
        #: The packet after the last one whose settings the decoder has; 0 if it is unused.
        self._settings_until = 0
        self._has_sought = False
        _open_sessions.add(self)

    def _configure_decoder(self, packets: Packets) -> None:
        codec, name = self.codec, self.codec.codec.canonical_name
        codec.thread_count, codec.thread_type = self.threads, ThreadType.AUTO
        codec.options = dict(PIXEL_LIMIT)
        if self.is_rough and name == "h264":
            codec.options["skip_loop_filter"] = "noref"
        # A frame that leaves before its own thread ends may lack its mark of damage. H.264 can
        # hold frames back; other codecs are made to fail, which calls for a careful pass.
        if name == "h264" and self.may_hold_back:
            # Told too small a depth, FFmpeg drops frames until it has learnt the real one.
            depth = max(self._stated_depth, packets.reorder_depth)
            self._holds_back = self.threads > 1
            held_back = self.threads if self._holds_back else 0
            codec.reorder_depth = min(depth + held_back, _MOST_DELAYED_FRAMES)
        elif self.threads > 1 or (self.strict and name in _HIDE_THEIR_ERRORS):
            codec.options["err_detect"] = "explode"

    def fresh(self, threads: int) -> "Session":
        return Session(SourceFile(self.file.entry), threads, strict=self.strict)

    @property
    def is_unused(self) -> bool:
        return self._settings_until == 0 and not self._has_sought

    def close(self) -> None:
        self._closer()

    def abandon(self) -> None:
        """Let go after a fork. Freeing the decoder would wait for threads that are not there."""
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

    def keeping(self, every_packet: Iterable["av.Packet[Any]"]) -> Iterator["av.Packet[Any]"]:
        """Pass on the stream's packets, and keep them for `take` if they are few enough."""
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
        """The next packet, with its number as its pts, so that frames tell where they came from."""
        recipe = self._recipe
        if recipe and recipe.decoder == LIBVPX and packets.flags[self.next_number] & ENTRY:
            self.codec = recipe.new_decoder()  # It refuses a damaged keyframe only as its first.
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
        if packet is None or (packet.size, mark_of(memoryview(packet))) != (
            size,
            packets.mark[number],
        ):
            raise LostPlaceError if self._has_sought else has_changed(self.file.name)
        return packet

    def decode(self, packet: "av.Packet[Any] | None") -> list[av.VideoFrame]:
        """Feed a packet, or `None` to get the frames that are still inside."""
        if packet is None:
            return (self._let_threads_end() if self._holds_back else []) + self.codec.decode(None)
        self._settings_until = self.next_number
        return self.codec.decode(packet)

    def _let_threads_end(self) -> list[av.VideoFrame]:
        """Give each thread an empty task, as draining lets frames out without waiting for it."""
        # Only while it skips frames does H.264 accept a packet that holds no picture.
        self.codec.skip_frame = "NONREF"
        try:
            return [
                frame for _ in range(self.threads) for frame in self.codec.decode(av.Packet(b"\0"))
            ]
        finally:
            self.codec.skip_frame = "DEFAULT"

    def enter(self, packets: Packets, entry: int) -> bool:
        """Get ready to decode from `entry`. False if that takes a new session."""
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
            if not any(self._seek(packets, mark) for mark in _landmarks(packets, number)):
                raise LostPlaceError
        elif ahead < 0:
            return False
        while self.next_number < number:
            self.take(packets)
        return True

    def _seek(self, packets: Packets, landmark: int) -> bool:
        """Seek, and believe it only on meeting that very packet."""
        self._has_sought = True
        position = int(packets.position[landmark])
        by_byte = has_format_flag(self.container, Flags.ts_discont | Flags.no_timestamps)
        targets = [packets.pts[landmark], packets.dts[landmark]]
        if by_byte:
            # The first packet after a seek by byte may be a fragment, so start a little early.
            before = packets.position[max(0, landmark - _NEAR_PACKETS) : landmark]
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
                if (packet.pos, packet.size) == (position, packets.size[landmark]):
                    self._packets, self.next_number = chain([packet], following), landmark
                    return True
                if (packet.pos or 0) > position:
                    break
        return False


def _landmarks(packets: Packets, number: int) -> Iterator[int]:
    """A few packets at or before `number` that their place in the file tells from all others."""
    tried = 0
    for mark in range(number, max(-1, number - _NEAR_PACKETS), -1):
        position = packets.position[mark]
        if position != MISSING and np.count_nonzero(packets.position == position) == 1:
            yield mark
            if (tried := tried + 1) == 3:
                return


def _abandon_all() -> None:
    for session in list(_open_sessions):
        session.abandon()
    _open_sessions.clear()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_abandon_all)
