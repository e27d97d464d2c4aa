"""The `pyav` reader, which decides when to decode on, when to seek and when to start again."""

import copy
import os
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from itertools import islice, pairwise, takewhile
from queue import SimpleQueue
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

import vidkit
from vidkit.errors import DamagedFrameError, SourceError
from vidkit.support import usable_cores
from vidkit_builtins.decoders.pixels import IntensityWindow, Pixels
from vidkit_builtins.decoders.pyav import cache
from vidkit_builtins.decoders.pyav.container import SourceChangedError, SourceFile, changed_error
from vidkit_builtins.decoders.pyav.convert import PLAIN_RGB, FrameConverter, RenderOptions, Size
from vidkit_builtins.decoders.pyav.decoding import (
    DamageFoundError,
    ForwardPass,
    FrameRequest,
    checksum,
)
from vidkit_builtins.decoders.pyav.index import FrameIndex
from vidkit_builtins.decoders.pyav.opening import open_video
from vidkit_builtins.decoders.pyav.session import DecodeSession, SeekMismatchError
from vidkit_builtins.decoders.pyav.sound import FrameStamps, SoundReader

_Served = Iterator[tuple[int, Pixels | None]]

# After this many keyframes have given other pixels than decoding from the start, use none.
_MOST_FALSE_ENTRIES = 4
# Downscaled by this factor, a frame shows no block edges, so deblocking can be skipped.
_NO_DEBLOCKING_REDUCTION = 3

T = TypeVar("T")
_Server = Callable[[Sequence[int]], Iterator[T]]

# Work is counted in frames to decode, and a keyframe takes as long as several.
_KEYFRAME_WORK, _LEAST_WORK = 8, 32
_MOST_WAITING_BYTES = 160 * 2**20
# Decoding this far ahead evens out a consumer that is only sometimes slower.
_AHEAD_BYTES, _MOST_AHEAD = 48 * 2**20, 8


