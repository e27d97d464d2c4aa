"""From entries to tasks: each source once, with its output's name and its present state."""

import hashlib
import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import takewhile

from vidkit.errors import OptionError
from vidkit.host.job import Job, ListJob
from vidkit.host.stateful import SourceContext
from vidkit.lists.tables import VERSION_COLUMN
from vidkit.sources.entry import UNREADABLE, Entry, SourceState, remote_states
from vidkit.sources.places.base import Place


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


def plan(entries: Iterable[Entry], job: Job | None = None) -> list[Task]:
    """Name outputs by their paths below the deepest folder that holds all that was given.

    In a list, no other stretch of a source can take an output's name in a later run.
    """
    name_stretches = isinstance(job, ListJob)
    unique = _merged(entries)
    remote = remote_states(unique)
    states = [entry.state() if entry.is_local else remote[entry.place] for entry in unique]
    uses = Counter(entry.place.identity for entry in unique)
    tasks: dict[str, Task] = {}
    names = _told_apart(_mirrored(unique), unique, remote)
    for name, entry, (stamp, size_bytes) in zip(names, unique, states, strict=True):
        frames, is_alone = entry.frame_range, uses[entry.place.identity] == 1
        # A list of frame folders gives each its count, which is no reason for another name.
        is_counted = frames is not None and not frames.start and VERSION_COLUMN not in entry.columns
        plain = entry.stretch.is_whole or (is_counted and is_alone and not name_stretches)
        name += "" if plain else f"@{entry.stretch}"
        if other := tasks.get(name):
            raise OptionError(f"{entry.address} and {other.entry.address} would share an output.")
        if stamp not in (None, UNREADABLE) and not entry.stretch.is_whole:
            stamp = f"{stamp}:{entry.stretch}"
        tasks[name] = Task(name, entry, stamp, size_bytes)
    return list(tasks.values())


def rows_of(entries: Iterable[Entry], tasks: Iterable[Task]) -> list[tuple[Entry, str]]:
    """Each entry, with the name of the task that it was merged into."""
    names = {_identity(task.entry): task.name for task in tasks}
    return [(entry, names[_identity(entry)]) for entry in entries]


def _identity(entry: Entry) -> object:
    return entry.place.identity, entry.stretch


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
    return names


def _told_apart(
    names: list[str], entries: list[Entry], states: dict[Place, SourceState]
) -> Iterator[str]:
    """Add a digest where different URLs give one name, as `get?id=1` and `get?id=2` do."""
    sharing = Counter(name for name, _ in set(zip(names, (e.place for e in entries), strict=True)))
    twins, seen, marks = Counter(place.address for place in states), Counter[str](), {}
    for place, state in states.items():
        mark = place.address
        if twins[mark] > 1:
            # Only secrets differ, which may be signed again. So content decides, and then order.
            seen[mark := f"{mark} {state.stamp}"] += 1
            mark += f" {seen[mark]}"
        marks[place] = hashlib.sha256(ascii(mark).encode()).hexdigest()[:8]
    for name, entry in zip(names, entries, strict=True):
        yield name if entry.is_local or sharing[name] == 1 else f"{name}~{marks[entry.place]}"


def _given_folder(parts: tuple[str, ...], entry: Entry) -> tuple[str, ...]:
    """The folder that the key starts from, or the source's own if it lies outside that."""
    tail = tuple(entry.key.split("/"))
    *above, name = parts[-len(tail) :]
    is_below = above == list(tail[:-1]) and f"{tail[-1]}@".startswith(f"{name}@")  # As in a shot's.
    return parts[: -len(tail)] if is_below else parts[:-1]


def _harmless(part: str) -> str:
    """A piece of a URL or of a member's name, as a name that leads nowhere else on any system."""
    return re.sub(r'[\x00-\x1f/\\:*?"<>|]|[. ]$', "_", part)
