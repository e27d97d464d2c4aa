"""How a batch ended."""

from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from vidkit.errors import SourceError
from vidkit.host.job import Result
from vidkit.host.outcomes import Record, Records
from vidkit.host.results import Shown

if TYPE_CHECKING:
    from PIL.Image import Image

_MOST_NAMED = 10


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class BatchSummary(Shown):
    """How a batch ended. Each source's record is in one of `done`, `already_done` and `failed`.

    A record has the fields of its line in the manifest: `name`, `source`, `status`, `error`,
    `warnings`, `output` and `facts`.

    Example:
        >>> summary = vidkit.run_batch("clips", ["video.mp4", "gone.mp4"], "out", progress=False)
        >>> summary.ok, [(each.name, each.status) for each in summary.failed]
        (False, [('gone.mp4', 'missing')])
    """

    job_name: str
    folder: Path
    done: list[Record] = field(default_factory=list)
    already_done: list[Record] = field(default_factory=list)
    failed: list[Record] = field(default_factory=list)
    #: Those of `done` whose source had changed, so that an earlier output was replaced.
    changed: list[Record] = field(default_factory=list)
    #: Every record of the run, as `Job.combine` gets them.
    records: Records = field(default_factory=Records)
    elapsed_seconds: float = 0
    #: For a job that combines its results, such as the audit, the report on these sources.
    report: Result | None = None

    @property
    def ok(self) -> bool:
        """Whether every source is done, and the report did all that was asked, such as sorting."""
        return not (self.failed or self.errors)

    @property
    def outputs(self) -> list[Path]:
        """The outputs of this run's sources, made now or before, by name."""
        names = sorted(each.output or "" for each in (*self.done, *self.already_done))
        return [self.folder / name for name in names]

    def raise_if_failed(self) -> None:
        """Raise `SourceError`, with the causes, unless the batch is `ok`."""
        if not self.ok:
            raise SourceError("\n".join([*self.errors[:_MOST_NAMED], self._outcome()]))

    def counts(self) -> dict[str, int]:
        """How many sources ended in each way."""
        failures = Counter[str](record.status for record in self.failed)
        return {"done": len(self.done), "already done": len(self.already_done), **failures}

    def summary(self) -> str:
        """What the command prints: the report, the counts, and the first failures and warnings."""
        return "\n".join(
            [*([] if self.report is None else [self.report.summary()]), self._outcome()]
        )

    @property
    def errors(self) -> list[str]:
        """What the report was asked for and could not do."""
        return [] if self.report is None else self.report.errors()

    def _outcome(self) -> str:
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
        replaced = "it has changed since an earlier run, whose output was replaced"
        lines += _first([f"warning for {each.name}: {replaced}." for each in self.changed])
        notes = Counter(note for each in self.done for note in each.warnings)
        lines += _first(
            [f"warning{f' for {n} sources' * (n > 1)}: {note}" for note, n in notes.items()]
        )
        lines.append(f"Outputs are in {self.folder}; manifest.csv lists every source.")
        return "\n".join(lines)

    def picture(self) -> "Image | None":
        from vidkit.pictures.sheet import share_bar

        return share_bar(self.counts())


def _first(lines: list[str]) -> list[str]:
    more = [f"and {len(lines) - _MOST_NAMED} more"] if len(lines) > _MOST_NAMED else []
    return [f"  {line}" for line in lines[:_MOST_NAMED] + more]
