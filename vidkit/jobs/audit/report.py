"""The audit of many files: as text, a table and files, and loading it back."""

import base64
import json
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from html import escape
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any, overload

from vidkit.errors import OptionError, SourceError, suggest
from vidkit.files import Source, output_path, printable, whole, write_csv
from vidkit.host.components import Progress
from vidkit.host.job import Result
from vidkit.host.results import check_version, checked_position, checked_slice
from vidkit.jobs.audit.findings import (
    COLUMNS,
    FORMAT_VERSION,
    KINDS,
    SAVED_FILES,
    FileAudit,
    Finding,
)
from vidkit.lists.tables import VERSION_COLUMN
from vidkit.lists.write import OTHER_COLUMN, list_row, write_list
from vidkit.sources.entry import Entry

if TYPE_CHECKING:
    from PIL.Image import Image

KEEP_FILE, DUPLICATES_FILE = "keep.csv", "duplicates.csv"
_PAIR_COLUMNS = (
    "source", "other_source", "kept", "score", "offset_seconds", "group", "other_group",
    "groups_differ", "label", "other_label", "labels_differ", "source_path", "other_path",
)  # fmt: skip

_MOST_NAMED = 20
_MOST_PICTURES = 3
_MISMATCHES = {
    "groups_differ": "in different folders or lists",
    "labels_differ": "with different labels",
}

_MOST_ROWS = 200
_MOST_ROWS_WITH_PICTURES = 12
# Worst first. The colours read on light and on dark.
_STATUS_COLOURS = {"error": "#e5484d", "warning": "#c77d00", "ok": "#30a46c"}
_CELL = "text-align:left;vertical-align:top;padding:4px 8px"
_HEADINGS = ("File", "Status", "Frames", "Size", "Rate", "Findings")


