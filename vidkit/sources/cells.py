"""A row's cells, which an entry carries as its `columns`."""

import re
from collections.abc import Iterator, Mapping
from datetime import timedelta
from functools import lru_cache
from typing import Any

from vidkit.sources.places.urls import is_url, without_secrets

# A URL within prose, or the query of a relative one: after a file's name, or the cell's first word.
_LINK = re.compile(r'(\b\w+://[^\s"<>]+)|(^[^\s?]*|[./]\w+)\?[\w.-]+=[^\s"<>]*')


class Cells(Mapping[str, Any]):
    """A read-only view of one row. What rows have in common is in `table`, which they share.

    Either `table` has each name's column and `row` is a number, or it has each name's position
    and `row` has the cells.
    """

    __slots__ = ("row", "table")

    def __init__(self, table: Mapping[str, Any], row: int | tuple[Any, ...]) -> None:
        self.table, self.row = table, row

    @classmethod
    def of(cls, cells: Mapping[str, Any]) -> "Cells":
        """A copy that holds no other row."""
        return cls(_positions(tuple(cells)), tuple(cells.values()))

    def __getitem__(self, name: str | int) -> Any:
        column = self.table[str(name)]  # Without a header, columns go by number.
        return self.row[column] if isinstance(self.row, tuple) else column[self.row]

    def __iter__(self) -> Iterator[str]:
        return iter(self.table)

    def __len__(self) -> int:
        return len(self.table)

    def __repr__(self) -> str:
        return repr(storable(self))

    def __reduce__(self) -> tuple[Any, ...]:
        return Cells.of, (dict(self),)


@lru_cache
def _positions(names: tuple[str, ...]) -> dict[str, int]:
    return {str(name): position for position, name in enumerate(names)}


NO_CELLS = Cells.of({})


def storable(cell: Any) -> Any:
    """A cell, or a mapping of them, in JSON's types: without bytes, and without URLs' secrets."""
    if isinstance(cell, str):
        text = _LINK.sub(lambda link: without_secrets(link[1] or link[2]), cell)
        return without_secrets(text) if is_url(text) else text
    if isinstance(cell, int | float | None):
        return cell
    if isinstance(cell, Mapping):
        return {storable(str(name)): storable(each) for name, each in cell.items()}
    if isinstance(cell, list | tuple | set):
        return [storable(each) for each in cell]
    if isinstance(cell, bytes | bytearray | memoryview) or str(cell) in ("<NA>", "NaT"):
        return None
    if isinstance(cell, timedelta):
        return cell.total_seconds()
    return storable(cell.tolist() if hasattr(cell, "tolist") else str(cell))
