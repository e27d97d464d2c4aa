"""MOG2's CPU kernel, in Numba. It updates a group of neighbouring pixels, one in each SIMD lane.

The order of the arithmetic is OpenCV's, and the masks are identical only while it stays so.
"""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar, cast

import numpy as np
from numba import carray, cfunc, float32, int64, intp, njit, types, uint8
from numba.cpython.unsafe.numbers import trailing_zeros

from vidkit_builtins.subtractors.mog2.cpu import WIDTH
from vidkit_builtins.subtractors.mog2.mixtures import PARAMS
from vidkit_builtins.subtractors.mog2.simd import (
    Flags,
    Lanes,
    Rows,
    filled,
    local_rows,
    prefetch,
    rows_of,
    some,
    store_bytes,
    take_ticket,
    unpack,
    where,
)

EPSILON = np.finfo(np.float32).eps
F = TypeVar("F", bound=Callable[..., Any])

#: Groups that stay in the first-level cache while all the frames of a call pass. One bit each.
TILE = 64
#: Groups that a thread takes at a time.
STRETCH = 16 * TILE


def inlined(function: F) -> F:
    options = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, "_nrt": False}
    return cast(F, njit(forceinline=True, **options)(function))


class PixelGroup(NamedTuple):
    #: A row for each mode, heaviest first and 0 where unused, and then the count of modes.
    weights: Rows
    #: The first mode's means and then its variance. The next mode's are `stride` rows on.
    gaussians: Rows
    stride: int
    modes: int
    channels: int
    #: The frame's values, a row for each channel.
    pixel: Rows


class LearningStep(NamedTuple):
    rate: Lanes
    #: `1 - rate`.
    keep: Lanes
    #: Each weight loses this much, and a mode that is left with less is dropped.
    least: Lanes


@inlined
def _distance(group: PixelGroup, gaussian: Rows, scale: Lanes) -> Lanes:
    """Return the squared distance from the pixel to a scaled mean, ignoring a fourth channel."""
    difference = scale * gaussian[0] - group.pixel[0]
    distance = difference * difference
    for channel in range(1, min(group.channels, 3)):
        difference = scale * gaussian[channel] - group.pixel[channel]
        distance += difference * difference
    return distance


@inlined
def _pull(
    group: PixelGroup, gaussian: Rows, matched: Flags, share: Lanes, distance: Lanes, params: Any
) -> None:
    """Move a Gaussian towards the pixel."""
    for channel in range(group.channels):
        mean = gaussian[channel]
        gaussian[channel] = where(matched, mean - share * (mean - group.pixel[channel]), mean)
    old = gaussian[group.channels]
    variance = old + share * (distance - old)
    variance = where(variance < params.min_variance, params.min_variance, variance)
    variance = where(variance > params.max_variance, params.max_variance, variance)
    gaussian[group.channels] = where(matched, variance, old)


@inlined
def _exchange(flags: Flags, rows: Rows, first: int, second: int) -> None:
    a, b = rows[first], rows[second]
    rows[first], rows[second] = where(flags, b, a), where(flags, a, b)


@inlined
def _move_up(group: PixelGroup, place: Lanes, weight: Lanes) -> None:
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
def _add_mode(group: PixelGroup, new: Flags, step: LearningStep, params: Any) -> None:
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
            gaussian[group.channels] = where(
                here, params.initial_variance, gaussian[group.channels]
            )
    _move_up(group, place, step.rate)


@inlined
def learn(group: PixelGroup, step: LearningStep, params: Any) -> Flags:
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
            near = distance < params.variance_threshold * variance
            background |= tried & near & (total < params.background_ratio)
            match = tried & (distance < params.match_threshold * variance)
            raised = weight + step.rate
            _pull(group, gaussian, match, step.rate / raised, distance, params)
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
        _add_mode(group, new, step, params)
    return ~background


@inlined
def quiet_threshold(params: Any) -> Lanes:
    """Return the distance within which a pixel both matches its first mode and is background."""
    threshold = filled(min(params.match_threshold, params.variance_threshold))
    return where(filled(params.background_ratio) > 0, threshold, 0)


