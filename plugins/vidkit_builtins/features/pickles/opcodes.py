"""A pickle as a series of opcodes and their arguments."""

import codecs
import os
import pickletools
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, BinaryIO

#: A record takes about 80, so this is a shard of 50,000 records.
MOST_OPCODES = 4_000_000
_LONG_TEXT_BYTES = 4096


class UnreadableError(Exception):
    """What is wrong with a pickle, worded to follow the file's name."""


@dataclass(frozen=True, eq=False, repr=False)
class LongText:
    """Text left as UTF-8. Protocols below 3 store arrays so, and decoding those is slow."""

    utf8: bytes


class _Bounded:
    """A file that refuses a length it does not have, before any memory is taken for it."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self._left = os.fstat(file.fileno()).st_size

    def read(self, size: int) -> bytes:
        if not 0 <= size <= self._left:
            raise EOFError
        self._left -= size
        return self._file.read(size)

    def readline(self) -> bytes:
        line = self._file.readline()
        if not line.endswith(b"\n"):
            raise EOFError
        self._left -= len(line)
        # Python 2 on Windows ends lines with CRLF in a file that was opened as text.
        return line[:-2] + b"\n" if line.endswith(b"\r\n") else line

    def counted(self, width: int) -> bytes:
        return self.read(int.from_bytes(self.read(width), "little"))


def _text(utf8: bytes) -> str | LongText:
    return LongText(utf8) if len(utf8) > _LONG_TEXT_BYTES else utf8.decode(errors="surrogatepass")


def _quoted_bytes(file: _Bounded) -> bytes:
    line = file.readline()[:-1]
    if len(line) < 2 or line[:1] not in (b"'", b'"') or line[0] != line[-1]:
        raise ValueError("a string lacks its quotes")
    return codecs.decode(line[1:-1], "unicode_escape").encode("latin-1")


# Python 2's `str` stays bytes, where `pickletools` would take it for text.
_OWN_READERS: dict[str, Callable[[_Bounded], Any]] = {
    "STRING": _quoted_bytes,
    "SHORT_BINSTRING": lambda file: file.counted(1),
    "BINSTRING": lambda file: file.counted(4),
    "BINUNICODE": lambda file: _text(file.counted(4)),
    "BINUNICODE8": lambda file: _text(file.counted(8)),
    "BYTEARRAY8": lambda file: file.counted(8),
}
_OPCODES: dict[bytes, tuple[str, Callable[[Any], Any] | None]] = {
    opcode.code.encode("latin-1"): (
        opcode.name,
        _OWN_READERS.get(opcode.name, opcode.arg.reader if opcode.arg else None),
    )
    for opcode in pickletools.opcodes
}


def opcodes(file: BinaryIO) -> Iterator[tuple[str, Any]]:
    """Each opcode's name and argument, up to `STOP`. Raises `EOFError` or `ValueError` too."""
    bounded = _Bounded(file)
    for _ in range(MOST_OPCODES):
        code = bounded.read(1)
        if code not in _OPCODES:
            raise ValueError(f"{code!r} is no pickle opcode")
        name, reader = _OPCODES[code]
        if name == "STOP":
            return
        yield name, reader(bounded) if reader else None
    raise UnreadableError(f"has more than {MOST_OPCODES:,} pickle opcodes. Split the shard")
