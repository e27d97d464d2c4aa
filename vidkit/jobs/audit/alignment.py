"""Whether one source is a copy of a stretch of another, by their fingerprints' cells.

Clips from one camera look alike, so what identifies footage is how it changes from tick to tick.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]

#: Cells on each side of a fingerprint's grid.
GRID = 24
#: Of a copy's length, this much must lie within the other source.
LEAST_OVERLAP = 0.8

_CHANGE_TICKS, _FEWEST_CHANGES, _MOST_CHECKED = 4, 3, 1024
# A weak correlation counts only if it stands out from those at other offsets. An encoder's
# keyframes, or a swaying camera, agree at many, and a few changes agree by chance.
_STRONG, _LEAST_PROMINENCE, _PEAK_TICKS, _CHANCE_CHANGES = 0.88, 0.3, 3, 12
_LOST_BETWEEN_TICKS = 0.2
# The rest of the picture must agree too, or a burnt-in clock would make copies.
_CLOCK_CELLS, _LEAST_ELSEWHERE = 16, 0.25
_LEAST_LIKENESS, _FLAT_LEVELS = 0.7, 2
_MOST_ERROR, _MOST_NOISE_LEVELS = 0.48, 2


class Alignment(NamedTuple):
    #: Where the second source starts and ends, as shares of the first one's length.
    start: float
    end: float
    #: The correlation of their changes, up to 1.
    score: float

    def swapped(self) -> "Alignment":
        length = self.end - self.start
        return Alignment(-self.start / length, (1 - self.start) / length, self.score)


def changes_of(cells: Floats) -> Floats:
    """A row for each four ticks in a row. Its size is damped, so that no cut outweighs the rest."""
    blocks = range(0, len(cells) - _CHANGE_TICKS + 1, _MOST_CHECKED)
    parts = (cells[start : start + _MOST_CHECKED + _CHANGE_TICKS - 1] for start in blocks)
    damped = (_damped(_change(part, np.arange(len(part) - _CHANGE_TICKS + 1))[0]) for part in parts)
    return np.concatenate([cells[:0], *damped])


def stretched(cells: Floats, factor: float) -> Floats:
    """As if the same frames played for `factor` times as long."""
    return _at(cells, (np.arange(int(len(cells) * factor)) + 0.5) / factor - 0.5)


def align(first: Floats, second: Floats) -> Alignment | None:
    """Where the two show the same footage, if the shorter one lies within the longer."""
    if len(second) > len(first):
        found = align(second, first)
        return found and found.swapped()
    if (count := len(second) - _CHANGE_TICKS + 1) < _FEWEST_CHANGES:
        return None
    slack = int((1 - LEAST_OVERLAP) * len(second))
    margin = max(slack + 1, count // 2)
    curve = _correlations(changes_of(first), changes_of(second), margin)
    peak = margin - slack + int(curve[margin - slack : slack - margin].argmax())
    before, score, after = curve[peak - 1 : peak + 2].tolist()
    others = curve[np.abs(np.arange(len(curve)) - peak) > _PEAK_TICKS].max(initial=0)
    needed = max(_LEAST_PROMINENCE, _CHANCE_CHANGES / count)
    stands_out = score - others >= needed * (1 - others)
    if not stands_out and score < _STRONG - _LOST_BETWEEN_TICKS:
        return None
    between = (after - before) / max(2 * (2 * score - before - after), 1e-6)
    offset = peak - margin + min(max(between, -0.5), 0.5)
    ticks = np.arange(0, count, -(-count // _MOST_CHECKED))
    ticks = ticks[(ticks + offset > -0.5) & (ticks + offset < len(first) - _CHANGE_TICKS + 0.5)]
    if len(ticks) < _FEWEST_CHANGES:
        return None
    levels, pictures = zip(_change(first, ticks + offset), _change(second, ticks), strict=True)
    score, elsewhere = _scores(*levels)
    if (
        (not stands_out and score < _STRONG)
        or elsewhere < _LEAST_ELSEWHERE
        or max(_error(*levels), _error(*map(_detail, levels))) > _MOST_ERROR
        or _likeness(*pictures) < _LEAST_LIKENESS
    ):
        return None
    return Alignment(offset / len(first), (offset + len(second)) / len(first), score)


def _change(cells: Floats, ticks: NDArray[Any]) -> tuple[Floats, Floats]:
    """How the cells change over the four ticks from each of `ticks`, and what they show."""
    a, b, c, d = (_at(cells, ticks + step) for step in range(_CHANGE_TICKS))
    pictures = (b + c) / 2
    pictures -= pictures.mean(axis=1, keepdims=True)
    levels = (c + d - a - b) * np.float32(0.5)
    # A change of exposure is the same in every clip of a camera.
    gain = _dots(levels, pictures) / (_dots(pictures, pictures) + 1)
    return levels - levels.mean(axis=1, keepdims=True) - pictures * gain[:, None], pictures


def _damped(levels: Floats) -> Floats:
    return np.asarray(levels / (_dots(levels, levels)[:, None] + 1e-6) ** 0.25)


def _correlations(long: Floats, short: Floats, margin: int) -> NDArray[np.float64]:
    """At each offset of `short`, from `margin` before the start to as far past the end."""
    offsets = np.arange(-margin, len(long) - len(short) + margin + 1)
    size = 1 << (len(long) + margin - 1).bit_length()
    spectrum = sum(
        np.einsum("cf,cf->f", np.fft.rfft(one, size), np.fft.rfft(other, size).conj())
        for one, other in zip(np.split(long.T, 8), np.split(short.T, 8), strict=True)
    )
    energies = _energies(long, offsets, len(short)) * _energies(short, -offsets, len(long))
    energies += 1e-3 + 1e-6 * energies.max()  # Where nothing changes, rounding must not correlate.
    return np.asarray(np.fft.irfft(spectrum, size)[offsets] / np.sqrt(energies))


def _energies(rows: Floats, starts: NDArray[Any], length: int) -> NDArray[np.float64]:
    sums = np.append(0, _dots(rows, rows).cumsum(dtype=np.float64))
    return np.asarray(sums[(starts + length).clip(0, len(rows))] - sums[starts.clip(0, len(rows))])


def _scores(first: Floats, second: Floats) -> tuple[float, float]:
    """The correlation, and the same when the few busiest cells count for no more than the next."""
    first, second = _damped(first).T, _damped(second).T
    sums = np.stack([_dots(first, second), _dots(first, first), _dots(second, second)])
    activity = sums[1] + sums[2] + 1e-9
    weights = np.minimum(1, np.sort(activity)[-_CLOCK_CELLS] / activity)
    shared, one, other = np.stack([sums.sum(axis=1), sums @ weights], axis=1)
    score, elsewhere = (shared / np.sqrt(one * other + 1e-12)).tolist()
    return score, elsewhere


def _detail(levels: Floats) -> Floats:
    """Two people on one path differ only in this."""
    grids = levels.reshape(-1, GRID, GRID)
    return np.diff(np.diff(grids, axis=1), axis=2) * np.float32(0.5)


def _error(first: Floats, second: Floats) -> float:
    """How far they differ beyond noise, as a share of their size."""
    energy = np.square(first).sum() + 1e-6
    errors = np.abs(first - second * np.sqrt(energy / (np.square(second).sum() + 1e-6)))
    noise = min(_MOST_NOISE_LEVELS, 6 * float(np.quantile(errors.ravel()[::7], 0.75)))
    return float(np.sqrt(np.square((errors - noise).clip(0)).sum() / energy))


def _likeness(first: Floats, second: Floats) -> float:
    """The correlation of the pictures that nine in ten reach. Flat ones are alike."""
    flat = _FLAT_LEVELS**2 * GRID**2
    spreads = (_dots(first, first) + flat) * (_dots(second, second) + flat)
    return float(np.quantile((_dots(first, second) + flat) / np.sqrt(spreads), 0.1))


def _at(rows: Floats, ticks: NDArray[Any]) -> Floats:
    if ticks.dtype.kind == "i":
        return np.asarray(rows[ticks])
    below, part = np.divmod(ticks.clip(0, len(rows) - 1), 1)
    low, high = (rows.take(below.astype(int) + step, axis=0, mode="clip") for step in (0, 1))
    return np.asarray(low + (high - low) * part.astype(np.float32)[:, None])


def _dots(first: Floats, second: Floats) -> Floats:
    return np.asarray(np.einsum("tc,tc->t", first, second))
