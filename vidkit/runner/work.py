"""Doing one source and saving its result, in a worker or in this process."""

import json
import os
import pickle
import uuid
import warnings
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from inspect import getattr_static
from pathlib import Path
from typing import NamedTuple, cast

from pydantic_core import to_jsonable_python

from vidkit.errors import PluginError, VidkitWarning, recorded_warnings
from vidkit.files import writing
from vidkit.host.components import Component, Decoder, FeatureLoader, Progress
from vidkit.host.job import Job, Result, stage
from vidkit.host.models import Model
from vidkit.host.registry import claimants, installed, register
from vidkit.host.stateful import SourceContext
from vidkit.runner.tasks import Task
from vidkit.sources.places.copies import holding
from vidkit.workers.worker import WorkerStartError, pickled

# Of a source's progress, by what the job reads. The rest is saving, which may cut clips, and which
# for feature files is nearly all the work.
_RUN_SHARE = {"video": 0.95, "features": 0}


class Made(NamedTuple):
    """A result, with all that it was made from, so that it can be saved as that at any time."""

    job: Job
    task: Task
    result: Result
    warnings: Iterable[str] = ()


@dataclass(frozen=True)
class Staged:
    """A result that is saved, but not yet in its place."""

    path: Path
    facts_json: str
    warnings: tuple[str, ...]
    #: As the job has left it.
    context: SourceContext | None


def make(job: Job, task: Task, progress: Progress) -> Made:
    with recorded_warnings() as told:
        extra = {"context": task.context} if task.context else {}
        result = job.run(task.entry, progress=progress, **extra)
    if not isinstance(result, Result):
        raise PluginError(f"The job {job.name!r} must return a vidkit.Result, not {result!r:.100}.")
    return Made(job, task, result, told)


def save_aside(made: Made, staging: Path, progress: Progress) -> Staged:
    job, result = made.job, made.result
    path = staging / f"{uuid.uuid4().hex}{job.ending()}"
    with writing(path), recorded_warnings() as told:
        result.save(path, progress=progress)
    if not path.exists():
        raise PluginError(f"A result of the job {job.name!r} must save itself at the path given.")
    facts = to_jsonable_python(result.facts(), fallback=_plain, inf_nan_mode="null")
    notes = tuple(dict.fromkeys([*made.warnings, *told]))
    return Staged(path, json.dumps(facts), notes, made.task.context)


def _plain(value: object) -> object:
    return value.tolist() if hasattr(value, "tolist") else str(value)


@dataclass(frozen=True)
class Work:
    """A job, packed to travel to a worker. Calling it does one task."""

    packed: bytes
    staging: Path
    #: Where the job's relative paths start; a cluster's workers start elsewhere.
    directory: Path

    @classmethod
    def of(cls, job: Job, staging: Path) -> "Work":
        return cls(pack_job(job), staging, Path.cwd())

    def __call__(self, task: Task, *, progress: Progress) -> Staged:
        with suppress(OSError):
            os.chdir(self.directory)
        job = unpack_job(self.packed)
        # Warnings go to the manifest, not to the worker's terminal.
        with warnings.catch_warnings(record=True), holding() as _copies:
            warnings.simplefilter("always", VidkitWarning)
            made = make(job, task, stage(progress, 0, ran := _RUN_SHARE[job.reads]))
            staged = save_aside(made, self.staging, stage(progress, ran, 1))
        progress(1, 1)
        return staged


def components_of(job: Job) -> list[type[Component]]:
    """The job's own class, and those of the components that it holds or may choose."""
    held = filter(None, (getattr(job, setting) for setting in job.component_fields()))
    return [type(job), *map(type, held), *_chosen_later(job)]


def _chosen_later(job: Job) -> list[type[Component]]:
    """The models that settings name, and the readers that may claim a source if none is named."""
    texts = {value for _, value in job if isinstance(value, str)}
    models = installed().of_kind(Model)
    if any(not each.is_built_in for each in models):
        texts |= {name for text in texts for name in claimants(Model, text)}
    found: list[type[Component]] = [e.component for e in models if e.component.name in texts]
    base: type[Component] = FeatureLoader if job.reads == "features" else Decoder
    if not any(isinstance(value, base) for _, value in job):
        readers = (each.component for each in installed().of_kind(base))
        usual = getattr_static(base, "claims")
        found += (each for each in readers if getattr_static(each, "claims") is not usual)
    return found


def pack_job(job: Job) -> bytes:
    # Components that the job holds travel in it. Those chosen per source must be sent too.
    by_hand = [each for each in _chosen_later(job) if not installed().is_packaged(each)]
    return pickled((job, by_hand))


@lru_cache(maxsize=1)
def unpack_job(packed: bytes) -> Job:
    try:
        job, by_hand = cast(tuple[Job, list[type[Component]]], pickle.loads(packed))
    except Exception as error:
        raise WorkerStartError(f"{type(error).__name__}: {error}") from error
    for component in by_hand:
        register(component)
    return job
