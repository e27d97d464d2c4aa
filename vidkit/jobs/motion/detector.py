"""Following one camera's view: even out the light, subtract the background, clean the mask."""

from collections.abc import Iterator
from contextlib import suppress
from copy import deepcopy
from pathlib import Path
from typing import ClassVar, NamedTuple

import numpy as np

from vidkit.errors import OptionError, PluginError, SourceError
from vidkit.files import existing_path
from vidkit.host.components import BackgroundSubtractor, Pixels
from vidkit.host.info import VideoInfo
from vidkit.jobs.motion import memory
from vidkit.jobs.motion.cleanup import Cleaner, Mask
from vidkit.jobs.motion.lighting import Lighting, View, is_blank
from vidkit.jobs.motion.lookout import Lookout
from vidkit.jobs.motion.objects import Blob
from vidkit.jobs.motion.opening import empty_views, evened_views
from vidkit.jobs.motion.reading import OVERVIEW_SIZE, Excerpt, end_seconds
from vidkit.jobs.motion.regions import watched_box
from vidkit.jobs.motion.rest import Rest
from vidkit.jobs.motion.settings import MotionSettings
from vidkit.jobs.motion.stirring import something_stirs
from vidkit.jobs.motion.window import Window

_STUDY_PASSES = 3
_MOST_SHOWINGS = 32
# How often the cleaner is shown the background anew, and the model is told of its phantoms.
_SCENE_FRAMES = 32
# At a rate of 1, a model starts afresh.
_FASTEST_RATE = 0.9


class Sighting(NamedTuple):
    """What one frame shows, in analysed pixels."""

    number: int
    seconds: float
    #: When the next frame takes its place.
    until: float
    frame: Pixels
    mask: Mask
    blobs: list[Blob]
    view: View
    #: Too dark or too bright to show much.
    blank: bool


class _Time(NamedTuple):
    number: int
    seconds: float
    until: float

    @property
    def length(self) -> float:
        return self.until - self.seconds


class _Waiting(NamedTuple):
    """A frame that will be subtracted together with its neighbours, which is quicker."""

    time: _Time
    frame: Pixels
    evened: Pixels
    view: View
    settled: bool


