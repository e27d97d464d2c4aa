"""Foreground masks and motion events from a fixed camera."""

from vidkit.host.hookspecs import hookimpl
from vidkit.jobs.motion.job import MotionJob


@hookimpl
def vidkit_jobs() -> list[type[MotionJob]]:
    return [MotionJob]


@hookimpl
def vidkit_panel(job_name: str) -> type:
    from vidkit.jobs.motion.panel import MotionPanel

    return MotionPanel
