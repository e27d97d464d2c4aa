"""What is under review: a list or an output folder as rows, and the decisions on them."""

import hashlib
import json
import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from vidkit.errors import OptionError
from vidkit.files import absolute, exists
from vidkit.host.job import Job
from vidkit.host.outcomes import Record
from vidkit.host.registry import installed
from vidkit.lists.decisions import KEEP, REJECT, ROW_COLUMN, Decisions
from vidkit.lists.find import find_sources, listing_of
from vidkit.lists.formats import has_column, table_in_file
from vidkit.lists.rows import ListFile, Root
from vidkit.lists.tables import PARTS_COLUMN, VERSION_COLUMN, Table, TableParser
from vidkit.lists.write import HITS, OTHER_COLUMN, list_row, place_cells
from vidkit.runner.manifest import Manifest, job_in
from vidkit.sources.entry import Entry
from vidkit.sources.places.urls import is_url, without_secrets

# In `decisions.csv`, the list that they belong to.
_LIST_COLUMN = "vidkit_from"
_LONGEST_LABEL, _LEAD_SECONDS = 200, 2
_STRETCH_IN_NAME = re.compile(r"@(?:(\d+)-(\d+)|([\d.]+)s-(?:([\d.]+)s|end))$")


class Row(NamedTuple):
    """One card of the page."""

    #: Several, if the row runs through several files.
    parts: list[Entry]
    #: What it is a copy of, to show beside it.
    other: Entry | None

    @property
    def cells(self) -> Mapping[str, Any]:
        return self.parts[0].columns

    @property
    def played(self) -> list[Entry]:
        """One of motion's doubts is brief, so the eye needs the moments around it."""
        first = self.parts[0]
        is_doubt = str(self.cells.get(ROW_COLUMN)).startswith("doubt")
        if not (is_doubt and first.end_seconds) or first.place.pack:
            return self.parts
        start, end = max(0, (first.start_seconds or 0) - _LEAD_SECONDS), first.end_seconds + 1
        return [replace(first, start_seconds=start, end_seconds=end)]


#: By the name of each list, its rows by their ids.
Lists = dict[str, dict[str, Row]]


class ReviewList:
    """A list, an output folder or any other sources, and the folder of its decisions."""

    def __init__(self, source: str, out: Path | None = None, **list_options: Any) -> None:
        self.source = source if is_url(source) else str(absolute(source))
        self._options = list_options
        #: The output folder of a job or of a search, if that is what this is.
        self.home = None if is_url(source) else _home_of(Path(self.source))
        if out and job_in(absolute(out)) and absolute(out) != self.home:
            message = (
                f"{out} is a job's output, and keeps its own decisions. Choose another folder."
            )
            raise OptionError(message, option="out")
        if out or self.home:
            self.folder = self._top = absolute(out or self.home or "")
        elif exists(self.source):
            path = Path(self.source)
            self.folder, self._top = path.with_name(f"{path.name}.review"), path.parent
        else:
            find_sources(source, missing="error", **list_options)
            raise OptionError(
                f"Give out, a folder for the decisions on {self.title}.", option="out"
            )
        self.decisions = Decisions(self.folder)
        self.lists: Lists = {}

    @property
    def title(self) -> str:
        return str(without_secrets(self.source))

    def load(self) -> None:
        """Read the lists as they are now."""
        others = {row.get(_LIST_COLUMN) or "." for row in self.decisions.read().values()}
        if others := others - {self._name}:
            raise OptionError(
                f"{self.decisions.path} belongs to another list, {others.pop()}. Choose another "
                "folder with out.",
                option="out",
            )
        found = self._read() or {Path(self.title).name: find_sources(self.source, **self._options)}
        self.lists = {name: rows_of(found[name], self.folder, self._top) for name in found}
        if moved := self._moved():
            with self.decisions.editing() as decided:
                for old, new in moved.items():
                    if row := decided.pop(old, None):
                        entry = self.row(new).parts[0]
                        decided[new] = row | place_cells(entry, self.folder, self._top)

    def row(self, name: str) -> Row:
        for rows in self.lists.values():
            if name in rows:
                return rows[name]
        raise OptionError("That row is no longer in the list. Load the page again.")

    def decided(self) -> dict[str, tuple[str, str]]:
        """The decision and the label of each row that has been decided."""
        rows = self.decisions.read()
        return {name: (e["decision"], str(e.get("label", "") or "")) for name, e in rows.items()}

    def decide(self, name: str, decision: str, label: str | None) -> None:
        """Record a decision, and a label if it is not the row's own. No decision removes both."""
        if decision not in (KEEP, REJECT, "") or len(label or "") > _LONGEST_LABEL:
            rule = f"{KEEP} or {REJECT}, and a label has at most {_LONGEST_LABEL} characters"
            raise OptionError(f"A decision is {rule}.")
        row = list_row(self.row(name).parts, self.folder, self._top)
        row |= {"decision": decision, _LIST_COLUMN: self._name}
        row |= {"decided_at": datetime.now(UTC).isoformat(timespec="milliseconds")}
        row |= {"label": label} if label else {}
        with self.decisions.editing() as rows:
            # A person may have added columns of their own.
            earlier = rows.pop(name, {})
            added = {n: e for n, e in earlier.items() if e and n not in row and "vidkit_" not in n}
            if decision or added:
                rows[name] = added | row

    def _moved(self) -> dict[str, str]:
        """For each decided row whose source is no longer there, the id that it has now."""
        decided = self.decisions.read()
        rows = {name: row for each in self.lists.values() for name, row in each.items()}
        lost = {
            _unplaced(row): name
            for name, row in decided.items()
            if name not in rows and not (is_url(row["path"]) or exists(self.folder / row["path"]))
        }
        keys, found = {key for key, *_ in lost}, defaultdict(list)
        for name, row in rows.items():
            if row.parts[0].key in keys and name not in decided and ROW_COLUMN not in row.cells:
                found[_unplaced(list_row(row.parts))].append(name)
        return {old: found[what][0] for what, old in lost.items() if len(found[what]) == 1}

    @property
    def _name(self) -> str:
        if is_url(self.source):
            return self.title
        return Path(os.path.relpath(self.home or self.source, self.folder)).as_posix()

    def _read(self) -> dict[str, list[Entry]]:
        """An output folder's own lists or, if it has none, its sources."""
        if self.home is None or listing_of(self.home) is not None:
            return {}
        found = _lists_in(self.home)
        if first := found.get(name := Path(self.source).name):
            found = {name: first} | found
        return found or {"sources": list(map(_source_of, Manifest(self.home).records().values()))}


