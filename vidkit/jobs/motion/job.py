"""The motion job, and the two functions that run it."""

from collections.abc import Callable, Generator
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from vidkit.files import Source, existing_path
from vidkit.host.components import Progress
from vidkit.jobs.motion.regions import painted_image
from vidkit.jobs.motion.settings import MotionSettings
from vidkit.runner.bar import progress_or_bar

if TYPE_CHECKING:
    from vidkit.jobs.motion.outputs import Motion


class MotionJob(MotionSettings):
    """Find what moves in front of a fixed camera, and when."""

    name = "motion"
    output_suffix = ".motion"

    def run(
        self, source: Source, *, key: str | None = None, progress: Progress | None = None
    ) -> "Motion":
        from vidkit.jobs.motion.scan import scan

        return scan(self, source, progress)

    def trials(self) -> dict[str, Callable[[], object]]:
        trials: dict[str, Callable[[], object]] = {
            option: partial(painted_image, option, path)
            for option in ("watch_image", "ignore_image")
            if (path := getattr(self, option))
        }
        if self.resume:
            trials["resume"] = partial(self._try_resuming, self.resume)
        if getattr(self.subtractor, "device", None) == "cuda":
            trials["subtractor"] = self.subtractor.start
        return trials

    def _try_resuming(self, saved: Path) -> None:
        from vidkit.jobs.motion.detector import resumed_model

        resumed_model(self.subtractor, existing_path(saved))

    def _saving_share(self) -> float:
        # The scan is one pass over the source, and each kind of video is another.
        passes = self.event_clips + self.overlay_video
        return passes / (1 + passes)

    def masks(
        self, source: Source, *, progress: Progress | None = None
    ) -> Generator[NDArray[np.bool_]]:
        """Yield one cleaned `(H, W)` mask per frame. A lost frame's mask is empty."""
        from vidkit.jobs.motion.masks import source_masks

        return source_masks(self, existing_path(source), progress)


def detect_motion(source: Source, *, progress: Progress | None = None, **settings: Any) -> "Motion":
    """Find the events in a video. `settings` are the fields of `MotionJob`.

    Work that takes more than a few seconds shows a progress bar, unless `progress` is given.
    """
    job = MotionJob(**settings)
    with progress_or_bar(progress, "scanning") as report:
        return job.run(source, progress=report)


def foreground_masks(
    source: Source, *, progress: Progress | None = None, **settings: Any
) -> Generator[NDArray[np.bool_]]:
    """Yield a cleaned boolean `(H, W)` mask per frame, worked out at the source's size.

    `settings` are the fields of `MotionJob`; `max_side_pixels` trades detail for speed.
    """
    return MotionJob(**{"max_side_pixels": 0, **settings}).masks(source, progress=progress)
