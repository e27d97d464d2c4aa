"""The things that lately came to nothing. What is one of many like them is leaves or weather."""

import math
from collections import deque
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from vidkit.jobs.motion.judging import Evidence

_MEMORY_SECONDS, _MOST_THINGS = 10, 600
# One subject can fall into pieces too, but into fewer, for a shorter time, or in one place.
_LEAST_THINGS, _LEAST_PEERS = 25, 4
_LEAST_MOMENTS, _MOMENT_SECONDS = 4, 0.5
_NEAR_SHARE, _WIDE_SHARE = 0.2, 0.25
_LINED_UP_SHARE = 0.7
# How much smaller a peer may be. In a storm of things, chance joins more of them into one.
_PEER_SHARE, _STORM_PEER_SHARE, _STORM_THINGS = 1 / 3, 1 / 5, 150


class Thing(NamedTuple):
    start_seconds: float
    end_seconds: float
    place: tuple[float, float]
    area: float
    novel: bool
    brighter: bool
    outlined: bool

    @classmethod
    def of(cls, seen: Evidence) -> "Thing":
        left, top, right, bottom = seen.box
        place = (left + right) / 2, (top + bottom) / 2
        looks = seen.is_novel, seen.mostly(seen.brighter), seen.mostly(seen.outlined)
        return cls(seen.start_seconds, seen.end_seconds, place, seen.area / seen.frames, *looks)


class Clutter:
    def __init__(self, side: int) -> None:
        self._side = side
        self._things: deque[Thing] = deque(maxlen=_MOST_THINGS)

    def add(self, seen: Evidence) -> None:
        self._things.append(Thing.of(seen))
        while self._things[0].end_seconds < seen.end_seconds - _MEMORY_SECONDS:
            self._things.popleft()

    def explains(self, seen: Evidence, in_view: Iterable[Evidence]) -> bool:
        """Whether things that are as large, and look like it, keep coming, some of them nearby."""
        own = Thing.of(seen)
        things = [*self._things, *map(Thing.of, in_view)]
        least = own.area * (_PEER_SHARE if len(things) < _STORM_THINGS else _STORM_PEER_SHARE)
        peers = [each for each in things if each.area >= least and _is_like(each, own)]
        moments = {
            seconds // _MOMENT_SECONDS
            for each in peers
            for seconds in (each.start_seconds, each.end_seconds - 1e-3)
        }
        enough = len(things) >= _LEAST_THINGS and len(peers) >= _LEAST_PEERS
        near = any(math.dist(each.place, own.place) < _NEAR_SHARE * self._side for each in peers)
        many = enough and near and len(moments) >= _LEAST_MOMENTS
        return many and not (seen.is_in_calm and _line_up([own, *peers]))

    def is_scant(self) -> bool:
        return len(self._things) < _LEAST_THINGS

    def is_widespread(self) -> bool:
        places = [each.place for each in self._things] or [(0, 0)]
        low, high = np.quantile(places, (0.1, 0.9), axis=0)
        return bool((high - low).max() > _WIDE_SHARE * self._side)


def _line_up(things: list[Thing]) -> bool:
    """Whether their times tell their places, as for glimpses of one subject on its way."""
    seconds, places = [each.end_seconds for each in things], [each.place for each in things]
    spread = np.cov(seconds, np.transpose(places))
    told = np.square(spread[0, 1:]).sum()
    return bool(told > _LINED_UP_SHARE * spread[0, 0] * spread[1:, 1:].trace())


def _is_like(other: Thing, own: Thing) -> bool:
    if other == own or other.end_seconds < own.end_seconds - _MEMORY_SECONDS:
        return False
    if not own.novel:
        return True
    return other.novel and other.brighter == own.brighter and other.outlined >= own.outlined
