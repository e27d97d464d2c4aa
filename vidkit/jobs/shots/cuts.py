"""Finding hard cuts: one step between frames that stands out from the steps around it."""

from collections.abc import Iterator

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from vidkit.jobs.shots.matching import NOISE, Floats, detail_of, relit
from vidkit.jobs.shots.thumbnails import Thumbnails
from vidkit.jobs.shots.transition import Candidate

# A mismatch must pass a floor and a share of its neighbours' mismatch. So must a jump.
_MISMATCH_FLOOR, _MISMATCH_SHARE = 0.26, 0.8
_JUMP_FLOOR, _JUMP_SHARE = 0.12, 2.0
# Steps on each side that show how much a shot moves. Animation holds a picture for several.
_REACH = 8
# Between two flat frames, in levels of 255.
_FLAT_CONTRAST, _FLAT_STEP = 4, 20


def find_cuts(run: Thumbnails, least: float) -> Iterator[Candidate]:
    """Cuts with at least that evidence. Step `i` leads from frame `i` to the next."""
    steps, evidence = run.steps, _flat_changes(run)
    # Matching is slow, so it is kept for large steps that stand out, if only a little.
    medians = np.median(sliding_window_view(np.pad(steps, 2), 5), axis=1)
    for step in np.flatnonzero(steps > (1.3 * medians).clip(0.5, 0.8)).tolist():
        evidence[step] = max(evidence[step], _new_picture(run, step, min(least, 1)))
    # What was cut out of one scene shows only as a sudden change within it.
    moves = np.where(evidence < 1, steps, 0)
    around = sliding_window_view(np.pad(moves, _REACH), 2 * _REACH + 1)
    usual = np.delete(around, _REACH, axis=1).max(axis=1)
    # A few frames are too few to tell a jump from motion.
    stands_out = (moves > least * (_JUMP_FLOOR + _JUMP_SHARE * usual)) & (len(steps) > _REACH)
    for step in np.flatnonzero(stands_out).tolist():
        evidence[step] = max(evidence[step], _jump(run, step, usual[step]))
    for step in np.flatnonzero(evidence >= least).tolist():
        yield Candidate("cut", step, step + 1, step + 1, float(evidence[step]))


def _flat_changes(run: Thumbnails) -> Floats:
    """Plain colours have no detail to compare."""
    is_flat = run.contrast < _FLAT_CONTRAST
    changes = np.zeros(len(run) - 1, np.float32)
    for step in np.flatnonzero(is_flat[:-1] & is_flat[1:]).tolist():
        changes[step] = max(cv2.mean(cv2.absdiff(run.pixels[step], run.pixels[step + 1])))
    padded = np.pad(changes, 1)
    return np.asarray(changes / (_FLAT_STEP + 2 * np.minimum(padded[:-2], padded[2:])))


def _new_picture(run: Thumbnails, step: int, least: float) -> float:
    def at(step: int) -> float:
        return run.mismatch(step, step + 1) if 0 <= step < len(run) - 1 else 0

    if at(step) < least * _MISMATCH_FLOOR:
        return 0
    # With calm on both sides, two large steps are the ends of a one-frame shot.
    usual = max(at(step - 1), at(step + 1))
    if usual > _MISMATCH_FLOOR:
        start = step - (at(step - 1) == usual)
        usual = min(usual, 4 * max(at(start - 1), at(start + 2)))
    return at(step) / (
        _MISMATCH_FLOOR + _MISMATCH_SHARE * usual + 0.03 * min(_gap(run, step) - 1, 6)
    )


def _jump(run: Thumbnails, step: int, usual: float) -> float:
    darker, lighter = sorted((step, step + 1), key=run.brightness.__getitem__)
    change = run.detail[lighter] - detail_of(relit(run.pixels[darker], run.pixels[lighter]))
    # A caption or a clock changes only a few rows.
    power = np.quantile((change**2).mean(axis=(1, 2)), 0.6)
    size = min(run.steps[step], np.sqrt(power / (2 * (run.energy[lighter] + 4 * NOISE**2))))
    return float(size / (_JUMP_FLOOR + _JUMP_SHARE * usual * _gap(run, step)))


def _gap(run: Thumbnails, step: int) -> float:
    """How many usual steps this one spans, where frames were lost or dropped."""
    gaps = np.diff(run.numbers[max(0, step - _REACH) : step + _REACH + 2])
    return max(1, float((run.numbers[step + 1] - run.numbers[step]) / np.median(gaps)))
