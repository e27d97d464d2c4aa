"""Precomputed features: from a file of records to padded arrays."""

from vidkit.host.hookspecs import hookimpl
from vidkit.jobs.features.job import FeaturesJob, load_features
from vidkit.jobs.features.result import Features

__all__ = ["Features", "FeaturesJob", "load_features"]


@hookimpl
def vidkit_jobs() -> list[type[FeaturesJob]]:
    return [FeaturesJob]
