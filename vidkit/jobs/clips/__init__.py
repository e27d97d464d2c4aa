"""The clips job: from a video to a model's input, and optionally through the model."""

from vidkit.host.hookspecs import hookimpl
from vidkit.jobs.clips.job import ClipsJob, sample_clips
from vidkit.jobs.clips.result import Clips

__all__ = ["Clips", "ClipsJob", "sample_clips"]


@hookimpl
def vidkit_jobs() -> list[type[ClipsJob]]:
    return [ClipsJob]
