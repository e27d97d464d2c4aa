"""The stack machine that turns opcodes into values, in time and memory bounded by the file.

It never recurses and hashes only short text. So sets come back as lists, dict keys as `str`, and
entries under other keys, which no loader reads, are left out. NumPy scalars become Python's.
"""

import os
from collections.abc import Collection
from pathlib import Path
from typing import Any, BinaryIO

from vidkit.errors import SourceError
from vidkit_builtins.features.pickles.opcodes import MOST_OPCODES, UnreadableError, opcodes
from vidkit_builtins.features.pickles.rebuild import Allowed, Unfinished, allowed, as_text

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
    """The data in a pickle. An error names whichever of `fields` was being read."""
    with path.open("rb") as file:
        machine = _Machine(file)
        try:
            return machine.run()
        except UnreadableError as error:
            problem = str(error)
        except EOFError:
            problem = "is cut off, or claims more data than it has. Fetch it again"
        except _MALFORMED as error:
            problem = (
                f"is damaged or not a pickle: {error!s:.300}. Features are pickles, TFRecords or "
                "NumPy files, and `vidkit embed` makes them from video"
            )
    field = next((text for text in map(as_text, reversed(machine.stack)) if text in fields), None)
    raise SourceError(f"{path.name}{f', at {field!r},' if field else ''} {problem}.")


class _Machine:
    def __init__(self, file: BinaryIO) -> None:
        self.stack: list[Any] = []
        self._file = file
        self._marks: list[int] = []
        self._memo: list[Any] = []
        # Text is turned into bytes once, and a bytearray is made of those bytes.
        self._bytes_left = 2 * os.fstat(file.fileno()).st_size

    def run(self) -> Any:
        for name, argument in opcodes(self._file):
            if name in _PUTS:
                self._remember(argument)
            elif name in _LITERALS:
                self.stack.append(argument)
            else:
                self._step(name, argument)
        if self._marks or len(self.stack) != 1:
            raise ValueError("it stops halfway through a value")
        if self._file.read(16).strip():
            raise UnreadableError("goes on after its first pickle. Save the records as one list")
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
                stack.append(allowed(*argument))
            case "STACK_GLOBAL":
                module, attribute = self._pop(2)
                stack.append(allowed(str(as_text(module, 200)), str(as_text(attribute, 200))))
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
                raise UnreadableError(f"has pickle protocol {argument}; 0 to 5 are read")
            case "PROTO" | "FRAME" | "READONLY_BUFFER":
                pass
            case "INST":
                allowed(*argument)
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
        elif 0 <= index < MOST_OPCODES:
            self._memo.extend([_UNSET] * (index + 1 - len(self._memo)))
            self._memo[index] = self.stack[-1]
        else:
            raise ValueError(f"it keeps a value under the number {index}")

    def _recall(self, index: int) -> Any:
        value = self._memo[index] if 0 <= index < len(self._memo) else _UNSET
        if value is _UNSET:
            raise ValueError("it refers to a value that it never gave")
        return value.value if isinstance(value, Unfinished) else value

    def _call(self, function: object, arguments: object) -> Any:
        if not (isinstance(function, Allowed) and type(arguments) is tuple):
            raise ValueError("it calls something that is not a function")
        made = function.call(*arguments)
        if isinstance(made, bytes):
            self._bytes_left -= len(made)
            if self._bytes_left < 0:
                raise UnreadableError("would unpack to far more than its size, and is refused")
        return made


def _build(target: object, state: object) -> Any:
    if not isinstance(target, Unfinished):
        raise ValueError("it sets the state of something that is not a new array or dtype")
    target.value = target.finish(state)
    return target.value


def _entries(items: list[Any]) -> dict[str, Any]:
    pairs = zip(map(as_text, items[::2]), items[1::2], strict=True)
    return {key: value for key, value in pairs if key is not None}
