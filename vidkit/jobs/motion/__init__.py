"""Foreground masks and motion events from a fixed camera."""

from vidkit.host.hookspecs import hookimpl
from vidkit.jobs.motion.job import MotionJob, detect_motion, foreground_masks

__all__ = ["MotionJob", "detect_motion", "foreground_masks"]


@hookimpl
def vidkit_jobs() -> list[type[MotionJob]]:
    return [MotionJob]
