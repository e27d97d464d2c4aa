"""Drop-in replacements for other tools: changing the import is the whole migration."""

from vidkit.compat.opencv import VideoCapture, createBackgroundSubtractorMOG2
from vidkit.compat.paddlevideo import (
    ActionFeatureDecoder,
    FeatureDecoder,
    FrameDecoder,
    MRIDecoder,
    VideoDecoder,
)
from vidkit.compat.torchvision import process_video

__all__ = [
    "ActionFeatureDecoder",
    "FeatureDecoder",
    "FrameDecoder",
    "MRIDecoder",
    "VideoCapture",
    "VideoDecoder",
    "createBackgroundSubtractorMOG2",
    "process_video",
]
