"""The motion job, and the two functions that run it."""

from collections.abc import Callable, Generator, Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray
from pydantic import field_validator

from vidkit.host.components import Progress
from vidkit.host.outcomes import Records
from vidkit.host.progress import progress_or_bar
from vidkit.host.stateful import SourceContext, StatefulJob
from vidkit.jobs.models import choose_model, located
from vidkit.jobs.motion.regions import painted_image
from vidkit.jobs.motion.review.written import CLIPS, REEL, SORTED, is_report
from vidkit.jobs.motion.settings import MotionSettings
from vidkit.sources.entry import Entry, Readable, as_entry

if TYPE_CHECKING:
    from vidkit.jobs.motion.outputs import Motion
    from vidkit.jobs.motion.review.report import Review


class MotionJob(MotionSettings, StatefulJob):
    """Find what moves in front of a fixed camera, and when."""

    name = "motion"
    output_suffix = ".motion"
    report_files = ("events.csv", "sources.csv", "doubts.csv", "index.html")

    @field_validator("detector", mode="before")
    @classmethod
    def _locate_detector(cls, choice: object) -> object:
        if isinstance(choice := located(choice), str):
            choose_model(choice, {}, "detector")
        return choice

    def run(
        self,
        source: Entry,
        *,
        progress: Progress | None = None,
        context: SourceContext | None = None,
    ) -> "Motion":
        from vidkit.jobs.motion.scan import scan

        return scan(self, source, progress, context)

    def chains(self, sources: Sequence[Entry]) -> Iterable[Sequence[Entry]]:
        from vidkit.jobs.motion.clock import by_camera

        videos = (each for each in sources if not each.place.photos())
        return by_camera(videos).values() if self.join else ()

    def burst_gap(self) -> float | None:
        # Naming the images decoder, as for its pattern or its rate, asks for folders of frames.
        return None if self.decoder and self.decoder.name == "images" else self.burst_gap_seconds

    def combine(self, folder: Path, records: Records) -> "Review":
        from vidkit.jobs.motion.review.report import make_review

        return make_review(self, folder, records.rows, records.saved)

    @classmethod
    def load(cls, path: Path) -> "Motion | None":
        from vidkit.jobs.motion.stored import load_motion

        return load_motion(path, cls)

    def trials(self) -> dict[str, Callable[[], object]]:
        trials: dict[str, Callable[[], object]] = {
            option: partial(painted_image, option, path)
            for option in ("watch_image", "ignore_image")
            if (path := getattr(self, option))
        }
        if self.detector:
            from vidkit.jobs.motion.labelling import start_detector

            trials["detector"] = partial(start_detector, self)
        if self.resume:
            trials["resume"] = partial(self._try_resuming, self.resume)
        if getattr(self.subtractor, "device", None) == "cuda":
            trials["subtractor"] = self.subtractor.start
        return trials

    def _try_resuming(self, saved: Path) -> None:
        from vidkit.jobs.motion.memory import resumed_model

        resumed_model(self, saved)

    @classmethod
    def owns(cls, folder: Path, name: str) -> bool:
        output, ending, inner = name.rpartition(f"{cls.output_suffix}/")
        if not ending:
            return name in (CLIPS, REEL, SORTED) or is_report(folder / name)
        from vidkit.jobs.motion.outputs import saved_files

        return inner in saved_files(folder / f"{output}{ending}")

    def is_current(self, facts: Mapping[str, Any]) -> bool:
        # Results without a score come from rules whose `empty` cannot be trusted.
        return "score" in facts

    def masks(
        self, source: Entry, *, progress: Progress | None = None
    ) -> Generator[NDArray[np.bool_]]:
        """Yield one cleaned `(H, W)` mask per frame of the stretch. A lost frame's is empty."""
        from vidkit.jobs.motion.foreground import source_masks

        return source_masks(self, source, progress)


def detect_motion(
    source: Readable, *, progress: Progress | None = None, **settings: Any
) -> "Motion":
    """Find what moves in front of a fixed camera, and when.

    Args:
        source: A path, a URL, bytes, an open file or an `Entry`.
        progress: A function that is told `(done, total)`. Without one, long work shows a bar.
        **settings: Those of the `motion` job, which the reference lists. The usual ones:
            `sensitivity` is `"low"`, `"normal"`, `"high"` or `"highest"`; `watch` and `ignore` are
            boxes or polygons in the source's pixels; `padding_seconds` is added to each end of an
            event; `detector` labels what moved.

    Returns:
        The verdict, the events and their tracks. Its `save` writes them with pictures.

    Example:
        >>> motion = vidkit.detect_motion("video.mp4", padding_seconds=1)
        >>> times = [(event.start_seconds, event.end_seconds) for event in motion.events]
    """
    with progress_or_bar(progress, "scanning") as report:
        return MotionJob(**settings).run(as_entry(source), progress=report)


def foreground_masks(
    source: Readable, *, progress: Progress | None = None, **settings: Any
) -> Generator[NDArray[np.bool_]]:
    """Yield a cleaned boolean `(H, W)` mask for each frame, in constant memory.

    Args:
        source: A path, a URL, bytes, an open file or an `Entry`.
        progress: A function that is told `(frames done, total)`.
        **settings: Those of `detect_motion`. Here `max_side_pixels` defaults to 0, the source's own
            size. Set it to trade detail for speed.

    Example:
        >>> next(vidkit.foreground_masks("video.mp4")).shape
        (96, 128)
    """
    given: dict[str, Any] = {"max_side_pixels": 0, **settings}
    entry = as_entry(source)
    entry.check()
    return MotionJob(**given).masks(entry, progress=progress)
