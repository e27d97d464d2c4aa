"""The one way to run a job and to save its results, for commands, notebooks and functions."""

import errno
import os
import time
import warnings
from collections.abc import Generator, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, nullcontext
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import PositiveFloat, PositiveInt

from vidkit.errors import OptionError, OutputError, SourceError, VidkitError, VidkitWarning
from vidkit.files import FULL_DISK, Source, absolute, exists, output_path, whole
from vidkit.host.components import Progress
from vidkit.host.job import Job, Result
from vidkit.host.options import Options
from vidkit.host.progress import Tally, progress_or_bar
from vidkit.host.registry import installed, resolve
from vidkit.host.relay import UnusableStateError
from vidkit.lists.find import Sources, find_sources
from vidkit.lists.tables import Columns
from vidkit.runner.chains import Chains, Order
from vidkit.runner.cluster import connected, run_on_cluster
from vidkit.runner.folder import OutputFolder, claim
from vidkit.runner.manifest import Record, Status
from vidkit.runner.summary import BatchSummary
from vidkit.runner.tasks import Task, plan, rows_of, tasks_of
from vidkit.runner.trials import show_forecast, try_settings
from vidkit.runner.work import Made, Work, result_of, save_aside
from vidkit.sources.entry import Entry
from vidkit.sources.places.copies import remove_orphans
from vidkit.workers import WorkerError, run_isolated

_LONGEST_ERROR = 1000
# Faults of one output's name. Any other would hit every source, and stops the batch.
_BAD_NAME = (errno.ENAMETOOLONG, errno.ENOTDIR, errno.EEXIST, errno.ENOENT)


class Origin(NamedTuple):
    """What a result was made of, so that it is saved as that whatever has changed since."""

    job: Job
    task: Task


def origin_of(result: object) -> Origin | None:
    return getattr(result, "_origin", None)


