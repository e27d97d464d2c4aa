"""`decisions.csv`: what a person decided about the rows of one list."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock

from vidkit.errors import OptionError, SourceError
from vidkit.files import whole, writing
from vidkit.host.results import check_version
from vidkit.lists.formats import has_column, table_in_file
from vidkit.lists.rows import ListFile
from vidkit.lists.write import write_rows
from vidkit.sources.entry import Entry

DECISIONS = "decisions.csv"
#: The column that marks the file and has its version, and the one that says which row is meant.
VERSION_COLUMN, ROW_COLUMN = "vidkit_decisions", "vidkit_row"
FORMAT_VERSION = 1
KEEP, REJECT = "keep", "reject"

#: By `ROW_COLUMN`, the decided row as `list_row` gives it, with `decision` and `decided_at`.
Decided = dict[str, dict[str, Any]]


class Decisions:
    """The file in one folder, which several processes may change. Cells are read back as text."""

    def __init__(self, folder: Path) -> None:
        self.path = folder / DECISIONS
        self._known: tuple[object, Decided] = (None, {})

    def is_ours(self) -> bool:
        return has_column(self.path, VERSION_COLUMN)

    def read(self) -> Decided:
        if (version := self._version()) != self._known[0]:
            self._known = version, (self._parse() if version else {})
        return self._known[1]

    @contextmanager
    def editing(self) -> Iterator[Decided]:
        """Yield the rows. Those that are added, replaced or deleted are on disk when this ends."""
        with writing(self.path):
            self.path.parent.mkdir(parents=True, exist_ok=True)
            with FileLock(self.path.with_name(f".{DECISIONS}.lock")):
                rows = dict(earlier := self.read())
                yield rows
                if rows != earlier:
                    # A header alone would lack the columns by which the file is known.
                    self._write(rows) if rows else self.path.unlink()

    def _write(self, rows: Decided) -> None:
        marked = [row | {ROW_COLUMN: name} for name, row in rows.items()]
        with whole(self.path) as scratch:
            write_rows(scratch, marked, **{VERSION_COLUMN: FORMAT_VERSION})
            with scratch.open("r+b") as file:
                os.fsync(file.fileno())
        self._known = self._version(), rows

    def _version(self) -> object:
        try:
            status = self.path.stat()
        except FileNotFoundError:
            return None
        return status.st_ino, status.st_size, status.st_mtime_ns

    def _parse(self) -> Decided:
        table = table_in_file(ListFile(self.path, None), None, {})
        if table is None or not {VERSION_COLUMN, ROW_COLUMN, "decision"} <= set(table.header):
            raise OptionError(f"{self.path} is not vidkit's, and would be replaced. Move it away.")
        columns, decided = dict(zip(table.header, table.columns, strict=True)), {}
        for number in range(len(table.columns[0])):
            row = {name: cells.text(number) for name, cells in columns.items() if name}
            row["decision"] = _decision(self.path.name, columns[VERSION_COLUMN][number], row)
            decided[row[ROW_COLUMN]] = row
        return decided


def kept(title: str, entries: list[Entry]) -> list[Entry]:
    """Of a `decisions.csv` that was read as a list, the rows whose latest decision is to keep."""
    latest = {(each.columns[ROW_COLUMN], each.key): each for each in entries}.values()
    chosen = [e for e in latest if _decision(title, e.columns[VERSION_COLUMN], e.columns) == KEEP]
    if not chosen:
        raise SourceError(f"{title} keeps no row. Keep some with vidkit review.")
    return chosen


def _decision(title: str, version: Any, row: Any) -> str:
    """A person may have typed it."""
    check_version(Path(title), version or FORMAT_VERSION, FORMAT_VERSION)
    decision = str(row.get("decision") or "").lower()
    if decision not in (KEEP, REJECT, ""):
        raise SourceError(
            f"{title}: the decision on {row.get('key')} is {decision!r:.50}. Write {KEEP} or "
            f"{REJECT}, or leave it empty."
        )
    return decision
