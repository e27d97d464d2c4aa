"""The one way to run a job and to save its results, for commands, notebooks and functions."""

import errno
import os
import time
import warnings
from collections import defaultdict
from collections.abc import Generator, Mapping
from contextlib import closing, nullcontext, suppress
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import PositiveFloat, PositiveInt

from vidkit.errors import OptionError, OutputError, VidkitError, VidkitWarning, muted_warnings
from vidkit.files import FULL_DISK, Source, absolute, output_path
from vidkit.host.components import Progress
from vidkit.host.history import HistoryJob, fingerprint
from vidkit.host.job import Job, ListJob
from vidkit.host.options import Options
from vidkit.host.outcomes import Record, Records, Status
from vidkit.host.progress import BatchProgress, progress_or_bar
from vidkit.host.registry import installed, resolve
from vidkit.host.stateful import StatefulJob
from vidkit.lists.find import Sources, find_sources, is_single
from vidkit.lists.tables import Columns
from vidkit.runner.chains import link_of, tasks_left, tidy_checkpoints
from vidkit.runner.cluster import connected, run_on_cluster
from vidkit.runner.conflicts import Confirm, named, to_delete
from vidkit.runner.folder import OutputFolder
from vidkit.runner.history import History, history_of, settle_history
from vidkit.runner.manifest import Manifest, job_in
from vidkit.runner.settings import named_paths
from vidkit.runner.summary import BatchSummary
from vidkit.runner.tasks import Task, plan, rows_of
from vidkit.runner.trials import show_forecast, try_settings
from vidkit.runner.work import Made, Staged, Work, save_aside
from vidkit.sources.entry import Entry
from vidkit.sources.places.copies import remove_orphans
from vidkit.sources.places.urls import without_secrets
from vidkit.sources.suffixes import VIDEO_SUFFIXES
from vidkit.workers import WorkerError, WorkerStartError, run_isolated

_LONGEST_ERROR = 1000
_STALL_SECONDS = 120
# Faults of one output's name. Any other would hit every source, and stops the batch.
_BAD_NAME = (errno.ENAMETOOLONG, errno.ENOTDIR, errno.EEXIST, errno.ENOENT)


class RunOptions(Options):
    """How sources are found and work is run. `run_batch` describes each option."""

    name = "batch"

    root: Any = None
    layout: Any = None
    columns: Any = None
    workers: PositiveInt | None = None
    threads: PositiveInt | None = None
    timeout_seconds: PositiveFloat | None = None
    scheduler: Any = None
    overwrite: bool = False
    progress: bool | Progress = True

    def entries(self, job: Job, sources: Sources, out: Path) -> list[Entry]:
        """Each source that a run of `job` into `out` reads."""
        found = find_sources(
            sources,
            root=self.root,
            layout=self.layout,
            columns=self.columns,
            kind=job.reads,
            burst_gap_seconds=job.burst_gap(),
        )
        return _without_outputs(found, out, job)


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
    """Do a job on each source that `out` has no up-to-date output for.

    Args:
        job: A job, its name, or a mapping of `name` and settings.
        sources: Files, folders, URLs, archives, globs, lists or entries.
        out: The output folder, on disk.
        workers: How many processes work at once. By default, one for each core.
        threads: Threads in each worker. By default one, or more if sources are fewer than cores.
        root: Where a list's paths start, as for `read_list`.
        layout: A list's layout, where it is ambiguous.
        columns: A table's columns, by role.
        timeout_seconds: How long a source may make no progress. By default 120, plus 1 for each MB.
        scheduler: The address or `Client` of a Dask cluster, in place of `workers`.
        overwrite: First delete every output of earlier runs in `out`, and say which.
        progress: Whether to show a bar, or a function that is told `(sources done, total)`.

    Returns:
        How each source ended. One that fails is in `failed`, and does not raise.

    Raises:
        OverwriteError: `out` holds outputs that this run would replace or mix with.

    Example:
        >>> summary = vidkit.run_batch({"name": "clips", "sampler": "tsn"}, "*.mp4", "clips")
        >>> [path.name for path in summary.outputs]
        ['video.mp4.npz']
    """
    options = RunOptions(
        root=root,
        layout=layout,
        columns=columns,
        workers=workers,
        threads=threads,
        timeout_seconds=timeout_seconds,
        scheduler=scheduler,
        overwrite=overwrite,
        progress=progress,
    )
    return run_job(resolve(Job, job), sources, out, options)


class Plan(NamedTuple):
    entries: list[Entry]
    tasks: list[Task]
    folder: OutputFolder
    #: What must be deleted first; `None` if nothing must.
    doomed: list[Record] | None
    history: History


