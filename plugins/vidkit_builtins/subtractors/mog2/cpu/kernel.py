"""MOG2 for a group of neighbouring pixels at once, one in each lane.

The order of the arithmetic is OpenCV's, and the masks are identical only while it stays so.
"""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar, cast

import numpy as np
from numba import njit

from vidkit_builtins.subtractors.mog2.cpu.lanes import Flags, Lanes, Rows, filled, some, where

EPSILON = np.finfo(np.float32).eps
F = TypeVar("F", bound=Callable[..., Any])


def inlined(function: F) -> F:
    options = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, "_nrt": False}
    return cast(F, njit(forceinline=True, **options)(function))


class Group(NamedTuple):
    #: A row for each mode, heaviest first and 0 where unused, and then the count of modes.
    weights: Rows
    #: The first mode's means and then its variance. The next mode's are `stride` rows on.
    gaussians: Rows
    stride: int
    modes: int
    channels: int
    #: The frame's values, a row for each channel.
    pixel: Rows


class Step(NamedTuple):
    rate: Lanes
    #: `1 - rate`.
    keep: Lanes
    #: Each weight loses this much, and a mode that is left with less is dropped.
    least: Lanes


@inlined
def _distance(group: Group, gaussian: Rows, scale: Lanes) -> Lanes:
    """The squared distance from the pixel to a scaled mean. A fourth channel has no say."""
    difference = scale * gaussian[0] - group.pixel[0]
    distance = difference * difference
    for channel in range(1, min(group.channels, 3)):
        difference = scale * gaussian[channel] - group.pixel[channel]
        distance += difference * difference
    return distance


@inlined
def _pull(
    group: Group, gaussian: Rows, matched: Flags, share: Lanes, distance: Lanes, rules: Any
) -> None:
    """Move a Gaussian towards the pixel."""
    for channel in range(group.channels):
        mean = gaussian[channel]
        gaussian[channel] = where(matched, mean - share * (mean - group.pixel[channel]), mean)
    old = gaussian[group.channels]
    variance = old + share * (distance - old)
    variance = where(variance < rules.min_variance, rules.min_variance, variance)
    variance = where(variance > rules.max_variance, rules.max_variance, variance)
    gaussian[group.channels] = where(matched, variance, old)


@inlined
def _exchange(flags: Flags, rows: Rows, first: int, second: int) -> None:
    a, b = rows[first], rows[second]
    rows[first], rows[second] = where(flags, b, a), where(flags, a, b)


@inlined
def _move_up(group: Group, place: Lanes, weight: Lanes) -> None:
    """Move the mode at `place` past every mode that is not heavier than `weight`."""
    for mode in range(group.modes - 1, 0, -1):
        moving = (place == mode) & ~(weight < group.weights[mode - 1])
        if some(moving):
            _exchange(moving, group.weights, mode, mode - 1)
            for value in range(group.channels + 1):
                row = mode * group.stride + value
                _exchange(moving, group.gaussians, row, row - group.stride)
            place = where(moving, mode - 1, place)


@inlined
def _add_mode(group: Group, new: Flags, step: Step, rules: Any) -> None:
    """Give the flagged pixels a mode at their value, in place of the last one if they are full."""
    weights, count = group.weights, group.weights[group.modes]
    weights[group.modes] = count = count + where(new & (count < group.modes), 1, 0)
    place = where(new, count - 1, -1)
    weight, others = where(count == 1, 1, step.rate), where(new, step.keep, 1)
    for mode in range(group.modes):
        here = place == mode
        weights[mode] = where(here, weight, weights[mode] * others)
        if some(here):
            gaussian = group.gaussians + mode * group.stride
            for channel in range(group.channels):
                gaussian[channel] = where(here, group.pixel[channel], gaussian[channel])
            gaussian[group.channels] = where(here, rules.initial_variance, gaussian[group.channels])
    _move_up(group, place, step.rate)


