"""Checked access to a stored record. Every error names the file, the record and the field."""

import math
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from vidkit.errors import SourceError
from vidkit.support import printable

# An array without rows takes no room in a file, however wide, but its padding would.
_WIDEST = 16_384
_LONGEST_ID = 512
_MOST_LABELS = 10_000


def as_text(value: object, longest: int = 64) -> str | None:
    """Return a short `str` or `bytes` as `str`, and anything else as `None`."""
    if not isinstance(value, (str, bytes)) or len(value) > longest:
        return None
    return value if isinstance(value, str) else value.decode(errors="backslashreplace")


def describe(value: object) -> str:
    """Describe a value in a few words, without `repr`, which a hostile file can make endless."""
    if isinstance(value, np.ndarray):
        return f"{value.dtype} of shape {value.shape}"
    if value is None or isinstance(value, int | float):
        return str(value)
    if (text := as_text(value)) is not None:
        return f"{text!r:.60}"
    return f"a {type(value).__name__}"


@dataclass(frozen=True)
class RecordFields:
    """One stored record's values, with where they came from."""

    values: Mapping[str, Any]
    path: Path
    #: The record's place in its shard; `None` if the file is this one record.
    position: int | None

    @property
    def where(self) -> str:
        return self.path.name + ("" if self.position is None else f", record {self.position}")

    def error(self, field: str, problem: str) -> SourceError:
        return SourceError(f"{self.where}: {field!r} {problem}.")

    def has(self, field: str) -> bool:
        return self.values.get(field) is not None

    def required(self, field: str) -> Any:
        if not self.has(field):
            present = [key for key in self.values if self.has(key)]
            raise self.error(field, f"is missing. The keys there are {present[:12]!r:.300}")
        return self.values[field]

    def nested(self, field: str) -> Self:
        value = self.required(field)
        if not isinstance(value, dict):
            raise self.error(field, f"is {describe(value)}; it must be a dict")
        return replace(self, values=value)

    def id(self, *fields: str) -> str:
        """Return the first of `fields` that has a value, or else the file's name and position."""
        for value in map(self.values.get, fields):
            if text := str(value) if type(value) is int else as_text(value, _LONGEST_ID):
                return printable(text)
        return self.path.stem + ("" if self.position is None else f"#{self.position}")

    def rows(self, field: str, width: int, *, any_width: bool) -> NDArray[Any]:
        """Return a numeric array of shape `(rows, width)`."""
        value = self.required(field)
        # An empty slice that went through a list has lost its width.
        if (isinstance(value, list) and not value) or getattr(value, "shape", None) == (0,):
            return np.empty((0, width), np.uint8)
        if not (isinstance(value, np.ndarray) and value.ndim == 2 and value.dtype.kind in "iuf"):
            raise self.error(field, f"is {describe(value)}; it must be an array (rows, {width})")
        if not any_width and value.shape[1] != width:
            raise self.error(
                field,
                f"has the shape {value.shape}, not (rows, {width}). "
                "For features of another extractor, set any_width",
            )
        if not 0 < value.shape[1] <= _WIDEST:
            raise self.error(field, f"has the shape {value.shape}; a width is 1 to {_WIDEST}")
        return value

    def number(self, field: str) -> float:
        return self._number(field, self.required(field))

    def whole(self, field: str) -> int:
        return self._whole(field, self.required(field))

    def label_ids(self, field: str, num_classes: int) -> tuple[int, ...]:
        """Return the distinct label numbers, each below `num_classes`."""
        value = self.required(field)
        listed = isinstance(value, list | tuple) or getattr(value, "ndim", 0) == 1
        given = value if listed else [value]
        if len(given) > _MOST_LABELS:
            raise self.error(field, f"has {len(given):,} entries; the most is {_MOST_LABELS:,}")
        numbers = given.tolist() if isinstance(given, np.ndarray) else given
        ids = tuple(dict.fromkeys(self._whole(field, each) for each in numbers))
        if len(given) == num_classes > 2 and max(ids) <= 1:
            raise self.error(field, "looks multi-hot; it must list the numbers of the labels")
        if max(ids, default=0) >= num_classes:
            raise self.error(
                field,
                f"has {max(ids)}, but labels run from 0 to {num_classes - 1}. Set num_classes",
            )
        return ids

    def _number(self, field: str, value: object) -> float:
        if isinstance(value, np.ndarray) and value.size == 1:
            value = value.item()
        if (text := as_text(value)) is not None:
            with suppress(ValueError):
                value = float(text)
        if not isinstance(value, int | float):
            raise self.error(field, f"has {describe(value)} where a number belongs")
        return float(value)

    def _whole(self, field: str, value: object) -> int:
        number = self._number(field, value)
        if not (0 <= number < 2**31 and number == math.floor(number)):
            raise self.error(field, f"has {number:g}, which is not a whole number from 0 to 2**31")
        return int(number)
