"""Whether a thing that was followed is a subject, might be one, or is leaves, weather or light.

A subject goes somewhere, or stays and stirs. Leaves swing in place, and rain, snow and insects
flash by. Among leaves or flakes, where chance makes paths too, more proof is needed.
"""

import math
from dataclasses import dataclass
from enum import Enum, auto

from vidkit.jobs.motion.objects import Blob
from vidkit.jobs.motion.regions import Box, Size
from vidkit.jobs.motion.settings import MotionSettings

# Shares of the analysed area: the most that a flake or an insect covers, the least that makes a
# glimpse worth a look and that makes a thing large, and the most that a faint subject covers.
_FLAKE_SHARE, _GLIMPSE_SHARE, _LARGE_SHARE, _FAINT_SHARE = 0.012, 0.001, 0.005, 0.06
# A journey, in the thing's own sizes but within these analysed pixels and share of the view.
_JOURNEY_SIZES, _LEAST_JOURNEY_PIXELS, _MOST_JOURNEY_SHARE = 1.0, 7, 0.08
_STRAIGHTNESS, _STEADINESS, _MOST_REACH_PER_PATH = 0.6, 0.6, 2.5
_PROVEN_SECONDS, _PROVEN_FRAMES = 0.8, 6
_DARTING_SIZES_PER_SECOND = 12
_STIRRING_SECONDS = 1.5
_NOVEL_SHARE = 0.45
# What comes or goes at the edge of the view has less time to show itself.
_LIVELY_FRAMES, _LIVELY_EDGE_FRAMES = 4, 2
# Recorders burn a clock into a strip of this height, at the top or the bottom.
CLOCK_SHARE = 0.12


class Ruling(Enum):
    NOTHING = auto()
    SUBJECT = auto()
    #: A subject, unless many things like it come and go.
    LIKELY = auto()
    #: Nothing, unless it is one of a kind.
    UNLIKELY = auto()
    #: Nothing, unless the rest of the view is quiet.
    SLIGHT = auto()
    #: The others might be a subject.
    SMALL = auto()
    FAINT = auto()
    BRIEF = auto()
    STILL = auto()
    HIDDEN = auto()


@dataclass(eq=False)
class Evidence:
    """Totals over the frames in which one thing was seen."""

    origin: Box
    start_seconds: float
    end_seconds: float = 0
    box: Box = (0, 0, 0, 0)
    frames: int = 0
    area: float = 0
    longest_side: int = 0
    #: The farthest that it got from its origin, and how far it has gone in all.
    reach: float = 0
    path: float = 0
    #: Where and when `path` was last measured. Measuring each frame would add up its jitter.
    waypoint: Box | None = None
    waypoint_seconds: float = 0
    moving_seconds: float = 0
    #: Counts of frames. A steady one kept the size and the course of the frame before.
    steady: int = 0
    moving: int = 0
    solid: int = 0
    outlined: int = 0
    restless: int = 0
    crowded: int = 0
    #: Many things were appearing, of whatever size, as in a gust or a shower.
    flurry: int = 0
    brighter: int = 0
    glint: int = 0
    light: int = 0
    #: Patches of light were passing, here or elsewhere.
    cloudy: int = 0
    novelty: float = 0

    def add(
        self, blob: Blob, seconds: float, until: float, *, crowded: bool, flurry: bool, cloudy: bool
    ) -> None:
        self.end_seconds, self.box = until, blob.box
        self.frames += 1
        self.area += blob.area
        left, top, right, bottom = blob.box
        self.longest_side = max(self.longest_side, right - left, bottom - top)
        self.reach = max(self.reach, _travel(self.origin, blob.box))
        if seconds - self.waypoint_seconds >= 0.1 or not self.waypoint:
            self.path += _travel(self.waypoint or self.origin, blob.box)
            self.waypoint, self.waypoint_seconds = blob.box, seconds
        self.moving_seconds += (until - seconds) * blob.moving
        self.moving += blob.moving
        self.solid += blob.solid
        self.outlined += blob.outlined
        self.restless += blob.restless
        self.crowded += crowded
        self.flurry += flurry
        self.brighter += blob.brighter
        self.glint += blob.glint
        self.light += blob.light
        self.cloudy += cloudy
        self.novelty += blob.novelty

    @property
    def seconds(self) -> float:
        return self.end_seconds - self.start_seconds + 1e-6

    @property
    def is_novel(self) -> bool:
        return self.novelty >= _NOVEL_SHARE * self.frames

    @property
    def is_in_calm(self) -> bool:
        troubled = max(self.restless, self.crowded, self.flurry, self.cloudy, self.glint)
        return not self.mostly(troubled, 0.2)

    def mostly(self, count: float, share: float = 0.5) -> bool:
        return count >= share * self.frames


