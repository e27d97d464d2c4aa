"""The epoch that a dataset's process sets, and its `DataLoader` workers follow."""

import os
from ctypes import c_int64
from multiprocessing import RawValue
from multiprocessing.context import get_spawning_popen
from multiprocessing.reduction import ForkingPickler
from typing import Any
from weakref import WeakSet

from torch.utils.data import get_worker_info

UNSET = -1


class SharedEpoch:
    """A number that persistent workers read from shared memory.

    Any other process, such as a rank, has a number of its own, and shares that with its workers.
    """

    def __init__(self, value: int = UNSET, parents: c_int64 | None = None) -> None:
        self._value = value
        self._cell = RawValue(c_int64, value) if parents is None else parents
        self._owner = os.getpid() if parents is None else None
        _ALL.add(self)

    def get(self) -> int:
        return self._cell.value if get_worker_info() else self._value

    def set(self, value: int) -> None:
        self._value = self.cell().value = value

    def cell(self) -> c_int64:
        """This process's own shared memory. All of a process's cells lie in one mapped file."""
        if self._owner != os.getpid():
            self._cell, self._owner = RawValue(c_int64, self.get()), os.getpid()
        return self._cell

    def __reduce__(self) -> tuple[Any, ...]:
        return SharedEpoch, (self.get(),)


def _reduce_for_child(epoch: SharedEpoch) -> tuple[Any, ...]:
    return SharedEpoch, (epoch.get(), epoch.cell() if get_spawning_popen() else None)


def _share_before_fork() -> None:
    if not get_worker_info():
        for epoch in list(_ALL):
            epoch.cell()


_ALL: WeakSet[SharedEpoch] = WeakSet()
ForkingPickler.register(SharedEpoch, _reduce_for_child)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_share_before_fork)