class Detector:
    """Give it the frames in order. Unless the job resumes, `study` gives it a head start."""

    REMEMBERED: ClassVar[tuple[str, ...]] = ("studied", "count")

    def __init__(self, job: MotionSettings, info: VideoInfo) -> None:
        self._job, self.skim_seconds = job, job.skim_seconds
        self.started = self.studied = False
        self.count = 0
        #: The start and end of the opening, if something stirred there without going anywhere.
        self.stirred: tuple[float, float] | None = None
        self._lighting: Lighting | None = None
        #: Around all that is watched, in the source's pixels.
        self.bounds = watched_box(job.watch, job.watch_image, (info.width, info.height))
        self.window = Window.chosen(job, info, self.bounds)
        if job.resume:
            self._resume(existing_path(job.resume), info)
        else:
            self.subtractor, self.model = job.subtractor, job.subtractor.start()
            self._watched, self._ignored = self.window.regions(job, info.name)
        self._waiting: list[_Waiting] = []
        self._rest, self.lookout = Rest(self._watched), Lookout(self._watched.shape)
        if job.resume:
            with suppress(SourceError):  # Older folders and bare models have no such state.
                memory.recall(existing_path(job.resume) / memory.SCENE_FILE, self._rest)

    def study(self, samples: Excerpt) -> None:
        """Learn the scene from frames that are yet to be followed."""
        if not len(samples.indices):
            return
        views, overview = evened_views(samples, self._ignored)
        if something_stirs(views, self._watched):
            self.stirred = float(samples.seconds[0]), float(samples.seconds[-1])
        scene, views = empty_views(views)
        self._lighting = Lighting(self._overview(scene, overview), self._ignored)
        self._begin(scene)
        # Backwards, so that the last thing learnt is the first thing that will be seen.
        lessons = np.stack(views[::-1])
        for raw in self.model.apply_many(lessons):
            self._cleaner.learn_specks(raw)
        for _ in range(_STUDY_PASSES - 1):
            self.model.apply_many(lessons)
        self.studied = True

    def save(self, folder: Path) -> None:
        assert self._lighting
        self.model.save(folder / memory.MODEL_FILE)
        parts = self, self._lighting, self._cleaner, self._rest
        memory.remember(folder / memory.SCENE_FILE, self.window, *parts)

    def follow(self, excerpt: Excerpt) -> Iterator[Sighting]:
        """Learn from the next frames, and yield what each shows."""
        for sighting in self._follow(excerpt):
            if self.skim_seconds:
                seconds, usual = sighting.until - sighting.seconds, sighting.view is View.USUAL
                self.lookout.note(sighting.mask, sighting.blobs, seconds, settled=usual)
            yield sighting

    def glance(self, look: Excerpt, skipped: int) -> Sighting | None:
        """One frame, after some unseen ones. `None`, with nothing learnt, if it is not quiet."""
        if not self.lookout.is_calm:
            return None
        [time], [frame], [overview] = _times(look), look.frames, look.overviews
        if not self._rest.is_repeated_by(frame):
            lighting, cleaner = deepcopy((self._lighting, self._cleaner))
            assert lighting
            evened, view = lighting.follow(frame, overview, time.length)
            if view is not View.USUAL or lighting.changed_seconds:
                return None
            if self.lookout.is_roused_by(*cleaner.clean(evened, self.model.apply(evened, 0))):
                return None
        weight = 1 + self._rest.frames + skipped
        [sighting] = [*self._take(time, frame, overview, weight), *self._subtract()]
        # Seen only now and then, leaves and clocks would seem to move all the time.
        return sighting._replace(mask=np.zeros_like(sighting.mask), blobs=[])

    def _follow(self, excerpt: Excerpt) -> Iterator[Sighting]:
        rest, frames = self._rest, zip(excerpt.frames, excerpt.overviews, strict=True)
        for time, (frame, overview) in zip(_times(excerpt), frames, strict=True):
            repeats = self.count > rest.awake_until and rest.is_repeated_by(frame)
            if repeats:
                yield from self._subtract()  # What is waiting may yet show something.
            if not repeats or self.count <= rest.awake_until:
                yield from self._take(time, frame, overview)
            elif rest.spares(time.length, self.count):
                yield Sighting(*time, frame, rest.mask, rest.blobs, View.USUAL, rest.blank)
            else:
                yield from self._take(time, frame, overview, 1 + rest.frames)
        yield from self._subtract()

    def _take(
        self, time: _Time, frame: Pixels, overview: Pixels, weight: int = 1
    ) -> Iterator[Sighting]:
        """Add a frame to those that wait. One that stands for `weight` frames teaches as much."""
        if not self.started:
            self._begin(frame)
        if self._lighting is None:
            scene = self._overview(self.model.background(), overview)
            self._lighting = Lighting(scene, self._ignored)
        evened, view = self._lighting.follow(frame, overview, time.length, weight)
        if view is View.NEW or self.count % _SCENE_FRAMES == 0:
            yield from self._subtract()
            if view is View.NEW:
                self._begin(frame)
            self._cleaner.scene = np.array(self.model.background())
            self.model.absorb(self._cleaner.take_phantoms())
        settled = view is View.USUAL and not self._lighting.changed_seconds
        self._waiting.append(_Waiting(time, frame, evened, view, settled))
        self._rest.begin(frame)
        self.count += 1
        if weight > 1:
            yield from self._subtract(weight)

    def _resume(self, saved: Path, info: VideoInfo) -> None:
        """Go on from a folder that `save` wrote in, or from a subtractor's own file."""
        self.subtractor, self.model = memory.resumed_model(self._job, saved)
        scene = np.asarray(self.model.background())
        self.window = memory.resumed_window(self.window, saved, scene)
        self._watched, self._ignored = self.window.regions(self._job, info.name)
        if not self.window.holds(self.bounds):
            raise OptionError(
                f"The resumed model knows only the box {self.window.box} of the frame, and more "
                "is watched now. Give the watch regions that it was saved with.",
                option="resume",
            )
        self._cleaner = Cleaner(self._job, scene, self._watched)
        self.started = True
        if saved.is_dir():
            self._lighting = Lighting(np.zeros((*OVERVIEW_SIZE[::-1], 3), np.uint8), self._ignored)
            memory.recall(saved / memory.SCENE_FILE, self, self._lighting, self._cleaner)

    def _overview(self, scene: Pixels, surroundings: Pixels) -> Pixels:
        return self.window.pasted(scene, surroundings.copy())

    def _begin(self, scene: Pixels) -> None:
        showings = _showings_needed(self.subtractor, scene)
        self.model = self.subtractor.start()
        for _ in range(showings):
            self.model.apply(scene)
        _check_returned(self.subtractor, "background", self.model.background(), scene.shape)
        self._cleaner = Cleaner(self._job, scene, self._watched)
        self.started, self.studied = True, False

    def _subtract(self, weight: int = 1) -> Iterator[Sighting]:
        waiting, self._waiting = self._waiting, []
        if not waiting:
            return
        # A young model learns fast, which would absorb whoever pauses. A studied one need not.
        rate = self.subtractor.settled_rate() if self.studied or weight > 1 else None
        rate = rate and min(rate * weight, max(rate, _FASTEST_RATE))
        raws = self.model.apply_many(np.stack([each.evened for each in waiting]), rate)
        counts = range(self.count - len(waiting) + 1, self.count + 1)
        for (time, frame, evened, view, settled), raw, count in zip(
            waiting, raws, counts, strict=True
        ):
            usual, blank = view is View.USUAL, is_blank(frame, self._watched)
            mask, blobs = self._cleaner.clean(evened, raw) if usual else (np.zeros_like(raw), [])
            self._rest.note(count, mask, blobs, settled=settled, blank=blank)
            yield Sighting(*time, frame, mask, blobs, view, blank)


def _times(excerpt: Excerpt) -> Iterator[_Time]:
    ends = end_seconds(excerpt.info, excerpt.indices)
    return map(_Time, excerpt.indices.tolist(), excerpt.seconds.tolist(), ends.tolist())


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
