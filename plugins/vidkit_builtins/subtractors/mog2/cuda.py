"""MOG2 on NVIDIA GPUs, through CuPy: mixtures in GPU memory, kernel launches and transfers."""

import sys
import weakref
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from importlib.resources import files
from types import SimpleNamespace
from typing import Any

import cupy
import cupyx
import numpy as np
from numpy.typing import NDArray

from vidkit.errors import OptionError, UnavailableError
from vidkit_builtins.subtractors.mog2.mixtures import FrameFormat, Mixtures, Params, Steps, Table

#: Frames in one launch. Their steps travel as a parameter, and those are limited to 4 kB.
MOST_FRAMES = 256
#: Fusing a multiplication with an addition changes the rounding, and with it the masks.
COMPILER_OPTIONS = ("--std=c++17", "--fmad=false")

BLOCK = 128
#: Frames from the host go in pieces of about this size, one in transit while another is at work.
PIECE_BYTES = 2**25

_STEPS = np.dtype([("of", np.float32, (MOST_FRAMES, 2))])


def kernel_source(channels: int, modes: int, dtype: np.dtype[Any]) -> str:
    """Return kernels.cu, specialised for these frames and this number of modes."""
    constants = {
        "MODES": modes,
        "CHANNELS": channels,
        "PIXEL": "unsigned char" if dtype == np.uint8 else "float",
        "MOST_FRAMES": MOST_FRAMES,
    }
    definitions = "".join(f"#define {name} {value}\n" for name, value in constants.items())
    return definitions + (files(__package__) / "kernels.cu").read_text(encoding="utf-8")


@cache
def _kernel(name: str, channels: int, modes: int, dtype: np.dtype[Any]) -> Any:
    return cupy.RawKernel(kernel_source(channels, modes, dtype), name, options=COMPILER_OPTIONS)


