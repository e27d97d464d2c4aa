"""From entries to tasks: each source once, with its output's name and its present state."""

import os
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace

from vidkit.errors import OptionError
from vidkit.sources.entry import UNREADABLE, Entry


@dataclass(frozen=True, slots=True, eq=False)
class Task:
    #: The output's path within the folder, before the job's suffix.
    name: str
    entry: Entry
    #: Changes when the source does; `None` if the source is not there.
    stamp: str | None
    size_bytes: int

    @classmethod
    def of(cls, name: str, entry: Entry) -> "Task":
        stamp, size_bytes = entry.state()
        if stamp not in (None, UNREADABLE) and not entry.stretch.is_whole:
            stamp = f"{stamp}:{entry.stretch}"
        return cls(name, entry, stamp, size_bytes)


def plan(entries: Iterable[Entry], *, name_stretches: bool = False) -> list[Task]:
    """Name outputs by their paths below the deepest folder that holds all that was given.

    With `name_stretches`, no other stretch of a source can take an output's name in a later run.
    """
    unique = _merged(entries)
    paths = [entry.address for entry in unique]
    top = os.path.commonpath({_given_folder(*pair) for pair in zip(paths, unique, strict=True)})
    uses = Counter(paths)
    tasks: dict[str, Task] = {}
    for path, entry in zip(paths, unique, strict=True):
        name = path[len(top) :].replace(os.sep, "/").lstrip("/")
        frames = entry.frame_range
        # A list of frame folders gives each its count, which is no reason for another name.
        plain = entry.stretch.is_whole or (
            frames is not None and not frames.start and uses[path] == 1 and not name_stretches
        )
        name += "" if plain else f"@{entry.stretch}"
        if name in tasks:
            raise OptionError(f"{path} and {tasks[name].entry.address} would share an output.")
        tasks[name] = Task.of(name, entry)
    return list(tasks.values())


def rows_of(entries: Iterable[Entry], tasks: Iterable[Task]) -> list[tuple[Entry, str]]:
    """Each entry, with the name of the task that it was merged into."""
    names = {_identity(task.entry): task.name for task in tasks}
    return [(entry, names[_identity(entry)]) for entry in entries]


def _identity(entry: Entry) -> object:
    return entry.address, entry.stretch


def _merged(entries: Iterable[Entry]) -> list[Entry]:
    """Repeats of a source become one entry, whatever their order."""
    unique: dict[object, Entry] = {}
    for entry in entries:
        identity = _identity(entry)
        if other := unique.get(identity):
            key = max(entry.key, other.key, key=lambda key: (len(key), key))
            labels = tuple(sorted({*other.labels, *entry.labels}, key=str))
            entry = replace(entry, key=key, labels=labels)
        unique[identity] = entry
    return list(unique.values())


def _given_folder(path: str, entry: Entry) -> str:
    """The folder that the key starts from, or the source's own if it lies outside that."""
    tail = os.sep + entry.key.replace("/", os.sep)
    return (path.removesuffix(tail) or os.sep) if path.endswith(tail) else os.path.dirname(path)  # noqa: PTH120
