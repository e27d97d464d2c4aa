"""A CSV's column, whose cells are numbers or booleans if all of them are."""

import re
from array import array
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from itertools import accumulate
from typing import Any

# An id such as `007`, `+49` or `12e3` is no number.
_WHOLE = r"(0|[1-9]\d{0,17})"
_TYPES: dict[str, Callable[[str], Any]] = {
    rf"-?{_WHOLE}": int,
    rf"-?({_WHOLE}(\.\d*)?|\.\d+)(e[-+]\d+)?|nan": float,
    "true|false": lambda text: text.lower() == "true",
}


def _comma_float(text: str) -> float:
    return float(text.replace(",", "."))


class TextColumn(Sequence[Any]):
    """The cells lie end to end, which takes far less memory than a string for each."""

    def __init__(self, separator: str) -> None:
        # Spreadsheets separate by semicolons where a comma marks decimals.
        self._types = _TYPES | ({rf"-?{_WHOLE}(,\d+)?": _comma_float} if separator == ";" else {})
        self._bytes, self._bounds = bytearray(), array("I", [0])

    def extend(self, texts: Iterable[str]) -> None:
        encoded = list(map(str.encode, texts))
        self._bounds.extend(accumulate(map(len, encoded), initial=self._bounds.pop()))
        self._bytes += b"".join(encoded)

    def text(self, row: int) -> str:
        return self._bytes[self._bounds[row] : self._bounds[row + 1]].decode()

    def __len__(self) -> int:
        return len(self._bounds) - 1

    def __getitem__(self, row: Any) -> Any:
        text = self.text(row)
        return text if self._type is None else self._type(text) if text else None

    @property
    def has_decimal_commas(self) -> bool:
        return b"," in self._bytes and self._type is _comma_float

    @cached_property
    def _type(self) -> Callable[[str], Any] | None:
        for pattern, convert in self._types.items():
            filled = filter(None, map(self.text, range(len(self))))
            if self._bytes and all(map(re.compile(pattern, re.I).fullmatch, filled)):
                return convert
        return None
