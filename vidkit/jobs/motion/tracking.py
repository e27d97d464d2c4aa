"""Following things from frame to frame. All state is plain numbers, and none grows with time."""

import math
from array import array
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from vidkit.jobs.motion.clutter import Clutter
from vidkit.jobs.motion.judging import Evidence, Judge, Ruling
from vidkit.jobs.motion.objects import Blob
from vidkit.jobs.motion.regions import Box

#: A frame number, a box, and whether the thing was moving.
ROW = 6
_LOST_SECONDS, _LOST_FRAMES = 0.4, 2
# How far a thing may be from where it was expected, in its own sizes: at once, and per second.
_REACH, _REACH_PER_SECOND = 1.2, 3
_LONE_REACH = 4
_ALIKE_RATIO, _STEADY_RATIO, _TWIN_RATIO = 3, 1.7, 1.25
_CROWD, _PEER_SHARE, _FLURRY_BIRTHS = 4, 1 / 3, 8
# What has shown itself to be no subject for this many frames forgets the first half of them.
_MOST_UNPROVEN_FRAMES = 2000
# A thing is compared with the clutter of this much time after it, and this often while it stays.
_HINDSIGHT_SECONDS, _REVIEW_FRAMES = 4, 32


@dataclass(eq=False)
class Trail:
    """One thing so far."""

    blob: Blob
    evidence: Evidence
    #: When it was last seen.
    seconds: float
    rows: "array[int]" = field(default_factory=lambda: array("i"))
    velocity: tuple[float, float] = (0, 0)
    missed_frames: int = 0
    ruling: Ruling = Ruling.NOTHING

    def expected(self, seconds: float) -> tuple[float, ...]:
        ahead = min(seconds - self.seconds, 1)
        dx, dy = self.velocity[0] * ahead, self.velocity[1] * ahead
        left, top, right, bottom = self.blob.box
        return left + dx, top + dy, right + dx, bottom + dy


