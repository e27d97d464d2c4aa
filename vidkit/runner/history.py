"""For a `HistoryJob`: the outputs that are all that is left of their footage."""

from dataclasses import replace
from itertools import count
from typing import NamedTuple

from vidkit.errors import OptionError
from vidkit.files import exists
from vidkit.host.history import HistoryJob, is_same_footage, is_still_there
from vidkit.host.outcomes import Record
from vidkit.lists.decisions import Decisions
from vidkit.runner.folder import OutputFolder
from vidkit.runner.tasks import Task
from vidkit.sources.entry import UNREADABLE

_REPLACED = "replaced"


class History(NamedTuple):
    """Names of records."""

    #: Those whose outputs cannot be made again.
    kept: set[str]
    #: Of these, the ones whose name or address other footage has taken.
    replaced: list[str]
    #: Those that the user asks to be rid of.
    forgotten: set[str]


def history_of(folder: OutputFolder, tasks: list[Task]) -> History:
    job, history = folder.job, History(set(), [], set())
    if not issubclass(folder.stored_job, HistoryJob):
        return history
    if not isinstance(job, HistoryJob) or folder.stored_job is not type(job):
        if lost := [e.name for e in folder.records.values() if e.output and not is_still_there(e)]:
            raise OptionError(
                f"{folder.path} holds results of {folder.stored_job.name} that cannot be made "
                f"again, such as those of {lost[0]}. Choose another output folder.",
                option="out",
            )
        return history
    if (decisions := Decisions(folder.path)).is_ours():
        decisions.read()  # A typo in it stops the run now, and not once its reports are deleted.
    named = {task.name: task for task in tasks}
    for name, record in folder.records.items():
        task = named.get(name)
        if job.forget and not (task and task.stamp):
            history.forgotten.add(name)
        elif record.output and not (task and is_same_footage(record, task.entry, task.stamp)):
            rival = task.entry.address if task and task.stamp not in (None, UNREADABLE) else None
            there = None if record.former_name else is_still_there(record, rival)
            if not there:
                history.kept.add(name)
                is_taken = (rival or there is False) and exists(folder.path / record.output)
                history.replaced.extend([name] * bool(is_taken))
    if job.forget:
        history.forgotten.update(history.replaced)
    return history


def settle_history(folder: OutputFolder, tasks: list[Task], history: History) -> None:
    """Delete what is to be forgotten, and move what was replaced out of the run's way."""
    if history.forgotten:
        folder.remove([e for name, e in folder.records.items() if name in history.forgotten])
    records = [folder.records[name] for name in history.replaced if name in folder.records]
    if not records:
        return
    taken = folder.records.keys() | {task.name for task in tasks}

    def is_free(place: str, record: Record) -> bool:
        path = folder.path / place / str(record.output)
        return f"{place}/{record.name}" not in taken and not exists(path)

    places = (f"{_REPLACED}/{number}" for number in count(1))
    place = next(each for each in places if all(is_free(each, record) for record in records))
    folder.move(
        {
            each.name: replace(
                each,
                name=f"{place}/{each.name}",
                output=f"{place}/{each.output}",
                former_name=each.name,
            )
            for each in records
        }
    )
