"""Before a batch: trying a job's settings once, and saying what the batch will take."""

import sys
import warnings
from contextlib import suppress

from vidkit.errors import OptionError, SourceError, UnavailableError, VidkitError
from vidkit.host.components import Progress
from vidkit.host.job import Job
from vidkit.runner.work import pack_job, unpack_job
from vidkit.sources.entry import Entry
from vidkit.workers import Worker, WorkerError

# A trial reports no progress, and may have weights to download.
_TRIAL_SECONDS = 1800
_FORECAST_SECONDS = 30


def try_settings(job: Job, *, on_cluster: bool) -> None:
    """In a child, which takes any crash, and gives back a model's memory and GPU afterwards."""
    with Worker() as worker:
        for option in job.trials():
            try:
                worker.call(_run, pack_job(job), option, timeout_seconds=_TRIAL_SECONDS)
            except (SourceError, WorkerError) as error:
                raise _unusable(option, error) from error
            except UnavailableError:
                # A cluster's workers may have the GPU or the network that this machine lacks.
                if not on_cluster:
                    raise


def setting_at_fault(job: Job) -> OptionError | None:
    """The error of a setting that names a bad file, which would else pass for a bad source."""
    for option, trial in job.trials().items():
        with suppress(Exception):  # Any other error is not the one to be explained.
            try:
                trial()
            except SourceError as error:
                return _unusable(option, error)
    return None


def _unusable(option: str, error: Exception) -> OptionError:
    return OptionError(f"{option} cannot be used. {error}", option=option)


def show_forecast(job: Job, entries: list[Entry]) -> None:
    """In a child too. A source that spoils the forecast fails again in its turn, and says why."""
    if type(job).forecast is not Job.forecast:
        with Worker(quiet=True) as worker, suppress(VidkitError):
            if said := worker.call(job.forecast, entries, timeout_seconds=_FORECAST_SECONDS):
                print(said, file=sys.stderr)


def _run(packed: bytes, option: str, *, progress: Progress) -> None:
    # Each source gives the same warnings again, and records them.
    with warnings.catch_warnings(action="ignore"):
        unpack_job(packed).trials()[option]()
