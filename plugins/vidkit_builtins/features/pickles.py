"""Reading pickles as plain data, without `pickle`. Nothing in a file is ever imported or called.

Time and memory are bounded by the file's size: the reader never recurses, and hashes only short
text. So sets come back as lists and dict keys as `str`, and entries under other keys, which no
loader reads, are left out. NumPy scalars become Python's.

NumPy's `__setstate__` trusts its argument, so it is never used. An array is a read-only view of
bytes that the file really holds, with a dtype from a fixed list.
"""

import codecs
import math
import os
import pickletools
import struct
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from vidkit.errors import SourceError
from vidkit_builtins.features.fields import RecordFields, as_text, describe

# Records
# -------

_MOST_RECORDS = 100_000
# Two bytes of a pickle can repeat a whole record, and each repeat costs work and memory.
_MOST_REPEATED_BYTES = 1 << 30
_BYTES_PER_ITEM = 500


def pickled_records(path: Path, fields: Collection[str]) -> Iterator[RecordFields]:
    """Yield the records of a pickle that holds one dict or a list of them.

    `fields` are the keys that an error message may name.
    """
    content = read_pickle(path, fields)
    if not isinstance(content, list | tuple):
        yield RecordFields(_as_record(content, path.name), path, position=None)
        return
    if not 0 < len(content) <= _MOST_RECORDS:
        raise SourceError(
            f"{path.name} has {len(content):,} records; a shard has 1 to {_MOST_RECORDS:,}."
        )
    allowance = path.stat().st_size + _MOST_REPEATED_BYTES
    for position, item in enumerate(content):
        allowance -= _memory_cost(_as_record(item, f"{path.name}, record {position},"))
        if allowance < 0:
            raise SourceError(f"{path.name} repeats its data to over 1 GiB more than its size.")
    for position, item in enumerate(content):
        yield RecordFields(item, path, position)


def mentioned_keys(path: Path, keys: Collection[str]) -> Iterator[str]:
    """Yield each of `keys` as it occurs in a pickle, without building any values."""
    with suppress(OSError, EOFError, ValueError, _PickleError), path.open("rb") as file:
        for _, argument in _opcodes(file, skim=True):
            if argument and (text := as_text(argument)) and text in keys:
                yield text


def _as_record(item: object, where: str) -> dict[str, Any]:
    if not isinstance(item, dict):
        raise SourceError(f"{where} holds {describe(item)}; a record is a dict of arrays.")
    return item


def _memory_cost(record: dict[str, Any]) -> int:
    """Estimate the bytes that loading a record takes. Each label counts as an item."""
    labels = record.get("label")
    items = len(labels) if isinstance(labels, list | tuple) else getattr(labels, "size", 0)
    arrays = sum(value.nbytes for value in record.values() if isinstance(value, np.ndarray))
    return arrays + (len(record) + items) * _BYTES_PER_ITEM


# Opcodes and their arguments
# ---------------------------

#: A record takes under 100, so this is a shard of 20,000 records or more.
_MOST_OPCODES = 2_000_000
_LONG_TEXT_BYTES = 4096


class _PickleError(Exception):
    """What is wrong with a pickle, worded to follow the file's name."""


def _text(utf8: bytes) -> str:
    return utf8.decode(errors="surrogatepass")


def _signed(raw: bytes) -> int:
    return int.from_bytes(raw, "little", signed=True)


def _quoted_bytes(line: bytes) -> bytes:
    if len(line) < 2 or line[:1] not in (b"'", b'"') or line[0] != line[-1]:
        raise ValueError("a string lacks its quotes")
    return codecs.decode(line[1:-1], "unicode_escape").encode("latin-1")


# An argument is a fixed number of bytes, bytes after their count, or lines of text. Each entry
# has that size (of the argument, of the count, or in lines) and what makes a value of the bytes.
# Python 2's `str` stays bytes.
_ArgumentFormat = tuple[int, Callable[[bytes], Any]]
_FIXED: dict[str, _ArgumentFormat] = {
    **dict.fromkeys(("PROTO", "BININT1", "BINGET", "BINPUT"), (1, ord)),
    **dict.fromkeys(("BININT", "LONG_BINGET", "LONG_BINPUT"), (4, _signed)),
    "BININT2": (2, lambda raw: int.from_bytes(raw, "little")),
    "BINFLOAT": (8, lambda raw: struct.unpack(">d", raw)[0]),
    "FRAME": (8, _signed),
}
_COUNTED: dict[str, _ArgumentFormat] = {
    **dict.fromkeys(("SHORT_BINSTRING", "SHORT_BINBYTES"), (1, bytes)),
    **dict.fromkeys(("BINSTRING", "BINBYTES"), (4, bytes)),
    **dict.fromkeys(("BINBYTES8", "BYTEARRAY8"), (8, bytes)),
    "SHORT_BINUNICODE": (1, _text),
    "BINUNICODE": (4, _text),
    "BINUNICODE8": (8, _text),
    "LONG1": (1, _signed),
    "LONG4": (4, _signed),
}
_LINES: dict[str, _ArgumentFormat] = {
    **dict.fromkeys(("INT", "GET", "PUT"), (1, int)),
    **dict.fromkeys(("GLOBAL", "INST"), (2, lambda lines: lines.decode().split("\n"))),
    "LONG": (1, lambda line: int(line.removesuffix(b"L"))),
    "FLOAT": (1, float),
    "STRING": (1, _quoted_bytes),
    "UNICODE": (1, lambda line: line.decode("raw_unicode_escape")),
}
_LAYOUTS = _FIXED | _COUNTED | _LINES
_OPCODES = {
    opcode.code.encode("latin-1"): (opcode.name, *_LAYOUTS.get(opcode.name, (0, bytes)))
    for opcode in pickletools.opcodes
}


