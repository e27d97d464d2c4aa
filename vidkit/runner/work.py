"""What a worker does with one source."""

import errno
import json
import os
import pickle
import uuid
import warnings
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from inspect import getattr_static
from pathlib import Path
from typing import cast

from pydantic_core import to_jsonable_python

from vidkit.errors import OptionError, SourceError, VidkitError, VidkitWarning
from vidkit.host.components import Component, Progress
from vidkit.host.job import Job
from vidkit.host.registry import BY_HAND, Registration, installed, register
from vidkit.runner.tasks import Task
from vidkit.runner.workers.worker import pack
from vidkit.sources.entry import Entry
from vidkit.video.video import Video

_FULL_DISK = (errno.ENOSPC, errno.EDQUOT)


class DiskFullError(VidkitError):
    """No later source would fare better, so the batch stops."""


@dataclass(frozen=True)
class Made:
    staged: Path
    facts_json: str
    warnings: tuple[str, ...]


@dataclass(frozen=True)
class Work:
    """A job, packed to travel. Calling it does one task."""

    packed: bytes
    staging: Path
    #: Where the job's relative paths start; a cluster's workers start elsewhere.
    directory: Path

    @classmethod
    def of(cls, job: Job, staging: Path) -> "Work":
        # Components that the job holds travel in it. Those chosen per source must be sent too.
        by_hand = [each.component for each in claimants(job) if each.package == BY_HAND]
        return cls(pack((job, by_hand)), staging, Path.cwd())

    def __call__(self, task: Task, *, progress: Progress) -> Made:
        with suppress(OSError):
            os.chdir(self.directory)
        staged = self.staging / f"{uuid.uuid4().hex}.part"
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", VidkitWarning)
            job = _within_range(_unpack(self.packed), task.entry)
            try:
                facts = job.write(task.entry.path, staged, key=task.entry.key, progress=progress)
            except Exception as error:
                if _is_full_disk(error):
                    raise DiskFullError("the disk is full") from error
                raise
        notes = (str(each.message) for each in caught if each.category is VidkitWarning)
        facts_json = json.dumps(to_jsonable_python(facts, fallback=str, inf_nan_mode="null"))
        return Made(staged, facts_json, tuple(dict.fromkeys(notes)))


def claimants(job: Job) -> list[Registration]:
    """The decoders and loaders that may claim a source because the job names none."""
    return [
        each
        for setting, base in job.component_fields().items()
        if getattr(job, setting) is None
        for each in installed().of_kind(base)
        if getattr_static(each.component, "claims", None)
        is not getattr_static(base, "claims", None)
    ]


@lru_cache(maxsize=1)
def _unpack(packed: bytes) -> Job:
    job, by_hand = cast(tuple[Job, list[type[Component]]], pickle.loads(packed))
    for component in by_hand:
        register(component)
    return job


def _within_range(job: Job, entry: Entry) -> Job:
    frames = entry.frame_range
    if frames is None:
        return job
    if not frames:
        raise SourceError(f"The row of {entry.key} selects no frames. Correct its count.")
    if "frame_range" in type(job).model_fields:
        if getattr(job, "frame_range") is not None:  # noqa: B009 - not every job has it
            raise OptionError(f"Both frame_range and the row of {entry.key} select frames.")
        return job.model_copy(update={"frame_range": (frames.start, frames.stop)})
    with Video(entry.path, getattr(job, "decoder", None)) as video:
        if frames != range(len(video)):
            raise OptionError(
                f"The row of {entry.key} selects frames {frames.start} to {frames.stop - 1} of "
                f"{len(video)}, but {job.name} takes whole sources. Correct the row, or list the "
                "path alone."
            )
    return job


def _is_full_disk(error: BaseException | None) -> bool:
    if error is None:
        return False
    return getattr(error, "errno", None) in _FULL_DISK or _is_full_disk(error.__cause__)
