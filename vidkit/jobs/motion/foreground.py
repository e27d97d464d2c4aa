"""Foreground masks of one camera's view: even out the light, subtract the background, clean up."""

from collections.abc import Generator, Sequence
from contextlib import closing
from pathlib import Path
from typing import ClassVar, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from vidkit.errors import OptionError, PluginError, SourceError
from vidkit.files import existing_path
from vidkit.host.components import BackgroundSubtractor, Pixels, Progress
from vidkit.host.info import VideoInfo
from vidkit.jobs.motion import memory
from vidkit.jobs.motion.cleanup import Cleaner, Mask
from vidkit.jobs.motion.lighting import Lighting, View
from vidkit.jobs.motion.opening import empty_views, evened_views, opening_indices
from vidkit.jobs.motion.reading import (
    OVERVIEW_SIZE,
    Excerpt,
    end_seconds,
    read,
    read_ahead,
)
from vidkit.jobs.motion.regions import watched_box
from vidkit.jobs.motion.settings import MotionSettings
from vidkit.jobs.motion.window import Window
from vidkit.sources.entry import Entry
from vidkit.video.patching import patched_stream

_STUDY_PASSES, _YOUNG_FRAMES = 3, 32
_MOST_PRIMING_FRAMES = 32
# How often the cleaner is shown the background anew, and the model is told of its ghosts.
_REFRESH_FRAMES = 32
# At a rate of 1, a model starts afresh.
_FASTEST_RATE = 0.9


class Foreground(NamedTuple):
    #: Cleaned, 0 or 255, at the analysed size, and 0 outside what is watched.
    mask: Mask
    view: View


class Segmenter:
    """Makes masks of frames given in order. Unless the job resumes, `study` gives a head start."""

    SAVED: ClassVar[tuple[str, ...]] = ("studied", "count")

    def __init__(self, job: MotionSettings, info: VideoInfo) -> None:
        self._job = job
        self.started = self.studied = False
        #: Frames of the video since the cleaner was refreshed.
        self.count = 0
        self._lighting: Lighting | None = None
        #: Around all that is watched, in the source's pixels.
        self.bounds = watched_box(job.watch, job.watch_image, (info.width, info.height))
        self.window = Window.chosen(job, info, self.bounds)
        if job.resume:
            self._resume(existing_path(job.resume), info)
        else:
            self.subtractor, self.model = job.subtractor, job.subtractor.start()
            self.watched, self._ignored = self.window.regions(job, info.name)

    @property
    def heeded(self) -> Mask:
        """255 where the window is not ignored. It gives a small watched region its context."""
        ignored = self.window.part_of(self._ignored)
        return np.where(cv2.resize(ignored, self.window.size), self.watched, np.uint8(255))

    def study(self, samples: Excerpt) -> None:
        """Learn the scene from frames that are yet to be followed."""
        if not len(samples.indices):
            return
        views, overview = evened_views(samples, self._ignored)
        scene, views = empty_views(views)
        self._lighting = Lighting(self._overview(scene, overview), self._ignored)
        self._begin(scene)
        # Backwards, so that the last thing learnt is the first thing that will be seen.
        training = np.stack(views[::-1])
        for raw in self.model.apply_many(training):
            self._cleaner.learn_specks(raw)
        for _ in range(_STUDY_PASSES - 1):
            self.model.apply_many(training)
        self.studied = True

    def save(self, folder: Path) -> None:
        self.model.save(folder / memory.MODEL_FILE)
        memory.save_state(folder / memory.SCENE_FILE, self.window, **self._parts())

    def apply(self, excerpt: Excerpt, steps: Sequence[int] | None = None) -> list[Foreground]:
        """Learn from the next frames, each of which stands for `steps[i]` frames of the video."""
        steps = [1] * len(excerpt.indices) if steps is None else steps
        seconds = (end_seconds(excerpt.info, excerpt.indices) - excerpt.seconds).tolist()
        found: list[Foreground] = []
        batch: list[tuple[Pixels, int]] = []
        for frame, overview, length, step in zip(
            excerpt.frames, excerpt.overviews, seconds, steps, strict=True
        ):
            if not self.started:
                self._begin(frame)
            if self._lighting is None:
                scene = self._overview(self.model.background(), overview)
                self._lighting = Lighting(scene, self._ignored)
            evened, view = self._lighting.follow(frame, overview, length * step, step)
            if view is not View.USUAL or self.count >= _REFRESH_FRAMES:
                found += self._subtract(batch)
                batch = []
            if view is View.NEW:
                self._begin(frame)
            if view is not View.USUAL:
                found.append(Foreground(np.zeros_like(self.watched), view))
                continue
            if self.count >= _REFRESH_FRAMES:
                self.model.absorb(self._cleaner.refresh(np.array(self.model.background())))
                self.count = 0
            batch.append((evened, step))
            self.count += step
        return found + self._subtract(batch)

    def _resume(self, saved: Path, info: VideoInfo) -> None:
        """Go on from a folder that `save` wrote in, or from a subtractor's own file."""
        self.subtractor, self.model = memory.resumed_model(self._job, saved)
        scene = np.asarray(self.model.background())
        self.window = memory.resumed_window(self.window, saved, scene)
        self.watched, self._ignored = self.window.regions(self._job, info.name)
        if not self.window.holds(self.bounds):
            raise OptionError(
                f"The resumed model knows only the box {self.window.box} of the frame, and more "
                "is watched now. Give the watch regions that it was saved with.",
                option="resume",
            )
        self._cleaner = Cleaner(self._job, scene, self.watched)
        self.started = True
        if saved.is_dir():
            self._lighting = Lighting(np.zeros((*OVERVIEW_SIZE[::-1], 3), np.uint8), self._ignored)
            self._lighting.opening = False
            memory.load_state(saved / memory.SCENE_FILE, **self._parts())

    def _parts(self) -> dict[str, memory.Stateful]:
        assert self._lighting
        return {"detector": self, "lighting": self._lighting, "cleaner": self._cleaner}

    def _overview(self, scene: Pixels, surroundings: Pixels) -> Pixels:
        return self.window.pasted(scene, surroundings.copy())

    def _begin(self, scene: Pixels) -> None:
        repeats = _priming_frames(self.subtractor, scene)
        self.model = self.subtractor.start()
        for _ in range(repeats):
            self.model.apply(scene)
        _check_returned(self.subtractor, "background", self.model.background(), scene.shape)
        self._cleaner = Cleaner(self._job, scene, self.watched)
        self.started, self.studied = True, False

    def _subtract(self, batch: list[tuple[Pixels, int]]) -> list[Foreground]:
        if not batch:
            return []
        frames, steps = zip(*batch, strict=True)
        step = sum(steps) / len(steps)
        # A young model learns fast, which would absorb whoever pauses. A studied one need not.
        settled = self.studied or (step > 1 and self._cleaner.count >= _YOUNG_FRAMES)
        rate = self.subtractor.settled_rate() if settled else None
        rate = rate and min(rate * step, max(rate, _FASTEST_RATE))
        raws = self.model.apply_many(np.stack(frames), rate)
        return [Foreground(mask, View.USUAL) for mask in map(self._cleaner.clean, frames, raws)]


