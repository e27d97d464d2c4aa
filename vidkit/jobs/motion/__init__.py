"""Foreground masks and motion events from a fixed camera."""

from vidkit.jobs.motion.job import MotionJob, detect_motion, foreground_masks

__all__ = ["MotionJob", "detect_motion", "foreground_masks"]
