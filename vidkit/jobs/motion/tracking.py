"""Linking regions from sample to sample, by where they are heading and what they look like."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from vidkit.jobs.motion.detection import Region, Sample

# A tracklet ends when it has been missed for both this long and this many samples.
_LOST_SECONDS, _LOST_SAMPLES = 0.5, 2
#: What never leaves, such as a tree, is cut into pieces, so that memory stays flat.
LONGEST_SECONDS = 60
# The cost of a link is a distance in the regions' own sizes, plus log ratios of size and contrast.
_MOST_COST, _SIZE_COST, _CONTRAST_COST = 1.1, 0.5, 0.3
_REACH_PER_SECOND = 2
# Until it has been seen twice, nothing tells where a thing is heading. So a clear one reaches
# further, to a region that looks much the same.
_FIRST_REACH, _CLEAR_CONTRAST, _SAME_LOOK_COST = 2, 20, 0.15


@dataclass(eq=False)
class Tracklet:
    """One thing's regions, with the number, time and length of the sample that each is from."""

    regions: list[Region] = field(default_factory=list)
    numbers: list[int] = field(default_factory=list)
    seconds: list[float] = field(default_factory=list)
    lengths: list[float] = field(default_factory=list)
    #: The frames that it spans, which reach a little past its last sample.
    frames: range = range(0)
    #: In analysed pixels a second, as x + iy.
    velocity: complex = 0
    missed_samples: int = 0
    #: Whether it is in the first or last sample, and so may have lasted longer.
    is_cut_off: bool = False

    def add(self, sample: Sample, region: Region) -> None:
        if self.regions:
            elapsed = max(sample.seconds - self.seconds[-1], 1e-3)
            moved = centre(region) - centre(self.regions[-1])
            self.velocity = (self.velocity + moved / elapsed) / 2
        self.frames = range((self.frames or sample.frames).start, sample.frames.stop)
        self.regions.append(region)
        self.numbers.append(sample.number)
        self.seconds.append(sample.seconds)
        self.lengths.append(sample.length)
        self.missed_samples = 0

    def has_ended(self, now: float) -> bool:
        is_lost = now - self.seconds[-1] > _LOST_SECONDS and self.missed_samples >= _LOST_SAMPLES
        return is_lost or now - self.seconds[0] > LONGEST_SECONDS


def centre(region: Region) -> complex:
    left, top, right, bottom = region.box
    return complex(left + right, top + bottom) / 2


def size(region: Region) -> float:
    left, top, right, bottom = region.box
    return math.sqrt((right - left) * (bottom - top))


def link_regions(
    detections: Iterable[tuple[Sample, list[Region]]],
) -> Iterator[tuple[float, list[Tracklet]]]:
    """Yield each sample's time with the tracklets that have ended by then, and last the rest."""
    live: list[Tracklet] = []
    for count, (sample, regions) in enumerate(detections):
        ended = [each for each in live if each.has_ended(sample.seconds)]
        live = [each for each in live if each not in ended]
        links = _links(live, regions, sample.seconds) if live and regions else {}
        for each in live:
            each.missed_samples += 1
        for place, region in enumerate(regions):
            if place not in links:
                links[place] = Tracklet(is_cut_off=not count)
                live.append(links[place])
            links[place].add(sample, region)
        yield sample.seconds, ended
    for each in live:
        each.is_cut_off |= not each.missed_samples
    yield math.inf, live


def _links(live: list[Tracklet], regions: list[Region], now: float) -> dict[int, Tracklet]:
    """The tracklet that each region continues, by the region's place. The cheapest go first."""
    elapsed = np.array([[min(now - each.seconds[-1], 1)] for each in live])
    was, sizes, contrasts = (each[:, None] for each in _traits([t.regions[-1] for t in live]))
    is_at, new_sizes, new_contrasts = _traits(regions)
    expected = was + np.array([[each.velocity] for each in live]) * elapsed
    reach = ((sizes + new_sizes) / 2 + 2) * (1 + _REACH_PER_SECOND * elapsed)
    looks = _SIZE_COST * np.abs(np.log(sizes / new_sizes))
    looks += _CONTRAST_COST * np.abs(np.log((contrasts + 3) / (new_contrasts + 3)))
    is_new = np.array([[len(each.regions) == 1] for each in live])
    reach[is_new & (contrasts > _CLEAR_CONTRAST) & (looks < _SAME_LOOK_COST)] *= _FIRST_REACH
    costs = np.abs(is_at - expected) / reach + looks
    links: dict[int, Tracklet] = {}
    pairs = np.argwhere(costs <= _MOST_COST)
    for row, column in pairs[costs[*pairs.T].argsort()].tolist():
        if column not in links and live[row] not in links.values():
            links[column] = live[row]
    return links


def _traits(regions: list[Region]) -> tuple[NDArray[np.float64], ...]:
    traits = ((centre(each), size(each), each.contrast) for each in regions)
    return tuple(map(np.array, zip(*traits, strict=True)))
