"""From entries to tasks: each source once, with its output's name and its present state."""

import hashlib
import os
import stat
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from vidkit.errors import OptionError
from vidkit.sources.entry import Entry

#: The stamp of a source that cannot be looked at, so that nobody knows whether it has changed.
UNREADABLE = "unreadable"


@dataclass(frozen=True, slots=True)
class Task:
    #: The output's path within the folder, before the job's suffix.
    name: str
    entry: Entry
    #: Changes when the source does; `None` if the source is not there.
    stamp: str | None
    size_bytes: int


def plan(entries: Iterable[Entry]) -> list[Task]:
    """Name outputs by their paths below the deepest folder that holds all that was given."""
    unique = _merged(entries)
    paths = [str(entry.path) for entry in unique]
    top = os.path.commonpath({_given_folder(*pair) for pair in zip(paths, unique, strict=True)})
    uses = Counter(paths)
    tasks: dict[str, Task] = {}
    for path, entry in zip(paths, unique, strict=True):
        name = path[len(top) :].replace(os.sep, "/").lstrip("/")
        frames = entry.frame_range
        if frames is not None and (frames.start or uses[path] > 1):
            name += f"@{frames.start}-{frames.stop}"
        if name in tasks:
            raise OptionError(f"{path} and {tasks[name].entry.path} would share an output.")
        tasks[name] = Task(name, entry, *_state(path, frames))
    return list(tasks.values())


def _merged(entries: Iterable[Entry]) -> list[Entry]:
    """Repeats of a source become one entry, whatever their order."""
    unique: dict[tuple[str, range | None], Entry] = {}
    for entry in entries:
        identity = (str(entry.path), entry.frame_range)
        if other := unique.get(identity):
            key = max(entry.key, other.key, key=lambda key: (len(key), key))
            labels = tuple(sorted({*other.labels, *entry.labels}, key=str))
            entry = replace(entry, key=key, labels=labels)
        unique[identity] = entry
    return list(unique.values())


def _given_folder(path: str, entry: Entry) -> str:
    """The folder that the key starts from, or the source's own if it lies outside that."""
    tail = os.sep + entry.key.replace("/", os.sep)
    return (path.removesuffix(tail) or os.sep) if path.endswith(tail) else str(entry.path.parent)


def _state(path: str, frames: range | None) -> tuple[str | None, int]:
    try:
        status = os.stat(path)  # noqa: PTH116 - a Path costs more than the look
        size, changed = status.st_size, str(status.st_mtime_ns)
        if stat.S_ISDIR(status.st_mode):
            size, changed = _folder_state(Path(path))
    except (FileNotFoundError, NotADirectoryError, ValueError):
        return None, 0
    except OSError:
        return UNREADABLE, 0  # The job will say why.
    selection = "" if frames is None else f":{frames.start}-{frames.stop}"
    return f"{size}:{changed}{selection}", size


def _folder_state(folder: Path) -> tuple[int, str]:
    with os.scandir(folder) as listing:
        files = sorted(
            (each.name, each.stat().st_size, each.stat().st_mtime_ns)
            for each in listing
            if each.is_file() and not each.name.startswith(".")
        )
    digest = hashlib.blake2b(ascii(files).encode(), digest_size=12).hexdigest()
    return sum(size for _, size, _ in files), digest
