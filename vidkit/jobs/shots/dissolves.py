"""Finding dissolves: a frame that is a mix of two different pictures, one on each side of it."""

from collections.abc import Iterator

import cv2
import numpy as np

from vidkit.jobs.shots.matching import NOISE, Floats
from vidkit.jobs.shots.thumbnails import Thumbnails
from vidkit.jobs.shots.transition import Candidate

# Frames from the middle to each side.
_REACHES = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 96)
_LONGEST_REACH_SECONDS = 1.7
# Cells so large that motion hardly changes their colours.
_GRID = (8, 5)
# Two pictures' details partly cancel, so a mix has at most this share of their mean energy.
_MOST_ENERGY = 0.8
# Evidence is the sides' mismatch times how clean the mix is, over this.
_MISMATCH = 0.58
# The most that a mismatch counts for.
_UNRELATED = 0.7
# The share of the other picture that a frame may hold, and still be outside the dissolve.
_UNMIXED = 0.05


def find_dissolves(run: Thumbnails, least: float) -> Iterator[Candidate]:
    """Dissolves that may have that much evidence."""
    cells = [cv2.resize(each, _GRID, interpolation=cv2.INTER_AREA) for each in run.pixels]
    colours, energy = np.array(cells, np.float32).reshape(len(run), -1), run.energy + NOISE**2
    for reach in _REACHES:
        if reach > run.frames_in(_LONGEST_REACH_SECONDS):
            break
        before, middle, after = slice(-2 * reach), slice(reach, -reach), slice(2 * reach, None)
        dips = energy[middle] < _MOST_ENERGY * (energy[before] + energy[after]) / 2
        mix = dips * _mix(colours[before], colours[middle], colours[after]) / _MISMATCH
        # Matching is slow, so it is kept for the best middles.
        for start in np.flatnonzero(mix * _UNRELATED > least).tolist():
            if mix[start] == mix[max(0, start - reach) : start + reach + 1].max():
                stop = start + 2 * reach
                first, last = (start + each for each in _span(colours[start : stop + 1]))
                evidence = float(mix[start]) * _calm(run.steps, first, last)
                if evidence * _UNRELATED > least:
                    evidence *= min(run.mismatch(start, stop), _UNRELATED)
                    yield Candidate("dissolve", first, start + reach, last, evidence)


def _span(colours: Floats) -> tuple[int, int]:
    """The frames nearest to the middle that are all but unmixed."""
    whole, middle = colours[-1] - colours[0], len(colours) // 2
    shares = (colours - colours[0]) @ whole / (whole @ whole)
    first = np.flatnonzero(shares[:middle] < _UNMIXED)[-1]
    return int(first), middle + 1 + int(np.argmax(shares[middle + 1 :] > 1 - _UNMIXED))


def _calm(steps: Floats, first: int, last: int) -> float:
    """Below 1 where frames change faster than mixing and the shots' motion explain, as in a pan."""
    outside = steps[max(0, first - 5) : first], steps[last : last + 5]
    motion = max(each.min() if len(each) else 0 for each in outside)
    excess = steps[first:last].max() - motion - 1.5 / (last - first)
    return 1 - 0.6 * max(0, float(excess))


def _mix(before: Floats, middle: Floats, after: Floats) -> Floats:
    """How nearly each middle lies halfway between its sides: about 1 in doubt, and 3 at best."""
    whole, part = after - before, middle - before
    length = np.vecdot(whole, whole) + NOISE**2 * whole.shape[1]
    share = (np.vecdot(part, whole) / length).clip(0, 1)
    astray = np.linalg.norm(part - share[:, None] * whole, axis=1) / np.sqrt(length)
    balance = 2 * np.minimum(share, 1 - share)
    return np.asarray(balance**0.7 * np.sqrt(0.4 / (astray + 0.04)))
