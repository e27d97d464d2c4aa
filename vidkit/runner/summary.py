"""How a batch ended."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from vidkit.errors import SourceError
from vidkit.host.job import Result
from vidkit.host.results import Shown
from vidkit.runner.manifest import Record

if TYPE_CHECKING:
    from PIL.Image import Image

_MOST_NAMED = 10


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class BatchSummary(Shown):
    """The sources of one run, each in one of `done`, `already_done` and `failed`."""

    job_name: str
    folder: Path
    done: list[Record]
    already_done: list[Record]
    failed: list[Record]
    elapsed_seconds: float
    #: For a job that combines its results, such as the audit, the report on these sources.
    report: Result | None = None

    @property
    def ok(self) -> bool:
        return not self.failed

    @property
    def outputs(self) -> list[Path]:
        """The outputs of this run's sources, made now or before, by name."""
        names = sorted(each.output or "" for each in self.done + self.already_done)
        return [self.folder / name for name in names]

    def raise_if_failed(self) -> None:
        if self.failed:
            raise SourceError(self.summary())

    def counts(self) -> dict[str, int]:
        failures = Counter[str](record.status for record in self.failed)
        return {"done": len(self.done), "already done": len(self.already_done), **failures}

    def summary(self) -> str:
        counts = self.counts()
        total = sum(counts.values())
        parts = ", ".join(f"{count} {status}" for status, count in counts.items() if count)
        lines = [
            f"{self.job_name}: {total} source{'s' * (total != 1)} in "
            f"{self.elapsed_seconds:.1f} s: {parts}."
        ]
        lines += _first([f"{each.status}: {each.name}: {each.error}" for each in self.failed])
        if total > 1 and counts.get("missing") == total:
            lines.append("No source exists. For a list, set root to where its paths start.")
        notes = Counter(note for each in self.done for note in each.warnings)
        lines += _first(
            [f"warning{f' for {n} sources' * (n > 1)}: {note}" for note, n in notes.items()]
        )
        lines.append(f"Outputs are in {self.folder}; manifest.csv lists every source.")
        return "\n".join(lines)

    def picture(self) -> "Image":
        from vidkit.pictures.sheet import share_bar

        return share_bar(self.counts())


def _first(lines: list[str]) -> list[str]:
    more = [f"and {len(lines) - _MOST_NAMED} more"] if len(lines) > _MOST_NAMED else []
    return [f"  {line}" for line in lines[:_MOST_NAMED] + more]
