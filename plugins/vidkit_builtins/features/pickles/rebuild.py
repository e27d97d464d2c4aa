"""Our own versions of the few callables that a pickle of plain data and numeric arrays names.

NumPy's `__setstate__` trusts its argument, so it is never used. An array is a read-only view,
made by `np.frombuffer`, of bytes that the file really holds, with a dtype from a fixed list.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vidkit_builtins.features.pickles.long_text import LongText
from vidkit_builtins.features.pickles.opcodes import UnreadableError

_NUMERIC = {"b1", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8", "c8", "c16"}
_LONGEST_STATE = 9


@dataclass(eq=False, repr=False)
class Unfinished:
    """An array or a dtype, until the `BUILD` opcode brings its state."""

    finish: Callable[[Any], Any]
    value: Any = None


@dataclass(frozen=True, repr=False)
class Allowed:
    """What a pickle gets for a name on the list."""

    call: Callable[..., Any]


def allowed(module: str, name: str) -> Allowed:
    modern = module.replace("numpy.core.", "numpy._core.").replace("__builtin__", "builtins")
    if (modern, name) not in _ALLOWED:
        raise _refusal(f"{module}.{name}")
    return _ALLOWED[modern, name]


def as_text(value: object, longest: int = 64) -> str | None:
    """A short `str` or `bytes` as `str`; `None` for anything else."""
    if not isinstance(value, (str, bytes)) or len(value) > longest:
        return None
    return value if isinstance(value, str) else value.decode(errors="backslashreplace")


def _refusal(what: str) -> UnreadableError:
    return UnreadableError(
        f"asks for {what!r:.120}, which is refused: a pickle can run code, so only plain "
        "containers and numeric NumPy arrays are read. If you trust it, save its arrays again"
    )


def _dtype(code: object, align: object = False, copy: object = False) -> Unfinished:
    text = as_text(code)
    if text not in _NUMERIC:
        raise _refusal(f"numpy.dtype {'object' if text in ('O4', 'O8') else text}")

    def finish(state: Any) -> np.dtype[Any]:
        _, order, subarray, names, fields, *_ = _short_tuple(state)
        order = as_text(order)
        if order not in ("<", ">", "|", "=") or any(
            part is not None for part in (subarray, names, fields)
        ):
            raise _refusal("numpy.dtype with fields")
        return np.dtype(f"{order}{text}")

    return Unfinished(finish)


def _reconstruct(kind: object, shape: object, code: object) -> Unfinished:
    if kind is not _NDARRAY:
        raise ValueError("an array is not an ndarray")

    def finish(state: Any) -> NDArray[Any]:
        shape, dtype, fortran, data = _short_tuple(state)[-4:]
        return _array(data, dtype, shape, "F" if fortran else "C")

    return Unfinished(finish)


def _array(
    data: object, dtype: object, shape: object, order: object, axes: object = None
) -> NDArray[Any]:
    sizes = _short_tuple(shape)
    if not (isinstance(data, bytes | memoryview) and isinstance(dtype, np.dtype)):
        raise ValueError("an array lacks its bytes or its dtype")
    if not all(type(size) is int and size >= 0 for size in sizes):
        raise ValueError("an array's shape is not a list of sizes")
    if math.prod(sizes) * dtype.itemsize != len(data):
        raise ValueError(f"an array claims to be {dtype} {sizes}, but has {len(data)} bytes")
    array = np.frombuffer(data, dtype).reshape(sizes, order="F" if as_text(order) == "F" else "C")
    if axes is None:
        return array
    if not all(type(axis) is int for axis in _short_tuple(axes)):
        raise ValueError("an array's axes are not numbers")
    return array.transpose(_short_tuple(axes))


def _short_tuple(value: object) -> tuple[Any, ...]:
    if not isinstance(value, tuple) or len(value) > _LONGEST_STATE:
        raise ValueError("an array's state is malformed")
    return value


def _bare_ndarray(*arguments: object) -> None:
    raise _refusal("numpy.ndarray without data")


def _encode(text: object, encoding: object) -> bytes | memoryview:
    if as_text(encoding) != "latin1":
        raise _refusal(f"_codecs.encode as {as_text(encoding)}")
    if isinstance(text, str):
        return text.encode("latin-1")
    if not isinstance(text, LongText) or text.latin1 is None:
        raise ValueError("bytes are not stored as Latin-1 text")
    return text.latin1


def _bytes(content: object = b"") -> bytes | memoryview:
    # Given a number, the real `bytes` would take that much memory.
    if not isinstance(content, bytes | memoryview):
        raise _refusal("builtins.bytes without data")
    return content


def _members(members: object = ()) -> object:
    # Never a real set: hashing a tuple that shares its parts takes exponential time.
    return members


_NDARRAY = Allowed(_bare_ndarray)
_ALLOWED = {
    ("_codecs", "encode"): Allowed(_encode),
    ("builtins", "bytearray"): Allowed(_bytes),
    ("builtins", "bytes"): Allowed(_bytes),
    ("builtins", "frozenset"): Allowed(_members),
    ("builtins", "set"): Allowed(_members),
    ("numpy", "dtype"): Allowed(_dtype),
    ("numpy", "ndarray"): _NDARRAY,
    ("numpy._core.multiarray", "_reconstruct"): Allowed(_reconstruct),
    ("numpy._core.multiarray", "scalar"): Allowed(
        lambda dtype, data: _array(data, dtype, (), "C").item()
    ),
    ("numpy._core.numeric", "_frombuffer"): Allowed(_array),
}