def _opcodes(file: BinaryIO, *, skim: bool = False) -> Iterator[tuple[str, Any]]:
    """Yield each opcode's name and argument, up to `STOP`.

    `skim` leaves out those with a long argument, such as an array's data. A bad file raises
    `EOFError`, `ValueError` or `_PickleError`.
    """
    read, file_size = file.read, os.fstat(file.fileno()).st_size
    for _ in range(_MOST_OPCODES):
        code = read(1)
        if code not in _OPCODES:
            raise ValueError(f"{code!r} is no pickle opcode") if code else EOFError
        name, size, convert = _OPCODES[code]
        if not size:
            if name == "STOP":
                return
            yield name, None
        elif name in _LINES:
            raw = b"\n".join([_line(file) for _ in range(size)])
            if not (skim and len(raw) > _LONG_TEXT_BYTES):
                yield name, convert(raw)
        else:
            raw = read(size)
            if name in _COUNTED and len(raw) == size:
                size = int.from_bytes(raw, "little")
                # `read` would take the memory first, and find the file short afterwards.
                if size > file_size:
                    raise EOFError
                if skim and size > _LONG_TEXT_BYTES:
                    file.seek(size, os.SEEK_CUR)
                    continue
                if convert is _text and size > _LONG_TEXT_BYTES:
                    yield name, read_long_text(file, size)
                    continue
                raw = read(size)
            if len(raw) < size:
                raise EOFError
            yield name, convert(raw)
    raise _PickleError(f"has more than {_MOST_OPCODES:,} pickle opcodes. Split the shard")


def _line(file: BinaryIO) -> bytes:
    line = file.readline()
    if not line.endswith(b"\n"):
        raise EOFError
    return line[:-1]


# Protocols below 3 store an array's bytes as Latin-1 text, encoded in UTF-8
# --------------------------------------------------------------------------

# Small enough that the temporary arrays stay in the cache.
_BLOCK_BYTES = 36_000


@dataclass(frozen=True, eq=False, repr=False)
class _LongText:
    #: The text in Latin-1; `None` if it has other characters, and so is not an array.
    latin1: memoryview | None


def read_long_text(file: BinaryIO, size: int) -> _LongText:
    """Read `size` bytes of UTF-8, and convert them to Latin-1 block by block."""
    latin1, filled, end = np.empty(size, np.uint8), 0, file.tell() + size
    while size:
        utf8 = file.read(min(size, _BLOCK_BYTES))
        if not utf8:
            raise EOFError
        if utf8[-1] >= 0xC0 and len(utf8) < size:
            utf8 += file.read(1)
        size -= len(utf8)
        count = _to_latin1(np.frombuffer(utf8, np.uint8), latin1[filled:])
        if count is None:
            file.seek(end)
            return _LongText(None)
        filled += count
    return _LongText(latin1[:filled].data.toreadonly())


def _to_latin1(utf8: NDArray[np.uint8], out: NDArray[np.uint8]) -> int | None:
    """Like `decode().encode("latin-1")`, without a branch on each byte for the CPU to misguess.

    Returns how many codes it wrote to `out`.
    """
    # A code from 128 is two bytes: 0xC2 and the code, or 0xC3 and the code less 64.
    last, second = utf8 < 0xC0, utf8.view(np.int8) < -64
    if second[0] or not last[-1] or np.count_nonzero(last[:-1] == second[1:]) or utf8.max() > 0xC3:
        return None
    (places,) = last.nonzero()
    np.equal(utf8[:-1], 0xC3, out=second[1:])
    restored = second.view(np.uint8)
    restored *= 64
    restored += utf8
    # The default mode would write to a buffer first.
    restored.take(places, out=out[: len(places)], mode="clip")
    return len(places)


