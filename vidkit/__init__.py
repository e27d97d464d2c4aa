"""vidkit turns video into clips, motion and features, and shows which frames it used."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from vidkit import errors
from vidkit.components import (
    BackgroundModel,
    BackgroundSubtractor,
    Decoder,
    FeatureLoader,
    Reader,
    Sampler,
    Transform,
)
from vidkit.errors import VidkitError
from vidkit.frames import Frames
from vidkit.hookspecs import hookimpl
from vidkit.info import VideoInfo
from vidkit.records import FeatureRecord
from vidkit.registry import decoder, feature_loader, register, sampler, subtractor, transform
from vidkit.video import Video, open

if TYPE_CHECKING:
    from vidkit.batch.run import run_batch
    from vidkit.jobs.audit import audit
    from vidkit.jobs.clips import sample_clips
    from vidkit.jobs.features import load_features
    from vidkit.jobs.motion import detect_motion, foreground_masks
    from vidkit.jobs.motion.scoring import score_masks
    from vidkit.sources import read_list
    from vidkit.workers.kept import call_isolated

# Jobs are imported on first use, to keep `import vidkit` light.
_LAZY = {
    "audit": "vidkit.jobs.audit",
    "call_isolated": "vidkit.workers.kept",
    "detect_motion": "vidkit.jobs.motion",
    "foreground_masks": "vidkit.jobs.motion",
    "load_features": "vidkit.jobs.features",
    "read_list": "vidkit.sources",
    "run_batch": "vidkit.batch.run",
    "sample_clips": "vidkit.jobs.clips",
    "score_masks": "vidkit.jobs.motion.scoring",
}

__all__ = [
    "BackgroundModel",
    "BackgroundSubtractor",
    "Decoder",
    "FeatureLoader",
    "FeatureRecord",
    "Frames",
    "Reader",
    "Sampler",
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
