"""Precomputed features: from a file of records to padded arrays."""

from vidkit.host.hookspecs import hookimpl
from vidkit.jobs.features.job import FeaturesJob


@hookimpl
def vidkit_jobs() -> list[type[FeaturesJob]]:
    return [FeaturesJob]


@hookimpl
def vidkit_panel(job_name: str) -> type:
    from vidkit.jobs.features.panel import FeaturesPanel

    return FeaturesPanel
