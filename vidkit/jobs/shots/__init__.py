"""The shots job: from an edited video to the stretches between its cuts, dissolves and fades."""

from vidkit.host.hookspecs import hookimpl
from vidkit.jobs.shots.job import ShotsJob


@hookimpl
def vidkit_jobs() -> list[type[ShotsJob]]:
    return [ShotsJob]


@hookimpl
def vidkit_panel(job_name: str) -> type:
    from vidkit.jobs.shots.panel import ShotsPanel

    return ShotsPanel