class AuditReport(Result):
    """A `FileAudit` for each source, found by position or by name.

    Attributes:
        duplicates: A mapping for each pair of copies, with the columns of `duplicates.csv`.
        keep: The usable entries, with one of each set of copies. It is `None` in a part of a
            report and in a loaded one, whose list is the folder's `keep.csv`.

    Example:
        >>> report = vidkit.audit(["video.mp4", "gone.mp4"], peers=False, progress=False)
        >>> [(file.name, file.problems) for file in report.problems()]
        [('gone.mp4', ('unreadable',))]
    """

    def __init__(
        self,
        files: Iterable[FileAudit],
        duplicates: Iterable[dict[str, Any]] = (),
        keep: list[Entry] | None = None,
        entries: Mapping[str, Entry] | None = None,
    ) -> None:
        self._entries = entries  # By name. They make `duplicates.csv` a list.
        self.files, self.duplicates, self.keep = tuple(files), list(duplicates), keep

    def _part(self, files: Iterable[FileAudit]) -> "AuditReport":
        files = list(files)
        paths = {str(file.path) for file in files if "duplicate" in file.problems}
        pairs = (e for e in self.duplicates if paths & {e["source_path"], e["other_path"]})
        return AuditReport(files, pairs, None, self._entries)

    def __len__(self) -> int:
        return len(self.files)

    def __iter__(self) -> Iterator[FileAudit]:
        return iter(self.files)

    @overload
    def __getitem__(self, key: int | str) -> FileAudit: ...
    @overload
    def __getitem__(self, key: slice) -> "AuditReport": ...
    def __getitem__(self, key: int | str | slice) -> "FileAudit | AuditReport":
        among = f"the report's {len(self)} files"
        if isinstance(key, slice):
            return self._part(self.files[checked_slice(key, among)])
        if not isinstance(key, str):
            return self.files[checked_position(key, len(self), among)]
        found = [file for file in self if key in (file.name, str(file.path))]
        if len(found) != 1:
            raise OptionError(f"{len(found)} files are named {key!r}. Give a name or a whole path.")
        return found[0]

    @property
    def rows(self) -> list[dict[str, Any]]:
        """One flat mapping for each file, as in the CSV; `pandas.DataFrame` takes them."""
        return [file.row() for file in self]

    def problems(self, kind: str | None = None) -> "AuditReport":
        """The files with a finding of that `kind`, such as `"damaged"`, or of any."""
        if kind is None:
            return self._part(file for file in self if file.findings)
        if kind not in KINDS:
            raise OptionError(f"No finding is of the kind {kind!r}. {suggest(kind, KINDS)}")
        return self._part(file for file in self if kind in file.problems)

    def counts(self) -> dict[str, int]:
        """How many files have each kind of finding."""
        found = Counter(kind for file in self for kind in file.problems)
        return {kind: found[kind] for kind in KINDS}

    def label_counts(self) -> dict[str, int]:
        """How many files have each label that occurs. A peer's findings have several."""
        found = Counter(each for file in self for each in file.labels.items())
        return {label: n for kind in KINDS for (its, label), n in found.items() if its == kind}

    def save(self, path: Source, *, progress: Progress | None = None) -> Path:
        """Write the report at `path`, which ends in `.csv` or `.json`. `progress` is not used.

        Under the names `keep.csv` and `duplicates.csv`, it writes those tables.
        """
        path = output_path(path)
        suffix = path.suffix.lower()
        if suffix not in (".csv", ".json"):
            raise OptionError(f"{path.name} must end in .csv or .json.", option="path")
        if path.name == KEEP_FILE and self.keep is None:
            raise OptionError(
                f"Only a whole audit's report has the list {KEEP_FILE}, and this one is a part or "
                "was loaded. Save what vidkit.audit returned, or choose another name.",
                option="path",
            )
        version = {"format_version": FORMAT_VERSION}
        with whole(path) as file:
            if path.name == KEEP_FILE and self.keep is not None:
                write_list(file, self.keep)
            elif path.name == DUPLICATES_FILE:
                rows = [self._listed(each) | each | version for each in self.duplicates]
                write_csv(file, [*dict.fromkeys(chain(_PAIR_COLUMNS, version, *rows))], rows)
            elif suffix == ".csv":
                write_csv(file, (*COLUMNS, *version), (each.row() | version for each in self))
            else:
                stored = {"counts": self.counts(), "files": [each.to_dict() for each in self]}
                stored["duplicates"] = self.duplicates
                file.write_text(json.dumps(version | stored, indent=1) + "\n")
        return path

    def _listed(self, pair: Mapping[str, Any]) -> dict[str, Any]:
        if not self._entries:
            return {}
        one, other = (replace(self._entries[pair[e]], columns={}) for e in _PAIR_COLUMNS[:2])
        return list_row([one]) | {OTHER_COLUMN: json.dumps(list_row([other]))}

    def headline(self) -> str:
        """One line of counts."""
        statuses = Counter(file.status for file in self)
        line = (
            f"{len(self)} file{'s' * (len(self) != 1)}: {statuses['ok']} ok, "
            f"{statuses['warning']} with warnings, {statuses['error']} with errors."
        )
        kinds = [f"{count} {label}" for label, count in self.label_counts().items()]
        line += f" Found: {', '.join(kinds)}." if kinds else ""
        for column, words in _MISMATCHES.items():
            if count := sum(pair[column] for pair in self.duplicates):
                line += f" {count} pair{'s' * (count != 1)} of copies {words}."
        if self.keep is not None:
            line += f" {len(self.keep)} to keep."
        if any(file.measures.get("decord") == "not installed" for file in self):
            line += " decord was not checked, as it is not installed. To add it: pip install decord"
        return line

    def summary(self) -> str:
        flagged = worst_first(self.problems())
        lines = [self.headline()]
        for file in flagged[:_MOST_NAMED]:
            labels = ", ".join(file.labels.values())
            lines.append(f"  {printable(file.name)}: {labels}")
        if len(flagged) > _MOST_NAMED:
            lines.append(f"  and {len(flagged) - _MOST_NAMED} more")
        return "\n".join(lines)

    def picture(self) -> "Image":
        from vidkit.jobs.audit.pictures import count_bars
        from vidkit.pictures.sheet import stacked

        counts = {"ok": len(self) - len(self.problems())}
        counts |= self.label_counts()
        counts |= {KINDS[kind]: 0 for kind, count in self.counts().items() if not count}
        evidence = [each for file in self for each in file.findings if each.evidence]
        pictures = filter(None, (each.picture() for each in evidence[:_MOST_PICTURES]))
        return stacked([count_bars(counts, len(self)), *pictures])

    def to_html(self) -> str:
        """The table, worst files first, with the evidence in it."""
        return html_table(self.files)

    def _repr_mimebundle_(self, **options: Any) -> dict[str, Any]:
        return super()._repr_mimebundle_(**options) | {"text/html": self.to_html()}

    def _ipython_display_(self) -> None:
        from IPython.display import publish_display_data

        # The table names the files, so the text above it need not.
        publish_display_data({"text/plain": self.headline()})
        publish_display_data(self._repr_mimebundle_())


