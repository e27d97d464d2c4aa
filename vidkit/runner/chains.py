"""For a `StatefulJob`: which sources are left to do, their contexts, and their checkpoints.

A record's `link` has a digest of each earlier source that the job used, nearest first. The source
is done again when others are offered in their places.
"""

import hashlib
import heapq
import os
import shutil
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from operator import eq

from vidkit.host.outcomes import Record
from vidkit.host.stateful import SourceContext, StatefulJob
from vidkit.runner.folder import OutputFolder
from vidkit.runner.tasks import Task
from vidkit.sources.entry import UNREADABLE, Entry

_MOST_EARLIER, _MOST_GROWING, _MOST_CHECKPOINTS = 32, 64, 128
_DIGITS = 16
# Ends a link where the job asked for one more source than there were. It equals no digest.
_NO_MORE = "none"


def tasks_left(
    job: StatefulJob, folder: OutputFolder, finished: Mapping[Task, Record | None]
) -> list[Task]:
    """`finished` has each task of the run, with its record if the source itself is unchanged."""
    alone = {task.entry: task for task in finished}
    chains = [[alone.pop(entry) for entry in chain] for chain in job.chains(list(alone))]
    firsts = {chain[0] for chain in chains} if len(finished) > 1 else set(finished)
    chains += ([task] for task in alone.values())
    growing = set(heapq.nlargest(_MOST_GROWING, (chain[-1] for chain in chains), key=_modified_at))
    folder.states.mkdir(exist_ok=True)
    left = []
    for task, earlier, offered in _offers(chains, folder.records):
        link = last.link if (last := folder.records.get(task.name)) else ()
        if task.stamp is None or (finished[task] and _agree(link, offered)):
            continue
        checkpoint = folder.states / f"{_digest(folder.digest, task.name, offered[:1])}.scan"
        if not _agree(link[1:], offered[1:]):
            checkpoint.unlink(missing_ok=True)  # Its name vouches only for the nearest source.
        context = SourceContext(
            is_first=task in firsts,
            earlier=earlier,
            checkpoint=checkpoint,
            stamp=task.stamp,
            may_grow=task in growing,
        )
        left.append(replace(task, context=context, offered=offered))
    return left


def link_of(task: Task, context: SourceContext | None) -> tuple[str, ...]:
    """For the task's record, from its context as the job has left it."""
    return (*task.offered, _NO_MORE)[: context.earlier_used] if context else ()


def tidy_checkpoints(folder: OutputFolder) -> None:
    """Keep the newest checkpoints, and nothing that killed runs or older releases left."""
    checkpoints = folder.states.glob(f"{'?' * _DIGITS}.scan")
    kept = heapq.nlargest(_MOST_CHECKPOINTS, checkpoints, key=os.path.getmtime)
    for path in set(folder.states.glob("*")).difference(kept):
        if path.is_dir():
            shutil.rmtree(path, ignore_errors=True)
        else:
            path.unlink(missing_ok=True)
    with suppress(OSError):
        folder.states.rmdir()


def _offers(
    chains: Iterable[list[Task]], records: Mapping[str, Record]
) -> Iterator[tuple[Task, tuple[Entry, ...], tuple[str, ...]]]:
    """Each task, with the earlier sources that it may read and their digests."""
    for chain in chains:
        earlier: tuple[Entry, ...] = ()
        digests: tuple[str, ...] = ()
        for task in chain:
            yield task, earlier, digests
            if _is_safe_to_read(task, records.get(task.name)):
                earlier = (task.entry, *earlier)[:_MOST_EARLIER]
                digests = (_digest(task.name, task.stamp), *digests)[:_MOST_EARLIER]
            else:
                earlier = digests = ()


def _is_safe_to_read(task: Task, last: Record | None) -> bool:
    """What crashed or hung its own worker could do the same to that of the next source."""
    is_harmful = last and last.status in ("crashed", "hung") and last.source_stamp == task.stamp
    return task.stamp not in (None, UNREADABLE) and not is_harmful


def _agree(link: Iterable[str], offered: Iterable[str]) -> bool:
    """As far as both go: a recorder deletes its oldest files, which must cost no scan."""
    return all(map(eq, link, offered))


def _digest(*parts: object) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:_DIGITS]


def _modified_at(task: Task) -> float:
    with suppress(OSError, ValueError):
        return os.path.getmtime(task.entry.address) if task.entry.is_local else 0  # noqa: PTH204
    return 0
