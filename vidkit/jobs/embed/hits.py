"""From a score for each row to hits: stretches of neighbouring rows, best first."""

from collections.abc import Callable, Iterator
from heapq import merge
from itertools import islice
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from vidkit.jobs.embed.rows import Floats

Ints = NDArray[np.int64]

# Cosines that are closer than this differ by noise, as in a still scene.
_LEAST_DROP = 0.005
# What the mean over all sources weighs in one source's usual score. So a short shot can match
# from end to end, and within an hour from a fixed camera only what stands out does.
_PRIOR_ROWS = 60


class Hit(NamedTuple):
    #: The cosine of its best row, which is `peak`.
    score: float
    #: Its source's position among those searched.
    source: int
    peak: int
    rows: range


def unit(rows: Floats) -> Floats:
    """Rows of length 1, whose products are cosines. A row of zeros stays one."""
    return np.asarray(rows / np.maximum(np.linalg.norm(rows, axis=-1, keepdims=True), 1e-12))


def cosines(rows: Floats, query: Floats) -> Floats:
    """`unit(rows) @ query`, without a copy of the rows."""
    return np.asarray(np.vecdot(rows, query) / np.maximum(np.vecdot(rows, rows) ** 0.5, 1e-12))


def best_hits(
    scores: Floats, counts: Ints, spans: Callable[[int], tuple[Ints, Ints]], top: int
) -> list[Hit]:
    """Return the `top` best hits. Those of one source neither overlap nor touch.

    Args:
        scores: Those of all the sources' rows, one source after another.
        counts: How many rows each source has.
        spans: For a source's position, the frames at which its rows start, and stop.
        top: The most hits to return.
    """
    sources = np.flatnonzero(counts)
    starts = np.cumsum(counts)[sources] - counts[sources]
    # Each source's best row makes a hit, so only the `top` best sources can have any.
    peaks, mean = np.maximum.reduceat(scores, starts), float(scores.mean())
    close = np.flatnonzero(peaks >= np.sort(peaks)[-top:][0])
    chosen = close[np.argsort(-peaks[close], kind="stable")[:top]]
    found = [
        _hits_in(source, scores[start : start + counts[source]], *spans(source), mean)
        for source, start in zip(sources[chosen].tolist(), starts[chosen], strict=True)
    ]
    return list(islice(merge(*found, key=lambda hit: -hit.score), top))


def _hits_in(source: int, scores: Floats, firsts: Ints, stops: Ints, mean: float) -> Iterator[Hit]:
    """A hit is a peak of the scores, as wide as it is at half its height over the usual score."""
    usual = (float(scores.sum()) + _PRIOR_ROWS * mean) / (len(scores) + _PRIOR_ROWS)
    joined = stops[:-1] >= firsts[1:]  # Not across a row that did not decode.
    on_slope = np.zeros(len(scores), bool)
    on_slope[1:] = joined & (scores[:-1] >= scores[1:])
    on_slope[:-1] |= joined & (scores[1:] > scores[:-1])
    peaks, free = np.where(on_slope, -np.inf, scores), np.ones(len(scores), bool)
    while peaks[peak := int(peaks.argmax())] > -np.inf:
        score = float(scores[peak])
        floor = score - max(abs(score - usual) / 2, _LEAST_DROP)
        first = last = peak
        while first and joined[first - 1] and free[first - 1] and scores[first - 1] >= floor:
            first -= 1
        while last < len(joined) and joined[last] and free[last + 1] and scores[last + 1] >= floor:
            last += 1
        touched = slice(
            stops.searchsorted(firsts[first]), firsts.searchsorted(stops[last], "right")
        )
        peaks[touched], free[touched] = -np.inf, False
        yield Hit(score, source, peak, range(first, last + 1))
