"""The part of CuPy that vidkit uses, on the CPU, with kernels compiled by g++.

A stream does its work only when something waits for it, the latest that CUDA allows, so a missing
wait gives wrong masks here. Fresh memory holds rubbish, and device arrays are not NumPy arrays.
"""

import ctypes
import re
import subprocess
import tempfile
from collections import deque
from functools import cache
from pathlib import Path
from types import SimpleNamespace

import numpy as np

#: `(what, stream)` for each launch and each copy to or from the host.
log = []
_streams = []
_devices = [0]


class Device:
    def __init__(self, device=None):
        self.id = _devices[-1] if device is None else device

    def __enter__(self):
        _devices.append(self.id)

    def __exit__(self, *error):
        _devices.pop()


class Stream:
    def __init__(self, *, non_blocking=False):
        self.ptr, self.device_id = len(_streams), _devices[-1]
        self._waiting, self._done = deque(), 0
        _streams.append(self)

    @staticmethod
    def from_external(obj):
        version, handle = obj.__cuda_stream__()
        assert version == 0
        return _streams[handle]

    def use(self):
        assert self is null or self.device_id == _devices[-1]
        _current[0] = self
        return self

    def __enter__(self):
        _entered.append(self)
        return self.use()

    def __exit__(self, *error):
        """As in CuPy, this goes back to the enclosing `with`, whatever `use` has set since."""
        _entered.pop()
        _current[0] = _entered[-1]

    def enqueue(self, work):
        self._waiting.append(work)

    def _barrier(self):
        end = self._done + len(self._waiting)

        def catch_up():
            while self._done < end:
                self._waiting[0]()
                self._waiting.popleft()
                self._done += 1

        return catch_up

    def synchronize(self):
        self._barrier()()

    def record(self, event):
        event.catch_up = self._barrier()

    def wait_event(self, event):
        self.enqueue(event.catch_up)


class Event:
    def __init__(self, *, disable_timing=False):
        self.catch_up = lambda: None

    def synchronize(self):
        self.catch_up()


null = Stream()
_current, _entered = [null], [null]


def get_current_stream(device_id=-1):
    return _current[-1]


class ndarray:
    __cuda_array_interface__ = None

    def __init__(self, memory, device=None):
        self.memory, self.device = memory, device or Device()
        self.shape, self.dtype, self.ndim = memory.shape, memory.dtype, memory.ndim

    def __len__(self):
        return len(self.memory)

    def __array__(self, *arguments, **keywords):
        raise TypeError("Implicit conversion to a NumPy array is not allowed.")

    def __getitem__(self, key):
        view = self.memory[_on_host(key)]
        if view.base is not None and np.may_share_memory(view, self.memory):
            return ndarray(view, self.device)
        _current[-1].enqueue(lambda: np.copyto(view, self.memory[_on_host(key)]))
        return ndarray(view, self.device)

    def __setitem__(self, key, value):
        _current[-1].enqueue(lambda: self.memory.__setitem__(_on_host(key), value.memory))

    def reshape(self, shape):
        return ndarray(self.memory.reshape(shape), self.device)

    def set(self, arr, stream=None):
        assert (arr.shape, arr.dtype) == (self.shape, self.dtype)
        _copy("upload", stream, self.memory, arr, blocking=False)

    def get(self, stream=None, out=None, blocking=True):
        out = _rubbish(self.shape, self.dtype) if out is None else out
        assert (out.shape, out.dtype) == (self.shape, self.dtype)
        _copy("download", stream, out, self.memory, blocking)
        return out


def _on_host(key):
    if isinstance(key, tuple):
        return tuple(map(_on_host, key))
    return key.memory if isinstance(key, ndarray) else key


def _copy(what, stream, target, source, blocking):
    stream = stream or _current[-1]
    log.append((what, stream))
    stream.enqueue(lambda: np.copyto(target, source))
    if blocking:
        stream.synchronize()


def _rubbish(shape, dtype):
    return np.full(shape, 99, dtype)


def empty(shape, dtype):
    return ndarray(_rubbish(shape, dtype))


def zeros(shape, dtype):
    array = empty(shape, dtype)
    _current[-1].enqueue(lambda: array.memory.fill(0))
    return array


def asarray(a, *, blocking=False):
    if isinstance(a, ndarray):
        return a
    if not isinstance(a, np.ndarray):
        return ndarray(a.numpy())  # a tensor that passes for a CUDA one
    array = empty(a.shape, a.dtype)
    _copy("upload", None, array.memory, a.copy(), blocking)
    return array


def ascontiguousarray(a):
    if a.memory.flags.c_contiguous:
        return a
    array = empty(a.shape, a.dtype)
    array[...] = a
    return array


@cache
def _compile(code, options):
    """A library with a launcher for each kernel in the source."""
    launchers = (f"LAUNCHER({name})" for name in re.findall(r"__global__ void (\w+)", code))
    fused = "off" if "--fmad=false" in options else "fast"
    header = Path(__file__).with_name("cuda_on_cpu.h")
    with tempfile.TemporaryDirectory() as folder:
        library = Path(folder, "kernel.so")
        flags = ["-std=c++17", "-O1", "-shared", "-fPIC", f"-ffp-contract={fused}"]
        subprocess.run(
            ["g++", *flags, "-include", header, "-o", library, "-x", "c++", "-"],
            input="\n".join([code, *launchers]).encode(),
            check=True,
        )
        return ctypes.CDLL(library)


class RawKernel:
    def __init__(self, code, name, options=()):
        self._launcher = _compile(code, options)[f"launch_{name}"]
        self._launcher.restype = ctypes.c_bool

    def __call__(self, grid, block, args):
        (blocks,), (threads,) = grid, block
        values = [_by_value(each) for each in args]
        assert sum(value.nbytes for value in values) <= 4096

        def work(kept_alive=args):
            addresses = (ctypes.c_void_p * len(values))(*(each.ctypes.data for each in values))
            sizes = (ctypes.c_size_t * len(values))(*(each.nbytes for each in values))
            assert self._launcher(blocks, threads, addresses, sizes, ctypes.c_size_t(len(values)))

        log.append(("launch", _current[-1]))
        _current[-1].enqueue(work)


def _by_value(argument):
    if isinstance(argument, ndarray):
        assert argument.memory.flags.c_contiguous
        assert argument.device.id == _devices[-1]
        return np.array(argument.memory.ctypes.data, np.uintp)
    assert argument.size == 1
    return np.array(argument)


class OutOfMemoryError(MemoryError):
    pass


cuda = SimpleNamespace(
    Device=Device,
    Event=Event,
    Stream=Stream,
    get_current_stream=get_current_stream,
    memory=SimpleNamespace(OutOfMemoryError=OutOfMemoryError),
)
cupyx = SimpleNamespace(empty_pinned=_rubbish)
