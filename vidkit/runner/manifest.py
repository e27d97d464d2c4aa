"""The manifest: a header line with the settings, then a line for each source as it ends."""

import json
import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from vidkit.errors import OptionError
from vidkit.files import whole, write_csv
from vidkit.host.outcomes import Record

FORMAT, FORMAT_VERSION = "vidkit-manifest", 1
_COLUMNS = ("name", "status", "error", "warnings", "output", "source", "labels")
# A root, a drive, or a step of `.` or `..`, by the rules of any system.
_LEADS_OUTSIDE = re.compile(r"^([A-Za-z]:)?[/\\]|(^|[/\\])\.\.? *([/\\]|$)")
_OPTIONAL = (
    "output_files",
    "draft_settings",
    "link",
    "displayed",
    "row_json",
    "fingerprint",
    "former_name",
)


def _line(record: Record) -> str:
    values = {name: getattr(record, name) for name in Record.__slots__ if name != "facts_json"}
    told = {name: each for name, each in values.items() if each or name not in _OPTIONAL}
    return f'{json.dumps(told)[:-1]}, "facts": {record.facts_json}}}\n'


def _record(line: bytes) -> Record:
    values = json.loads(line)
    values["facts_json"] = json.dumps(values.pop("facts"))
    values |= {name: tuple(each) for name, each in values.items() if isinstance(each, list)}
    record = Record(**values)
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
                    record = _record(line)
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
            file.write(_line(record).encode())

    def rewrite(self, header: dict[str, Any], records: Iterable[Record]) -> None:
        self.table.unlink(missing_ok=True)
        with whole(self.path) as path, path.open("w", encoding="ascii", newline="") as file:
            file.write(json.dumps({"format": FORMAT, "format_version": FORMAT_VERSION} | header))
            file.write("\n")
            file.writelines(map(_line, records))

    def write_table(self, records: Iterable[Record]) -> None:
        with whole(self.table) as path:
            write_csv(path, _COLUMNS, map(_table_row, records))

    def _foreign(self, path: Path) -> OptionError:
        return OptionError(
            f"{path} is not the manifest of a vidkit batch, and would be overwritten. "
            "Move it, or choose another output folder.",
            option="out",
        )


def job_in(folder: Path) -> str | None:
    """The name of the job whose output folder this is."""
    with suppress(OptionError, OSError):
        return (Manifest(folder).header() or {}).get("job")
    return None


def _table_row(record: Record) -> dict[str, object]:
    row = {column: getattr(record, column) for column in _COLUMNS}
    return row | {
        "warnings": " ".join(record.warnings),
        "labels": ";".join(map(str, record.labels)),
    }
