"""How much a tracklet is like a subject: a weighted sum of a few features, squashed to 0 to 1.

`python -m tests.benchmarks.motion_score` fits the weights, and tries them on cameras left out.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from statistics import median
from typing import NamedTuple

import numpy as np

from vidkit.jobs.motion.tracking import LONGEST_SECONDS, Tracklet, centre, size
from vidkit.jobs.motion.window import Window


class TrackFeatures(NamedTuple):
    """All but the last are logarithms."""

    #: How far it differs from the background, in multiples of the usual variation there.
    contrast: float
    #: For how long it moves, up to 4 s.
    duration: float
    #: How far it gets, up to five times its own size.
    travel: float
    #: How many other things about then are about as clear and as lasting, as leaves and rain are.
    crowd: float
    #: 1 if it is small and stays at the top or bottom, where cameras print the time.
    caption: float


WEIGHTS = TrackFeatures(contrast=2.93, duration=1.29, travel=1.38, crowd=-1.29, caption=-4.38)
BIAS = -12.55

#: A tracklet is scored this long after it ends, so that what follows it counts in its crowd.
CROWD_SECONDS = 10
_USUAL_MIN_EVENT_SECONDS = 0.25
_MOST_SECONDS, _MOST_TRAVEL = 4, 5
# The crowd is what has at least these shares of its contrast, duration and area, and is apart.
_CROWD_CONTRAST, _CROWD_DURATION = math.log(1 / 3), math.log(0.3)
_CROWD_AREA = 0.1
_APART_PIXELS = 24
# A recorder prints its clock near the top or bottom, and a camera trap at the very edge.
_VIDEO_STRIP, _PHOTO_STRIP, _LEAST_STRIP_PIXELS, _CAPTION_PIXELS = 1 / 8, 1 / 16, 8, 12
# The weights allow for wind. So what has this contrast is a doubt, whatever they make of it, if
# it is in photos, covers a fifth of the picture, or moves in a calm scene and is no mere flicker.
_PHOTO_CONTRAST, _VIDEO_CONTRAST, _CALM_CROWD = map(math.log1p, (4.5, 6, 6))
_FLICKER_SECONDS = 0.65
_CLOSE_AREA, _LEAST_CLEAR_SCORE = 0.2, 0.2


def score_of(tracklet: Tracklet, features: TrackFeatures, *, is_in_photos: bool) -> float:
    score = 1 / (1 + math.exp(-BIAS - float(np.dot(WEIGHTS, features))))
    if features.caption or features.contrast < (
        _PHOTO_CONTRAST if is_in_photos else _VIDEO_CONTRAST
    ):
        return score
    is_calm = tracklet.regions[0].is_in_calm and features.crowd <= _CALM_CROWD
    lasts = tracklet.is_cut_off or tracklet.seconds[-1] - tracklet.seconds[0] > _FLICKER_SECONDS
    stirs = is_calm and lasts and features.duration > 0
    is_close = any(each.moving and each.area >= _CLOSE_AREA for each in tracklet.regions)
    return max(score, _LEAST_CLEAR_SCORE) if is_in_photos or stirs or is_close else score


def caption_strips(window: Window, *, is_in_photos: bool) -> tuple[float, float]:
    """The analysed rows at which the frame's top strip ends and its bottom one starts."""
    (_, top, _, bottom), height = window.box, window.source_size[1]
    scale = window.size[1] / (bottom - top)
    strip = max(
        scale * height * (_PHOTO_STRIP if is_in_photos else _VIDEO_STRIP), _LEAST_STRIP_PIXELS
    )
    return strip - scale * top, scale * (height - top) - strip


def with_features(
    ending: Iterable[tuple[float, list[Tracklet]]],
    strips: tuple[float, float],
    min_event_seconds: float,
) -> Iterator[tuple[Tracklet, TrackFeatures]]:
    """Describe what `link_regions` yields. Asking for briefer events makes time count for more."""
    pace = max(_USUAL_MIN_EVENT_SECONDS / max(min_event_seconds, 1e-3), 1)
    recent: list[_Described] = []
    waiting: list[_Described] = []
    for now, ended in ending:
        described = [_Described(each, _own_features(each, strips, pace)) for each in ended]
        recent += described
        waiting += described
        if waiting and waiting[0].end < now - 2 * CROWD_SECONDS:
            ready = [each for each in waiting if each.end < now - CROWD_SECONDS]
            waiting = [each for each in waiting if each.end >= now - CROWD_SECONDS]
            yield from _with_crowds(ready, recent)
            recent = [e for e in recent if e.end > now - LONGEST_SECONDS - 2 * CROWD_SECONDS]


class _Described(NamedTuple):
    tracklet: Tracklet
    features: TrackFeatures

    @property
    def end(self) -> float:
        return self.tracklet.seconds[-1]

    def row(self) -> tuple[float, ...]:
        regions = self.tracklet.regions
        box = regions[len(regions) // 2].box
        area = median(each.area for each in regions)
        return self.tracklet.seconds[0], self.end, *self.features[:2], area, *box


def _own_features(tracklet: Tracklet, strips: tuple[float, float], pace: float) -> TrackFeatures:
    regions = tracklet.regions
    moving = [each for each in regions if each.moving] or regions
    seconds = sum(n for n, each in zip(tracklet.lengths, regions, strict=True) if each.moving)
    travel = abs(centre(regions[-1]) - centre(regions[0])) / (median(map(size, regions)) + 2)
    top, bottom = (median(each.box[side] for each in regions) for side in (1, 3))
    is_at_edge = bottom <= strips[0] or top >= strips[1]
    return TrackFeatures(
        contrast=math.log1p(_nearly_most([each.contrast for each in moving])),
        duration=math.log1p(10 * min(pace * seconds, _MOST_SECONDS)),
        travel=math.log1p(min(travel, _MOST_TRAVEL)),
        crowd=0.0,
        caption=float(is_at_edge and bottom - top <= _CAPTION_PIXELS and travel < 1),
    )


def _nearly_most(values: Sequence[float]) -> float:
    return sorted(values)[round(0.8 * (len(values) - 1))]


def _with_crowds(
    ready: list[_Described], recent: list[_Described]
) -> Iterator[tuple[Tracklet, TrackFeatures]]:
    table = np.array([each.row() for each in recent if not each.features.caption])
    starts, ends, contrasts, durations, areas, lefts, tops, rights, bottoms = table.reshape(-1, 9).T
    for each in ready:
        start, end, contrast, duration, area, left, top, right, bottom = each.row()
        is_near = (ends > start - CROWD_SECONDS) & (starts < end + CROWD_SECONDS)
        is_alike = contrasts > contrast + _CROWD_CONTRAST
        is_alike &= (durations > duration + _CROWD_DURATION) & (areas > _CROWD_AREA * area)
        # What is in the same place may be the same subject.
        is_apart = (
            np.max([lefts - right, left - rights, tops - bottom, top - bottoms], 0) > _APART_PIXELS
        )
        crowd = math.log1p(np.count_nonzero(is_near & is_alike & is_apart))
        yield each.tracklet, each.features._replace(crowd=crowd)
