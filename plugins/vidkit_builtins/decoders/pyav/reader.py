"""Serving requests for frames: when to go on, when to seek, and when to start over."""

import copy
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

import vidkit
from vidkit.errors import DamagedFrameError
from vidkit.support import usable_cores
from vidkit_builtins.decoders.pyav import cache, saved
from vidkit_builtins.decoders.pyav.convert import Converter, Size
from vidkit_builtins.decoders.pyav.forward import ForwardPass, Request, TroubleError
from vidkit_builtins.decoders.pyav.look import PLAIN, Look
from vidkit_builtins.decoders.pyav.opening import open_video
from vidkit_builtins.decoders.pyav.parts import parts_of, side_by_side
from vidkit_builtins.decoders.pyav.session import LostPlaceError, Session
from vidkit_builtins.decoders.pyav.sound.spans import FrameStamps
from vidkit_builtins.decoders.pyav.sound.track import SoundTrack
from vidkit_builtins.decoders.pyav.source import ChangedError, SourceFile, has_changed
from vidkit_builtins.decoders.pyav.survey import checksum

Pixels = NDArray[np.uint8]
Served = Iterator[tuple[int, Pixels | None]]

# After this many keyframes have given other pixels than the start gives, none is trusted.
_MOST_FALSE_ENTRIES = 4
# Reduced this many times, a frame shows nothing of the edges of its blocks.
_ROUGH_REDUCTION = 3


