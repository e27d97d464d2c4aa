"""Which sources are left to do, and in what order, when each goes on from the one before it.

A record's `link` says which state its source was offered and which it handed on. A state is named
by a digest of all that went into it, so a change to one source reaches exactly those after it that
depend on it. Few states are kept: a chain goes back to the nearest one.
"""

import hashlib
import heapq
import os
import shutil
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Literal
from uuid import uuid4

from vidkit.errors import VidkitError
from vidkit.files import exists
from vidkit.host.outcomes import Record
from vidkit.host.stateful import StateFiles, StatefulJob, UnusableStateError
from vidkit.runner.folder import OutputFolder
from vidkit.runner.tasks import Task
from vidkit.runner.work import Staged

#: How many of each kind are left to sources that only earlier runs named.
_MOST_OF_OTHERS = {".state": 128, ".scan": 16}

# A chain keeps its last states, since its newest source may still change, and a few on the way.
_LAST_STATES, _WAYPOINT_SOURCES = 2, 100
# Only the most lately written chains keep states, and only those sources are watched for growth.
_MOST_CHAINS, _MOST_GROWING = 64, 16


def digest(*parts: object) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:16]


class States:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        folder.mkdir(exist_ok=True)
        #: By the digest of a source's name, the files that it has or may be given.
        self._files: dict[str, set[Path]] = defaultdict(set)
        for path in folder.iterdir():
            if path.is_dir():
                shutil.rmtree(path, ignore_errors=True)  # A killed run was writing it.
            else:
                self._files[path.name.partition("-")[0]].add(path)

    def path(self, name: str, key: str, kind: Literal[".state", ".scan"]) -> Path:
        owner = digest(name)
        self._files[owner].add(path := self._folder / f"{owner}-{key}{kind}")
        return path

    def remove(self, name: str, keep: Iterable[object] = ()) -> None:
        paths = self._files.get(digest(name), set())
        for path in paths.difference(keep):
            path.unlink(missing_ok=True)
            paths.remove(path)

    def tidy(self, names: Collection[str], records: Mapping[str, Record]) -> None:
        """Thin out the files of all sources but those named."""
        for name, record in records.items():
            if name not in names and self._files.get(digest(name)) and not exists(record.source):
                self.remove(name)
        others = [p for o in self._files.keys() - set(map(digest, names)) for p in self._files[o]]
        others.sort(key=lambda path: -path.stat().st_mtime_ns)
        for kind, most in _MOST_OF_OTHERS.items():
            for path in [each for each in others if each.suffix == kind][most:]:
                path.unlink()
        with suppress(OSError):
            self._folder.rmdir()


class Order:
    """Tasks that depend on nothing. The runner calls these methods in this order."""

    def __init__(self, tasks: list[Task]) -> None:
        #: Those that can start now, and those that are likely to be done in all.
        self.first = self.expected = tasks

    def is_retried(self, task: Task, outcome: Staged | VidkitError) -> bool:
        """Whether the outcome does not count, since the task will come again."""
        return False

    def link(self, task: Task, outcome: Staged | VidkitError) -> tuple[str, ...]:
        """Put the state that a task has left in its place. Returns its record's `link`."""
        return ()

    def note(self, task: Task, record: Record, outcome: Staged | VidkitError) -> None:
        """Take a task's committed record."""

    def after(self, task: Task) -> list[Task]:
        """The tasks that can start now that this one has ended."""
        return []

    def tidy(self) -> None:
        """After the last task."""


class _Chain:
    def __init__(self, tasks: list[Task], *, is_linked: bool) -> None:
        self.tasks, self.is_linked = tasks, is_linked
        #: All tasks before this one are settled.
        self.place = 0
        #: After going back for a state: the task that needs it.
        self.goal = 0
        self.is_live = False