class PyAVReader(vidkit.Reader):
    """Reads frames by index. It can be shared by threads, pickled, and used after a fork."""

    def __init__(
        self,
        entry: vidkit.Entry,
        threads: int,
        progress: Callable[[int, int], None],
        *,
        scan: bool,
        keep_concealed: bool,
        tone_map: bool,
        crop: bool,
        window: IntensityWindow,
    ) -> None:
        self._entry, self._threads, self._keep_concealed = entry, threads, keep_concealed
        file = SourceFile(entry)
        self._is_local = file.is_local
        self._progress: Callable[[int, int], None] | None = progress
        try:
            self._size, self._fingerprint = file.size, file.fingerprint(file.size)
            self._cache_path = cache.path_for(file, (self._fingerprint, not keep_concealed))
            found, forward = self._open(file, lazy=entry.place.is_remote and not scan)
        except BaseException:
            file.close()
            raise
        self._rendering = RenderOptions(
            tone_map=tone_map, window=window, crop=found.info.crop if crop else None
        )
        self._use(found)
        self._may_seek, self._is_misnumbered = True, False
        # Positions in `entries`: those that need a careful pass, and those that gave wrong pixels.
        self._needs_care: set[int] = set()
        self._false_entries: set[int] = set()
        self._reset()
        self._forward = forward

    def _open(
        self, file: SourceFile, *, lazy: bool
    ) -> tuple[cache.IndexedVideo, ForwardPass | None]:
        strict = not self._keep_concealed
        found = cache.load(self._cache_path) if self._cache_path else None
        if found and (lazy or not found.index.packets.has_unchecked):
            session = DecodeSession(file, self._threads, found.parameters, strict=strict)
            return found, ForwardPass(session, found.index, 0, careful=False)
        opened = open_video(
            file, self._threads, self._progress or (lambda *_: None), strict=strict, lazy=lazy
        )
        # A file that changes meanwhile gets another version, so nobody will load this.
        if self._cache_path and opened.is_worth_saving:
            cache.save(self._cache_path, opened.indexed)
        return opened.indexed, opened.forward

    def _use(self, found: cache.IndexedVideo) -> None:
        self.info, self._index = self._rendering.describe(found.info), found.index
        self._geometry, self._parameters = found.geometry, found.parameters
        self._is_scanned = not found.index.packets.has_unchecked
        if self._is_scanned:
            self._progress = None

    def _scan(self) -> None:
        """Replace an index from the container's tables by a scan's, if no frame moves."""
        with self._reopened() as file:
            found, forward = self._open(file, lazy=False)
            if forward:
                forward.session.close()
        self._is_misnumbered = not (
            np.array_equal(found.index.shown, self._index.shown)
            and np.array_equal(found.info.seconds, self.info.seconds)
        )
        if not self._is_misnumbered:
            self._use(found)

    def _reopened(self) -> SourceFile:
        file = SourceFile(self._entry)
        if file.fingerprint(self._size) != self._fingerprint:
            file.close()
            raise changed_error(file.name)
        return file

    def _reset(self) -> None:
        self._process, self._lock = os.getpid(), threading.Lock()
        self._converter = FrameConverter(self._entry.name, self._geometry)
        self._forward = None
        self._sound: SoundReader | None = None

    def __getstate__(self) -> dict[str, Any]:
        live = ("_lock", "_converter", "_forward", "_sound")
        return {k: v for k, v in vars(self).items() if k not in live} | {"_progress": None}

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
                track = SoundReader(self._entry, version, frames, self.info.duration_seconds)
            sound = track.read(start_seconds, end_seconds, rate, channels)
            self._sound = track
            return sound

    def read(self, indices: Sequence[int]) -> Pixels:
        return self._read(indices, self._rendering)

    def read_stored(self, indices: Sequence[int]) -> NDArray[Any]:
        return self._read(indices, replace(self._rendering, as_stored=True))

    def _read(self, indices: Sequence[int], rendering: RenderOptions) -> NDArray[Any]:
        frames = np.empty((0, self.info.height, self.info.width, 3), np.uint8)
        for place, (index, pixels) in enumerate(self._serve(indices, rendering)):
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
        served = self._serve(indices, self._rendering)
        return ((index, pixels) for index, pixels in served if pixels is not None)

    def stream_reduced(self, indices: Sequence[int], size: Size) -> Iterator[tuple[int, Pixels]]:
        rendering, threads = self._rendering, min(self._threads, usable_cores())
        # Checksums are of whole frames.
        if self._index.checksums is None and not (rendering.crop or rendering.window):
            rendering = replace(rendering, min_size=size)
        width, height = self._converter.size(rendering.min_size)
        rendering = replace(
            rendering, skips_deblocking=_NO_DEBLOCKING_REDUCTION * width <= self._geometry.width
        )
        # A concealed frame may be patched from frames before its keyframe.
        may_split = self._is_local and threads > 1 and not self._keep_concealed
        frame_bytes = 3 * width * height
        if may_split and (parts := _independent_parts(self._index, indices, frame_bytes, threads)):
            served = self._serve_in_parallel(parts, rendering, threads, frame_bytes)
        else:
            served = self._serve(indices, rendering)
        return ((index, pixels) for index, pixels in served if pixels is not None)

    def _serve_in_parallel(
        self, parts: list[Sequence[int]], rendering: RenderOptions, threads: int, frame_bytes: int
    ) -> _Served:
        with ExitStack() as stack:
            copies = [stack.enter_context(copy.copy(self)) for _ in range(threads)]
            for reader in copies:
                reader._threads = 1
            servers = [
                partial(reader._serve, rendering=rendering, may_go_on=False) for reader in copies
            ]
            yield from _in_parallel(servers, parts, frame_bytes)

    def _serve(
        self, indices: Sequence[int], rendering: RenderOptions, *, may_go_on: bool = True
    ) -> _Served:
        """Yield each index with its pixels, or with `None` if the frame is lost.

        With `may_go_on`, the decoder is left ready for a request that continues this one.
        """
        for run, request in self._runs(indices, may_go_on=may_go_on):
            for index in run:
                # Held for one frame only, so that requests may interleave.
                with self._own_lock():
                    pixels = self._pixels(index, request, rendering)
                yield index, pixels

    def _runs(
        self, indices: Sequence[int], *, may_go_on: bool
    ) -> Iterator[tuple[Sequence[int], FrameRequest]]:
        """Split a request wherever a seek saves decoding."""
        if not len(indices):
            return
        index, frames = self._index, np.asarray(indices)
        wanted = indices if isinstance(indices, range) else set(indices)
        last_packets = np.maximum.accumulate(index.shown[frames])
        entries = index.entries[index.entry_place(frames)]
        ends = [*np.flatnonzero(entries[1:] > last_packets[:-1] + 1) + 1, len(frames)]
        # Draining the decoder is the quickest way to end, but then it cannot go on.
        may_go_on &= bool(len(frames) == 1 or frames[-1] == frames[-2] + 1)
        for start, end in zip([0, *ends], ends, strict=False):
            stays_open = end == len(frames) and may_go_on
            last_packet = None if stays_open else index.last_packet(int(last_packets[end - 1]))
            yield indices[start:end], FrameRequest(wanted, indices[-1], last_packet)

    def _own_lock(self) -> threading.Lock:
        """Return the lock, after dropping any state that was inherited through a fork."""
        if self._process != os.getpid():
            self._reset()
        return self._lock

    def _pixels(self, frame: int, request: FrameRequest, rendering: RenderOptions) -> Pixels | None:
        """Decode and render one frame, or return `None` if it is lost.

        After a wrong seek, damage or a wrong checksum, it tries again in a safer way.
        """
        if self._is_misnumbered:
            raise SourceError(
                f"{self._entry.name} holds other frames than its tables list, so the numbers and "
                "times taken from them are wrong. Open it again with the decoder option scan=True."
            ) from None
        index = self._index
        place = int(index.entry_place(frame))
        while not self._is_refused(frame):
            careful = place in self._needs_care
            start = self._start_place(place, careful=careful)
            is_rough = rendering.skips_deblocking and index.checksums is None
            try:
                forward = self._pass_to(frame, start, careful=careful, skips_deblocking=is_rough)
                decoded = forward.decode(frame, request)
            except BaseException as error:
                self._end_pass()
                if isinstance(error, SeekMismatchError):
                    self._may_seek = False
                elif isinstance(error, DamageFoundError) and not self._is_scanned:
                    self._scan()
                    return self._pixels(frame, request, rendering)
                elif isinstance(error, DamageFoundError):
                    self._needs_care.add(place)
                else:
                    if isinstance(error, SourceChangedError) and self._cache_path:
                        cache.forget(self._cache_path)
                    raise
                continue
            if self._is_refused(frame):
                break
            pixels = None if decoded is None else rendering.render(self._converter, decoded)
            if index.checksums is None or index.is_corrupt(frame):
                return pixels
            plain = (
                pixels
                if rendering == PLAIN_RGB or not decoded
                else PLAIN_RGB.render(self._converter, decoded)
            )
            if plain is not None and checksum(plain) == index.checksums[frame]:
                return pixels
            if forward.is_from_start:
                break
            self._false_entries.add(start)
            self._end_pass()
        return None

    def _is_refused(self, frame: int) -> bool:
        return not self._keep_concealed and self._index.is_corrupt(frame)

    def _start_place(self, place: int, *, careful: bool) -> int:
        """Return the position in `entries` to start decoding at: `place`, or an earlier one."""
        if len(self._false_entries) >= _MOST_FALSE_ENTRIES:
            return 0
        # Starting one entry early rules out the seek as the cause of the trouble.
        entries = self._index.entries
        if careful and place and not self._index.damaged[entries[place - 1] : entries[place]].any():
            place -= 1
        while place in self._false_entries:
            place -= 1
        return max(place, 0)

    def _pass_to(
        self, frame: int, start: int, *, careful: bool, skips_deblocking: bool
    ) -> ForwardPass:
        """Return a pass that will reach `frame`, reusing the current one or its session."""
        index, forward = self._index, self._forward
        entry, first_frame = int(index.entries[start]), int(index.entry_frames[start])
        if forward and (forward.careful, forward.session.skips_deblocking) == (
            careful,
            skips_deblocking,
        ):
            if forward.reaches(frame, entry):
                return forward
            # A stream indexed by decoding is only sure to repeat itself in a new session.
            # So is one that has met damage.
            may_reuse = (entry or index.checksums is None) and not careful
            if may_reuse and forward.session.prepare_for(index.packets, entry):
                self._forward = ForwardPass(forward.session, index, first_frame, careful=careful)
                return self._forward
        self._end_pass()
        file = self._reopened()
        threads, strict = 1 if careful else self._threads, not self._keep_concealed
        session = DecodeSession(
            file, threads, self._parameters, strict=strict, may_seek=self._may_seek
        )
        session.skips_deblocking = skips_deblocking
        session.prepare_for(index.packets, entry)
        self._forward = ForwardPass(session, index, first_frame, careful=careful)
        return self._forward

    def _end_pass(self) -> None:
        if self._forward:
            self._forward.session.close()
        self._forward = None


