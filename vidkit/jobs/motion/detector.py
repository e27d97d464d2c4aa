"""Following one camera's view: even out the light, subtract the background, clean the mask."""

from collections.abc import Iterator
from pathlib import Path
from typing import ClassVar, NamedTuple

import numpy as np

from vidkit.errors import OptionError, PluginError
from vidkit.files import existing_path
from vidkit.host.components import BackgroundModel, BackgroundSubtractor, Pixels
from vidkit.jobs.motion.cleanup import Box, Cleaner, Mask
from vidkit.jobs.motion.lighting import Lighting, View
from vidkit.jobs.motion.memory import recall, remember
from vidkit.jobs.motion.opening import empty_views
from vidkit.jobs.motion.reading import Excerpt, analysed_size, end_seconds
from vidkit.jobs.motion.regions import region_map
from vidkit.jobs.motion.settings import MotionSettings
from vidkit.video.info import VideoInfo

MODEL_FILE, SCENE_FILE = "model.npz", "scene.npz"
_STUDY_PASSES = 3
_MOST_SHOWINGS = 32
# How often the cleaner is shown the background anew.
_SCENE_FRAMES = 64


class Sighting(NamedTuple):
    """What one frame shows, in analysed pixels."""

    number: int
    frame: Pixels
    mask: Mask
    #: Around the objects that are moving, if any are.
    box: Box | None
    new_scene: bool


class Detector:
    """Give it `study` or `resume` for a head start, then the frames in order."""

    REMEMBERED: ClassVar[tuple[str, ...]] = ("studied", "count")

    def __init__(self, job: MotionSettings, info: VideoInfo) -> None:
        self._job = job
        self.size = analysed_size(info, job.max_side_pixels)
        sizes = (info.width, info.height), self.size
        self._ignored = region_map("ignore", job.ignore, job.ignore_image, *sizes)
        self._watched = ~self._ignored
        if job.watch or job.watch_image:
            self._watched &= region_map("watch", job.watch, job.watch_image, *sizes)
        if not self._watched.any():
            raise OptionError(
                f"The regions leave nothing of {info.name} to watch. Give watch and ignore in "
                f"pixels of its {info.width}x{info.height} frame.",
                option="watch" if job.watch else "ignore",
            )
        self.model = job.subtractor.start()
        self.started = self.studied = False
        self.count = 0

    def study(self, samples: Pixels) -> None:
        """Learn the scene from frames that are yet to be followed."""
        if not len(samples):
            return
        scene, views = empty_views(samples, self._ignored)
        self._lighting = Lighting(scene, self._ignored)
        self._begin(scene)
        # Backwards, so that the last thing learnt is the first thing that will be seen.
        lessons = np.stack(views[::-1])
        for raw in self.model.apply_many(lessons):
            self._cleaner.learn_specks(raw)
        for _ in range(_STUDY_PASSES - 1):
            self.model.apply_many(lessons)
        self.studied = True

    def resume(self, saved: Path) -> None:
        """Go on from a folder that `save` wrote in, or from a subtractor's own file."""
        saved = existing_path(saved)
        self.model = resumed_model(self._job.subtractor, saved)
        scene = np.asarray(self.model.background())
        if scene.shape != (*self._watched.shape, 3) or scene.dtype != np.uint8:
            raise OptionError(
                f"{saved} has learnt {scene.dtype} frames of shape {scene.shape}, but this video "
                f"is analysed as uint8 {(*self._watched.shape, 3)}. Resume with the same camera "
                "and the same max_side_pixels.",
                option="resume",
            )
        self._lighting = Lighting(scene, self._ignored)
        self._cleaner = Cleaner(self._job, scene, self._watched)
        self.started = True
        if saved.is_dir():
            recall(saved / SCENE_FILE, self, self._lighting, self._cleaner)

    def save(self, folder: Path) -> None:
        self.model.save(folder / MODEL_FILE)
        remember(folder / SCENE_FILE, self, self._lighting, self._cleaner)

    def follow(self, excerpt: Excerpt) -> Iterator[Sighting]:
        """Learn from the next frames, and yield what each shows."""
        durations = end_seconds(excerpt.info, excerpt.indices) - excerpt.seconds
        waiting: list[tuple[int, Pixels, Pixels, View]] = []
        for index, frame, seconds in zip(excerpt.indices, excerpt.frames, durations, strict=True):
            if not self.started:
                self._lighting = Lighting(frame, self._ignored)
                self._begin(frame)
            evened, view = self._lighting.follow(frame, float(seconds))
            if view is View.NEW or self.count % _SCENE_FRAMES == 0:
                yield from self._subtract(waiting)
                waiting = []
                if view is View.NEW:
                    self._begin(frame)
                self._cleaner.see_scene(self.model.background())
            waiting.append((int(index), frame, evened, view))
            self.count += 1
        yield from self._subtract(waiting)

    def _begin(self, scene: Pixels) -> None:
        showings = _showings_needed(self._job.subtractor, scene)
        self.model = self._job.subtractor.start()
        for _ in range(showings):
            self.model.apply(scene)
        _check_returned(self._job.subtractor, "background", self.model.background(), scene.shape)
        self._cleaner = Cleaner(self._job, scene, self._watched)
        self.started, self.studied = True, False

    def _subtract(self, waiting: list[tuple[int, Pixels, Pixels, View]]) -> Iterator[Sighting]:
        if not waiting:
            return
        # A young model learns fast, which would absorb whoever pauses. A studied one need not.
        rate = self._job.subtractor.settled_rate() if self.studied else None
        raws = self.model.apply_many(np.stack([each[2] for each in waiting]), rate)
        for (index, frame, evened, view), raw in zip(waiting, raws, strict=True):
            if view is View.USUAL:
                yield Sighting(index, frame, *self._cleaner.clean(evened, raw), new_scene=False)
            else:
                yield Sighting(index, frame, np.zeros_like(raw), None, view is View.NEW)


def resumed_model(subtractor: BackgroundSubtractor, saved: Path) -> BackgroundModel:
    model_file = saved / MODEL_FILE if saved.is_dir() else saved
    if not model_file.exists():
        raise OptionError(
            f"{saved} holds no {MODEL_FILE}. Scan the previous file with save_model.",
            option="resume",
        )
    return subtractor.resume(model_file)


def _showings_needed(subtractor: BackgroundSubtractor, scene: Pixels) -> int:
    """How often a new model must see a scene to take it for background: mog2 once, knn 4 times."""
    trial = subtractor.start()
    trial.apply(scene)
    for showings in range(1, _MOST_SHOWINGS):
        mask = np.asarray(trial.apply(scene))
        _check_returned(subtractor, "apply", mask, scene.shape[:2])
        if np.count_nonzero(mask) < mask.size / 2:
            return showings
    # More showings do not help a model that has not settled by now.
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
