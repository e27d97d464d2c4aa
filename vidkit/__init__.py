"""vidkit turns video into clips, motion and features, and shows which frames it used."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from vidkit import errors
from vidkit.errors import VidkitError
from vidkit.host.components import (
    BackgroundModel,
    BackgroundSubtractor,
    Decoder,
    FeatureLoader,
    Reader,
    Sampler,
    Transform,
)
from vidkit.host.hookspecs import hookimpl
from vidkit.host.records import FeatureRecord
from vidkit.host.registry import decoder, feature_loader, register, sampler, subtractor, transform
from vidkit.sources.entry import Entry
from vidkit.video.frames import Frames
from vidkit.video.info import VideoInfo
from vidkit.video.sound import Sound
from vidkit.video.video import Video, open

if TYPE_CHECKING:
    from vidkit.jobs.audit import audit
    from vidkit.jobs.clips import sample_clips
    from vidkit.jobs.features import load_features
    from vidkit.jobs.motion import detect_motion, foreground_masks
    from vidkit.jobs.motion.scoring import score_masks
    from vidkit.runner.run import run_batch
    from vidkit.runner.workers.kept import call_isolated
    from vidkit.sources.lists import read_list

# Jobs are imported on first use, to keep `import vidkit` light.
_LAZY = {
    "audit": "vidkit.jobs.audit",
    "call_isolated": "vidkit.runner.workers.kept",
    "detect_motion": "vidkit.jobs.motion",
    "foreground_masks": "vidkit.jobs.motion",
    "load_features": "vidkit.jobs.features",
    "read_list": "vidkit.sources.lists",
    "run_batch": "vidkit.runner.run",
    "sample_clips": "vidkit.jobs.clips",
    "score_masks": "vidkit.jobs.motion.scoring",
}

__all__ = [
    "BackgroundModel",
    "BackgroundSubtractor",
    "Decoder",
    "Entry",
    "FeatureLoader",
    "FeatureRecord",
    "Frames",
    "Reader",
    "Sampler",
    "Sound",
    "Transform",
    "Video",
    "VideoInfo",
    "VidkitError",
    "audit",
    "call_isolated",
    "decoder",
    "detect_motion",
    "errors",
    "feature_loader",
    "foreground_masks",
    "hookimpl",
    "load_features",
    "open",
    "read_list",
    "register",
    "run_batch",
    "sample_clips",
    "sampler",
    "score_masks",
    "subtractor",
    "transform",
]


def __dir__() -> list[str]:
    return __all__


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module 'vidkit' has no attribute {name!r}")
    return getattr(import_module(_LAZY[name]), name)