# Decoding several groups of pictures in parallel
# -----------------------------------------------


def _independent_parts(
    index: FrameIndex, indices: Sequence[int], frame_bytes: int, threads: int
) -> list[Sequence[int]]:
    """Split a request at entry points, or return no parts if parallel decoding would not pay.

    FFmpeg's frame threads wait for each other, and take keyframes one at a time. Separate decoders
    do neither, but their frames must be buffered until their turn, so they suit only small or few
    frames.
    """
    if index.checksums is not None or not len(indices):
        return []
    frames = np.asarray(indices)
    places = index.entry_place(frames)
    lasts = np.flatnonzero(np.diff(places, append=len(index.entries)))
    work = np.cumsum(frames[lasts] - index.entry_frames[places[lasts]] + _KEYFRAME_WORK)
    ends = lasts[np.diff(work // _LEAST_WORK, prepend=0) > 0] + 1
    cuts = sorted({0, *ends.tolist(), len(frames)})
    waiting_bytes = (threads + 1) * int(np.diff(cuts).max()) * frame_bytes
    if len(cuts) <= 2 * threads or waiting_bytes > _MOST_WAITING_BYTES:
        return []
    return [indices[start:stop] for start, stop in pairwise(cuts)]


def _in_parallel(
    servers: Sequence[_Server[T]], parts: Sequence[Sequence[int]], frame_bytes: int
) -> Iterator[T]:
    """Give each part to whichever server is idle, and yield the results in order."""
    idle: SimpleQueue[_Server[T]] = SimpleQueue()
    for server in servers:
        idle.put(server)
    is_wanted = True

    def serve(part: Sequence[int]) -> deque[T]:
        server = idle.get()
        try:
            return deque(takewhile(lambda _: is_wanted, server(part)))
        finally:
            idle.put(server)

    ahead = min(_AHEAD_BYTES // (frame_bytes * max(map(len, parts))), _MOST_AHEAD)
    threads = ThreadPoolExecutor(len(servers), "vidkit-parts")
    try:
        requests = (threads.submit(serve, part) for part in parts)
        coming = deque(islice(requests, max(ahead, len(servers))))
        while coming:
            coming.extend(islice(requests, 1))
            served = coming.popleft().result()
            while served:
                yield served.popleft()
    finally:
        is_wanted = False
        threads.shutdown(cancel_futures=True)