def plan_run(
    job: Job, sources: Sources | Made, out: Source, options: RunOptions, confirm: Confirm | None
) -> Plan:
    """Find what `run_job` would do, or raise its refusal. Nothing is changed."""
    out = absolute(output_path(out))
    if isinstance(sources, Made):
        entries, tasks = [sources.task.entry], [sources.task]
    else:
        entries = options.entries(job, sources, out)
        tasks = plan(entries, job)
    folder = OutputFolder(out, job)
    given = sources if isinstance(sources, list | tuple) else [sources]
    paths = (each for each in (*given, *named_paths(job).values()) if isinstance(each, str | Path))
    placed, inputs = folder.with_stable_names(tasks), map(absolute, paths)
    history = history_of(folder, placed)
    doomed = to_delete(
        folder, placed, inputs, history, overwrite=options.overwrite, confirm=confirm
    )
    return Plan(entries, placed if doomed is None else tasks, folder, doomed, history)


def run_job(
    job: Job,
    sources: Sources | Made,
    out: Source,
    options: RunOptions,
    confirm: Confirm | None = None,
) -> BatchSummary:
    """Run a job into a folder. The command, `run_batch`, panels and notebooks all call this.

    In place of sources, it takes one source's result that is already `Made`, and saves that.
    `confirm` is asked before the run is refused for what the folder holds.
    """
    began, on_cluster = time.monotonic(), options.scheduler is not None
    if on_cluster and options.workers is not None:
        raise OptionError("A Dask cluster has its own workers. Leave out workers or scheduler.")
    entries, tasks, folder, doomed, history = plan_run(job, sources, out, options, confirm)
    made = sources if isinstance(sources, Made) else None
    # One source gives the same error once, without a model being loaded twice.
    if not made and (len(tasks) > 1 or doomed is not None):
        try_settings(job, on_cluster=on_cluster)

    with connected(options.scheduler) if on_cluster else nullcontext() as client, folder.locked():
        if doomed is not None:
            _delete(folder, doomed, made)
            tasks = folder.with_stable_names(tasks)
        folder.start()
        settle_history(folder, tasks, history)
        earlier = {name: each.source_stamp for name, each in folder.records.items() if each.output}
        kept, ended = (
            ({}, {tasks[0].name: _save(made, tasks[0], folder, options)})
            if made
            else _run_tasks(tasks, folder, options, client)
        )
        folder.tidy()
        origins = partial(_origins, entries, job, sources, folder.path, options)
        records = Records(kept | ended, folder.records, partial(rows_of, entries, tasks), origins)
        if (report := job.combine(folder.path, records)) is not None:
            job.save_report(report, folder.path)

    outcomes = [ended[name] for name in sorted(ended)]
    return BatchSummary(
        job_name=job.name,
        folder=folder.path,
        done=[record for record in outcomes if record.status == "done"],
        already_done=[kept[name] for name in sorted(kept.keys() - ended.keys())],
        failed=[record for record in outcomes if record.status != "done"],
        changed=[
            e
            for e in outcomes
            if e.output and earlier.get(e.name, e.source_stamp) != e.source_stamp
        ],
        records=records,
        elapsed_seconds=time.monotonic() - began,
        report=report,
    )


def _origins(
    entries: list[Entry], job: Job, sources: object, out: Path, options: RunOptions
) -> list[str]:
    """Entries do not know their list, so each is read again, for the few jobs that ask."""
    given = sources if isinstance(sources, list | tuple) and len(sources) > 1 else ()
    names = defaultdict(list)
    for each in reversed(given):
        with muted_warnings(), suppress(VidkitError):
            if isinstance(each, str | Path) and not is_single(each, job.reads):
                for entry in options.entries(job, each, out):
                    names[entry.place, entry.stretch].append(without_secrets(str(each)))
    return [(names.get((e.place, e.stretch)) or [""]).pop() for e in entries]


def _without_outputs(entries: list[Entry], out: Path, running: Job) -> list[Entry]:
    """Outputs that are written among the sources must not become sources of the next run."""
    jobs, inside = [each.component for each in installed().of_kind(Job)], f"{out}{os.sep}"
    # An ending that sources have too marks no output. Only the manifest can tell those.
    endings = {f"{job.output_suffix}/" for job in jobs if job.output_suffix not in VIDEO_SUFFIXES}

    @cache
    def recorded() -> set[Path]:
        records = Manifest(out).records() if job_in(out) == running.name else {}
        return {out / each.output for each in records.values() if each.output}

    @cache
    def is_report(name: str) -> bool:
        for job in jobs:
            with suppress(Exception):  # A plugin that fails costs only itself.
                if job.owns(out, name):
                    return True
        return False

    def is_output(entry: Entry) -> bool:
        return entry.address.startswith(inside) and (
            any(ending in f"{entry.key}/" for ending in endings)
            or Path(entry.address) in recorded()
            or is_report(entry.address.removeprefix(inside).partition(os.sep)[0])
        )

    return [entry for entry in entries if not is_output(entry)] or entries