# Safe replacements for the few callables that a pickle of plain data and arrays names
# ------------------------------------------------------------------------------------

_NUMERIC = {"b1", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8", "c8", "c16"}
_LONGEST_STATE = 9


@dataclass(eq=False, repr=False)
class _PendingBuild:
    """An array or a dtype that waits for the `BUILD` opcode to bring its state."""

    finish: Callable[[Any], Any]
    value: Any = None


@dataclass(frozen=True, repr=False)
class _SafeCallable:
    """What a pickle gets in place of an allowed global."""

    call: Callable[..., Any]


def _safe_callable(module: str, name: str) -> _SafeCallable:
    modern = module.replace("numpy.core.", "numpy._core.").replace("__builtin__", "builtins")
    if (modern, name) not in _ALLOWED:
        raise _refusal(f"{module}.{name}")
    return _ALLOWED[modern, name]


def _refusal(what: str) -> _PickleError:
    return _PickleError(
        f"asks for {what!r:.120}, which is refused: a pickle can run code, so only plain "
        "containers and numeric NumPy arrays are read. If you trust it, save its arrays again"
    )


def _dtype(code: object, align: object = False, copy: object = False) -> _PendingBuild:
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

    return _PendingBuild(finish)


def _reconstruct(kind: object, shape: object, code: object) -> _PendingBuild:
    if kind is not _NDARRAY:
        raise ValueError("an array is not an ndarray")

    def finish(state: Any) -> NDArray[Any]:
        shape, dtype, fortran, data = _short_tuple(state)[-4:]
        return _array(data, dtype, shape, "F" if fortran else "C")

    return _PendingBuild(finish)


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
    if not isinstance(text, _LongText) or text.latin1 is None:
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


_NDARRAY = _SafeCallable(_bare_ndarray)
_ALLOWED = {
    ("_codecs", "encode"): _SafeCallable(_encode),
    ("builtins", "bytearray"): _SafeCallable(_bytes),
    ("builtins", "bytes"): _SafeCallable(_bytes),
    ("builtins", "frozenset"): _SafeCallable(_members),
    ("builtins", "set"): _SafeCallable(_members),
    ("numpy", "dtype"): _SafeCallable(_dtype),
    ("numpy", "ndarray"): _NDARRAY,
    ("numpy._core.multiarray", "_reconstruct"): _SafeCallable(_reconstruct),
    ("numpy._core.multiarray", "scalar"): _SafeCallable(
        lambda dtype, data: _array(data, dtype, (), "C").item()
    ),
    ("numpy._core.numeric", "_frombuffer"): _SafeCallable(_array),
}


# The stack machine
# -----------------

_LITERALS = {
    *("FLOAT", "BINFLOAT", "BININT", "BININT1", "BININT2"),
    *("STRING", "BINSTRING", "SHORT_BINSTRING", "BINBYTES", "SHORT_BINBYTES", "BINBYTES8"),
    *("BYTEARRAY8", "UNICODE", "BINUNICODE", "SHORT_BINUNICODE", "BINUNICODE8"),
}
_PUTS = {"BINPUT", "LONG_BINPUT", "PUT", "MEMOIZE"}
_CONSTANTS = {"NONE": None, "NEWTRUE": True, "NEWFALSE": False, "EMPTY_TUPLE": ()}
_LONGEST_INTEGER_BITS = 128
_UNSET = object()
# What opcodes in a wrong order, or with wrong arguments, lead to.
_MALFORMED = (ValueError, TypeError, IndexError, OverflowError, DeprecationWarning)


def read_pickle(path: Path, fields: Collection[str] = ()) -> Any:
    """Return the data in a pickle. An error names whichever of `fields` was being read."""
    with path.open("rb") as file:
        unpickler = _Unpickler(file)
        try:
            return unpickler.run()
        except _PickleError as error:
            problem = str(error)
        except EOFError:
            problem = "is cut off, or claims more data than it has. Fetch it again"
        except _MALFORMED as error:
            problem = (
                f"is damaged or not a pickle: {error!s:.300}. Features are pickles, TFRecords or "
                "NumPy files, and `vidkit embed` makes them from video"
            )
    field = next((text for text in map(as_text, reversed(unpickler.stack)) if text in fields), None)
    raise SourceError(f"{path.name}{f', at {field!r},' if field else ''} {problem}.")


class _Unpickler:
    def __init__(self, file: BinaryIO) -> None:
        self.stack: list[Any] = []
        self._file = file
        self._marks: list[int] = []
        self._memo: list[Any] = []
        # Text is turned into bytes once, and a bytearray is made of those bytes.
        self._bytes_left = 2 * os.fstat(file.fileno()).st_size

    def run(self) -> Any:
        for name, argument in _opcodes(self._file):
            if name in _PUTS:
                self._remember(argument)
            elif name in _LITERALS:
                self.stack.append(argument)
            else:
                self._step(name, argument)
        if self._marks or len(self.stack) != 1:
            raise ValueError("it stops halfway through a value")
        if self._file.read(16).strip():
            raise _PickleError("goes on after its first pickle. Save the records as one list")
        return self.stack[0]

    def _step(self, name: str, argument: Any) -> None:
        stack = self.stack
        match name:
            case "BINGET" | "LONG_BINGET" | "GET":
                stack.append(self._recall(argument))
            case "REDUCE":
                stack.append(self._call(*self._pop(2)))
            case "TUPLE2" | "TUPLE3" | "TUPLE1":
                stack.append(tuple(self._pop(int(name[-1]))))
            case "MARK":
                self._marks.append(len(stack))
            case "TUPLE":
                stack.append(tuple(self._pop_to_mark()))
            case "BUILD":
                stack.append(_build(*self._pop(2)))
            case "GLOBAL":
                stack.append(_safe_callable(*argument))
            case "STACK_GLOBAL":
                module, attribute = self._pop(2)
                stack.append(
                    _safe_callable(str(as_text(module, 200)), str(as_text(attribute, 200)))
                )
            case "NONE" | "NEWTRUE" | "NEWFALSE" | "EMPTY_TUPLE":
                stack.append(_CONSTANTS[name])
            case "INT" | "LONG" | "LONG1" | "LONG4":
                if argument.bit_length() > _LONGEST_INTEGER_BITS:
                    raise ValueError(f"a number has {argument.bit_length()} bits")
                stack.append(argument)
            case "EMPTY_LIST" | "EMPTY_SET":
                stack.append([])
            case "LIST" | "FROZENSET":
                stack.append(self._pop_to_mark())
            case "APPEND" | "APPENDS" | "ADDITEMS":
                items = self._pop(1) if name == "APPEND" else self._pop_to_mark()
                self._top(list).extend(items)
            case "EMPTY_DICT":
                stack.append({})
            case "DICT":
                stack.append(_entries(self._pop_to_mark()))
            case "SETITEM" | "SETITEMS":
                items = self._pop(2) if name == "SETITEM" else self._pop_to_mark()
                self._top(dict).update(_entries(items))
            case "POP":
                self._pop(1)
            case "POP_MARK":
                self._pop_to_mark()
            case "PROTO" if argument > 5:
                raise _PickleError(f"has pickle protocol {argument}; 0 to 5 are read")
            case "PROTO" | "FRAME" | "READONLY_BUFFER":
                pass
            case "INST":
                _safe_callable(*argument)
                raise ValueError("it makes an instance of a class")
            case _:
                raise ValueError(f"the opcode {name} is refused, as plain data has no need of it")

    def _pop(self, count: int) -> list[Any]:
        start = len(self.stack) - count
        if start < (self._marks[-1] if self._marks else 0):
            raise ValueError("an opcode lacks its values")
        items = self.stack[start:]
        del self.stack[start:]
        return items

    def _pop_to_mark(self) -> list[Any]:
        return self._pop(len(self.stack) - self._marks.pop())

    def _top(self, kind: type) -> Any:
        if type(self.stack[-1]) is not kind:
            raise ValueError(f"items are added to something that is no {kind.__name__}")
        return self.stack[-1]

    def _remember(self, index: int | None) -> None:
        if index is None or index == len(self._memo):
            self._memo.append(self.stack[-1])
        elif 0 <= index < _MOST_OPCODES:
            self._memo.extend([_UNSET] * (index + 1 - len(self._memo)))
            self._memo[index] = self.stack[-1]
        else:
            raise ValueError(f"it keeps a value under the number {index}")

    def _recall(self, index: int) -> Any:
        value = self._memo[index] if 0 <= index < len(self._memo) else _UNSET
        if value is _UNSET:
            raise ValueError("it refers to a value that it never gave")
        return value.value if isinstance(value, _PendingBuild) else value

    def _call(self, function: object, arguments: object) -> Any:
        if not (isinstance(function, _SafeCallable) and type(arguments) is tuple):
            raise ValueError("it calls something that is not a function")
        made = function.call(*arguments)
        if isinstance(made, bytes):
            self._bytes_left -= len(made)
            if self._bytes_left < 0:
                raise _PickleError("would unpack to far more than its size, and is refused")
        return made


def _build(target: object, state: object) -> Any:
    if not isinstance(target, _PendingBuild):
        raise ValueError("it sets the state of something that is not a new array or dtype")
    target.value = target.finish(state)
    return target.value


def _entries(items: list[Any]) -> dict[str, Any]:
    pairs = zip(map(as_text, items[::2]), items[1::2], strict=True)
    return {key: value for key, value in pairs if key is not None}
