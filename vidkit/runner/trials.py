"""Trying a job's settings once, so that a bad one does not fail every source in turn."""

import warnings
from collections.abc import Callable

from vidkit.errors import OptionError, SourceError, UnavailableError
from vidkit.host.components import Progress
from vidkit.host.job import Job
from vidkit.runner.workers import Worker, WorkerError

# A trial reports no progress, and may have weights to download.
_TRIAL_SECONDS = 1800


def try_settings(job: Job, *, on_cluster: bool) -> None:
    """In a child, which takes any crash, and gives back a model's memory and GPU afterwards."""
    with Worker() as worker:
        for option, trial in job.trials().items():
            try:
                worker.call(_run, trial, timeout_seconds=_TRIAL_SECONDS)
            except (SourceError, WorkerError) as error:
                raise OptionError(f"{option} cannot be used. {error}", option=option) from error
            except UnavailableError:
                # A cluster's workers may have the GPU or the network that this machine lacks.
                if not on_cluster:
                    raise


def _run(trial: Callable[[], object], *, progress: Progress) -> None:
    # Each source gives the same warnings again, and records them.
    with warnings.catch_warnings(action="ignore"):
        trial()
