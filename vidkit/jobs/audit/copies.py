"""Finding the copies among fingerprinted sources, and choosing one of each set."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from math import isclose
from pathlib import Path

from vidkit.jobs.audit.alignment import LEAST_OVERLAP, Alignment, Floats, align, stretched
from vidkit.jobs.audit.candidates import candidates
from vidkit.jobs.audit.fingerprint import load_cells, load_summary

#: By a pair of positions: where the second source lies in the first.
Pairs = dict[tuple[int, int], Alignment]

# An alignment is good to about a tick, and bars to about a row of a thumbnail.
_LEAST_INSIDE, _BAR_TOLERANCE = LEAST_OVERLAP - 0.05, 0.9
_MOST_SPEED_CHANGE = 2.5
# Copies rank high among a source's candidates, so the search ends after this many that are none.
_MOST_MISSES = 2


@dataclass(frozen=True)
class Fingerprinted:
    fingerprint: Path
    #: What tells its file from others, and its frames there.
    file: Hashable
    frames: range
    fps: float
    pixels: int
    is_usable: bool

    @property
    def seconds(self) -> float:
        return len(self.frames) / self.fps

    def is_other_shot(self, other: "Fingerprinted") -> bool:
        shared = min(self.frames.stop, other.frames.stop) - max(self.frames[0], other.frames[0])
        shorter = min(len(self.frames), len(other.frames))
        return self.file == other.file and shared < _LEAST_INSIDE * shorter


def find_copies(sources: Sequence[Fingerprinted]) -> tuple[Pairs, dict[int, int]]:
    """The pairs of copies and, by position, the source that is kept for each usable one."""
    summaries = [load_summary(each.fingerprint) for each in sources]
    pairs: Pairs = {}
    firsts: dict[str, int] = {}
    for position, summary in enumerate(summaries):
        first = firsts.setdefault(summary.digest, position)
        if first != position and not sources[first].is_other_shot(sources[position]):
            pairs[first, position] = Alignment(0, 1, 1)
    cells_of = lru_cache(maxsize=2)(load_cells)

    @cache
    def compare(first: int, second: int) -> bool:
        one, other = sources[first], sources[second]
        if (first, second) not in pairs and not one.is_other_shot(other):
            cells = cells_of(one.fingerprint), cells_of(other.fingerprint)
            if found := _align_at_any_rate(*cells, other.fps / one.fps):
                pairs[first, second] = found
        return (first, second) in pairs

    for position, ranked in enumerate(candidates([each.hashes for each in summaries])):
        misses = 0
        for other in ranked:
            if misses < _MOST_MISSES and not sources[position].is_other_shot(sources[other]):
                misses += not compare(*sorted((position, other)))
    kept: dict[int, int] = {}
    for members in list(_sets(sources, pairs)):
        best = _best(members, sources, [summaries[each].picture_share for each in members])
        kept |= dict.fromkeys(members, best)
        # Some were found through others, but a reader wants each beside the one that is kept.
        for member in set(members) - {best}:
            compare(*sorted((member, best)))
    return pairs, kept


def _align_at_any_rate(one: Floats, other: Floats, ratio: float) -> Alignment | None:
    """A copy at another rate has either the same times or the same frames."""
    found = align(one, other)
    if found or isclose(ratio, 1, rel_tol=1e-4) or max(ratio, 1 / ratio) > _MOST_SPEED_CHANGE:
        return found
    return align(one, stretched(other, ratio))


def _sets(sources: Sequence[Fingerprinted], pairs: Pairs) -> Iterator[list[int]]:
    """The longest usable source with all that lie within it, then the longest of the rest.

    Two videos that both hold a third are not thereby copies, nor are the ends of a chain of
    stretches that overlap.
    """
    within = defaultdict(list)
    for (one, other), found in pairs.items():
        for outer, inner, place in ((one, other, found), (other, one, found.swapped())):
            if _is_inside(place.start, place.end):
                within[outer].append((inner, place))
    left = {position for position, source in enumerate(sources) if source.is_usable}
    for longest in sorted(left, key=lambda each: (-sources[each].seconds, each)):
        if longest not in left:
            continue
        left.remove(longest)
        members = [(longest, 0.0, 1.0)]
        for outer, start, end in members:  # It grows as it is read.
            for inner, place in within[outer]:
                span = start + place.start * (end - start), start + place.end * (end - start)
                if inner in left and _is_inside(*span):
                    left.remove(inner)
                    members.append((inner, *span))
        yield [member[0] for member in members]


def _is_inside(start: float, end: float) -> bool:
    return min(end, 1) - max(start, 0) >= _LEAST_INSIDE * (end - start)


def _best(members: list[int], sources: Sequence[Fingerprinted], picture_shares: list[float]) -> int:
    """The longest, then the largest picture, then the first."""
    longest, areas = sources[members[0]], {}
    for member, share in zip(members, picture_shares, strict=True):
        source = sources[member]
        # Another frame rate rounds the length.
        frames = 0.5 if isclose(source.fps, longest.fps, rel_tol=1e-3) else 1.5
        if source.seconds >= longest.seconds - frames / min(source.fps, longest.fps):
            areas[member] = source.pixels * share
    least = max(areas.values()) * (_BAR_TOLERANCE if min(picture_shares) < 1 else 1)
    return min(member for member, area in areas.items() if area >= least)
