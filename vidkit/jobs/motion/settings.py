"""The motion job's settings."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from pydantic import Field

from vidkit.files import Source
from vidkit.host.components import BackgroundSubtractor
from vidkit.jobs.motion.regions import Polygons
from vidkit.video.job import VideoJob, VideoKeywords

# docs/motion.md gives the reason for each departure from OpenCV's defaults.
_TUNED_MOG2: Any = {
    "name": "mog2",
    "history": 3000,
    "background_ratio": 0.75,
    "variance_threshold": 25.0,
    "initial_variance": 25.0,
    "min_variance": 12.0,
    "max_variance": 150.0,
    "shadow_threshold": 0.62,
}


class MotionKeywords(VideoKeywords, total=False):
    subtractor: BackgroundSubtractor | str
    max_side_pixels: int
    watch: Sequence[Any] | str
    ignore: Sequence[Any] | str
    watch_image: Source | None
    ignore_image: Source | None
    smoothing_pixels: int
    closing_pixels: int
    fill_holes: bool
    min_object_percent: float
    learn_seconds: float
    warmup_seconds: float
    min_event_seconds: float
    merge_gap_seconds: float
    max_pause_seconds: float
    padding_seconds: float
    event_clips: bool
    overlay_video: bool
    save_model: bool
    resume: Source | None


class MotionSettings(VideoJob):
    subtractor: BackgroundSubtractor = _TUNED_MOG2
    """What tells moving things from the scene."""
    max_side_pixels: int = Field(320, ge=0)
    """Reduce frames to fit this for analysis; 0 keeps their size. Results are in source pixels."""

    watch: Polygons = ()
    """Look only here, in source pixels: [left, top, right, bottom], [[x, y], ...], or a list."""
    ignore: Polygons = ()
    """Never look here. Written like `watch`."""
    watch_image: Path | None = None
    """An image that is white where to look."""
    ignore_image: Path | None = None
    """An image that is white where never to look."""

    smoothing_pixels: int = Field(5, ge=0, le=99)
    """Remove specks with a median this wide, in analysed pixels."""
    closing_pixels: int = Field(5, ge=0, le=99)
    """Join parts of an object across gaps this wide, in analysed pixels."""
    fill_holes: bool = True
    """Count whatever an object encloses as part of it."""
    min_object_percent: float = Field(0.03, ge=0, le=100)
    """Ignore objects that cover less of the frame than this."""

    learn_seconds: float = Field(10, ge=0)
    """Study this much of the opening first, so that motion is found from the first frame."""
    warmup_seconds: float = Field(0, ge=0)
    """Report no events in this much of the opening."""
    min_event_seconds: float = Field(0.25, ge=0)
    """Drop events shorter than this, before padding."""
    merge_gap_seconds: float = Field(1.5, ge=0)
    """Join events that are no further apart than this."""
    max_pause_seconds: float = Field(15, ge=0)
    """Keep an event going while an object stands still in view for up to this long."""
    padding_seconds: float = Field(0, ge=0)
    """Add this before and after each event."""

    event_clips: bool = False
    """Save a video of each event."""
    overlay_video: bool = False
    """Save the whole video with its masks drawn on."""
    save_model: bool = False
    """Save what was learnt of the scene, so that the next file can resume from it."""
    resume: Path | None = None
    """Go on from the previous file's output folder, or from a saved background model."""
