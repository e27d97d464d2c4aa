"""Taking a batch from a `DataLoader` worker to the training process, in memory that is reused.

torch shares each tensor of each batch in new memory, which costs as much as decoding a pack.
"""

import math
import os
import weakref
from collections import defaultdict
from collections.abc import Callable
from multiprocessing import active_children
from multiprocessing.reduction import ForkingPickler
from typing import Any

import torch
from numpy.typing import NDArray

#: A buffer's first byte is set while a batch in it is on its way. The rest keeps values aligned.
_HEAD_BYTES = 64
_MOST_BUFFERS = 4
#: Smaller tensors travel quicker within the message than in shared memory.
SMALL_BYTES = 2**16

#: The worker's process id, and a token, since ids are reused.
_Name = tuple[int, bytes]


class _Buffer:
    def __init__(self, size: int, name: _Name) -> None:
        self.name = name
        self._unsent: torch.Tensor | None = torch.zeros(_HEAD_BYTES + size, dtype=torch.uint8)
        self._unsent.share_memory_()  # type: ignore[no-untyped-call]
        self.memory = self._unsent.numpy()
        self._loan: weakref.ref[NDArray[Any]] | None = None

    def is_free(self) -> bool:
        # The loan first: the sending thread sets the flag, and only then lets the loan go.
        return (self._loan is None or self._loan() is None) and not self.memory[0]

    def lend(self, size: int) -> torch.Tensor:
        """Bytes that keep this buffer busy for as long as any view of them lives."""
        loan = self.memory[_HEAD_BYTES:][:size]
        self._loan = weakref.ref(loan)
        return torch.from_numpy(loan)

    def holds(self, tensor: torch.Tensor) -> bool:
        return bool(tensor.data_ptr() == self.memory.ctypes.data + _HEAD_BYTES)

    def send(self) -> torch.Tensor | None:
        """Mark it as on its way. The receiver needs the memory itself only the first time."""
        self.memory[0] = 1
        shared, self._unsent = self._unsent, None
        return shared


#: Each worker's buffers by number, under its process id, since a fork inherits them.
_OWN: dict[int, dict[int, _Buffer]] = defaultdict(dict)
#: The receiver keeps each mapped for as long as a `DataLoader` keeps its worker.
_MAPPED: dict[_Name, NDArray[Any]] = {}


def empty_batch(count: int, like: torch.Tensor) -> torch.Tensor:
    """Room for that many such tensors, which a `Batch` sends without copying them in the worker."""
    buffers, size = _OWN[os.getpid()], count * like.nbytes
    for number in range(_MOST_BUFFERS):
        buffer = buffers.get(number)
        if buffer is None or (buffer.is_free() and len(buffer.memory) < _HEAD_BYTES + size):
            name = buffer.name if buffer else (os.getpid(), os.urandom(8))
            buffer = buffers[number] = _Buffer(size, name)
        if buffer.is_free():
            return buffer.lend(size).view(like.dtype).view(count, *like.shape)
    return like.new_empty((count, *like.shape))


class Batch(dict[str, Any]):
    """A worker's batch. It arrives as a plain dict of tensors that the receiver owns."""


class _Call:
    """Is unpickled as what the function returns."""

    def __init__(self, function: Callable[..., torch.Tensor], *arguments: Any) -> None:
        self._call = function, arguments

    def __reduce__(self) -> tuple[Any, ...]:
        return self._call


def _sent(value: Any) -> Any:
    is_plain = type(value) is torch.Tensor and value.is_cpu and not value.requires_grad
    if not is_plain or not value.numel() or not value.is_contiguous():
        return value
    form = value.dtype, tuple(value.shape)
    for buffer in list(_OWN[os.getpid()].values()):
        if buffer.holds(value) and not buffer.memory[0]:
            return _Call(_from_buffer, buffer.name, buffer.send(), *form)
    if value.nbytes > SMALL_BYTES:
        return value
    flat = value.as_strided([value.numel()], [1])  # One element is contiguous at any stride.
    return _Call(_from_bytes, bytearray(flat.view(torch.uint8).numpy()), *form)


def _from_buffer(
    name: _Name, shared: torch.Tensor | None, dtype: torch.dtype, shape: tuple[int, ...]
) -> torch.Tensor:
    if shared is not None:
        _MAPPED[name] = shared.numpy()
        for worker in active_children():
            if worker.pid == name[0]:
                weakref.finalize(worker, _MAPPED.pop, name, None)
    data = _MAPPED[name][_HEAD_BYTES:][: math.prod(shape) * dtype.itemsize].copy()
    _MAPPED[name][0] = 0
    return torch.from_numpy(data).view(dtype).view(shape)


def _from_bytes(data: bytearray, dtype: torch.dtype, shape: tuple[int, ...]) -> torch.Tensor:
    return torch.frombuffer(data, dtype=dtype).view(shape)


ForkingPickler.register(
    Batch, lambda batch: (dict, ([(name, _sent(value)) for name, value in batch.items()],))
)