@inlined
def learn(group: Group, step: Step, rules: Any) -> Flags:
    """Update the mixtures with the pixels, and flag those that are foreground."""
    weights, count = group.weights, group.weights[group.modes]
    total = matched_place = matched_weight = filled(0)
    background = matched = total > 0
    for mode in range(group.modes):
        in_use = count > mode
        weight = step.keep * weights[mode] - step.least
        tried = in_use & ~matched
        if some(tried):
            gaussian = group.gaussians + mode * group.stride
            distance, variance = _distance(group, gaussian, 1), gaussian[group.channels]
            near = distance < rules.variance_threshold * variance
            background |= tried & near & (total < rules.background_ratio)
            match = tried & (distance < rules.match_threshold * variance)
            raised = weight + step.rate
            _pull(group, gaussian, match, step.rate / raised, distance, rules)
            weight = where(match, raised, weight)
            matched_place = where(match, mode, matched_place)
            matched_weight = where(match, weight, matched_weight)
            matched |= match
        dropped = in_use & (weight < step.least)
        count -= where(dropped, 1, 0)
        weights[mode] = weight = where(in_use & ~dropped, weight, 0)
        total += weight
    weights[group.modes] = count
    _move_up(group, matched_place, matched_weight)

    scale = where(total > EPSILON, 1 / total, 0)
    for mode in range(group.modes):
        weights[mode] *= scale
    new = ~matched & (step.rate > 0)
    if some(new):
        _add_mode(group, new, step, rules)
    return ~background


@inlined
def quiet_threshold(rules: Any) -> Lanes:
    """The distance within which a pixel both matches its first mode and is background."""
    threshold = filled(min(rules.match_threshold, rules.variance_threshold))
    return where(filled(rules.background_ratio) > 0, threshold, 0)


@inlined
def learn_if_quiet(group: Group, step: Step, threshold: Lanes, rules: Any) -> bool:
    """`learn` for most groups: all is background, matches its first mode and drops no mode.

    For any other group, change nothing and return False.
    """
    weights, gaussian = group.weights, group.gaussians
    distance = _distance(group, gaussian, 1)
    total = first = step.keep * weights[0] - step.least + step.rate
    lasting = filled(1)
    for mode in range(1, group.modes):
        weight = step.keep * weights[mode] - step.least
        total += where(weight > step.least, weight, 0)
        lasting += where(weight > step.least, 1, 0)
    matched = distance < threshold * gaussian[group.channels]
    if some(~(matched & (first > step.least + EPSILON) & (lasting == weights[group.modes]))):
        return False

    scale = 1 / total
    for mode in range(1, group.modes):
        weight = step.keep * weights[mode] - step.least
        weights[mode] = where(weight > step.least, weight, 0) * scale
    weights[0] = first * scale
    _pull(group, gaussian, filled(0) == 0, step.rate / first, distance, rules)
    return True


@inlined
def classify(group: Group, foreground: Flags, rules: Any) -> Lanes:
    """The mask: foreground that is a darker copy of a background mode is shadow."""
    mask, total = where(foreground, 255, 0), filled(0)
    if rules.shadow_value == 255:
        return mask
    searching = foreground
    for mode in range(group.modes):
        searching &= group.weights[group.modes] > mode
        if not some(searching):
            break
        gaussian = group.gaussians + mode * group.stride
        along, length = group.pixel[0] * gaussian[0], gaussian[0] * gaussian[0]
        for channel in range(1, min(group.channels, 3)):
            along += group.pixel[channel] * gaussian[channel]
            length += gaussian[channel] * gaussian[channel]
        searching &= ~(length == 0)
        ratio = along / length
        darker = (along <= length) & (along >= rules.shadow_threshold * length)
        limit = rules.variance_threshold * gaussian[group.channels] * ratio * ratio
        shadow = searching & darker & (_distance(group, gaussian, ratio) < limit)
        mask = where(shadow, rules.shadow_value, mask)
        total += group.weights[mode]
        searching &= ~shadow & ~(total > rules.background_ratio)
    return mask


@inlined
def blend(group: Group, rules: Any) -> None:
    """Set the pixel to the weighted mean of the modes that are background."""
    total = filled(0)
    for channel in range(group.channels):
        group.pixel[channel] = total
    for mode in range(group.modes):
        counted = (group.weights[group.modes] > mode) & ~(total > rules.background_ratio)
        if not some(counted):
            break
        weight, gaussian = group.weights[mode], group.gaussians + mode * group.stride
        for channel in range(group.channels):
            group.pixel[channel] += where(counted, weight * gaussian[channel], 0)
        total += where(counted, weight, 0)
    for channel in range(group.channels):
        group.pixel[channel] *= where(total > EPSILON, 1 / total, 0)
