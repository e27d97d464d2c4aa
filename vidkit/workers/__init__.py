"""Running work in other processes, so that a crash or a hang costs one call alone."""

from vidkit.workers.pool import run_isolated
from vidkit.workers.worker import Worker, WorkerError, WorkerStartError

__all__ = ["Worker", "WorkerError", "WorkerStartError", "run_isolated"]
