"""Dividing a dataset's rows in two, so that no group is on both sides."""

import hashlib
from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vidkit.errors import OptionError, suggest
from vidkit.host.job import Listing
from vidkit.sources.entry import Entry

Grouping = str | Callable[[Entry], Hashable] | None


class Rows(Listing):
    """Some of a sequence's entries. A pack's stay in its file."""

    def __init__(self, entries: Sequence[Entry], rows: NDArray[np.int64]) -> None:
        self._entries, self.rows = entries, rows

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return [self._entries[row] for row in self.rows[index].tolist()]
        return self._entries[int(self.rows[index])]


def cell_of(entry: Entry, column: str, option: str) -> Any:
    if column in entry.columns:
        return entry.columns[column]
    hint = suggest(column, entry.columns) if entry.columns else "It did not come from a table."
    raise OptionError(f"{entry.key} has no column {column!r}. {hint}", option=option)


def split_rows(
    entries: Sequence[Entry], share: float, by: Grouping, seed: int
) -> tuple[Rows, Rows]:
    """The rest, and whole groups that come near that share of the rows."""
    if not isinstance(share, Real) or not 0 < share < 1:
        raise OptionError(f"share={share!r} must lie between 0 and 1.", option="share")
    groups: dict[str, list[int]] = defaultdict(list)
    keys: dict[str, str] = {}
    for row, entry in enumerate(entries):
        # A file goes by its first key, which stays the same when the dataset moves or is packed.
        name = keys.setdefault(entry.address, entry.key) if by is None else _group_of(entry, by)
        groups[name].append(row)
    if len(groups) < 2:
        raise OptionError(
            f"All rows are in the group {next(iter(groups), '')!r}, so they cannot be split. "
            "Give by as a column or a function that tells groups apart.",
            option="by",
        )
    names = sorted(groups, key=lambda name: hashlib.sha256(ascii((seed, name)).encode()).digest())
    wanted = share * len(entries)
    held: list[int] = []
    for name in names:
        size = len(groups[name])
        if len(held) + size / 2 <= wanted and len(held) + size < len(entries):
            held += groups[name]
    is_held = np.zeros(len(entries), np.bool_)
    is_held[held or min((groups[name] for name in names), key=len)] = True
    return Rows(entries, np.flatnonzero(~is_held)), Rows(entries, np.flatnonzero(is_held))


def _group_of(entry: Entry, by: str | Callable[[Entry], Hashable]) -> str:
    group = by(entry) if callable(by) else cell_of(entry, by, "by")
    if group in (None, ""):
        raise OptionError(f"{entry.key} has no group to be split by. Give it one.", option="by")
    return str(group)
