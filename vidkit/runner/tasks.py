"""From entries to tasks: each source once, with its output's name and its present state."""

import hashlib
import os
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import takewhile

from vidkit.errors import OptionError
from vidkit.host.job import Job, ListJob
from vidkit.host.stateful import SourceContext
from vidkit.sources.entry import UNREADABLE, Entry, remote_states


@dataclass(frozen=True, slots=True, eq=False)
class Task:
    #: The output's path within the folder, before the job's suffix.
    name: str
    entry: Entry
    #: Changes when the source does; `None` if the source is not there.
    stamp: str | None
    size_bytes: int
    #: For a `StatefulJob`.
    context: SourceContext | None = None
    #: A digest of each of the context's earlier sources.
    offered: tuple[str, ...] = ()


def _tasks(names: Sequence[str], entries: Sequence[Entry]) -> list[Task]:
    tasks, states = [], remote_states(entries)
    for name, entry in zip(names, entries, strict=True):
        stamp, size_bytes = entry.state() if entry.is_local else states[entry.address]
        if stamp not in (None, UNREADABLE) and not entry.stretch.is_whole:
            stamp = f"{stamp}:{entry.stretch}"
        tasks.append(Task(name, entry, stamp, size_bytes))
    return tasks


def plan(entries: Iterable[Entry], job: Job | None = None) -> list[Task]:
    """Name outputs by their paths below the deepest folder that holds all that was given.

    In a list, no other stretch of a source can take an output's name in a later run.
    """
    name_stretches = isinstance(job, ListJob)
    unique = _merged(entries)
    uses = Counter(entry.address for entry in unique)
    named: dict[str, Entry] = {}
    for name, entry in zip(_mirrored(unique), unique, strict=True):
        path = entry.address
        frames = entry.frame_range
        # A list of frame folders gives each its count, which is no reason for another name.
        plain = entry.stretch.is_whole or (
            frames is not None and not frames.start and uses[path] == 1 and not name_stretches
        )
        name += "" if plain else f"@{entry.stretch}"
        if name in named:
            raise OptionError(f"{path} and {named[name].address} would share an output.")
        named[name] = entry
    return _tasks(list(named), unique)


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
            entry = replace(entry, key=key, labels=labels, repeat=min(entry.repeat, other.repeat))
        unique[identity] = entry
    return list(unique.values())


def _mirrored(entries: list[Entry]) -> list[str]:
    """Sources with no folder in common, as on two drives or servers, are named in full."""
    paths = [entry.place.parts for entry in entries]
    folders = {_given_folder(*pair) for pair in zip(paths, entries, strict=True)}
    levels = (set(map(os.path.normcase, level)) for level in zip(*folders, strict=False))
    depth = len(list(takewhile(lambda names: len(names) == 1, levels)))
    names = []
    for parts, entry in zip(paths, entries, strict=True):
        below = parts[depth:] if depth else (parts[0].rstrip(":"), *parts[1:])
        is_on_disk = entry.is_local or entry.place.photos()
        names.append("/".join(filter(None, below if is_on_disk else map(_harmless, below))))
    # Different URLs may give one name, as `get?id=1` and `get?id=2` do.
    sharing = Counter(
        name for name, _ in {(n, e.address) for n, e in zip(names, entries, strict=True)}
    )
    return [
        name if entry.is_local or sharing[name] == 1 else f"{name}~{_digest(entry.address)}"
        for name, entry in zip(names, entries, strict=True)
    ]


def _given_folder(parts: tuple[str, ...], entry: Entry) -> tuple[str, ...]:
    """The folder that the key starts from, or the source's own if it lies outside that."""
    tail = tuple(entry.key.split("/"))
    return parts[: -len(tail)] if parts[-len(tail) :] == tail else parts[:-1]


def _harmless(part: str) -> str:
    """A piece of a URL or of a member's name, as a name that leads nowhere else on any system."""
    return re.sub(r'[\x00-\x1f/\\:*?"<>|]|[. ]$', "_", part)


def _digest(address: str) -> str:
    return hashlib.sha256(ascii(address).encode()).hexdigest()[:8]
