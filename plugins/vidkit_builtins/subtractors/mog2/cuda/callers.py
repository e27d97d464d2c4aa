"""The kinds of array that callers bring. Each gets its own kind back, on its own stream."""

import sys
from abc import ABC, abstractmethod
from functools import cache
from types import SimpleNamespace
from typing import Any

import cupy
import numpy as np


class Caller(ABC):
    def __init__(self, gpu: int) -> None:
        self.gpu = gpu

    @abstractmethod
    def stream(self) -> Any:
        """The CuPy stream that the caller's work is on now."""

    def empty(self, shape: tuple[int, ...], dtype: np.dtype[Any]) -> Any:
        """A device array for a result."""
        return cupy.empty(shape, dtype)

    def deliver(self, result: Any) -> Any:
        """What the caller gets of an array from `empty`."""
        return result


class HostCaller(Caller):
    def stream(self) -> Any:
        return transfer_streams(self.gpu)[0]

    def deliver(self, result: Any) -> Any:
        return result.get()


class CuPyCaller(Caller):
    def stream(self) -> Any:
        return cupy.cuda.get_current_stream(self.gpu)


class TorchCaller(Caller):
    """Results come from torch's own allocator, which knows when it is safe to use again."""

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


def caller_of(frames: Any, gpu: int | None) -> Caller:
    """Whose frames these are. Those on the host go to `gpu`, or else to the current one."""
    if _is_tensor(frames):
        return TorchCaller(frames.get_device())
    if isinstance(frames, cupy.ndarray):
        return CuPyCaller(frames.device.id)
    return HostCaller(cupy.cuda.Device().id if gpu is None else gpu)


def device_array(frames: Any) -> Any:
    """Frames on a GPU as a tensor or a CuPy array, without a copy."""
    if _is_tensor(frames):
        return frames.detach()
    return frames if isinstance(frames, cupy.ndarray) else cupy.asarray(frames)


@cache
def transfer_streams(gpu: int) -> tuple[Any, Any]:
    # Kept for good, because CuPy's memory pool serves each stream apart.
    with cupy.cuda.Device(gpu):
        return cupy.cuda.Stream(non_blocking=True), cupy.cuda.Stream(non_blocking=True)


def _is_tensor(frames: Any) -> bool:
    return "torch" in sys.modules and isinstance(frames, sys.modules["torch"].Tensor)
