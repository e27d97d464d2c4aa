"""The clips job: from a video to a model's input, and optionally through the model."""

from vidkit.host.hookspecs import hookimpl
from vidkit.jobs.clips.job import ClipsJob


@hookimpl
def vidkit_jobs() -> list[type[ClipsJob]]:
    return [ClipsJob]


@hookimpl
def vidkit_panel(job_name: str) -> type:
    from vidkit.jobs.clips.panel import ClipsPanel

    return ClipsPanel
