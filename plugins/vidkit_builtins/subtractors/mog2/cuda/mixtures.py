"""Mixtures in a GPU's memory, and the launches and transfers that update them."""

import weakref
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import cupy
import cupyx
import numpy as np
from numpy.typing import NDArray

from vidkit.errors import OptionError, UnavailableError
from vidkit_builtins.subtractors.mog2.cuda.callers import HostCaller, caller_of, transfer_streams
from vidkit_builtins.subtractors.mog2.cuda.source import MOST_FRAMES, OPTIONS, source
from vidkit_builtins.subtractors.mog2.mixtures import Layout, Mixtures, Rules, Steps, Table

BLOCK = 128
#: Frames from the host go in pieces of about this size, one in transit while another is at work.
PIECE_BYTES = 2**25

_STEPS = np.dtype([("of", np.float32, (MOST_FRAMES, 2))])


@cache
def _kernel(name: str, channels: int, modes: int, dtype: np.dtype[Any]) -> Any:
    return cupy.RawKernel(source(channels, modes, dtype), name, options=OPTIONS)


class CudaMixtures(Mixtures):
    def __init__(self, layout: Layout, modes: int, frames: Any) -> None:
        """Make them on the GPU of `frames`, or on the current one."""
        self.layout, self.modes = layout, modes
        self._caller = caller_of(frames, None)
        self._gpu = self._caller.gpu
        with cupy.cuda.Device(self._gpu):
            self._last_use = cupy.cuda.Event(disable_timing=True)
        with self._on(self._caller.stream()), self._turn():
            self._table = cupy.zeros((layout.rows(modes), layout.pixels), np.float32)
        # The pool would hand the table out again while another stream still works on it.
        weakref.finalize(self, self._last_use.synchronize).atexit = False

    def __deepcopy__(self, memo: object) -> "CudaMixtures":
        """A copy has its own table and event, and waits for the work that is under way."""
        with cupy.cuda.Device(self._gpu):
            copy = CudaMixtures(self.layout, self.modes, None)
        copy._caller = self._caller
        with self._on(self._caller.stream()), self._turn(), copy._turn():
            copy._table[...] = self._table
        return copy

    def update(self, frames: Any, steps: Steps, rules: Rules, threads: int) -> Any:
        caller = caller_of(frames, self._gpu)
        if caller.gpu != self._gpu:
            raise OptionError(
                f"The frames are on GPU {caller.gpu}, but the model is on GPU {self._gpu}. "
                "Move them, or start a model for each GPU."
            )
        self._caller = caller
        if isinstance(caller, HostCaller):
            return self._update_from_host(frames, steps, rules)
        with self._on(caller.stream()):
            masks = caller.empty(tuple(frames.shape[:3]), np.dtype(np.uint8))
            if len(frames):
                contiguous = cupy.ascontiguousarray(cupy.asarray(frames))
                self._learn(contiguous, steps, rules, cupy.asarray(masks))
        return masks

    def background(self, rules: Rules) -> Any:
        layout, caller = self.layout, self._caller
        with self._on(caller.stream()):
            image = caller.empty((layout.height, layout.width, layout.channels), layout.dtype)
            self._launch("background", rules, cupy.asarray(image))
            return caller.deliver(image)

    def read(self, pixels: NDArray[np.intp]) -> Table:
        with self._on(transfer_streams(self._gpu)[0]), self._turn():
            table: Table = self._table[:, cupy.asarray(pixels, blocking=True)].get()
        return table

    def write(self, pixels: NDArray[np.intp], table: Table) -> None:
        with self._on(transfer_streams(self._gpu)[0]), self._turn():
            places = cupy.asarray(pixels, blocking=True)
            self._table[:, places] = cupy.asarray(table, blocking=True)

    def _update_from_host(self, frames: NDArray[Any], steps: Steps, rules: Rules) -> Any:
        masks = np.empty(frames.shape[:3], np.uint8)
        length = max(1, PIECE_BYTES // max(1, frames[:1].nbytes))
        streams = transfer_streams(self._gpu)
        # Pinned buffers are held here until their copies end, or the pool would use them again.
        under_way: deque[tuple[Any, slice, NDArray[Any], NDArray[np.uint8]]] = deque()

        def collect() -> None:
            stream, piece, _, received = under_way[0]
            stream.synchronize()
            masks[piece] = received
            under_way.popleft()

        try:
            for number, start in enumerate(range(0, len(frames), length)):
                if len(under_way) == len(streams):
                    collect()
                piece, stream = slice(start, start + length), streams[number % len(streams)]
                with self._on(stream):
                    sent = cupyx.empty_pinned(frames[piece].shape, frames.dtype)
                    received = cupyx.empty_pinned(masks[piece].shape, np.uint8)
                    under_way.append((stream, piece, sent, received))
                    sent[...] = frames[piece]
                    there = cupy.empty(sent.shape, sent.dtype)
                    there.set(sent, stream=stream)
                    result = cupy.empty(received.shape, np.uint8)
                    self._learn(there, steps[piece], rules, result)
                    result.get(stream=stream, out=received, blocking=False)
        finally:
            while under_way:
                collect()
        return masks

    def _learn(self, frames: Any, steps: Steps, rules: Rules, masks: Any) -> None:
        for start in range(0, len(steps), MOST_FRAMES):
            part = steps[start : start + MOST_FRAMES]
            by_value = np.zeros(1, _STEPS)
            by_value["of"][0, : len(part)] = part
            count = np.int32(len(part))
            self._launch("update", rules, frames[start:], count, by_value, masks[start:])

    def _launch(self, name: str, rules: Rules, *arguments: Any) -> None:
        layout = self.layout
        kernel = _kernel(name, layout.channels, self.modes, layout.dtype)
        blocks = -(-layout.pixels // BLOCK)
        with self._turn():
            kernel((blocks,), (BLOCK,), (self._table, np.int64(layout.pixels), rules, *arguments))

    @contextmanager
    def _on(self, stream: Any) -> Iterator[None]:
        """Make the model's GPU and that stream current."""
        try:
            with cupy.cuda.Device(self._gpu):
                # Leaving `with stream:` would forget a stream that the caller has set with `use`.
                before = cupy.cuda.get_current_stream()
                stream.use()
                try:
                    yield
                finally:
                    before.use()
        except cupy.cuda.memory.OutOfMemoryError as error:
            raise UnavailableError(
                f"GPU {self._gpu} has no room for frames of {self.layout}. "
                'Give it fewer frames in a call, or set device="cpu".'
            ) from error

    @contextmanager
    def _turn(self) -> Iterator[None]:
        """Use the table on the current stream, after its last use on any stream."""
        stream = cupy.cuda.get_current_stream()
        stream.wait_event(self._last_use)
        yield
        stream.record(self._last_use)
