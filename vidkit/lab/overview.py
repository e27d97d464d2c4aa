"""The features notebook's pictures of records."""

from typing import Any

from vidkit.lab.settings import Settings
from vidkit.runner.summary import BatchSummary


def views(settings: Settings, result: Any) -> list[Any]:
    """What a run's result leaves to be shown: a batch's records together, and the first alone."""
    if not isinstance(result, BatchSummary):
        return [result[0]] if len(result) > 1 else []
    job: Any = settings.job
    records = job.gather(settings.entries())
    return [records, records[0]]