class Runner(Options):
    """How work is run. None of this changes a result; `run_batch` describes the options."""

    name = "batch"

    workers: PositiveInt | None = None
    threads: PositiveInt | None = None
    timeout_seconds: PositiveFloat | None = None
    scheduler: Any = None
    overwrite: bool = False
    progress: bool | Progress = True

    def result(self, job: Job, entry: Entry) -> Result:
        """One source's result, made in this process and not yet saved."""
        [task] = plan([entry], name_stretches=job.keeps_rows)
        with self._bar(job.name) as progress:
            result = result_of(job, entry, progress)
        vars(result)["_origin"] = Origin(job, task)  # Results may be frozen.
        return result

    def results(self, job: Job, entries: Sequence[Entry]) -> list[Result | VidkitError]:
        """Each source's result or error, made in workers and not saved."""
        tasks = tasks_of([entry.key for entry in entries], entries)
        outcomes = dict(self._outcomes(job, Order(tasks), None, None))
        return [outcomes[task] for task in tasks]

    def save(self, result: Result, origin: Origin, out: Path) -> Path:
        """Save one result as a draft, under the name that a batch would give it."""
        job, task = origin
        with self._claim(out, job, drafts=True) as folder, self._bar("saving") as progress:
            [task] = folder.placed([task])
            folder.finished(task)  # It refuses to replace another source's output.
            made = save_aside(job, result, folder.staging, progress)
            record = folder.commit(_done(task, made, folder), made.staged)
            _finish(job, folder, [record], [task.entry], [task])
            return out / folder.output_of(task)

    def batch(
        self, job: Job, entries: list[Entry], out: Path, *, drafts: bool = False
    ) -> BatchSummary:
        """Do and save each source that `out` has no up-to-date output for."""
        began, entries = time.monotonic(), _without_outputs(entries, out)
        tasks = plan(entries, name_stretches=job.keeps_rows)
        if self.overwrite and not any(task.stamp for task in tasks):
            raise SourceError(
                "None of the sources exists, so nothing is overwritten. The first would be "
                f"{tasks[0].entry.address}. For a list, set root to where its paths start."
            )
        # One source gives the same error once, without a model being loaded twice.
        if len(tasks) > 1 or self.overwrite:
            try_settings(job, on_cluster=self.scheduler is not None)
        with self._client() as client, self._claim(out, job, drafts=drafts) as folder:
            tasks = folder.placed(tasks)
            records = {task: folder.finished(task) for task in tasks}
            ended = {
                task.name: folder.commit(
                    _record(task, "missing", error=f"{task.entry.address} does not exist.")
                )
                for task in tasks
                if task.stamp is None
            }
            if type(job)._run_on is Job._run_on:
                order = Order([task for task in tasks if task.stamp and not records[task]])
            else:
                order = Chains(job, folder, records)
            if order.expected and self.progress is True:
                show_forecast(job, [task.entry for task in order.expected])
            with closing(self._outcomes(job, order, folder.staging, client)) as outcomes:
                for task, outcome in outcomes:
                    if not order.is_retried(task, outcome):
                        ended[task.name] = _settle(task, outcome, folder, order.link(task, outcome))
                        order.note(task, ended[task.name], outcome)
            order.tidy()
            kept = [each for each in records.values() if each and each.name not in ended]
            report = _finish(job, folder, [*kept, *ended.values()], entries, tasks)
        if report is not None:
            vars(report)["_origin"] = Origin(job, tasks[0])
        made = sorted(ended.values(), key=lambda record: record.name)
        return BatchSummary(
            job_name=job.name,
            folder=out,
            done=[record for record in made if record.status == "done"],
            already_done=sorted(kept, key=lambda record: record.name),
            failed=[record for record in made if record.status != "done"],
            elapsed_seconds=time.monotonic() - began,
            report=report,
        )

    def _bar(self, label: str) -> Any:
        return progress_or_bar(self.progress if callable(self.progress) else None, label)

    @contextmanager
    def _claim(self, out: Path, job: Job, *, drafts: bool) -> Iterator[OutputFolder]:
        try:
            with claim(out, job, overwrite=self.overwrite, drafts=drafts) as folder:
                yield folder
        except OSError as error:
            cause = "the disk is full" if error.errno in FULL_DISK else error
            raise OutputError(
                error.errno,
                f"Nothing more can be saved in {out}: {cause}. What is finished is kept; "
                "once that is mended, running again does what is left.",
            ) from error

    @contextmanager
    def _client(self) -> Iterator[Any]:
        if self.scheduler is not None and self.workers is not None:
            raise OptionError("A Dask cluster has its own workers. Leave out workers or scheduler.")
        with nullcontext() if self.scheduler is None else connected(self.scheduler) as client:
            yield client

    def _outcomes(
        self, job: Job, order: Order, staging: Path | None, client: Any
    ) -> Generator[tuple[Task, Any], None, None]:
        if not (tasks := order.first):
            return

        def patience(task: Task) -> float:
            return self.timeout_seconds or job.patience_seconds(task.size_bytes)

        begun = len(tasks)

        def then(task: Task) -> list[Task]:
            nonlocal begun
            following = order.after(task)
            begun += len(following)
            tally.expect(max(begun, len(order.expected)))
            return following

        def load() -> None:
            for module in job._report_modules if staging else ():
                import_module(module)

        work, tally = Work.of(job, staging), Tally(job, len(order.expected), self.progress)
        limits: dict[str, Any] = {
            "threads": self.threads,
            "timeout_seconds": patience,
            "then": then,
        }
        outcomes = (
            run_on_cluster(client, job, work, tasks, **limits)
            if client
            else run_isolated(
                work, tasks, workers=self.workers, progress=tally.advance, meanwhile=load, **limits
            )
        )
        with tally.bar, closing(outcomes):
            for task, outcome in outcomes:
                yield task, outcome
                failed = isinstance(outcome, VidkitError)
                failed &= not isinstance(outcome, UnusableStateError)
                tally.finish(task, f"{task.name}: {outcome}" if failed else None)
            tally.expect(begun)
        if not all(task.entry.is_local for task in tasks):
            remove_orphans()  # Workers are ended with no chance to tidy up.