class Chains(Order):
    """Offers each chain's next task. A source that is in no chain is one of its own."""

    def __init__(
        self, job: StatefulJob, folder: OutputFolder, records: Mapping[Task, Record | None]
    ) -> None:
        """`records` has each task of the run, with its record if its output is up to date."""
        self._folder, self._states = folder, States(folder.states)
        self._good = {task.name: record for task, record in records.items() if record}
        self._failed = {task.name for task in records if task.stamp is None}
        self._unusable: set[Path] = set()
        tasks = {task.entry: task for task in records}
        linked = [[tasks.pop(entry) for entry in chain] for chain in job.chains(list(tasks))]
        self._chains = [_Chain(each, is_linked=True) for each in linked]
        self._chains += (_Chain([task], is_linked=False) for task in tasks.values())
        most = _MOST_CHAINS if linked else _MOST_GROWING
        for chain in heapq.nlargest(most, reversed(self._chains), key=_written_at):
            chain.is_live = True
        self._running: dict[str, _Chain] = {}
        self.first = [task for chain in self._chains for task in self._next(chain)]
        left = (task for chain in self._chains for task in chain.tasks[chain.place :])
        self.expected = [task for task in left if task.stamp is not None]

    def after(self, task: Task) -> list[Task]:
        return self._next(self._running.pop(task.name))

    def is_retried(self, task: Task, outcome: Staged | VidkitError) -> bool:
        before = task.state and task.state.before
        if not before or not isinstance(outcome, UnusableStateError) or before in self._unusable:
            return False
        self._unusable.add(before)
        before.unlink(missing_ok=True)
        return True

    def link(self, task: Task, outcome: Staged | VidkitError) -> tuple[str, ...]:
        chain = self._running[task.name]
        if not isinstance(outcome, Staged) or not (state := outcome.state) or not chain.is_linked:
            return ()
        offered = self._offered(chain, chain.place)
        follows = offered if state.before or self._was_afresh(task, offered) else ""
        if not state.after or not state.after.exists():
            return follows, ""
        handed = self._token(task, offered if state.carried_on else "")
        state.after.replace(self._states.path(task.name, handed, ".state"))
        return follows, handed

    def note(self, task: Task, record: Record, outcome: Staged | VidkitError) -> None:
        chain = self._running[task.name]
        if record.status != "done" or not isinstance(outcome, Staged):
            self._good.pop(task.name, None)
            self._failed.add(task.name)
            chain.goal = 0
            return
        self._good[task.name] = record
        grows = outcome.state and outcome.state.may_grow and outcome.state.checkpoint
        self._states.remove(task.name, keep=(self._state_of(task), grows))
        for place in islice(self._with_states(chain, chain.place), _LAST_STATES, _LAST_STATES + 1):
            if not _is_waypoint(chain.tasks[place]):
                self._states.remove(chain.tasks[place].name)
        chain.place += chain.place < chain.goal

    def tidy(self) -> None:
        names = {task.name for chain in self._chains for task in chain.tasks}
        self._states.tidy(names, self._folder.records)

    def _next(self, chain: _Chain) -> list[Task]:
        while chain.goal <= chain.place < len(chain.tasks) and self._is_settled(chain, chain.place):
            chain.place += 1
        if chain.place == len(chain.tasks):
            self._close(chain)
            return []
        chain.goal = max(chain.goal, chain.place)
        while self._lacks_state(chain, chain.place):
            chain.place -= 1
        task, offered = chain.tasks[chain.place], self._offered(chain, chain.place)
        before = self._state_before(chain, chain.place)
        key = digest(self._folder.digest, before and offered)
        state = StateFiles(
            is_first=not chain.place and (chain.is_linked or len(self._chains) == 1),
            before=before,
            after=self._folder.staging / uuid4().hex if chain.is_linked else None,
            checkpoint=self._states.path(task.name, key, ".scan"),
            stamp=str(task.stamp),
            may_grow=chain.is_live and task is chain.tasks[-1],
        )
        self._running[task.name] = chain
        return [replace(task, state=state)]

    def _close(self, chain: _Chain) -> None:
        end = len(chain.tasks) - 1
        last = {end, *islice(self._with_states(chain, end), _LAST_STATES)}
        for place, task in enumerate(chain.tasks):
            is_kept = chain.is_live and (place in last or _is_waypoint(task))
            if task.name not in self._failed and not (is_kept and place == end):
                self._states.remove(task.name, keep=[self._state_of(task)] * is_kept)

    def _with_states(self, chain: _Chain, start: int) -> Iterator[int]:
        """The places, backwards from `start`, of the tasks that have handed on a state."""
        return (place for place in range(start, -1, -1) if self._state_of(chain.tasks[place]))

    def _is_settled(self, chain: _Chain, place: int) -> bool:
        name = chain.tasks[place].name
        if (record := self._good.get(name)) is None:
            return name in self._failed
        if not chain.is_linked:
            return True
        # A recorder deletes its oldest files, which must not cost the scans of all the others.
        return bool(record.link) and (not place or record.link[0] == self._offered(chain, place))

    def _lacks_state(self, chain: _Chain, place: int) -> bool:
        task, offered = chain.tasks[place], self._offered(chain, place)
        if not offered or self._state_before(chain, place) or self._was_afresh(task, offered):
            return False
        # What failed before is tried alone. If that works, its link shows that it is not settled.
        last = self._folder.records.get(task.name)
        is_bad = last and last.status != "done" and last.source_stamp == task.stamp
        return not is_bad

    def _was_afresh(self, task: Task, offered: str) -> bool:
        """Whether the task, as it is now, is known to make no use of that state."""
        last = self._folder.records.get(task.name)
        return last is not None and last.link == (offered, self._token(task, ""))

    def _offered(self, chain: _Chain, place: int) -> str:
        record = self._good.get(chain.tasks[place - 1].name) if place else None
        return record.link[1] if record and record.link else ""

    def _state_before(self, chain: _Chain, place: int) -> Path | None:
        path = self._state_of(chain.tasks[place - 1]) if place else None
        return path if path and path.exists() else None

    def _state_of(self, task: Task) -> Path | None:
        record = self._good.get(task.name)
        handed = record and record.link and record.link[1]
        return self._states.path(task.name, handed, ".state") if handed else None

    def _token(self, task: Task, carried_from: str) -> str:
        return digest(self._folder.digest, task.name, task.stamp, carried_from)


def _is_waypoint(task: Task) -> bool:
    """By name, since places shift as a recorder deletes its oldest files."""
    return int(digest(task.name), 16) % _WAYPOINT_SOURCES == 0


def _written_at(chain: _Chain) -> float:
    entry = chain.tasks[-1].entry
    with suppress(OSError, ValueError):
        return os.path.getmtime(entry.address) if entry.is_local else 0  # noqa: PTH204
    return 0
