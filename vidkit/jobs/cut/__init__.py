"""The cut job: each row of a list as an MP4 of its own."""

from vidkit.host.hookspecs import hookimpl
from vidkit.jobs.cut.job import CutJob


@hookimpl
def vidkit_jobs() -> list[type[CutJob]]:
    return [CutJob]