def _delete(folder: OutputFolder, records: list[Record], made: Made | None) -> None:
    # The output that a finished result replaces stays until that is safely written.
    own = made and not isinstance(folder.job, ListJob) and folder.output_of(made.task)
    others = [each for each in records if not own or each.output != own]
    if outputs := [folder.path / each.output for each in others if each.output]:
        warnings.warn(f"This run deletes {named(outputs, folder)}.", VidkitWarning, stacklevel=4)
    if len(others) < len(records):
        warnings.warn(f"This run replaces the earlier {own}.", VidkitWarning, stacklevel=4)
    folder.delete(others)


def _save(made: Made, task: Task, folder: OutputFolder, options: RunOptions) -> Record:
    told = options.progress if callable(options.progress) else None
    with progress_or_bar(told, "saving") as progress:
        staged = save_aside(made, folder.staging, progress)
    return _commit_done(task, staged, folder)


def _run_tasks(
    tasks: list[Task], folder: OutputFolder, options: RunOptions, client: Any
) -> tuple[dict[str, Record], dict[str, Record]]:
    """Do what is not up to date. Returns the records that were, and those of this run, by name."""
    job, finished = folder.job, {task: folder.finished(task) for task in tasks}
    ended = {
        task.name: folder.commit(
            _record(task, folder, "missing", error=f"{task.entry.address} does not exist.")
        )
        for task in tasks
        if task.stamp is None
    }
    if isinstance(job, StatefulJob):
        left = tasks_left(job, folder, finished)
    else:
        left = [task for task in tasks if task.stamp and not finished[task]]
    if left and options.progress is True:
        show_forecast(job, [task.entry for task in left])
    with closing(_outcomes(left, folder, options, client)) as outcomes:
        for task, outcome in outcomes:
            ended[task.name] = _commit_outcome(task, outcome, folder)
    tidy_checkpoints(folder)
    return {each.name: each for each in finished.values() if each}, ended


def _outcomes(
    tasks: list[Task], folder: OutputFolder, options: RunOptions, client: Any
) -> Generator[tuple[Task, Staged | VidkitError], None, None]:
    if not tasks:
        return
    job = folder.job

    def patience(task: Task) -> float:
        # Opening may report no progress, so size counts.
        usual: float = getattr(job, "stall_seconds", _STALL_SECONDS) + task.size_bytes / 1e6
        return options.timeout_seconds or usual

    work = Work.of(job, folder.staging)
    shown = BatchProgress(job, len(tasks), options.progress)
    limits: dict[str, Any] = {"threads": options.threads, "timeout_seconds": patience}
    outcomes = (
        run_on_cluster(client, job, work, tasks, **limits)
        if client
        else run_isolated(work, tasks, workers=options.workers, progress=shown.advance, **limits)
    )
    with shown.bar, closing(outcomes):
        for task, outcome in outcomes:
            if isinstance(outcome, WorkerStartError):
                raise outcome
            yield task, outcome
            shown.finish(task, None if isinstance(outcome, Staged) else f"{task.name}: {outcome}")
    if not all(task.entry.is_local for task in tasks):
        remove_orphans()  # Workers are ended with no chance to tidy up.


def _commit_outcome(task: Task, outcome: Staged | VidkitError, folder: OutputFolder) -> Record:
    if isinstance(outcome, OutputError) and outcome.errno in FULL_DISK:
        raise outcome
    if isinstance(outcome, Staged):
        try:
            return _commit_done(task, outcome, folder)
        except OptionError as error:
            return _record(task, folder, "failed", error=str(error))  # What is in the way stays.
        except OSError as error:
            if error.errno not in _BAD_NAME:
                raise
            outcome = VidkitError(f"{folder.output_of(task)} cannot be written: {error.strerror}.")
    ended = isinstance(outcome, WorkerError) and outcome.reason != "raised" and outcome.reason
    cause = " ".join(str(outcome).split())[:_LONGEST_ERROR]
    return folder.commit(_record(task, folder, ended or "failed", error=cause))


def _commit_done(task: Task, staged: Staged, folder: OutputFolder) -> Record:
    context = staged.context
    told = {"facts_json": staged.facts_json, "warnings": staged.warnings}
    told |= {"link": link_of(task, context)}
    if isinstance(folder.job, HistoryJob):
        told["fingerprint"] = fingerprint(task.entry)
    done = _record(task, folder, "done", output=folder.output_of(task), **told)
    record = folder.commit(done, staged.path)
    if context and not context.may_grow:
        context.checkpoint.unlink(missing_ok=True)
    return record


def _record(task: Task, folder: OutputFolder, status: Status, **outcome: Any) -> Record:
    outcome |= folder.origin_of(task)
    return Record(name=task.name, status=status, source_stamp=task.stamp, **outcome)
