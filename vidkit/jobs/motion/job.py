"""The motion job, and the two functions that run it."""

from collections.abc import Callable, Generator, Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray
from pydantic import field_validator

from vidkit.errors import OptionError
from vidkit.files import absolute
from vidkit.host.components import Progress
from vidkit.host.history import HistoryJob
from vidkit.host.outcomes import Records
from vidkit.host.progress import progress_or_bar
from vidkit.host.stateful import SourceContext, StatefulJob
from vidkit.jobs.models import choose_model, located
from vidkit.jobs.motion.regions import painted_image
from vidkit.jobs.motion.review.written import CLIPS, MEGADETECTOR, REEL, SORTED, is_report
from vidkit.jobs.motion.settings import MotionSettings
from vidkit.sources.entry import Entry, Readable, as_entry

if TYPE_CHECKING:
    from vidkit.jobs.motion.outputs import Motion
    from vidkit.jobs.motion.review.report import Review


class MotionJob(HistoryJob, MotionSettings, StatefulJob):
    """Find what moves in front of a fixed camera, and when."""

    name = "motion"
    output_suffix = ".motion"
    report_files = ("events.csv", "sources.csv", "doubts.csv", MEGADETECTOR, "index.html")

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
        from vidkit.jobs.motion.review.making import make_review

        return make_review(self, folder, records, forget=self.forget)

    @classmethod
    def apply_decisions(cls, folder: Path) -> bool:
        from vidkit.jobs.motion.review.ledger import Ledger
        from vidkit.runner.locks import between_runs
        from vidkit.runner.manifest import Manifest, job_in

        if job_in(folder := absolute(folder)) != cls.name:
            raise OptionError(f"{folder} is not an output folder of {cls.name}.")
        with between_runs(folder) as is_free:
            if is_free:
                # It is a run that names no source, so no footage is scanned, cut or copied.
                job = cls(**Ledger.of(folder).settings)
                review = job.combine(folder, Records(saved=Manifest(folder).records()))
                job.save_report(review, folder)
                if review.problems:
                    raise OptionError(review.problems[0])
        return is_free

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
