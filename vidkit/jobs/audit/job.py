"""The audit's settings, and running it where a crash or a hang costs one row."""

from collections.abc import Generator, Iterable, Mapping, Sequence
from contextlib import closing, suppress
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import Field

from vidkit.errors import VidkitError
from vidkit.files import Source, existing_path
from vidkit.host.components import Decoder, Progress
from vidkit.host.job import DecoderField, Job, SamplerField
from vidkit.host.registry import claimant, resolve
from vidkit.jobs.audit.findings import FileAudit
from vidkit.jobs.audit.report import AuditReport
from vidkit.runner.bar import progress_or_bar
from vidkit.runner.workers import run_isolated
from vidkit.sources.find import find_sources

# Opening reports no progress. A peer reads the whole file then, and pyav may have to decode it.
_PEER_SECONDS_PER_MB, _DECODER_SECONDS_PER_MB = 1, 5


class _Task(NamedTuple):
    place: int
    name: str
    path: Path
    decoder: Decoder | None


class AuditJob(Job):
    """Find files that are unreadable, damaged, too short or misread by OpenCV or decord."""

    name = "audit"
    output_suffix = ".audit"

    decoder: DecoderField | None = None
    """What reads the frames; by default the one that suits each source."""

    sampler: SamplerField | None = None
    """Report videos that are too short for this sampler."""

    peers: bool = True
    """Check whether OpenCV's and decord's own seeking returns the right frames."""

    probes: int = Field(24, ge=1, le=500)
    """How many frames to ask each of them for."""

    stall_seconds: float = Field(20, gt=0)
    """A decoder that gives no frame for this long, plus some for the file's size, has hung."""

    def run(
        self, source: Source, *, key: str | None = None, progress: Progress | None = None
    ) -> FileAudit:
        path = Path(source).expanduser().absolute()
        [(_, file)] = self._isolated([(key or path.name, path)], 1, progress)
        return file

    def run_many(
        self,
        sources: Source | Iterable[Source],
        *,
        workers: int | None = None,
        progress: Progress | None = None,
    ) -> AuditReport:
        """Audit files, folders, globs and lists. `progress` counts files, and may raise to stop."""
        named = [(entry.key, entry.path) for entry in find_sources(sources)]
        files: dict[int, FileAudit] = {}

        def report_progress(*frames: int) -> None:
            if progress:
                progress(len(files), len(named))

        with closing(self._isolated(named, workers, report_progress)) as finished:
            for place, file in finished:
                files[place] = file
                report_progress()
        return AuditReport(files[place] for place in sorted(files))

    def write(
        self,
        source: Source,
        output: Path,
        *,
        key: str | None = None,
        progress: Progress | None = None,
    ) -> dict[str, Any]:
        # A batch calls this in a worker of its own.
        path = Path(source).expanduser().absolute()
        file = self._inspect(_Task(0, key or path.name, path, self.decoder), progress=progress)
        file.save(output)
        return file.facts()

    def combine(self, folder: Path, records: Sequence[Mapping[str, Any]]) -> AuditReport:
        """Write audit.csv and audit.json from a batch's records."""
        report = AuditReport(
            FileAudit.from_facts(
                each["name"], each["source"], each["facts"], folder / each["output"]
            )
            if each["status"] == "done"
            else FileAudit.failed(each["name"], each["source"], each["error"] or each["status"])
            for each in records
        )
        report.save(folder / "audit.csv")
        report.save(folder / "audit.json")
        return report

    def _isolated(
        self, named: Sequence[tuple[str, Path]], workers: int | None, progress: Progress | None
    ) -> Generator[tuple[int, FileAudit], None, None]:
        tasks = [
            _Task(place, name, path, self._decoder_for(path))
            for place, (name, path) in enumerate(named)
        ]
        for task, outcome in run_isolated(
            self._inspect,
            tasks,
            workers=workers,
            timeout_seconds=lambda task: self._patience(task.path, _DECODER_SECONDS_PER_MB),
            quiet=True,
            progress=(lambda _, done, total: progress(done, total)) if progress else None,
        ):
            if isinstance(outcome, VidkitError):
                outcome = FileAudit.failed(task.name, task.path, f"Decoding failed. {outcome}")
            yield task.place, outcome

    def _decoder_for(self, path: Path) -> Decoder | None:
        # Chosen here, because a worker does not know the decoders that were registered by hand.
        with suppress(VidkitError):
            return self.decoder or resolve(
                Decoder, claimant(Decoder, existing_path(path)) or "pyav"
            )
        return None

    def _inspect(self, task: _Task, *, progress: Progress | None) -> FileAudit:
        from vidkit.jobs.audit.inspection import inspect_source

        try:
            findings, measures = inspect_source(
                task.path,
                decoder=task.decoder,
                sampler=self.sampler,
                probes=self.probes if self.peers else 0,
                timeout_seconds=self._patience(task.path, _PEER_SECONDS_PER_MB),
                progress=progress or (lambda done, total: None),
            )
        except VidkitError as error:
            return FileAudit.failed(task.name, task.path, str(error))
        return FileAudit(task.name, task.path, tuple(findings), measures)

    def _patience(self, path: Path, seconds_per_mb: float) -> float:
        with suppress(OSError):
            return self.stall_seconds + path.stat().st_size / 1e6 * seconds_per_mb
        return self.stall_seconds


def audit(
    sources: Source | Iterable[Source],
    *,
    workers: int | None = None,
    progress: bool = True,
    **settings: Any,
) -> AuditReport:
    """Decode every frame of a file, a folder, a glob, a list file or several, and report.

    `settings` are those of `AuditJob`, such as `sampler=`. `workers` defaults to one per core.
    A file that cannot be read, or that hangs or crashes a decoder, is a row of the report.
    """
    job = AuditJob(**settings)
    if not progress:
        return job.run_many(sources, workers=workers)
    with progress_or_bar(None, "audit", unit="file", disable=None) as show:
        return job.run_many(sources, workers=workers, progress=show)