@inlined
def learn_if_quiet(group: PixelGroup, step: LearningStep, threshold: Lanes, params: Any) -> bool:
    """Do a fast `learn` for a *quiet* group. For any other, change nothing and return False.

    In a quiet group, every pixel is background, matches its first mode and drops no mode.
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
    _pull(group, gaussian, filled(0) == 0, step.rate / first, distance, params)
    return True


@inlined
def classify(group: PixelGroup, foreground: Flags, params: Any) -> Lanes:
    """Return the mask, in which a darker copy of a background mode is shadow."""
    mask, total = where(foreground, 255, 0), filled(0)
    if params.shadow_value == 255:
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
        darker = (along <= length) & (along >= params.shadow_threshold * length)
        limit = params.variance_threshold * gaussian[group.channels] * ratio * ratio
        shadow = searching & darker & (_distance(group, gaussian, ratio) < limit)
        mask = where(shadow, params.shadow_value, mask)
        total += group.weights[mode]
        searching &= ~shadow & ~(total > params.background_ratio)
    return mask


@inlined
def _blend(group: PixelGroup, params: Any) -> None:
    """Set the pixel to the weighted mean of the modes that are background."""
    total = filled(0)
    for channel in range(group.channels):
        group.pixel[channel] = total
    for mode in range(group.modes):
        counted = (group.weights[group.modes] > mode) & ~(total > params.background_ratio)
        if not some(counted):
            break
        weight, gaussian = group.weights[mode], group.gaussians + mode * group.stride
        for channel in range(group.channels):
            group.pixel[channel] += where(counted, weight * gaussian[channel], 0)
        total += where(counted, weight, 0)
    for channel in range(group.channels):
        group.pixel[channel] *= where(total > EPSILON, 1 / total, 0)


# The loops over whole frames, which `cpu` calls with the arrays' addresses
# -------------------------------------------------------------------------


def _cfunc_taking(addresses: int, numbers: int) -> Any:
    signature = types.void(*[types.voidptr] * addresses, *[intp] * numbers)
    return cfunc(signature, error_model="numpy")


@inlined
def _group(
    weights: Any, gaussians: Any, at: int, modes: int, channels: int, pixel: Rows
) -> PixelGroup:
    return PixelGroup(
        rows_of(weights) + at * (modes + 1),
        rows_of(gaussians) + at * (channels + 1),
        gaussians.shape[1] * (channels + 1),
        modes,
        channels,
        pixel,
    )


def updater(channels: int, dtype: str, known_modes: int) -> Any:
    """Return a `cfunc` that learns from `(N, pixels, C)` frames, for the groups from `first` on.

    Threads share the work by calling it with the same `tickets`. It handles whole groups only. If
    `known_modes` is not 0, the loops over modes are unrolled.
    """
    pixel_type = np.dtype(dtype)

    def update(
        weights_at: Any, gaussians_at: Any, params_at: Any, frames_at: Any, steps_at: Any,
        masks_at: Any, tickets_at: Any, modes: int, room: int, first: int, count: int, pixels: int,
    ) -> None:  # fmt: skip
        modes, params = known_modes if known_modes else modes, carray(params_at, 1, PARAMS)[0]
        weights = carray(weights_at, (room, modes + 1, WIDTH), float32)
        gaussians = carray(gaussians_at, (modes, room, channels + 1, WIDTH), float32)
        frames = carray(frames_at, (count, pixels, channels), pixel_type)
        steps, tickets = carray(steps_at, (count, 2), float32), carray(tickets_at, 1, int64)
        masks = carray(masks_at, (count, pixels), uint8)
        pixel, threshold = local_rows(channels), quiet_threshold(params)
        groups = pixels // WIDTH
        tile = end = 0
        while True:
            if tile >= end:
                tile = take_ticket(tickets) * STRETCH
                end = min(tile + STRETCH, groups)
                if tile >= end:
                    return
            for frame in range(count):
                rate = filled(steps[frame, 0])
                step = LearningStep(rate, 1 - rate, filled(steps[frame, 1]))
                start = frame * pixels + tile * WIDTH
                ahead = pixels if frame + 1 < count else TILE * WIDTH - frame * pixels

                # Quiet groups first, in a loop small enough to live in registers.
                busy = 0
                for place in range(min(TILE, end - tile)):
                    at, index = start + place * WIDTH, first + tile + place
                    group = _group(weights, gaussians, index, modes, channels, pixel)
                    prefetch(frames, (at + ahead) * channels)
                    prefetch(masks, at + ahead)
                    unpack(frames, at * channels, channels, pixel)
                    store_bytes(masks, at, 0)
                    if not learn_if_quiet(group, step, threshold, params):
                        busy |= 1 << place
                        second_mode = index * (channels + 1) + group.stride
                        prefetch(gaussians, second_mode * WIDTH)
                        prefetch(gaussians, (second_mode + 2) * WIDTH)

                while busy:
                    place = trailing_zeros(busy)
                    busy ^= 1 << place
                    at, index = start + place * WIDTH, first + tile + place
                    group = _group(weights, gaussians, index, modes, channels, pixel)
                    unpack(frames, at * channels, channels, pixel)
                    foreground = learn(group, step, params)
                    if some(foreground):
                        store_bytes(masks, at, classify(group, foreground, params))
            tile += TILE

    return _cfunc_taking(addresses=7, numbers=5)(update)


def blender() -> Any:
    """Return a `cfunc` that writes the background to a `(room, C, WIDTH)` image."""

    def blend(
        weights_at: Any, gaussians_at: Any, params_at: Any, image_at: Any,
        modes: int, room: int, channels: int,
    ) -> None:  # fmt: skip
        weights = carray(weights_at, (room, modes + 1, WIDTH), float32)
        gaussians = carray(gaussians_at, (modes, room, channels + 1, WIDTH), float32)
        image = carray(image_at, (room, channels, WIDTH), float32)
        for index in range(room):
            pixel = rows_of(image) + index * channels
            group = _group(weights, gaussians, index, modes, channels, pixel)
            _blend(group, carray(params_at, 1, PARAMS)[0])

    return _cfunc_taking(addresses=4, numbers=3)(blend)