class Judge:
    def __init__(self, job: MotionSettings, size: Size) -> None:
        self.size, self._area = size, size[0] * size[1]
        self._least_area = self._area * job.least_object_percent / 100
        self._least_seconds = job.least_event_seconds
        self._takes_hints = job.takes_hints

    def ruling(self, seen: Evidence, so_far: Ruling) -> Ruling:
        """What the evidence says now. What a journey or a stir has shown stays."""
        if self._is_clock(seen):
            return Ruling.NOTHING
        ruling = self._by_journey(seen) or self._in_place(seen)
        if ruling is Ruling.NOTHING and self._is_lively(seen):
            ruling = Ruling.SLIGHT
        lasting = so_far in (Ruling.SMALL, Ruling.FAINT, Ruling.HIDDEN)
        if ruling is Ruling.SUBJECT or (ruling is Ruling.LIKELY and lasting):
            return ruling
        return so_far if lasting or so_far is Ruling.LIKELY else ruling

    def final(
        self, seen: Evidence, ruling: Ruling, *, quiet: bool, common: bool, widespread: bool
    ) -> Ruling:
        """The ruling beside the clutter, which may be scant, full of such things, or all over."""
        if ruling is Ruling.SLIGHT:
            if not quiet or common:
                return Ruling.NOTHING
            ruling = Ruling.FAINT if seen.seconds > _PROVEN_SECONDS else Ruling.BRIEF
        if ruling is not Ruling.LIKELY and (self._is_cloud(seen) or _is_gust(seen)):
            return Ruling.NOTHING
        share = seen.area / seen.frames / self._area
        if common and not self._has_travelled(seen):
            striking = share >= _LARGE_SHARE and seen.is_novel and seen.mostly(seen.outlined)
            striking |= self._has_wandered(seen)
            if ruling is Ruling.UNLIKELY or (widespread and not striking):
                return Ruling.NOTHING
            ruling = Ruling.HIDDEN
        elif ruling is Ruling.LIKELY and ((common and share < _GLIMPSE_SHARE) or _swings(seen)):
            ruling = Ruling.HIDDEN
        if ruling is Ruling.UNLIKELY:
            ruling = Ruling.HIDDEN if seen.seconds > _PROVEN_SECONDS else Ruling.BRIEF
        # The setting that a doubt names must show the thing.
        hinted = self._takes_hints and ruling in (Ruling.FAINT, Ruling.HIDDEN)
        hinted |= ruling is Ruling.BRIEF and not self._least_seconds
        return Ruling.SUBJECT if hinted or ruling is Ruling.LIKELY else ruling

    def _journeys(self, seen: Evidence) -> float:
        size = math.sqrt(seen.area / seen.frames)
        journey = min(_JOURNEY_SIZES * size, _MOST_JOURNEY_SHARE * max(self.size))
        return seen.reach / max(journey, _LEAST_JOURNEY_PIXELS)

    def _has_travelled(self, seen: Evidence) -> bool:
        """Farther and straighter than a leaf swings, or than a patch of light changes shape."""
        straight = _STRAIGHTNESS * seen.path <= seen.reach <= _MOST_REACH_PER_PATH * seen.path
        lasted = seen.seconds >= _PROVEN_SECONDS and seen.frames >= _PROVEN_FRAMES
        steady = seen.mostly(seen.steady + 1, _STEADINESS - 0.2 * seen.is_novel)
        opaque = not seen.mostly(seen.light, 0.2)
        far = seen.reach >= min(2 * seen.longest_side, 3 * _MOST_JOURNEY_SHARE * max(self.size))
        return straight and lasted and steady and opaque and far and self._journeys(seen) >= 3

    def _has_wandered(self, seen: Evidence) -> bool:
        """Seen by glimpses, one subject falls into many like things. Each is a steady stranger."""
        looks = seen.is_novel and seen.mostly(seen.outlined, 0.8) and not seen.mostly(seen.crowded)
        goes = seen.mostly(seen.moving, 0.7) and seen.mostly(seen.steady, 0.7)
        straight = seen.reach >= _STRAIGHTNESS * seen.path and self._journeys(seen) >= 1
        strides = seen.is_in_calm and seen.mostly(seen.solid) and self._journeys(seen) >= 2
        return ((looks and goes) or strides) and straight and seen.seconds >= _PROVEN_SECONDS

    def _by_journey(self, seen: Evidence) -> Ruling | None:
        area, journeys = seen.area / seen.frames, self._journeys(seen)
        if journeys < 1 or seen.frames < 3 or seen.mostly(seen.light):
            return None
        steady = seen.steady >= _STEADINESS * (seen.frames - 1)
        purposeful = steady and seen.reach >= _STRAIGHTNESS * seen.path
        proven = purposeful and seen.seconds >= _PROVEN_SECONDS and seen.frames >= _PROVEN_FRAMES
        travelled, flurry = self._has_travelled(seen), seen.mostly(seen.flurry)
        among_many = seen.mostly(seen.crowded) or seen.mostly(seen.restless)
        among_many |= flurry and area < _LARGE_SHARE * self._area

        if area < _FLAKE_SHARE * self._area and seen.mostly(seen.brighter):
            if seen.mostly(seen.crowded, 0.25) and _has_fallen(seen):
                return Ruling.NOTHING
            darting = seen.reach > _DARTING_SIZES_PER_SECOND * math.sqrt(area) * seen.seconds
            if seen.mostly(seen.glint) and (darting or not steady) and not proven:
                return Ruling.BRIEF if purposeful and not among_many else Ruling.NOTHING
        if among_many and not (proven and journeys >= 3):
            hinted = purposeful and journeys >= 2 and seen.frames >= _PROVEN_FRAMES
            return Ruling.HIDDEN if (hinted or travelled) and seen.mostly(seen.solid) else None

        if flurry and not purposeful:
            return None
        if seen.mostly(seen.solid, 0.3):
            if not seen.mostly(seen.outlined, 0.3 if seen.light or not purposeful else 0.15):
                return Ruling.FAINT
            # Half the swing of a leaf is a short journey too.
            if area < _GLIMPSE_SHARE * self._area and journeys < (2 if proven else 3):
                return Ruling.SMALL if purposeful else None
            if area < _LARGE_SHARE * self._area and not seen.mostly(seen.steady, 0.3):
                return None
            if seen.seconds < self._least_seconds:
                return Ruling.BRIEF
            # Ripples travel too, but briefly, or lighter and darker by turns.
            twinkles = 0.25 < seen.brighter / seen.frames < 0.75
            ripple = twinkles or seen.seconds < 3 * _PROVEN_SECONDS
            ripple &= area < _GLIMPSE_SHARE * self._area
            return Ruling.SUBJECT if travelled and proven and not ripple else Ruling.LIKELY
        if not purposeful or seen.frames < _PROVEN_FRAMES or area > _FAINT_SHARE * self._area:
            return None
        return Ruling.SMALL if area < 2 * self._least_area else Ruling.FAINT

    def _in_place(self, seen: Evidence) -> Ruling:
        area = seen.area / seen.frames
        if not seen.mostly(seen.solid) or seen.mostly(seen.light):
            return Ruling.NOTHING
        flashed = seen.frames < 3 and seen.seconds < _PROVEN_SECONDS
        if seen.mostly(seen.glint) and (
            (flashed and area < _FLAKE_SHARE * self._area) or _is_lamp(seen)
        ):
            return Ruling.NOTHING
        large, outlined = area >= _LARGE_SHARE * self._area, seen.mostly(seen.outlined)
        glimpsed = area >= max(_GLIMPSE_SHARE * self._area, self._least_area)
        # Flakes, drops and insects are bright. What flits by darkly may be a bird.
        flits = area >= self._least_area and not seen.brighter and seen.mostly(seen.novelty, 0.7)
        striking = large or ((glimpsed or flits) and seen.is_novel and outlined)
        otherwise = Ruling.UNLIKELY if striking and seen.moving else Ruling.NOTHING
        if seen.mostly(seen.restless) or seen.mostly(seen.crowded):
            stands_out = large and seen.mostly(seen.outlined, 0.8) and not seen.mostly(seen.crowded)
            return Ruling.HIDDEN if stands_out and seen.frames >= 3 else otherwise
        busy = large and seen.moving >= 3 and seen.moving_seconds >= _STIRRING_SECONDS / 3
        if seen.mostly(seen.flurry) and seen.seconds < 2 * _STIRRING_SECONDS:
            return Ruling.HIDDEN if large and (outlined or busy) else otherwise
        # Something that leaves its place is one patch with the hole that it leaves.
        if busy and (outlined or (seen.mostly(seen.steady, _STEADINESS) and not seen.light)):
            return Ruling.LIKELY
        if not outlined:
            return Ruling.STILL if busy else otherwise
        # In time-lapse, a visitor may be in one frame only.
        lively = seen.mostly(seen.moving, 0.6) and seen.moving_seconds >= 2 * self._least_seconds
        if (large and lively) or (seen.moving >= 5 and seen.moving_seconds >= _STIRRING_SECONDS):
            return Ruling.LIKELY
        if seen.seconds >= _STIRRING_SECONDS / 3:
            return Ruling.STILL
        return Ruling.BRIEF if glimpsed else otherwise

    def _is_lively(self, seen: Evidence) -> bool:
        """However faint it is, it kept moving with no leaves, weather or light to blame."""
        # Asking for larger objects must not make a smaller one safe to delete.
        large = seen.area / seen.frames >= min(self._least_area, _GLIMPSE_SHARE / 3 * self._area)
        at_edge = any(
            not (left and top) or right == self.size[0] or bottom == self.size[1]
            for left, top, right, bottom in (seen.origin, seen.box)
        )
        least = _LIVELY_EDGE_FRAMES if at_edge else _LIVELY_FRAMES
        return large and seen.moving >= least and seen.is_in_calm

    def _is_cloud(self, seen: Evidence) -> bool:
        """A small patch shows too little texture to be known as light, except by its company."""
        small = seen.area / seen.frames < _LARGE_SHARE * self._area
        light = seen.mostly(seen.light, 0.2) or (small and seen.mostly(seen.cloudy, 0.8))
        return light and not seen.mostly(seen.outlined, 0.2)

    def _is_clock(self, seen: Evidence) -> bool:
        """Small, along the top or the bottom, and changing in single frames."""
        strip = CLOCK_SHARE * self.size[1]
        at_edge = seen.box[3] <= strip or seen.box[1] >= self.size[1] - strip
        if not at_edge or seen.box[3] - seen.box[1] > strip * 2 / 3:
            return False
        # As digits change, their patch jumps along the line.
        in_place = self._journeys(seen) < 1 or seen.reach > _MOST_REACH_PER_PATH * seen.path
        ticks = seen.frames < 3 or not seen.mostly(seen.moving, 0.4)
        return ticks and (in_place if seen.mostly(seen.glint) else self._journeys(seen) < 1)


