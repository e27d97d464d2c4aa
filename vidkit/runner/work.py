"""What a worker does with one source."""

import json
import os
import pickle
import uuid
import warnings
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache
from inspect import getattr_static
from pathlib import Path
from typing import cast

from pydantic_core import to_jsonable_python

from vidkit.errors import PluginError, VidkitWarning
from vidkit.files import writing
from vidkit.host.components import Component, Decoder, FeatureLoader, Progress
from vidkit.host.job import Job, Result, stage
from vidkit.host.registry import installed, register
from vidkit.host.relay import Relay
from vidkit.runner.tasks import Task
from vidkit.sources.entry import Entry
from vidkit.sources.places.copies import holding
from vidkit.workers.worker import pack


@dataclass(frozen=True)
class Made:
    """A result that is saved, but not yet in its place."""

    staged: Path
    facts_json: str
    warnings: tuple[str, ...]
    relay: Relay | None = None


@dataclass(frozen=True)
class Work:
    """A job, packed to travel. Calling it does one task; without `staging` nothing is saved."""

    packed: bytes
    staging: Path | None
    #: Where the job's relative paths start; a cluster's workers start elsewhere.
    directory: Path

    @classmethod
    def of(cls, job: Job, staging: Path | None) -> "Work":
        # Components that the job holds travel in it. Those chosen per source must be sent too.
        chosen = [*_claimants(job), *job._named_components()]
        by_hand = [each for each in chosen if not installed().is_packaged(each)]
        return cls(pack((job, by_hand)), staging, Path.cwd())

    def __call__(self, task: Task, *, progress: Progress) -> Made | Result:
        with suppress(OSError):
            os.chdir(self.directory)
        job = _unpack(self.packed)
        with warnings.catch_warnings(record=True) as caught, holding() as _copies:
            warnings.simplefilter("always", VidkitWarning)
            if self.staging is None:
                return result_of(job, task.entry, progress)
            ran = 1 - job.saving_share()
            result = result_of(job, task.entry, stage(progress, 0, ran), task.relay)
            notes = (str(each.message) for each in caught if each.category is VidkitWarning)
            made = save_aside(job, result, self.staging, stage(progress, ran, 1), notes)
            return replace(made, relay=task.relay)


def result_of(job: Job, entry: Entry, progress: Progress, relay: Relay | None = None) -> Result:
    result = job._run_on(entry, relay, progress) if relay else job.run(entry, progress=progress)
    if not isinstance(result, Result):
        raise PluginError(f"The job {job.name!r} must return a vidkit.Result, not {result!r:.100}.")
    return result


def save_aside(
    job: Job, result: Result, staging: Path, progress: Progress, notes: Iterable[str] = ()
) -> Made:
    staged = staging / f"{uuid.uuid4().hex}{job.ending()}"
    with writing(staged):
        result.save(staged, progress=progress)
    if not staged.exists():
        raise PluginError(f"A result of the job {job.name!r} must save itself at the path given.")
    facts = to_jsonable_python(result.facts(), fallback=_plain, inf_nan_mode="null")
    return Made(staged, json.dumps(facts), tuple(dict.fromkeys(notes)))


def _plain(value: object) -> object:
    return value.tolist() if hasattr(value, "tolist") else str(value)


def components_of(job: Job) -> list[type[Component]]:
    """The job's own class, and those of the components that it holds or may choose."""
    held = filter(None, (getattr(job, setting) for setting in job.component_fields()))
    return [type(job), *map(type, held), *job._named_components(), *_claimants(job)]


def _claimants(job: Job) -> list[type[Component]]:
    """The decoders or loaders that may claim a source because the job names none."""
    base = Decoder if job.reads == "video" else FeatureLoader
    if any(isinstance(value, base) for _, value in job):
        return []
    return [
        each.component
        for each in installed().of_kind(base)
        if getattr_static(each.component, "claims") is not getattr_static(base, "claims")
    ]


@lru_cache(maxsize=1)
def _unpack(packed: bytes) -> Job:
    job, by_hand = cast(tuple[Job, list[type[Component]]], pickle.loads(packed))
    for component in by_hand:
        register(component)
    return job
