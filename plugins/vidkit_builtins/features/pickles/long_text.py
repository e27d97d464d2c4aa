"""Protocols below 3 store an array's bytes as Latin-1 text, in UTF-8. This undoes that quickly."""

from dataclasses import dataclass
from typing import BinaryIO

import numpy as np
from numpy.typing import NDArray

# Small enough that the temporary arrays stay in the cache.
_BLOCK_BYTES = 36_000


@dataclass(frozen=True, eq=False, repr=False)
class LongText:
    #: The text in Latin-1; `None` if it has other characters, and so is not an array.
    latin1: memoryview | None


def read_long_text(file: BinaryIO, size: int) -> LongText:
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
            return LongText(None)
        filled += count
    return LongText(latin1[:filled].data.toreadonly())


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
