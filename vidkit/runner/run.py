"""Running a job over many sources."""

import errno
import os
import time
from collections.abc import Generator, Mapping, Sequence
from contextlib import AbstractContextManager, closing, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any, Protocol, runtime_checkable

from pydantic import PositiveFloat, PositiveInt

from vidkit.errors import OptionError, SourceError, VidkitError
from vidkit.files import Source, absolute
from vidkit.host.components import FeatureLoader
from vidkit.host.job import Job, job_class
from vidkit.host.options import Options
from vidkit.host.shown import Shown
from vidkit.runner.folder import OutputFolder, claim, size_bytes
from vidkit.runner.manifest import Record
from vidkit.runner.progress import ProgressBar
from vidkit.runner.summary import BatchSummary
from vidkit.runner.tasks import Task, plan
from vidkit.runner.trials import try_settings
from vidkit.runner.work import DiskFullError, Made, Work
from vidkit.runner.workers import WorkerError, patience_seconds, run_isolated
from vidkit.sources.find import Kind, Sources, find_sources

_LONGEST_ERROR = 1000


@runtime_checkable
class _Combining(Protocol):
    """A job that also writes one report on all the sources in the folder."""

    def combine(self, folder: Path, records: Sequence[Mapping[str, Any]]) -> Shown: ...


class _Limits(Options):
    name = "batch"

    workers: PositiveInt | None
    threads: PositiveInt | None
    timeout_seconds: PositiveFloat | None

    def patience(self, task: Task) -> float:
        return self.timeout_seconds or patience_seconds(task.size_bytes)


def run_batch(
    job: Job | str | Mapping[str, Any],
    sources: Sources,
    out: Source,
    *,
    workers: int | None = None,
    threads: int | None = None,
    root: Source | None = None,
    layout: str | None = None,
    timeout_seconds: float | None = None,
    scheduler: Any = None,
    overwrite: bool = False,
    progress: bool = True,
) -> BatchSummary:
    """Do `job` on each source that `out` has no up-to-date output for.

    `job` is "clips", "motion", "features" or "audit", or a mapping of that `name` and settings.
    `sources` are files, folders, globs, lists or entries; `root` and `layout` are `read_list`'s.
    `workers` processes (default: one a core) have `threads` each, or `scheduler` is the address
    or `Client` of a Dask cluster. A source is given up after `timeout_seconds` without progress.
    `overwrite` deletes the outputs of earlier runs first. A source that fails does not raise:
    it is in the summary. A setting's file that does not load raises before any work.
    """
    began = time.monotonic()
    job = _as_job(job)
    limits = _Limits(workers=workers, threads=threads, timeout_seconds=timeout_seconds)
    if scheduler is not None and workers is not None:
        raise OptionError("A Dask cluster has its own workers. Leave out workers or scheduler.")
    if not isinstance(out, str | os.PathLike) or not os.fspath(out):
        raise OptionError(f"out={out!r:.200} is not a path.", option="out")
    path = absolute(out)
    tasks = _tasks(job, sources, path, root, layout)
    if overwrite and not any(task.stamp for task in tasks):
        raise SourceError(
            f"None of the sources exists, so nothing is overwritten. The first would be "
            f"{tasks[0].entry.path}. For a list, set root to the folder that its paths start from."
        )
    # A lone source gives the same error once, without a model being loaded twice.
    if len(tasks) > 1 or overwrite:
        try_settings(job, on_cluster=scheduler is not None)
    try:
        with _client(scheduler) as client, claim(path, job, overwrite=overwrite) as folder:
            already_done, left = [], []
            for task in tasks:
                if record := folder.finished(task):
                    already_done.append(record)
                else:
                    left.append(task)
            ended = _do(job, left, folder, limits, client, progress)
            folder.tidy()
            report = _report(job, folder)
    except (OSError, DiskFullError) as error:
        raise VidkitError(
            f"The batch cannot go on in {path}: {error}. "
            "What is finished is kept; once that is mended, the same batch does what is left."
        ) from error
    ended.sort(key=lambda record: record.name)
    return BatchSummary(
        job_name=job.name,
        folder=path,
        done=[record for record in ended if record.status == "done"],
        already_done=sorted(already_done, key=lambda record: record.name),
        failed=[record for record in ended if record.status != "done"],
        elapsed_seconds=time.monotonic() - began,
        report=report,
    )


