"""A row's cells, which an entry carries as its `columns`."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from vidkit.sources.places.urls import without_secrets


class Cells(Mapping[str, Any]):
    """A read-only view of one row. All rows share the table's columns, which saves memory."""

    __slots__ = ("_row", "_table")

    def __init__(self, table: Mapping[str, Sequence[Any]], row: int) -> None:
        self._table, self._row = table, row

    @classmethod
    def of(cls, cells: Mapping[str, Any]) -> "Cells":
        return cls({str(name): (cell,) for name, cell in cells.items()}, 0)

    def __getitem__(self, name: str | int) -> Any:
        return self._table[str(name)][self._row]  # Without a header, columns go by number.

    def __iter__(self) -> Iterator[str]:
        return iter(self._table)

    def __len__(self) -> int:
        return len(self._table)

    def __repr__(self) -> str:
        return repr(without_secrets(dict(self)))

    def __reduce__(self) -> tuple[Any, ...]:
        return Cells.of, (dict(self),)  # A worker gets its row, not the table.


NO_CELLS = Cells({}, 0)
