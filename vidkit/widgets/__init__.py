"""Panels for tuning a job by eye in a notebook: `ClipsPanel("video.mp4")` is all it takes."""

from vidkit.widgets.audit import AuditPanel
from vidkit.widgets.clips import ClipsPanel
from vidkit.widgets.embed import EmbedPanel
from vidkit.widgets.features import FeaturesPanel
from vidkit.widgets.motion import MotionPanel
from vidkit.widgets.pack import PackPanel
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