def worst_first(files: Iterable[FileAudit]) -> list[FileAudit]:
    return sorted(files, key=lambda file: list(_STATUS_COLOURS).index(file.status))


def html_table(files: Sequence[FileAudit]) -> str:
    rows = []
    illustrated = 0
    for file in worst_first(files)[:_MOST_ROWS]:
        illustrated += any(finding.evidence for finding in file.findings)
        rows.append(_row("td", _cells(file, pictures=illustrated <= _MOST_ROWS_WITH_PICTURES)))
    notes = []
    if len(files) > _MOST_ROWS:
        notes.append(f"The worst {_MOST_ROWS} of {len(files)} files; report.save() writes all.")
    if illustrated > _MOST_ROWS_WITH_PICTURES:
        notes.append('For the evidence of later rows, show report["name"].')
    # The classes keep Jupyter from typesetting what lies between dollar signs in a name.
    return (
        '<div class="tex2jax_ignore mathjax_ignore"><table style="table-layout:auto;margin-left:0">'
        f"<thead>{_row('th', _HEADINGS)}</thead><tbody>{''.join(rows)}</tbody></table>"
        f"{''.join(f'<p>{escape(note)}</p>' for note in notes)}</div>"
    )


def _row(tag: str, cells: Iterable[str]) -> str:
    return "<tr>" + "".join(f'<{tag} style="{_CELL}">{cell}</{tag}>' for cell in cells) + "</tr>"


def _cells(file: FileAudit, *, pictures: bool) -> list[str]:
    row = file.row()
    measures = ["", "", ""]
    if row["frames"] is not None:
        measures = [row["frames"], f"{row['width']}x{row['height']}", f"{row['fps']:.4g}\xa0fps"]
    return [
        f'<div style="min-width:14em;overflow-wrap:anywhere">{escape(printable(file.name))}</div>',
        f'<b style="color:{_STATUS_COLOURS[file.status]}">{file.status}</b>',
        *(escape(str(each)) for each in measures),
        "".join(_finding(each, file.labels[each.kind], picture=pictures) for each in file.findings),
    ]


def _finding(finding: Finding, label: str, *, picture: bool) -> str:
    text = f"<div><b>{label}</b>: {escape(printable(finding.message))}</div>"
    if not picture or not (jpeg := finding.jpeg()):
        return text
    return (
        f'{text}<img alt="The two frames that the finding compares" '
        'style="max-width:100%;margin:4px 0 8px" '
        f'src="data:image/jpeg;base64,{base64.b64encode(jpeg).decode()}">'
    )


def load_audit(path: Path) -> AuditReport | FileAudit | None:
    """One source's folder, a report's .json, or the folder or .csv that goes with one."""
    if (path / SAVED_FILES[0]).is_file():
        return FileAudit.load(path)
    report = path / "audit.json" if path.is_dir() else path.with_suffix(".json")
    if path.is_file() and path.suffix.lower() not in (".json", ".csv"):
        return None
    stored = json.loads(report.read_bytes()) if report.is_file() else None
    if not isinstance(stored, dict) or not {"format_version", "counts", "files"} <= set(stored):
        if path.is_file() and path.read_bytes()[:40].find(b"name,status,problems") >= 0:
            raise SourceError(f"{path} joins each file's findings. Load a report saved as .json.")
        return None
    check_version(report, stored["format_version"], FORMAT_VERSION)
    # A batch keeps each source's evidence beside the report.
    files = (
        FileAudit.from_facts(row["name"], row["path"], row, report.parent / f"{row['name']}.audit")
        for row in stored["files"]
    )
    return AuditReport(files, stored.get("duplicates", ()))


def is_own_table(path: Path) -> bool:
    """Whether a `keep.csv` or `duplicates.csv` is vidkit's. Users have files of those names too."""
    marks = [VERSION_COLUMN] if path.name == KEEP_FILE else ["other_source", "groups_differ"]
    try:
        with path.open("rb") as file:
            header = file.readline()
    except OSError:
        return False
    return all(mark.encode() in header for mark in marks)
