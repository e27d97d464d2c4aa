"""The audit of many files."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, overload

from vidkit.errors import OptionError
from vidkit.files import Source, output_path, printable, whole, write_csv
from vidkit.host.components import Progress
from vidkit.host.job import Result
from vidkit.host.options import suggest
from vidkit.host.positions import checked_position, checked_slice
from vidkit.jobs.audit.findings import COLUMNS, FORMAT_VERSION, KINDS, FileAudit
from vidkit.jobs.audit.table import html_table, worst_first

if TYPE_CHECKING:
    from PIL.Image import Image

_MOST_NAMED = 20
_MOST_PICTURES = 3


class AuditReport(Result):
    """A `FileAudit` for each source, found by position or by name."""

    def __init__(self, files: Iterable[FileAudit]) -> None:
        self.files = tuple(files)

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
            return AuditReport(self.files[checked_slice(key, among)])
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
        """The files with a finding of that kind, or of any."""
        if kind is None:
            return AuditReport(file for file in self if file.findings)
        if kind not in KINDS:
            raise OptionError(f"No finding is of the kind {kind!r}. {suggest(kind, KINDS)}")
        return AuditReport(file for file in self if kind in file.problems)

    def counts(self) -> dict[str, int]:
        """How many files have each kind of finding."""
        found = Counter(kind for file in self for kind in file.problems)
        return {kind: found[kind] for kind in KINDS}

    def save(self, path: Source, *, progress: Progress | None = None) -> Path:
        """Write a .csv or a .json file."""
        path = output_path(path)
        suffix = path.suffix.lower()
        if suffix not in (".csv", ".json"):
            raise OptionError(f"{path.name} must end in .csv or .json.", option="path")
        version = {"format_version": FORMAT_VERSION}
        with whole(path) as file:
            if suffix == ".csv":
                write_csv(file, (*COLUMNS, *version), (each.row() | version for each in self))
            else:
                stored = {"counts": self.counts(), "files": [each.to_dict() for each in self]}
                file.write_text(json.dumps(version | stored, indent=1) + "\n")
        return path

    def headline(self) -> str:
        statuses = Counter(file.status for file in self)
        line = (
            f"{len(self)} file{'s' * (len(self) != 1)}: {statuses['ok']} ok, "
            f"{statuses['warning']} with warnings, {statuses['error']} with errors."
        )
        kinds = [f"{count} {KINDS[kind]}" for kind, count in self.counts().items() if count]
        line += f" Found: {', '.join(kinds)}." if kinds else ""
        if any(file.measures.get("decord") == "not installed" for file in self):
            line += " decord was not checked, as it is not installed. To add it: pip install decord"
        return line

    def summary(self) -> str:
        flagged = worst_first(self.problems())
        lines = [self.headline()]
        for file in flagged[:_MOST_NAMED]:
            labels = ", ".join(KINDS[kind] for kind in file.problems)
            lines.append(f"  {printable(file.name)}: {labels}")
        if len(flagged) > _MOST_NAMED:
            lines.append(f"  and {len(flagged) - _MOST_NAMED} more")
        return "\n".join(lines)

    def picture(self) -> "Image":
        from vidkit.pictures.audit import count_bars
        from vidkit.pictures.sheet import stacked

        counts = {"ok": len(self) - len(self.problems())}
        counts |= {KINDS[kind]: count for kind, count in self.counts().items()}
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