def source_kind(job: Job | type[Job]) -> Kind:
    return "features" if FeatureLoader in job.component_fields().values() else "video"


def _as_job(job: object) -> Job:
    if isinstance(job, Job):
        return job
    settings = dict(job) if isinstance(job, Mapping) else {"name": job}
    name = settings.pop("name", None)
    if not isinstance(name, str):
        raise OptionError(f'job={job!r:.200} needs a name, as in {{"name": "clips", "seed": 1}}.')
    return job_class(name)(**settings)


def _tasks(
    job: Job, sources: Sources, out: Path, root: Source | None, layout: str | None
) -> list[Task]:
    entries = find_sources(sources, root=root, layout=layout, kind=source_kind(job))
    # Outputs that are written among the sources must not become sources of the next run.
    inside, outputs = f"{out}{os.sep}", (".motion/", ".audit/", f"{job.output_suffix}/")
    fresh = [
        entry
        for entry in entries
        if not (str(entry.path).startswith(inside) and any(o in f"{entry.key}/" for o in outputs))
    ]
    return plan(fresh or entries)


def _client(scheduler: Any) -> AbstractContextManager[Any]:
    if scheduler is None:
        return nullcontext()
    from vidkit.runner.cluster import connected

    return connected(scheduler)


def _do(
    job: Job, tasks: list[Task], folder: OutputFolder, limits: _Limits, client: Any, shown: bool
) -> list[Record]:
    ended = []
    for task in tasks:
        if task.stamp is None:
            error = f"{task.entry.path} does not exist."
            ended.append(_record(task, status="missing", error=error))
            folder.commit(ended[-1])
    present = [task for task in tasks if task.stamp is not None]
    if not present:
        return ended
    step = "frame" if source_kind(job) == "video" else "record"
    work = Work.of(job, folder.staging)
    with (
        ProgressBar(present, step=step, shown=shown) as bar,
        closing(_outcomes(job, work, present, limits, client, bar)) as outcomes,
    ):
        for task, outcome in outcomes:
            ended.append(_settle(job, task, outcome, folder))
            bar.finish(task, ended[-1].error)
    return ended


def _outcomes(
    job: Job, work: Work, tasks: list[Task], limits: _Limits, client: Any, bar: ProgressBar
) -> Generator[tuple[Task, Made | VidkitError], None, None]:
    if client is None:
        yield from run_isolated(
            work,
            tasks,
            workers=limits.workers,
            threads=limits.threads,
            timeout_seconds=limits.patience,
            progress=bar.advance,
        )
        return
    from vidkit.runner.cluster import run_on_cluster

    yield from run_on_cluster(
        client, job, work, tasks, threads=limits.threads, timeout_seconds=limits.patience
    )


def _settle(job: Job, task: Task, outcome: Made | VidkitError, folder: OutputFolder) -> Record:
    if isinstance(outcome, DiskFullError):
        raise outcome
    if isinstance(outcome, Made):
        record = _record(
            task,
            status="done",
            output=task.name + job.output_suffix,
            output_bytes=size_bytes(str(outcome.staged)),
            facts_json=outcome.facts_json,
            warnings=outcome.warnings,
        )
        try:
            folder.commit(record, outcome.staged)
            return record
        except OSError as error:
            if error.errno not in (errno.ENAMETOOLONG, errno.ENOTDIR, errno.EEXIST, errno.ENOENT):
                raise
            outcome = VidkitError(f"{record.output} cannot be written: {error.strerror}.")
    record = _record(task, status="failed", error=" ".join(str(outcome).split())[:_LONGEST_ERROR])
    if isinstance(outcome, WorkerError) and outcome.reason != "raised":
        record = replace(record, status=outcome.reason)
    folder.commit(record)
    return record


def _record(task: Task, **outcome: Any) -> Record:
    entry = task.entry
    return Record(
        name=task.name,
        source=str(entry.path),
        labels=entry.labels,
        source_stamp=task.stamp,
        **outcome,
    )


def _report(job: Job, folder: OutputFolder) -> Shown | None:
    if not isinstance(job, _Combining):
        return None
    return job.combine(folder.path, [record.to_dict() for record in folder.records.values()])
