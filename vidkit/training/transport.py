"""Taking a batch from a `DataLoader` worker to the training process, in memory that is reused.

torch shares each tensor of each batch in new memory, which costs as much as decoding a pack.
"""

import math
import os
import weakref
from collections import defaultdict, deque
from multiprocessing.reduction import ForkingPickler
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

#: A buffer's first byte is set while a batch in it is on its way. The rest keeps values aligned.
_HEAD_BYTES = 64
_MOST_BUFFERS = 4
#: Smaller tensors travel quicker within the message than in shared memory.
SMALL_BYTES = 2**16


class _Buffer:
    def __init__(self, size: int) -> None:
        self.shared = torch.zeros(_HEAD_BYTES + size, dtype=torch.uint8)
        self.shared.share_memory_()  # type: ignore[no-untyped-call]
        self.memory = self.shared.numpy()
        self._loan: weakref.ref[NDArray[Any]] | None = None

    def is_free(self) -> bool:
        return not self.memory[0] and (self._loan is None or self._loan() is None)

    def lend(self, size: int) -> torch.Tensor:
        """Bytes that keep this buffer busy for as long as any view of them lives."""
        loan = self.memory[_HEAD_BYTES:][:size]
        self._loan = weakref.ref(loan)
        return torch.from_numpy(loan)


_BUFFERS: dict[int, deque[_Buffer]] = defaultdict(lambda: deque(maxlen=_MOST_BUFFERS))


def empty_batch(count: int, like: torch.Tensor) -> torch.Tensor:
    """Room for that many such tensors, which a `Batch` sends without copying them in the worker."""
    buffers, size = _BUFFERS[os.getpid()], count * like.nbytes
    buffer = next((each for each in buffers if each.is_free()), None)
    if buffer is not None:
        buffers.remove(buffer)
    if buffer is None or len(buffer.memory) < _HEAD_BYTES + size:
        buffer = _Buffer(size)
    buffers.append(buffer)
    return buffer.lend(size).view(like.dtype).view(count, *like.shape)


class Batch(dict[str, Any]):
    """A worker's batch. It arrives as a plain dict of tensors that the receiver owns."""


class _Sent:
    """Stands for a tensor in a message, and is unpickled as one."""

    def __init__(self, *recipe: Any) -> None:
        self._recipe = recipe

    def __reduce__(self) -> tuple[Any, ...]:
        return _received, self._recipe


def _sent(value: Any) -> Any:
    if type(value) is not torch.Tensor or value.requires_grad or not value.is_cpu:
        return value
    if not value.numel() or not value.is_contiguous():
        return value
    for buffer in list(_BUFFERS[os.getpid()]):
        if value.data_ptr() == buffer.shared.data_ptr() + _HEAD_BYTES and not buffer.memory[0]:
            buffer.memory[0] = 1
            return _Sent(buffer.shared, value.dtype, value.shape)
    if value.nbytes > SMALL_BYTES:
        return value
    return _Sent(value.view(-1).view(torch.uint8).numpy(), value.dtype, value.shape)


def _received(data: Any, dtype: torch.dtype, shape: torch.Size) -> torch.Tensor:
    if isinstance(data, torch.Tensor):
        memory = data.numpy()
        data = memory[_HEAD_BYTES:][: math.prod(shape) * dtype.itemsize].copy()
        memory[0] = 0
    return torch.from_numpy(np.require(data, requirements="W")).view(dtype).view(shape)


ForkingPickler.register(
    Batch, lambda batch: (dict, ([(name, _sent(value)) for name, value in batch.items()],))
)
