"""What a run may delete.

A run never destroys its own input, never deletes more than its user was told, and never mixes two
datasets or two sets of settings unasked.
"""

import os
from collections.abc import Callable, Collection, Iterable, Sequence
from functools import cache
from itertools import count
from pathlib import Path

from vidkit.errors import OptionError, OverwriteError, SourceError
from vidkit.files import exists, printable
from vidkit.host.job import ListJob
from vidkit.host.outcomes import Record
from vidkit.runner.folder import OutputFolder
from vidkit.runner.history import History
from vidkit.runner.tasks import Task
from vidkit.sources.entry import UNREADABLE
from vidkit.sources.places.urls import is_url

#: Asked before a run is refused. If it agrees, the error's `outputs` go, and no others.
Confirm = Callable[[OverwriteError], bool]

_MOST_NAMED = 5


def to_delete(
    folder: OutputFolder,
    tasks: list[Task],
    inputs: Iterable[str | Path],
    history: History,
    *,
    overwrite: bool,
    confirm: Confirm | None,
) -> list[Record] | None:
    """The records whose outputs must go before the run; `None` if nothing must. Changes nothing.

    `inputs` are the paths that the run reads, besides the tasks' sources.
    """
    if overwrite and isinstance(folder.job, ListJob) and folder.job.append:
        raise OptionError("append keeps what overwrite deletes. Set only one.", option="append")
    spared = history.kept | history.forgotten
    records = [each for name, each in folder.records.items() if name not in spared]
    doomed, error = (records, None) if overwrite else _conflict(folder, tasks, records)
    doomed += [] if overwrite else folder.demo_records(tasks)
    deletes = overwrite or error is not None or bool(doomed)
    forgotten = [folder.records[name] for name in history.forgotten]
    outputs = [folder.path / each.output for each in (*doomed, *forgotten) if each.output]
    _protect_inputs(folder, tasks, inputs, outputs)
    if (deletes or forgotten) and not any(task.stamp for task in tasks):
        raise SourceError(
            "None of the sources exists, so nothing is overwritten. The first would be "
            f"{tasks[0].entry.address}. For a list, set root to where its paths start."
        )
    if error and not (confirm and confirm(error)):
        raise error
    return doomed if deletes else None


def named(outputs: Sequence[Path], folder: OutputFolder) -> str:
    """What deleting those takes, such as `2 outputs (a.mp4.npz, b.mp4.npz)`."""
    names = [printable(each.relative_to(folder.path).as_posix()) for each in outputs[:_MOST_NAMED]]
    more = f" and {len(outputs) - len(names):,} more" * (len(outputs) > len(names))
    told = f"{len(outputs):,} output{'s' * (len(outputs) != 1)} ({', '.join(names)}{more})"
    reports = ", ".join(each.name for each in folder.reports() if each not in outputs)
    return f"{told} and the report ({reports})" if reports else told


def _conflict(
    folder: OutputFolder, tasks: list[Task], records: list[Record]
) -> tuple[list[Record], OverwriteError | None]:
    """The earlier outputs that are in the run's way, and the error that says so."""
    job, path, by_name = folder.job, folder.path, {task.name: task for task in tasks}
    demos = folder.demo_records(tasks)
    saved = [each for each in records if each.output and each not in demos]
    causes: dict[str, str] = {}
    redone = folder.stored_job is type(job)
    for record in saved:
        task, change = by_name.get(record.name), folder.change_since(record)
        is_there = task and task.stamp not in (None, UNREADABLE)
        is_namesake = task and is_there and not folder.is_from(record, task)
        if change and not folder.is_outdated(record):
            cause = f"{path} holds outputs made with other settings: {change}"
        elif task and is_namesake:
            output, source = f"{path}/{record.output}", task.entry.address
            cause = f"{output} was made from {record.source}, and {source} would replace it"
        elif not task and isinstance(job, ListJob) and not job.append:
            is_gone = not (is_url(record.source) or exists(record.source))
            cause = (
                f"{path} holds rows that this run does not name, such as {record.name}"
                f"{', whose source has been moved or deleted' * is_gone} (set append to keep them)"
            )
        else:
            continue
        # What a user has deleted is in nobody's way, unless a list still names it.
        if isinstance(job, ListJob) or exists(f"{path}/{record.output}"):
            causes[record.name] = cause
            redone &= bool(is_there and not is_namesake)
    doomed = [folder.records[name] for name in causes]
    outputs = [path / str(each.output) for each in doomed]
    everything = [path / str(each.output) for each in saved]
    if causes:
        cause = next(iter(causes.values()))
    elif isinstance(job, ListJob) and not folder.has_manifest and folder.reports():
        cause, redone = f"{path} cannot be added to without its manifest.jsonl", False
        outputs = everything = folder.reports()
    else:
        return [], None
    free = next(each for n in count(2) if not exists(each := f"{path}-{n}"))
    message = (
        f"{cause}. Choose another output folder, such as {free}, or set overwrite, which "
        f"deletes {named(everything, folder)}."
    )
    going = named(outputs, folder)
    return doomed, OverwriteError(
        message, cause=cause, outputs=outputs, description=going, are_redone=redone
    )


def _protect_inputs(
    folder: OutputFolder, tasks: list[Task], inputs: Iterable[str | Path], doomed: Collection[Path]
) -> None:
    out = Path(os.path.realpath(folder.path))
    at_risk = {out / each.relative_to(folder.path) for each in (*doomed, *folder.reports())}
    manifests = {out / "manifest.csv", out / "manifest.jsonl"}
    # A list's rows stand for its outputs, and a search for new sources would find the outputs.
    is_list = isinstance(folder.job, ListJob) or issubclass(folder.stored_job, ListJob)
    sources = (task.entry.address for task in tasks if not is_url(task.entry.address))
    real_folder, inside = cache(os.path.realpath), f"{out}{os.sep}"
    planned = cache(lambda: {out / folder.output_of(task) for task in tasks})
    for paths, unsafe in ((sources, {out} if is_list else at_risk), (inputs, at_risk | manifests)):
        for given in paths:
            parent, name = os.path.split(given)
            # Long lists have few folders. Each file is looked at only before a deletion.
            real = os.path.realpath(given) if doomed else f"{real_folder(parent)}{os.sep}{name}"
            if real.startswith(inside) and (
                Path(real) in planned() or unsafe.intersection([Path(real), *Path(real).parents])
            ):
                raise OptionError(
                    f"This run reads {given}, so it cannot write to {folder.path}: that could "
                    "destroy its own input. Choose another output folder.",
                    option="out",
                )
