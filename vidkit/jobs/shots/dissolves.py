"""Finding dissolves: a frame that is a mix of two different pictures, one on each side of it."""

from collections.abc import Iterator
from functools import cache
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from vidkit.jobs.shots.matching import NOISE, aligned, correlation
from vidkit.jobs.shots.thumbnails import Thumbnails
from vidkit.jobs.shots.transition import Candidate

# Frames from the middle to each side.
_REACHES = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 96)
_LONGEST_REACH_SECONDS = 1.7
# Evidence is 1 where the sides differ this much and a mix gains this much.
_MISMATCH, _GAIN = 0.48, 0.25
# Matching is slow, so a middle is first required to have less contrast than sides that differ.
_MOST_ENERGY, _MOST_CORRELATION = 0.85, 0.7
_LEAST_STEP_CORRELATION = 0.3


def find_dissolves(run: Thumbnails, least: float) -> Iterator[Candidate]:
    for middle, reach, still_gain in _dips(run):
        difference = run.mismatch(middle - reach, middle + reach) / _MISMATCH
        if difference > 0.5:
            gain = max(still_gain, _aligned_gain(run, middle, reach)) / _GAIN
            evidence = difference * gain**0.5
            yield Candidate("dissolve", middle - reach, middle, middle + reach, evidence)


def _dips(run: Thumbnails) -> Iterator[tuple[int, int, float]]:
    """Middles, reaches and gains where contrast dips, as it does when pictures are mixed."""
    energy, covariances = run.energy + NOISE**2, cache(run.covariances)
    steps = correlation(covariances(1), run.energy[:-1], run.energy[1:])
    for reach in _REACHES:
        if reach > run.frames_in(_LONGEST_REACH_SECONDS) or 2 * reach >= len(run):
            break
        near, far = covariances(reach), covariances(2 * reach)
        a, middle, b = energy[: -2 * reach], energy[reach:-reach], energy[2 * reach :]
        gain = _gain(a, b, far, near[:-reach], near[reach:], middle)
        share = middle / ((a + b) / 2)
        differ = correlation(far, a - NOISE**2, b - NOISE**2) < _MOST_CORRELATION
        is_smooth = sliding_window_view(steps, 2 * reach).min(axis=1) > _LEAST_STEP_CORRELATION
        rank = gain * (1 - share) * (differ & is_smooth & (share < _MOST_ENERGY) & (gain > 0.02))
        for place in np.flatnonzero(rank > 0).tolist():
            if rank[place] == rank[max(0, place - reach) : place + reach + 1].max():
                yield place + reach, reach, float(gain[place])


def _gain(aa: Any, bb: Any, ab: Any, am: Any, bm: Any, mm: Any) -> Any:
    """Of what the better side leaves unexplained in the middle, the share that a mix explains.

    The arguments are the mean products of the sides `a` and `b` and the middle `m`.
    """
    determinant = aa * bb - ab**2
    of_a, of_b = (am * bb - bm * ab) / determinant, (bm * aa - am * ab) / determinant
    left = mm - np.maximum(am**2 / aa, bm**2 / bb)
    return (1 - (mm - of_a * am - of_b * bm) / left) * (np.minimum(of_a, of_b) > 0.15)


def _aligned_gain(run: Thumbnails, middle: int, reach: int) -> float:
    onto = run.detail[middle]
    (a, in_a), (b, in_b) = (aligned(run.detail[middle + side], onto) for side in (-reach, reach))
    if (seen := in_a & in_b).mean() < 0.5:
        return 0
    rows = np.stack([a, b, onto])[:, seen].reshape(3, -1)
    (aa, ab, am), (_, bb, bm), (*_, mm) = rows @ rows.T / rows.shape[1] + NOISE**2 * np.eye(3)
    return float(_gain(aa, bb, ab, am, bm, mm))
