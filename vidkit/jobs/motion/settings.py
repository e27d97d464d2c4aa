"""The motion job's settings."""

from datetime import datetime
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple, Self
from zoneinfo import ZoneInfo

from pydantic import Field, field_validator, model_validator

from vidkit.errors import OptionError
from vidkit.host.components import BackgroundSubtractor
from vidkit.host.job import REPORT_ONLY, Preset
from vidkit.jobs.motion.regions import Polygons
from vidkit.video.job import DisplayJob

# docs/motion.md gives the reason for each departure from OpenCV's defaults.
TUNED_MOG2: Any = {
    "name": "mog2",
    "history": 3000,
    "background_ratio": 0.75,
    "variance_threshold": 25.0,
    "initial_variance": 25.0,
    "min_variance": 12.0,
    "max_variance": 150.0,
    "shadow_threshold": 0.62,
}
_DEFAULT_SUBTRACTOR: Any = "consensus"

Sensitivity = Literal["low", "normal", "high", "highest"]
DateOrder = Literal["ymd", "dmy", "mdy"]


class Thresholds(NamedTuple):
    """The least scores of a doubt and of an event."""

    doubt: float
    motion: float

    def at_most_doubt(self, score: float) -> float:
        """The score of what the settings keep from being an event, such as what is too brief."""
        return min(score, self.motion - 0.01)


_THRESHOLDS = {
    "low": Thresholds(0.2, 0.8),
    "normal": Thresholds(0.13, 0.5),
    "high": Thresholds(0.06, 0.3),
    "highest": Thresholds(0.03, 0.2),
}
#: The factors for max_side_pixels, min_object_percent and min_event_seconds.
_SCALES = {
    "low": (1, 8, 3),
    "normal": (1, 1, 1),
    "high": (2, 1 / 4, 1 / 2),
    "highest": (3, 1 / 12, 1 / 4),
}
_LONGEST_STEP_SECONDS, _SAMPLES_IN_SHORTEST_EVENT = 0.1, 2.5


class MotionSettings(DisplayJob):
    sensitivity: Sensitivity = "normal"
    """How small, brief or faint a subject may be. It moves the score's thresholds."""
    subtractor: Annotated[BackgroundSubtractor, Preset(TUNED_MOG2)] = _DEFAULT_SUBTRACTOR
    """What tells moving things from the scene."""
    max_side_pixels: int = Field(320, ge=0)
    """Reduce the frame, or its watched part, to fit this for analysis; 0 keeps its size."""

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
    """Ignore objects that cover less of the analysed picture than this."""

    skim_seconds: float = Field(0, ge=0, le=600)
    """Look only this often, and scan fully around a change. Briefer visits can be missed."""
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

    detector: str | None = None
    """Label what moved with an object detector or a text-and-image model, by name or folder."""
    detector_labels: tuple[str, ...] = ()
    """The names to look for, such as fox,dog,person,car. A text-and-image model needs them."""
    detector_score: float = Field(0.7, ge=0.1, le=1)
    """The lowest score that gives a label."""
    detector_frames: int = Field(3, ge=1, le=100)
    """How many crops of each event or doubt the detector sees."""

    event_clips: bool = False
    """Save a video of each event, with its sound."""
    overlay_video: bool = False
    """Save the whole video with its masks and tracks drawn on."""
    save_masks: bool = False
    """Save each frame's mask as a PNG, named as CDnet's tools expect."""
    save_model: bool = False
    """Save what was learnt of the scene, so that the next file can resume from it."""
    resume: Path | None = None
    """Go on from the previous file's output folder, or from a saved background model."""

    burst_gap_seconds: float = Field(5, ge=0)
    """Start a new burst where a camera's photos are more than this apart, by their EXIF times."""
    join: bool = False
    """Take each camera's consecutive files as one recording, so that events can span files."""
    start_time: Annotated[str | None, REPORT_ONLY] = None
    """When a single source or a joined recording began, such as 2026-12-25T23:58:00."""
    time_zone: Annotated[str | None, REPORT_ONLY] = None
    """The camera's zone, such as Europe/Oslo, for metadata in UTC. By default, this machine's."""
    date_order: Annotated[DateOrder | None, REPORT_ONLY] = None
    """The order of year, month and day in names such as 03-04-2026 or 260403."""
    review_clips: Annotated[bool | None, REPORT_ONLY] = None
    """Cut the clips that the review page lacks, without scanning again. By default, with join."""
    reel: Annotated[bool, REPORT_ONLY] = False
    """Save one video of all the run's events, as all-events.mp4."""
    sort: Annotated[Literal["copy", "link"] | None, REPORT_ONLY] = None
    """Copy or link the sources into by-verdict/motion, doubtful, empty and failed."""

    @field_validator("detector_labels", mode="before")
    @classmethod
    def _split_labels(cls, given: object) -> object:
        texts = [given] if isinstance(given, str) else () if given is None else given
        if not isinstance(texts, list | tuple) or not all(isinstance(t, str) for t in texts):
            raise ValueError("Give names, such as fox,dog,person,car")
        names: dict[str, str] = {}
        # The tables join labels with semicolons, so no name can hold one.
        for name in ",".join(texts).replace(";", ",").split(","):
            if name := " ".join(name.split()):
                names.setdefault(name.lower(), name)
        return tuple(names.values())

    @model_validator(mode="after")
    def _check_labels(self) -> Self:
        if self.detector_labels and self.detector is None:
            raise OptionError(
                "detector_labels needs a detector, such as google/siglip-base-patch16-224.",
                option="detector",
            )
        return self

    @field_validator("start_time", mode="before")
    @classmethod
    def _check_start_time(cls, time: object) -> str | None:
        try:
            return datetime.fromisoformat(str(time).strip()).isoformat() if time else None
        except ValueError:
            raise ValueError("Write a date and a time, such as 2026-12-25T23:58:00") from None

    @field_validator("time_zone")
    @classmethod
    def _check_time_zone(cls, zone: str | None) -> str | None:
        try:
            return ZoneInfo(zone).key if zone else None
        except (KeyError, ValueError, OSError):
            raise ValueError("Name a zone of the IANA database, such as Europe/Oslo") from None

    def reads_stored(self) -> bool:
        """Boxes, regions and masks are in stored pixels, so `as_stored` changes only pictures."""
        return True

    @property
    def analysed_side_pixels(self) -> int:
        return round(self.max_side_pixels * _SCALES[self.sensitivity][0])

    @property
    def least_object_percent(self) -> float:
        return self.min_object_percent * _SCALES[self.sensitivity][1]

    @property
    def least_event_seconds(self) -> float:
        return self.min_event_seconds * _SCALES[self.sensitivity][2]

    @property
    def sample_seconds(self) -> float:
        """The time from one analysed frame to the next, while the picture changes."""
        return min(_LONGEST_STEP_SECONDS, self.least_event_seconds / _SAMPLES_IN_SHORTEST_EVENT)

    @property
    def studies_opening(self) -> bool:
        return self.learn_seconds > 0 and not self.resume

    @property
    def thresholds(self) -> Thresholds:
        return _THRESHOLDS[self.sensitivity]

    def coarser(self) -> list[Self]:
        """These settings at each lower sensitivity that analyses frames in another way."""
        lower = {"high": ["normal"], "highest": ["high", "normal"]}.get(self.sensitivity, [])
        return [self.model_copy(update={"sensitivity": each}) for each in lower]