def _travel(old: Box, new: Box) -> float:
    """How far a box has gone, by the lesser move of two opposite sides: growing is not going."""
    across = sorted((0, new[0] - old[0], new[2] - old[2]))[1]
    down = sorted((0, new[1] - old[1], new[3] - old[3]))[1]
    return math.hypot(across, down)


def _swings(seen: Evidence) -> bool:
    """To and fro without a rest, in colours that are partly the scene's, as a bough does."""
    restless = seen.mostly(seen.moving, 0.85) and seen.path > 3 * seen.reach
    quick = seen.path > 0.2 * math.sqrt(seen.area / seen.frames) * seen.seconds
    return restless and quick and not seen.mostly(seen.novelty, 0.65)


def _is_gust(seen: Evidence) -> bool:
    """Whether it is the scene's own stuff, shifted while much else was."""
    shifted = seen.novelty < 0.05 * seen.frames and not seen.mostly(seen.outlined, 0.2)
    return shifted and seen.mostly(seen.flurry, 0.4) and seen.seconds > _PROVEN_SECONDS


def _is_lamp(seen: Evidence) -> bool:
    """Whether it came all at once in a video, and has not changed since."""
    is_video = seen.frames > 4 * seen.seconds
    return is_video and seen.seconds > _STIRRING_SECONDS and seen.moving_seconds < 0.45


def _has_fallen(seen: Evidence) -> bool:
    return seen.box[1] - seen.origin[1] > abs(seen.box[0] - seen.origin[0]) / 2
