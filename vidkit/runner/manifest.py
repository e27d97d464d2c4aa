"""The manifest: a header line with the settings, then a line for each source as it ends."""

import json
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from vidkit.errors import OptionError
from vidkit.files import whole, write_csv

Status = Literal["done", "failed", "missing", "crashed", "hung"]

FORMAT, FORMAT_VERSION = "vidkit-manifest", 1
_COLUMNS = ("name", "status", "error", "warnings", "output", "source", "labels")
# A root, a drive, or a step of `.` or `..`, by the rules of any system.
_LEADS_OUTSIDE = re.compile(r"^([A-Za-z]:)?[/\\]|(^|[/\\])\.\.? *([/\\]|$)")
_OPTIONAL = ("output_files", "draft_settings", "link")


@dataclass(frozen=True, slots=True, kw_only=True)
class Record:
    """How one source ended."""

    name: str
    source: str
    status: Status
    labels: tuple[int | str, ...] = ()
    error: str | None = None
    warnings: tuple[str, ...] = ()
    #: Relative to the output folder.
    output: str | None = None
    output_bytes: int = field(default=0, repr=False)
    source_stamp: str | None = field(default=None, repr=False)
    #: The files that were written, if the output is a folder.
    output_files: tuple[str, ...] = field(default=(), repr=False)
    #: Those of a draft, which the header's do not hold for. It binds the folder to nothing.
    draft_settings: dict[str, Any] | None = field(default=None, repr=False)
    #: In a chain of sources: the names of the state that it was offered and of the one it left.
    link: tuple[str, ...] = field(default=(), repr=False)
    #: Kept as text, which takes a tenth of the memory.
    facts_json: str = field(default="{}", repr=False)

    @property
    def facts(self) -> dict[str, Any]:
        """What the job reported: counts, damage, and what it chose automatically."""
        facts: dict[str, Any] = json.loads(self.facts_json)
        return facts

    def to_line(self) -> str:
        values = {name: getattr(self, name) for name in self.__slots__ if name != "facts_json"}
        told = {name: each for name, each in values.items() if each or name not in _OPTIONAL}
        return f'{json.dumps(told)[:-1]}, "facts": {self.facts_json}}}\n'

    @classmethod
    def from_line(cls, line: bytes) -> "Record":
        values = json.loads(line)
        values["facts_json"] = json.dumps(values.pop("facts"))
        values |= {name: tuple(each) for name, each in values.items() if isinstance(each, list)}
        record = cls(**values)
        # Outputs get deleted by these names, so they must stay inside the folder.
        if record.output and (_LEADS_OUTSIDE.search(record.output) or Path(record.output).anchor):
            raise ValueError(record.output)
        return record


class Manifest:
    """`manifest.jsonl`, in which a source's last line counts, and `manifest.csv` made from it."""

    def __init__(self, folder: Path) -> None:
        self.path = folder / "manifest.jsonl"
        self.table = folder / "manifest.csv"
        self._appended = False

    def header(self) -> dict[str, Any] | None:
        """The first line, or `None` if no batch has run here."""
        if not self.path.exists():
            if self.table.exists():
                raise self._foreign(self.table)
            return None
        with self.path.open("rb") as file:
            try:
                header = json.loads(file.readline())
                ours, version = header["format"] == FORMAT, int(header["format_version"])
            except (ValueError, KeyError, TypeError):
                ours = False
        if not ours or (version == FORMAT_VERSION and not isinstance(header.get("settings"), dict)):
            raise self._foreign(self.path)
        if version > FORMAT_VERSION:
            raise OptionError(
                f"{self.path} has format version {version}; this vidkit reads up to "
                f"{FORMAT_VERSION}. Upgrade vidkit, or choose another output folder.",
                option="out",
            )
        return dict(header)

    def records(self) -> dict[str, Record]:
        records = {}
        with self.path.open("rb") as file:
            file.readline()
            for line in file:
                try:
                    record = Record.from_line(line)
                    records[record.name] = record
                except (ValueError, KeyError, TypeError, AttributeError):
                    continue  # Cut off by a kill or a full disk; its source is done again.
        return records

    def append(self, record: Record) -> None:
        with self.path.open("r+b") as file:
            file.seek(-1, 2)
            if file.read(1) != b"\n":
                file.write(b"\n")
            if not self._appended:
                self._appended = True
                self.table.unlink(missing_ok=True)  # It is never left out of date.
            file.write(record.to_line().encode())

    def rewrite(self, header: dict[str, Any], records: Iterable[Record]) -> None:
        self.table.unlink(missing_ok=True)
        with whole(self.path) as path, path.open("w", encoding="ascii", newline="") as file:
            file.write(json.dumps({"format": FORMAT, "format_version": FORMAT_VERSION} | header))
            file.write("\n")
            file.writelines(record.to_line() for record in records)

    def write_table(self, records: Iterable[Record]) -> None:
        with whole(self.table) as path:
            write_csv(path, _COLUMNS, map(_table_row, records))

    def _foreign(self, path: Path) -> OptionError:
        return OptionError(
            f"{path} is not the manifest of a vidkit batch, and would be overwritten. "
            "Move it, or choose another output folder.",
            option="out",
        )


def _table_row(record: Record) -> dict[str, object]:
    row = {column: getattr(record, column) for column in _COLUMNS}
    return row | {
        "warnings": " ".join(record.warnings),
        "labels": ";".join(map(str, record.labels)),
    }