def apply_decisions(folder: Path) -> bool:
    """Let the job whose output this is update its reports. Returns whether it could do so now."""
    name, jobs = job_in(folder), (each.component for each in installed().of_kind(Job))
    return all(job.apply_decisions(folder) is not False for job in jobs if job.name == name)


def rows_of(entries: Iterable[Entry], folder: Path, top: Path) -> dict[str, Row]:
    """An id depends on what the row shows and not on where it stands, so it outlives edits."""
    shown, entries = [], iter(entries)
    for entry in entries:
        cells = entry.columns
        later = len(json.loads(cells[PARTS_COLUMN])) - 1 if cells.get(PARTS_COLUMN) else 0
        beside = cells.get(OTHER_COLUMN)
        other = entries_in(OTHER_COLUMN, [json.loads(beside)], folder)[0] if beside else None
        name = cells.get(ROW_COLUMN) or _digest(
            (place_cells(entry, folder, top)["path"], str(entry.stretch), other and other.key)
        )
        shown.append((name, Row([entry, *islice(entries, later)], other)))
    rows, counts, seen = {}, Counter(name for name, _ in shown), Counter[str]()
    for name, row in shown:
        if counts[name] > 1:  # Rows of one stretch differ by their labels or cells, if at all.
            name = _digest((name, row.parts[0].labels, dict(row.cells)))
        seen[name] += 1
        rows[f"{name}" if seen[name] == 1 else f"{name} {seen[name]}"] = row
    return rows


def _digest(value: object) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()[:16]


def _unplaced(row: Mapping[str, Any]) -> tuple[str, ...]:
    cells = (row.get(each) for each in ("key", "start_frame", "start_seconds", "end_seconds"))
    return tuple("" if each is None else str(each) for each in cells)


def entries_in(name: str, rows: Sequence[Mapping[str, Any]], folder: Path) -> list[Entry]:
    """The entries of a list in `folder` whose rows are at hand."""
    header = list(dict.fromkeys(column for row in rows for column in row))
    table = Table(name, header, [[row.get(column) for row in rows] for column in header])
    return TableParser(table, Root.named(folder), None, {}).entries() if rows else []


def _own_names() -> list[str]:
    names = (name for job in installed().of_kind(Job) for name in job.component.report_files)
    return [each for each in dict.fromkeys([*names, HITS]) if each.endswith(".csv")]


def _home_of(path: Path) -> Path | None:
    folder = path.parent if path.name in _own_names() and path.is_file() else path
    is_output = folder.is_dir() and (job_in(folder) or has_column(folder / HITS, VERSION_COLUMN))
    return folder if is_output else None


def _lists_in(folder: Path) -> dict[str, list[Entry]]:
    found = {}
    for name in _own_names():
        if has_column(folder / name, VERSION_COLUMN) and (
            table := table_in_file(file := ListFile(folder / name, None), None, {})
        ):
            found[name] = TableParser(table, file.root, None, {}).entries()
    return found


def _source_of(record: Record) -> Entry:
    stretch: dict[str, Any] = {}
    if named := _STRETCH_IN_NAME.search(record.name):
        first, stop, start, end = named.groups()
        stretch = {"frame_range": first and (int(first), int(stop))}
        stretch |= {"start_seconds": start, "end_seconds": end}
    facts = {name: each for name, each in record.facts.items() if not isinstance(each, dict)}
    cells = {"status": record.status, "error": record.error, **facts}
    key = _STRETCH_IN_NAME.sub("", record.name)
    return Entry(record.source, key=key, labels=record.labels, columns=cells, **stretch)