def source_masks(
    job: MotionSettings, source: Entry, progress: Progress | None, save_to: Path | None = None
) -> Generator[NDArray[np.bool_]]:
    """A mask for every frame, at the source's size. After the last, save in `save_to` to resume."""
    with job.open(source, progress) as video:
        segmenter, stretch = Segmenter(job, video.info), video.stretch
        if job.studies_opening:
            indices = opening_indices(video.info, stretch, job.learn_seconds)
            segmenter.study(read(video, indices, segmenter.window))
        shape, done = (video.info.height, video.info.width), stretch.start
        frames = patched_stream(video, stretch, segmenter.window.frame_size)
        with closing(read_ahead(frames, video.info, segmenter.window)) as excerpts:
            for excerpt in excerpts:
                if progress:
                    progress(done - stretch.start, len(stretch))
                for index, found in zip(excerpt.indices, segmenter.apply(excerpt), strict=True):
                    yield from (np.zeros(shape, np.bool_) for _ in range(done, index))
                    yield segmenter.window.source_mask(found.mask)
                    done = int(index) + 1
        if done == stretch.start:
            raise SourceError(f"{video.entry.name} is damaged: none of its frames decodes.")
        if progress:
            progress(len(stretch), len(stretch))
        yield from (np.zeros(shape, np.bool_) for _ in range(done, stretch.stop))
        if save_to:
            segmenter.save(save_to)


def _priming_frames(subtractor: BackgroundSubtractor, scene: Pixels) -> int:
    """How often a new model must see a scene to take it for background: mog2 once, knn 4 times."""
    trial = subtractor.start()
    trial.apply(scene)
    for repeats in range(1, _MOST_PRIMING_FRAMES):
        mask = np.asarray(trial.apply(scene))
        _check_returned(subtractor, "apply", mask, scene.shape[:2])
        if np.count_nonzero(mask) < mask.size / 2:
            return repeats
    # More repeats do not help a model that has not settled by now.
    return 1


def _check_returned(
    subtractor: BackgroundSubtractor, method: str, returned: object, shape: tuple[int, ...]
) -> None:
    found = np.asarray(returned)
    if found.dtype != np.uint8 or found.shape != shape:
        raise PluginError(
            f"The subtractor {subtractor.name!r} returned {found.dtype} {found.shape} from "
            f"{method}; it must return uint8 {shape}, with values from 0 to 255. "
            "vidkit.testing.check_subtractor tests the rest."
        )
