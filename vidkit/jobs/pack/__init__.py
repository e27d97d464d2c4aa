"""The pack job: a dataset's frames, decoded once and stored for quick reading in any order."""

from vidkit.host.hookspecs import hookimpl
from vidkit.jobs.pack.job import PackJob


@hookimpl
def vidkit_jobs() -> list[type[PackJob]]:
    return [PackJob]


@hookimpl
def vidkit_panel(job_name: str) -> type:
    from vidkit.jobs.pack.panel import PackPanel

    return PackPanel
