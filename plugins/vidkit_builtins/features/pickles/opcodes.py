"""A pickle as a series of opcodes and their arguments."""

import codecs
import os
import pickletools
import struct
from collections.abc import Callable, Iterator
from typing import Any, BinaryIO

from vidkit_builtins.features.pickles.long_text import read_long_text

#: A record takes under 100, so this is a shard of 20,000 records or more.
MOST_OPCODES = 2_000_000
_LONG_TEXT_BYTES = 4096


class UnreadableError(Exception):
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
_Layout = tuple[int, Callable[[bytes], Any]]
_FIXED: dict[str, _Layout] = {
    **dict.fromkeys(("PROTO", "BININT1", "BINGET", "BINPUT"), (1, ord)),
    **dict.fromkeys(("BININT", "LONG_BINGET", "LONG_BINPUT"), (4, _signed)),
    "BININT2": (2, lambda raw: int.from_bytes(raw, "little")),
    "BINFLOAT": (8, lambda raw: struct.unpack(">d", raw)[0]),
    "FRAME": (8, _signed),
}
_COUNTED: dict[str, _Layout] = {
    **dict.fromkeys(("SHORT_BINSTRING", "SHORT_BINBYTES"), (1, bytes)),
    **dict.fromkeys(("BINSTRING", "BINBYTES"), (4, bytes)),
    **dict.fromkeys(("BINBYTES8", "BYTEARRAY8"), (8, bytes)),
    "SHORT_BINUNICODE": (1, _text),
    "BINUNICODE": (4, _text),
    "BINUNICODE8": (8, _text),
    "LONG1": (1, _signed),
    "LONG4": (4, _signed),
}
_LINES: dict[str, _Layout] = {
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


def opcodes(file: BinaryIO, *, skim: bool = False) -> Iterator[tuple[str, Any]]:
    """Each opcode's name and argument, up to `STOP`. Raises `EOFError` or `ValueError` too.

    `skim` leaves out those with a long argument, such as an array's data.
    """
    read, file_size = file.read, os.fstat(file.fileno()).st_size
    for _ in range(MOST_OPCODES):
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
    raise UnreadableError(f"has more than {MOST_OPCODES:,} pickle opcodes. Split the shard")


def _line(file: BinaryIO) -> bytes:
    line = file.readline()
    if not line.endswith(b"\n"):
        raise EOFError
    return line[:-1]