class Tracker:
    def __init__(self, judge: Judge) -> None:
        self._judge = judge
        self._clutter = Clutter(max(judge.size))
        self.trails: list[Trail] = []
        #: Those that have ended, and wait to be compared with what comes after them.
        self.waiting: list[Trail] = []
        #: About how many objects have appeared in the second up to `births_seconds`.
        self.births = self.births_seconds = 0.0

    def follow(self, number: int, seconds: float, until: float, blobs: list[Blob]) -> list[Trail]:
        """Take a frame that is on show from `seconds` to `until`. Returns those now settled."""
        if not (blobs or self.trails or self.waiting):
            return []
        crowded, cloudy = _crowded(blobs), any(blob.light for blob in blobs)
        matches = dict(self._matches(seconds, blobs, crowded))
        self.births *= math.exp(min(self.births_seconds - seconds, 0))
        self.births += sum(blob.solid and place not in matches for place, blob in enumerate(blobs))
        self.births_seconds, flurry = seconds, self.births > _FLURRY_BIRTHS
        for trail in self.trails:
            trail.missed_frames += 1
        for place, blob in enumerate(blobs):
            if trail_so_far := matches.get(place):
                trail = trail_so_far
                _step(trail, blob, seconds)
            else:
                trail = Trail(blob, Evidence(blob.box, seconds), seconds)
                self.trails.append(trail)
            trail.rows.extend((number, *blob.box, blob.moving))
            trail.evidence.add(
                blob, seconds, until, crowded=crowded[place], flurry=flurry, cloudy=cloudy
            )
            if trail.ruling is not Ruling.SUBJECT:
                trail.ruling = self._judge.ruling(trail.evidence, trail.ruling)
                if _is_due(trail) and self._final(trail) is Ruling.SUBJECT:
                    trail.ruling = Ruling.SUBJECT
                if len(trail.rows) > ROW * _MOST_UNPROVEN_FRAMES:
                    del trail.rows[: ROW * _MOST_UNPROVEN_FRAMES // 2]
        ended = [trail for trail in self.trails if _is_lost(trail, until)]
        self.trails = [trail for trail in self.trails if not _is_lost(trail, until)]
        return self._settle(ended, until - _HINDSIGHT_SECONDS)

    def finish(self) -> list[Trail]:
        """End all trails, as at a cut or after the last frame."""
        ended, self.trails = self.trails, []
        return self._settle(ended, math.inf)

    def _settle(self, ended: list[Trail], before_seconds: float) -> list[Trail]:
        settled: list[Trail] = []
        for trail in ended:
            if trail.ruling is not Ruling.SUBJECT:
                self._clutter.add(trail.evidence)
            certain = trail.ruling in (Ruling.SUBJECT, Ruling.NOTHING)
            (settled if certain else self.waiting).append(trail)
        while self.waiting and self.waiting[0].seconds < before_seconds:
            settled.append(trail := self.waiting.pop(0))
            trail.ruling = self._final(trail)
        return settled

    def _final(self, trail: Trail) -> Ruling:
        in_view = (each.evidence for each in self.trails if each.ruling is not Ruling.SUBJECT)
        common = self._clutter.explains(trail.evidence, in_view)
        widespread = common and self._clutter.is_widespread()
        return self._judge.final(
            trail.evidence,
            trail.ruling,
            quiet=self._clutter.is_scant(),
            common=common,
            widespread=widespread,
        )

    def _matches(
        self, seconds: float, blobs: list[Blob], crowded: list[bool]
    ) -> Iterator[tuple[int, Trail]]:
        """Pairs of a blob's place and its trail, the likeliest first."""
        if not blobs or not self.trails:
            return
        old = np.array(
            [
                (*t.expected(seconds), t.blob.area, t.blob.brighter, seconds - t.seconds)
                for t in self.trails
            ]
        ).T[:, :, None]
        new = np.array(
            [
                (*b.box, b.area, b.brighter, b.restless or busy)
                for b, busy in zip(blobs, crowded, strict=True)
            ]
        ).T[:, None]
        shared = (np.minimum(old[2:4], new[2:4]) - np.maximum(old[:2], new[:2])).clip(0).prod(0)
        union = (old[2:4] - old[:2]).prod(0) + (new[2:4] - new[:2]).prod(0) - shared
        smaller = np.minimum(old[4], new[4])
        ratio = np.maximum(old[4], new[4]) / smaller
        apart = np.hypot(*(old[:2] + old[2:4] - new[:2] - new[2:4])) / 2 / np.sqrt(smaller)
        reach = _REACH + _REACH_PER_SECOND * old[6]
        if len(blobs) == 1 and blobs[0].solid and not _is_streak(blobs[0]):
            # Alone in view, a quick thing is known by its size before its speed is.
            just_came = [[t.evidence.frames == 1 and not t.missed_frames] for t in self.trails]
            reach = np.where((ratio < _TWIN_RATIO) & just_came, _LONE_REACH, reach)
        near = (apart < reach) & (old[5] == new[5])
        # Things grow as they come into view, but a subject must not live on in a leaf or a flake.
        possible = np.where(ratio < _ALIKE_RATIO, near | (shared > 0), (shared > 0) & (new[6] == 0))
        cost = np.log(ratio) + apart.clip(max=4) - 3 * shared / union
        olds, news = np.nonzero(possible)
        taken_trails, taken_blobs = set(), set()
        for pair in cost[olds, news].argsort(kind="stable").tolist():
            trail, blob = int(olds[pair]), int(news[pair])
            if trail not in taken_trails and blob not in taken_blobs:
                taken_trails.add(trail)
                taken_blobs.add(blob)
                yield blob, self.trails[trail]


def _step(trail: Trail, blob: Blob, seconds: float) -> None:
    elapsed = max(seconds - trail.seconds, 1e-3)
    dx, dy = _shift(trail.blob.box, blob.box)
    expected = trail.velocity[0] * elapsed, trail.velocity[1] * elapsed
    first = trail.evidence.frames == 1
    areas = sorted((trail.blob.area, blob.area))
    surprise = 0 if first else math.dist((dx, dy), expected)
    trail.evidence.steady += (
        areas[1] < _STEADY_RATIO * areas[0]
        and surprise < 1 + 0.4 * math.sqrt(areas[0])
        and trail.missed_frames == 1
    )
    weight = 1 if first else 0.5
    trail.velocity = (
        trail.velocity[0] + weight * (dx / elapsed - trail.velocity[0]),
        trail.velocity[1] + weight * (dy / elapsed - trail.velocity[1]),
    )
    trail.blob, trail.seconds, trail.missed_frames = blob, seconds, 0


def _shift(old: Box, new: Box) -> tuple[float, float]:
    return (new[0] + new[2] - old[0] - old[2]) / 2, (new[1] + new[3] - old[1] - old[3]) / 2


def _is_streak(blob: Blob) -> bool:
    """Bright and thin, as an insect is in the lamp."""
    left, top, right, bottom = blob.box
    return blob.glint and blob.area < max(right - left, bottom - top) ** 2 / 4


def _is_due(trail: Trail) -> bool:
    seen = trail.evidence
    stays = seen.seconds > _HINDSIGHT_SECONDS and seen.frames % _REVIEW_FRAMES == 0
    return stays and trail.ruling not in (Ruling.SUBJECT, Ruling.NOTHING)


def _is_lost(trail: Trail, until: float) -> bool:
    if trail.missed_frames < _LOST_FRAMES:
        return False
    return trail.evidence.frames < 3 or until - trail.evidence.end_seconds > _LOST_SECONDS


def _crowded(blobs: list[Blob]) -> list[bool]:
    """Whether each is one of many of its size or larger, as a flake or a leaf is."""
    if len(blobs) <= _CROWD:
        return [False] * len(blobs)
    least = {}
    for brighter in (False, True):
        areas = sorted(blob.area for blob in blobs if blob.brighter == brighter)
        least[brighter] = areas[-_CROWD - 1] if len(areas) > _CROWD else 0
    return [blob.area * _PEER_SHARE <= least[blob.brighter] for blob in blobs]