class PyAVReader(vidkit.Reader):
    def __init__(
        self,
        entry: vidkit.Entry,
        threads: int,
        progress: Callable[[int, int], None],
        *,
        keep_concealed: bool,
        **look: Any,
    ) -> None:
        self._entry, self._threads, self._keep_concealed = entry, threads, keep_concealed
        file = SourceFile(entry)
        self._is_local = file.is_local
        try:
            found, forward = self._open(file, progress)
            self._look = Look.of(found.info, **look)
        except BaseException:
            file.close()
            raise
        self.info, self._index = self._look.describe(found.info), found.index
        self._layout, self._recipe = found.layout, found.recipe
        self._may_seek = True
        # Places in the index's entries.
        self._troubled: set[int] = set()
        self._false_entries: set[int] = set()
        self._reset()
        self._forward = forward

    def _open(
        self, file: SourceFile, progress: Callable[[int, int], None]
    ) -> tuple[saved.Findings, ForwardPass | None]:
        strict = not self._keep_concealed
        self._size, self._fingerprint = file.size, file.fingerprint(file.size)
        self._saved_at = saved.place_of(file, (self._fingerprint, strict))
        if self._saved_at and (found := saved.load(self._saved_at)):
            session = Session(file, self._threads, found.recipe, strict=strict)
            return found, ForwardPass(session, found.index, 0, careful=False)
        opened = open_video(file, self._threads, progress, strict=strict)
        # A file that changes meanwhile gets another version, so nobody will load this.
        if self._saved_at and opened.is_worth_saving:
            saved.save(self._saved_at, opened.findings)
        return opened.findings, opened.forward

    def _reset(self) -> None:
        self._process, self._lock = os.getpid(), threading.Lock()
        self._converter = Converter(self._entry.name, self._layout)
        self._forward = None
        self._sound: SoundTrack | None = None

    def __getstate__(self) -> dict[str, Any]:
        live = ("_lock", "_converter", "_forward", "_sound")
        return {k: v for k, v in vars(self).items() if k not in live}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._reset()

    def close(self) -> None:
        with self._own_lock():
            self._end_pass()
            self._sound = None  # which closes it

    def sound(
        self, start_seconds: float, end_seconds: float, rate: int | None, channels: int | None
    ) -> vidkit.Sound:
        with self._own_lock():
            # A track that fails is dropped, whatever state that left it in.
            track, self._sound = self._sound, None
            if track is None:
                frames = FrameStamps.of(self._index, self.info)
                version = self._size, self._fingerprint
                track = SoundTrack(self._entry, version, frames, self.info.duration_seconds)
            sound = track.read(start_seconds, end_seconds, rate, channels)
            self._sound = track
            return sound

    def read(self, indices: Sequence[int]) -> Pixels:
        return self._read(indices, self._look)

    def read_stored(self, indices: Sequence[int]) -> NDArray[Any]:
        return self._read(indices, replace(self._look, as_stored=True))

    def _read(self, indices: Sequence[int], look: Look) -> NDArray[Any]:
        frames = np.empty((0, self.info.height, self.info.width, 3), np.uint8)
        for place, (index, pixels) in enumerate(self._serve(indices, look)):
            if pixels is None:
                raise DamagedFrameError(
                    f"Frame {index} of {self._entry.name} is lost to damage. video.chunks() skips "
                    "such frames, and the decoder's keep_concealed option gives FFmpeg's guess "
                    "where it has one."
                )
            if len(indices) == 1:
                return pixels[None]
            if not place:
                frames = np.empty((len(indices), *pixels.shape), pixels.dtype)
            frames[place] = pixels
        return frames

    def stream(self, indices: Sequence[int]) -> Iterator[tuple[int, Pixels]]:
        served = self._serve(indices, self._look)
        return ((index, pixels) for index, pixels in served if pixels is not None)

    def stream_reduced(self, indices: Sequence[int], size: Size) -> Iterator[tuple[int, Pixels]]:
        look, threads = self._look, min(self._threads, usable_cores())
        # Checksums are of whole frames.
        if self._index.checksums is None and not (look.crop or look.window):
            look = replace(look, min_size=size)
        width, height = self._converter.size(look.min_size)
        look = replace(look, is_rough=_ROUGH_REDUCTION * width <= self._layout.width)
        # A guess may come from the frames before a keyframe.
        may_part = self._is_local and threads > 1 and not self._keep_concealed
        frame_bytes = 3 * width * height
        if may_part and (parts := parts_of(self._index, indices, frame_bytes, threads)):
            served = self._serve_apart(parts, look, threads, frame_bytes)
        else:
            served = self._serve(indices, look)
        return ((index, pixels) for index, pixels in served if pixels is not None)

    def _serve_apart(
        self, parts: list[Sequence[int]], look: Look, threads: int, frame_bytes: int
    ) -> Served:
        with ExitStack() as stack:
            twins = [stack.enter_context(copy.copy(self)) for _ in range(threads)]
            for twin in twins:
                twin._threads = 1
            servers = [partial(twin._serve, look=look, may_go_on=False) for twin in twins]
            yield from side_by_side(servers, parts, frame_bytes)

    def _serve(self, indices: Sequence[int], look: Look, *, may_go_on: bool = True) -> Served:
        for run, request in self._runs(indices, may_go_on=may_go_on):
            for index in run:
                # Held for one frame only, so that requests may interleave.
                with self._own_lock():
                    pixels = self._pixels(index, request, look)
                yield index, pixels

    def _runs(
        self, indices: Sequence[int], *, may_go_on: bool
    ) -> Iterator[tuple[Sequence[int], Request]]:
        """Split a request where a seek saves decoding."""
        if not len(indices):
            return
        index, frames = self._index, np.asarray(indices)
        wanted = indices if isinstance(indices, range) else set(indices)
        last_packets = np.maximum.accumulate(index.shown[frames])
        entries = index.entries[index.entry_place(frames)]
        ends = [*np.flatnonzero(entries[1:] > last_packets[:-1] + 1) + 1, len(frames)]
        # Emptying the decoder is the quickest way to end, but then it cannot go on.
        may_go_on &= bool(len(frames) == 1 or frames[-1] == frames[-2] + 1)
        for start, end in zip([0, *ends], ends, strict=False):
            stays_open = index.checksums is not None or (end == len(frames) and may_go_on)
            last_packet = None if stays_open else index.last_packet(int(last_packets[end - 1]))
            yield indices[start:end], Request(wanted, indices[-1], last_packet)

    def _own_lock(self) -> threading.Lock:
        if self._process != os.getpid():
            self._reset()
        return self._lock

    def _pixels(self, frame: int, request: Request, look: Look) -> Pixels | None:
        index = self._index
        place = int(index.entry_place(frame))
        while not self._is_refused(frame):
            careful = place in self._troubled
            start = self._start_place(place, careful=careful)
            try:
                forward = self._pass_to(frame, start, careful=careful, rough=look.is_rough)
                decoded = forward.decode(frame, request)
            except BaseException as error:
                self._end_pass()
                if isinstance(error, LostPlaceError):
                    self._may_seek = False
                elif isinstance(error, TroubleError):
                    self._troubled.add(place)
                else:
                    if isinstance(error, ChangedError) and self._saved_at:
                        cache.forget(self._saved_at)
                    raise
                continue
            if self._is_refused(frame):
                break
            pixels = None if decoded is None else look.render(self._converter, decoded)
            if index.checksums is None or index.is_spoilt(frame):
                return pixels
            plain = (
                pixels if look == PLAIN or not decoded else PLAIN.render(self._converter, decoded)
            )
            if plain is not None and checksum(plain) == index.checksums[frame]:
                return pixels
            if forward.is_from_start:
                break
            self._false_entries.add(start)
            self._end_pass()
        return None

    def _is_refused(self, frame: int) -> bool:
        return not self._keep_concealed and self._index.is_spoilt(frame)

    def _start_place(self, place: int, *, careful: bool) -> int:
        if len(self._false_entries) >= _MOST_FALSE_ENTRIES:
            return 0
        # Starting one entry early rules out the seek as the cause of the trouble.
        entries = self._index.entries
        if careful and place and not self._index.damaged[entries[place - 1] : entries[place]].any():
            place -= 1
        while place in self._false_entries:
            place -= 1
        return max(place, 0)

    def _pass_to(self, frame: int, start: int, *, careful: bool, rough: bool) -> ForwardPass:
        index, forward = self._index, self._forward
        entry, first_frame = int(index.entries[start]), int(index.entry_frames[start])
        if forward and (forward.careful, forward.session.is_rough) == (careful, rough):
            if forward.reaches(frame, entry):
                return forward
            # A surveyed stream is only sure to repeat itself from the start of a new session.
            # Nor is a decoder that has met damage.
            may_reuse = (entry or index.checksums is None) and not careful
            if may_reuse and forward.session.enter(index.packets, entry):
                self._forward = ForwardPass(forward.session, index, first_frame, careful=careful)
                return self._forward
        self._end_pass()
        file = SourceFile(self._entry)
        if file.fingerprint(self._size) != self._fingerprint:
            file.close()
            raise has_changed(file.name)
        threads, strict = 1 if careful else self._threads, not self._keep_concealed
        session = Session(file, threads, self._recipe, strict=strict, may_seek=self._may_seek)
        session.is_rough = rough
        session.enter(index.packets, entry)
        self._forward = ForwardPass(session, index, first_frame, careful=careful)
        return self._forward

    def _end_pass(self) -> None:
        if self._forward:
            self._forward.session.close()
        self._forward = None
