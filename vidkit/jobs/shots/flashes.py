"""Finding flashes: a few bright frames that show the picture beside them, or only white."""

import numpy as np
from numpy.typing import NDArray

from vidkit.jobs.shots.matching import detail_of, mismatch, relit
from vidkit.jobs.shots.thumbnails import Thumbnails

_LONGEST_SECONDS = 0.25
# In levels of 255.
_LEAST_RISE, _WHITE = 12, 235
_MOST_MISMATCH = 0.35


def find_flashes(run: Thumbnails) -> NDArray[np.bool_]:
    """Which frames a flash has lit."""
    lit, level = np.zeros(len(run), bool), run.brightness
    longest = run.frames_in(_LONGEST_SECONDS)
    for before in np.flatnonzero(np.diff(level) > _LEAST_RISE).tolist():
        coming = level[before + 1 : before + longest + 2]
        rise = coming.max() - level[before]
        # A fade through white is already rising.
        if lit[before] or (
            before and level[before] - level[before - 1] > 0.4 * (coming[0] - level[before])
        ):
            continue
        # The picture may be another, and so brighter or darker, once the flash is over.
        over = np.flatnonzero(coming < max(level[before], coming[-1]) + 0.15 * rise)
        over = over[coming[over] < coming[0] - _LEAST_RISE]
        if len(over):
            after = before + 1 + int(over[0])
            if all(_is_lit(run, each, (before, after)) for each in range(before + 1, after)):
                lit[before + 1 : after] = True
    return lit


def _is_lit(run: Thumbnails, place: int, sides: tuple[int, int]) -> bool:
    if np.median(run.grey[place]) > _WHITE:
        return True
    guesses = (detail_of(relit(run.pixels[side], run.pixels[place])) for side in sides)
    return any(mismatch(run.detail[place], guess) < _MOST_MISMATCH for guess in guesses)