class CudaMixtures(Mixtures):
    def __init__(self, layout: FrameFormat, modes: int, frames: Any) -> None:
        """Allocate the mixtures on the GPU of `frames`, or on the current one."""
        self.layout, self.modes = layout, modes
        self._backend = _backend_of(frames, None)
        self._gpu = self._backend.gpu
        with cupy.cuda.Device(self._gpu):
            self._last_use = cupy.cuda.Event(disable_timing=True)
        with self._on(self._backend.stream()), self._ordered():
            self._table = cupy.zeros((layout.rows(modes), layout.pixels), np.float32)
        # The pool would hand the table out again while another stream still works on it.
        weakref.finalize(self, self._last_use.synchronize).atexit = False

    def __deepcopy__(self, memo: object) -> "CudaMixtures":
        """A copy has its own table and event, and waits for the work that is under way."""
        with cupy.cuda.Device(self._gpu):
            copy = CudaMixtures(self.layout, self.modes, None)
        copy._backend = self._backend
        with self._on(self._backend.stream()), self._ordered(), copy._ordered():
            copy._table[...] = self._table
        return copy

    def update(self, frames: Any, steps: Steps, params: Params, threads: int) -> Any:
        backend = _backend_of(frames, self._gpu)
        if backend.gpu != self._gpu:
            raise OptionError(
                f"The frames are on GPU {backend.gpu}, but the model is on GPU {self._gpu}. "
                "Move them, or start a model for each GPU."
            )
        self._backend = backend
        if isinstance(backend, _NumPyBackend):
            return self._update_from_host(frames, steps, params)
        with self._on(backend.stream()):
            masks = backend.empty(tuple(frames.shape[:3]), np.dtype(np.uint8))
            if len(frames):
                contiguous = cupy.ascontiguousarray(cupy.asarray(frames))
                self._learn(contiguous, steps, params, cupy.asarray(masks))
        return masks

    def background(self, params: Params) -> Any:
        layout, backend = self.layout, self._backend
        with self._on(backend.stream()):
            image = backend.empty((layout.height, layout.width, layout.channels), layout.dtype)
            self._launch("background", params, cupy.asarray(image))
            return backend.deliver(image)

    def read(self, pixels: NDArray[np.intp]) -> Table:
        with self._on(_transfer_streams(self._gpu)[0]), self._ordered():
            table: Table = self._table[:, cupy.asarray(pixels, blocking=True)].get()
        return table

    def write(self, pixels: NDArray[np.intp], table: Table) -> None:
        with self._on(_transfer_streams(self._gpu)[0]), self._ordered():
            places = cupy.asarray(pixels, blocking=True)
            self._table[:, places] = cupy.asarray(table, blocking=True)

    def _update_from_host(self, frames: NDArray[Any], steps: Steps, params: Params) -> Any:
        masks = np.empty(frames.shape[:3], np.uint8)
        length = max(1, PIECE_BYTES // max(1, frames[:1].nbytes))
        streams = _transfer_streams(self._gpu)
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
                    self._learn(there, steps[piece], params, result)
                    result.get(stream=stream, out=received, blocking=False)
        finally:
            while under_way:
                collect()
        return masks

    def _learn(self, frames: Any, steps: Steps, params: Params, masks: Any) -> None:
        for start in range(0, len(steps), MOST_FRAMES):
            part = steps[start : start + MOST_FRAMES]
            by_value = np.zeros(1, _STEPS)
            by_value["of"][0, : len(part)] = part
            count = np.int32(len(part))
            self._launch("update", params, frames[start:], count, by_value, masks[start:])

    def _launch(self, name: str, params: Params, *arguments: Any) -> None:
        layout = self.layout
        kernel = _kernel(name, layout.channels, self.modes, layout.dtype)
        blocks = -(-layout.pixels // BLOCK)
        with self._ordered():
            kernel((blocks,), (BLOCK,), (self._table, np.int64(layout.pixels), params, *arguments))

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
    def _ordered(self) -> Iterator[None]:
        """Use the table on the current stream, after its last use on any stream."""
        stream = cupy.cuda.get_current_stream()
        stream.wait_event(self._last_use)
        yield
        stream.record(self._last_use)


# NumPy, CuPy and torch arrays. A caller gets its own kind back, on its own stream
# --------------------------------------------------------------------------------


class _ArrayBackend(ABC):
    """The array library that a caller's frames came from."""

    def __init__(self, gpu: int) -> None:
        self.gpu = gpu

    @abstractmethod
    def stream(self) -> Any:
        """Return the CuPy stream that the caller's work is on now."""

    def empty(self, shape: tuple[int, ...], dtype: np.dtype[Any]) -> Any:
        """Allocate a device array for a result."""
        return cupy.empty(shape, dtype)

    def deliver(self, result: Any) -> Any:
        """Convert an array from `empty` to what the caller gets."""
        return result


class _NumPyBackend(_ArrayBackend):
    def stream(self) -> Any:
        return _transfer_streams(self.gpu)[0]

    def deliver(self, result: Any) -> Any:
        return result.get()


class _CuPyBackend(_ArrayBackend):
    def stream(self) -> Any:
        return cupy.cuda.get_current_stream(self.gpu)


class _TorchBackend(_ArrayBackend):
    """Results come from torch's own allocator, which knows when their memory is free again."""

    def stream(self) -> Any:
        import torch

        # Older versions of torch have the handle, but not the protocol that CuPy asks for.
        handle = torch.cuda.current_stream(self.gpu).cuda_stream
        foreign = SimpleNamespace(__cuda_stream__=lambda: (0, handle))
        with cupy.cuda.Device(self.gpu):  # CuPy takes it for a stream of the current GPU.
            return cupy.cuda.Stream.from_external(foreign)

    def empty(self, shape: tuple[int, ...], dtype: np.dtype[Any]) -> Any:
        import torch

        return torch.empty(shape, dtype=getattr(torch, dtype.name), device=f"cuda:{self.gpu}")


def _backend_of(frames: Any, gpu: int | None) -> _ArrayBackend:
    """Return the backend for these frames. Host frames go to `gpu`, or to the current one."""
    if _is_tensor(frames):
        return _TorchBackend(frames.get_device())
    if isinstance(frames, cupy.ndarray):
        return _CuPyBackend(frames.device.id)
    return _NumPyBackend(cupy.cuda.Device().id if gpu is None else gpu)


def device_array(frames: Any) -> Any:
    """Return frames on a GPU as a tensor or a CuPy array, without a copy."""
    if _is_tensor(frames):
        return frames.detach()
    return frames if isinstance(frames, cupy.ndarray) else cupy.asarray(frames)


@cache
def _transfer_streams(gpu: int) -> tuple[Any, Any]:
    # Kept for good, because CuPy's memory pool serves each stream apart.
    with cupy.cuda.Device(gpu):
        return cupy.cuda.Stream(non_blocking=True), cupy.cuda.Stream(non_blocking=True)


def _is_tensor(frames: Any) -> bool:
    return "torch" in sys.modules and isinstance(frames, sys.modules["torch"].Tensor)
