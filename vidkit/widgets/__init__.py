"""Panels for tuning a job by eye in a notebook: `ClipsPanel("video.mp4")` is all it takes."""

from vidkit.jobs.audit.panel import AuditPanel
from vidkit.jobs.clips.panel import ClipsPanel
from vidkit.jobs.embed.panel import EmbedPanel
from vidkit.jobs.features.panel import FeaturesPanel
from vidkit.jobs.motion.panel import MotionPanel
from vidkit.jobs.pack.panel import PackPanel
from vidkit.widgets.plain import JobPanel

__all__ = [
    "AuditPanel",
    "ClipsPanel",
    "EmbedPanel",
    "FeaturesPanel",
    "JobPanel",
    "MotionPanel",
    "PackPanel",
]