def run_batch(
    job: Job | str | Mapping[str, Any],
    sources: Sources,
    out: Source,
    *,
    workers: int | None = None,
    threads: int | None = None,
    root: Source | None = None,
    layout: str | None = None,
    columns: Columns | None = None,
    timeout_seconds: float | None = None,
    scheduler: Any = None,
    overwrite: bool = False,
    progress: bool | Progress = True,
) -> BatchSummary:
    """Do `job` on each source that `out` has no up-to-date output for.

    `job` is a job, its name, or a mapping of `name` and settings. `sources` are files, folders,
    URLs, archives, globs, lists or entries; `root`, `layout` and `columns` are `read_list`'s.
    `workers` processes (default: one a core) have `threads` each, or `scheduler` is the address or
    `Client` of a Dask cluster.
    A source is given up after `timeout_seconds` without progress. `overwrite` deletes the outputs
    of earlier runs first. A source that fails does not raise: it is in the summary.

    >>> summary = vidkit.run_batch({"name": "clips", "sampler": "tsn"}, "*.mp4", "clips")
    >>> [path.name for path in summary.outputs]
    ['video.mp4.npz']
    """
    job = resolve(Job, job)
    runner = Runner(
        workers=workers,
        threads=threads,
        timeout_seconds=timeout_seconds,
        scheduler=scheduler,
        overwrite=overwrite,
        progress=progress,
    )
    out = absolute(output_path(out))
    entries = find_sources(
        sources, root=root, layout=layout, columns=columns, kind=job.reads, photos=job._takes_photos
    )
    return runner.batch(job, entries, out)


def _without_outputs(entries: list[Entry], out: Path) -> list[Entry]:
    """Outputs that are written among the sources must not become sources of the next run."""
    jobs: list[Any] = [each.component for each in installed().of_kind(Job)]
    inside, endings = f"{out}{os.sep}", [f"{job.output_suffix}/" for job in jobs]
    extras = tuple(f"{out / name}{os.sep}" for job in jobs for name in job.report_extras)
    return [
        entry
        for entry in entries
        if not (entry.address.startswith(inside) and any(e in f"{entry.key}/" for e in endings))
        and not f"{entry.address}{os.sep}".startswith(extras)
    ] or entries


def _settle(
    task: Task, outcome: Made | VidkitError, folder: OutputFolder, link: tuple[str, ...]
) -> Record:
    if isinstance(outcome, OutputError) and outcome.errno in FULL_DISK:
        raise outcome
    if isinstance(outcome, Made):
        try:
            return folder.commit(replace(_done(task, outcome, folder), link=link), outcome.staged)
        except OptionError as error:
            return _record(task, "failed", error=str(error))  # What is in the way stays.
        except OSError as error:
            if error.errno not in _BAD_NAME:
                raise
            outcome = VidkitError(f"{folder.output_of(task)} cannot be written: {error.strerror}.")
    ended = isinstance(outcome, WorkerError) and outcome.reason != "raised" and outcome.reason
    cause = " ".join(str(outcome).split())[:_LONGEST_ERROR]
    return folder.commit(_record(task, ended or "failed", error=cause))


def _done(task: Task, made: Made, folder: OutputFolder) -> Record:
    output = folder.output_of(task)
    return _record(task, "done", output=output, facts_json=made.facts_json, warnings=made.warnings)


def _record(task: Task, status: Status, **outcome: Any) -> Record:
    outcome |= {"source": task.entry.address, "labels": task.entry.labels}
    return Record(name=task.name, status=status, source_stamp=task.stamp, **outcome)


def _finish(
    job: Job, folder: OutputFolder, records: list[Record], entries: list[Entry], tasks: list[Task]
) -> Result | None:
    """Tidy the manifest, and save the job's report on this run's sources."""
    folder.retire_demo(records)
    folder.tidy()
    if type(job).combine_rows is not Job.combine_rows:
        named = {record.name: record for record in records}
        if job.keeps_rows:
            # An output outlives its source, so the folder's record of it counts, not this run's.
            named |= folder.records
        rows = [(entry, named[name]) for entry, name in rows_of(entries, tasks)]
        report = job.combine_rows(folder.path, rows, folder.records)
    else:
        report = job.combine(folder.path, sorted(records, key=lambda record: record.name))
    if report is not None:
        save_report(job, report, folder.path)
    return report


def save_report(job: Job, report: Result, folder: Path) -> list[Path]:
    saved = []
    for path in (folder / name for name in job.report_files):
        if exists(path) and not job.owns_report(path):
            message = f"{path} is not as vidkit wrote it, so it is kept. Move it to get a new one."
            warnings.warn(message, VidkitWarning, stacklevel=2)
            continue
        with whole(path) as scratch:
            report.save(scratch)
        saved.append(path)
    return saved
