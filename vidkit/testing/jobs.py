"""The job's contract: a result that saves, shows and describes itself, or a clear error."""

import json
from functools import partial
from pathlib import Path

from PIL.Image import Image

from vidkit.demo.features import demo_features
from vidkit.demo.numbered import numbered_video
from vidkit.errors import SourceError
from vidkit.files import Source
from vidkit.host.flags import flags_of
from vidkit.host.job import Job
from vidkit.runner.run import RunOptions, run_batch
from vidkit.runner.tasks import plan
from vidkit.runner.work import make
from vidkit.sources.entry import Entry, as_entry
from vidkit.testing.checks import (
    declared,
    must_work,
    refuses_junk,
    require,
    scratch_folder,
)

_TAKEN = {*RunOptions.model_fields, "source", "output_dir", "out", "timeout", "quiet"}


def check_job(job: Job | str, source: Source | None = None) -> None:
    """Check that a job runs, saves in a batch, describes its result, and refuses a junk file.

    Args:
        job: A job, or the name of an installed one.
        source: A small source that it can read. By default, a generated video or feature file.

    Example:
        >>> from vidkit.testing import check_job
        >>> check_job("features")
    """
    job = declared(Job, job)
    taken = _TAKEN.intersection(flag.setting for flag in flags_of(type(job)))
    require(not taken, f"Every job's command has the options {sorted(taken)}. Rename yours.")
    with scratch_folder() as folder, must_work("The job must run, and save its result in a batch."):
        if source is None:
            video = job.reads != "features"
            source = (
                numbered_video(folder / "numbered.mp4", 150) if video else demo_features(folder)
            )
        entry = as_entry(source)
        result = make(job, plan([entry])[0], lambda done, total: None).result
        require(isinstance(result.summary(), str), "summary must return text.")
        require(isinstance(result.picture(), Image | None), "picture must return a PIL image.")
        json.dumps(result.facts())
        run_batch(job, [entry], folder / "out", progress=False).raise_if_failed()
    refuses_junk(partial(_run_strictly, job), "." + entry.name.rpartition(".")[2])


def _run_strictly(job: Job, path: Path) -> None:
    """A job may tell of a bad source in its result, as an audit does."""
    if errors := job.run(Entry(path)).errors():
        raise SourceError(errors[0])
