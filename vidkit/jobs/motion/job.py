"""The motion job, and the two functions that run it."""

from collections.abc import Callable, Collection, Generator, Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Unpack

import numpy as np
from numpy.typing import NDArray
from pydantic import field_validator

from vidkit.host.components import Component, Progress
from vidkit.host.job import stage, with_settings_of
from vidkit.host.models import RunningModel
from vidkit.host.progress import progress_or_bar
from vidkit.host.relay import Relay
from vidkit.jobs.models import choose_model, located, model_class, started
from vidkit.jobs.motion.regions import painted_image
from vidkit.jobs.motion.review.job import ReviewedJob
from vidkit.jobs.motion.settings import MotionKeywords
from vidkit.sources.entry import Entry, Readable, as_entry

if TYPE_CHECKING:
    from vidkit.jobs.motion.outputs import Motion


class MotionJob(ReviewedJob):
    """Find what moves in front of a fixed camera, and when."""

    name = "motion"
    output_suffix = ".motion"
    _report_modules: ClassVar[tuple[str, ...]] = (
        "vidkit.jobs.motion.outputs",
        "vidkit.jobs.motion.review.report",
    )

    @field_validator("detector", mode="before")
    @classmethod
    def _locate_detector(cls, choice: object) -> object:
        if isinstance(choice := located(choice), str):
            choose_model(choice, {}, "detector")
        return choice

    def run(self, source: Entry, *, progress: Progress | None = None) -> "Motion":
        return self._scan(source, None, progress)

    def _run_on(self, source: Entry, relay: Relay, progress: Progress) -> "Motion":
        if type(self).run is not MotionJob.run:
            return self.run(source, progress=progress)
        return self._scan(source, relay, progress)

    def _chains(self, sources: Sequence[Entry]) -> Iterable[Sequence[Entry]]:
        from vidkit.jobs.motion.clock import by_camera

        return by_camera(sources).values() if self.join else ()

    def _scan(self, source: Entry, relay: Relay | None, progress: Progress | None) -> "Motion":
        from vidkit.jobs.motion.labelling import labelled
        from vidkit.jobs.motion.scan import scan

        if self.detector is None:
            return scan(self, source, progress, relay)
        # Before the scan, which a wrong name should not waste.
        detector = self._start_detector(progress)
        motion = scan(self, source, stage(progress, 0, 0.5), relay)
        return labelled(motion, detector, stage(progress, 0.5, 1))

    @classmethod
    def load(cls, path: Path) -> "Motion | None":
        from vidkit.jobs.motion.stored import load_motion

        return load_motion(path, cls)

    def _start_detector(self, progress: Progress | None = None) -> RunningModel:
        detector = started(choose_model(str(self.detector), {}, "detector"), progress)
        if type(detector).detect is RunningModel.detect:
            raise detector._cannot("detects no objects", "detector")
        return detector

    def _named_components(self) -> list[type[Component]]:
        return [model_class(self.detector)] if self.detector else []

    def trials(self) -> dict[str, Callable[[], object]]:
        trials: dict[str, Callable[[], object]] = {
            option: partial(painted_image, option, path)
            for option in ("watch_image", "ignore_image")
            if (path := getattr(self, option))
        }
        if self.detector:
            trials["detector"] = self._start_detector
        if self.resume:
            trials["resume"] = partial(self._try_resuming, self.resume)
        if getattr(self.subtractor, "device", None) == "cuda":
            trials["subtractor"] = self.subtractor.start
        return trials

    def _try_resuming(self, saved: Path) -> None:
        from vidkit.jobs.motion.memory import resumed_model

        resumed_model(self, saved)

    @classmethod
    def saved_files(cls, folder: Path) -> Collection[str]:
        from vidkit.jobs.motion.outputs import saved_files

        return saved_files(folder)

    def is_current(self, facts: Mapping[str, Any]) -> bool:
        return "verdict" in facts

    def saving_share(self) -> float:
        # The scan is one pass over the source, and so are the clips, and the masks.
        passes = self.event_clips + (self.overlay_video or self.save_masks)
        return passes / (1 + passes)

    def masks(
        self, source: Entry, *, progress: Progress | None = None
    ) -> Generator[NDArray[np.bool_]]:
        """Yield one cleaned `(H, W)` mask per frame of the stretch. A lost frame's is empty."""
        from vidkit.jobs.motion.masks import source_masks

        return source_masks(self, source, progress)


@with_settings_of(MotionJob)
def detect_motion(
    source: Readable, *, progress: Progress | None = None, **settings: Unpack[MotionKeywords]
) -> "Motion":
    """Find the events in a video. Long work shows a progress bar, unless `progress` is given.

    >>> motion = vidkit.detect_motion("video.mp4", padding_seconds=1)
    >>> times = [(event.start_seconds, event.end_seconds) for event in motion.events]
    """
    given: dict[str, Any] = dict(settings)
    with progress_or_bar(progress, "scanning") as report:
        return MotionJob(**given).run(as_entry(source), progress=report)


@with_settings_of(MotionJob)
def foreground_masks(
    source: Readable,
    *,
    progress: Progress | None = None,
    **settings: Unpack[MotionKeywords],
) -> Generator[NDArray[np.bool_]]:
    """Yield a cleaned boolean `(H, W)` mask per frame.

    Here `max_side_pixels` defaults to 0, the source's own size. Raise it to trade detail for speed.

    >>> next(vidkit.foreground_masks("video.mp4")).shape
    (96, 128)
    """
    given: dict[str, Any] = {"max_side_pixels": 0, **settings}
    entry = as_entry(source)
    entry.check()
    return MotionJob(**given).masks(entry, progress=progress)
