# mypy: ignore-errors
"""MOG2 for a group of neighbouring pixels at once, one in each lane."""

import numpy as np
from numba import njit

from vidkit_builtins.subtractors.mog2.lanes import filled, some, where

EPSILON = np.finfo(np.float32).eps

inlined = njit(forceinline=True, no_cpython_wrapper=True, no_cfunc_wrapper=True, _nrt=False)


@inlined
def squared_distance(gaussian, scale, pixel, channels):
    difference = scale * gaussian[0] - pixel[0]
    distance = difference * difference
    for channel in range(1, min(channels, 3)):
        difference = scale * gaussian[channel] - pixel[channel]
        distance += difference * difference
    return distance


@inlined
def pull(gaussian, matched, share, distance, pixel, channels, rules):
    for channel in range(channels):
        mean = gaussian[channel]
        gaussian[channel] = where(matched, mean - share * (mean - pixel[channel]), mean)
    old = gaussian[channels]
    variance = old + share * (distance - old)
    variance = where(variance < rules.min_variance, rules.min_variance, variance)
    variance = where(variance > rules.max_variance, rules.max_variance, variance)
    gaussian[channels] = where(matched, variance, old)


@inlined
def exchange(flags, first, second):
    a, b = first[0], second[0]
    first[0], second[0] = where(flags, b, a), where(flags, a, b)


@inlined
def move_up(weights, gaussians, stride, modes, channels, place, weight):
    for step in range(1, modes):
        mode = modes - step
        moving = (place == mode) & ~(weight < weights[mode - 1])
        if some(moving):
            exchange(moving, weights + mode, weights + (mode - 1))
            for row in range(channels + 1):
                lower = gaussians + (mode * stride + row)
                exchange(moving, lower, lower + -stride)
            place = where(moving, mode - 1, place)


@inlined
def normalise(weights, modes, total):
    scale = where(total > EPSILON, 1 / total, 0)
    for mode in range(modes):
        weights[mode] *= scale


@inlined
def learn(weights, gaussians, stride, modes, channels, pixel, rate, least, rules):
    count = weights[modes]
    keep = 1 - rate
    distance = squared_distance(gaussians, 1, pixel, channels)
    variance = gaussians[channels]
    matched = (count > 0) & (distance < rules.match_threshold * variance)
    total = filled(0)
    if not some(~matched):
        background = (total < rules.background_ratio) & (
            distance < rules.variance_threshold * variance
        )
        for mode in range(modes):
            weight = keep * weights[mode] - least
            live = count > mode
            if mode == 0:
                weight += rate
                pull(gaussians, total == 0, rate / weight, distance, pixel, channels, rules)
            weak = live & (weight < least)
            count -= where(weak, 1, 0)
            weights[mode] = weight = where(live & ~weak, weight, 0)
            total += weight
        normalise(weights, modes, total)
        weights[modes] = count
        return background

    background = matched = total > 0
    place = key = total
    for mode in range(modes):
        live = count > mode
        weight = keep * weights[mode] - least
        tried = live & ~matched
        if some(tried):
            gaussian = gaussians + mode * stride
            distance = squared_distance(gaussian, 1, pixel, channels)
            variance = gaussian[channels]
            background |= (
                tried
                & (total < rules.background_ratio)
                & (distance < rules.variance_threshold * variance)
            )
            hit = tried & (distance < rules.match_threshold * variance)
            weight += where(hit, rate, 0)
            pull(gaussian, hit, rate / weight, distance, pixel, channels, rules)
            place, key = where(hit, mode, place), where(hit, weight, key)
            matched |= hit
        weak = live & (weight < least)
        count -= where(weak, 1, 0)
        weights[mode] = weight = where(live & ~weak, weight, 0)
        total += weight
    move_up(weights, gaussians, stride, modes, channels, place, key)
    normalise(weights, modes, total)
    new = ~matched & (rate > 0)
    if some(new):
        count += where(new & (count < modes), 1, 0)
        place = where(new, count - 1, -1)
        first = where(count == 1, 1, rate)
        scale = where(new, keep, 1)
        for mode in range(modes):
            here = place == mode
            weights[mode] = where(here, first, weights[mode] * scale)
            if some(here):
                gaussian = gaussians + mode * stride
                for channel in range(channels):
                    gaussian[channel] = where(here, pixel[channel], gaussian[channel])
                gaussian[channels] = where(here, rules.initial_variance, gaussian[channels])
        move_up(weights, gaussians, stride, modes, channels, place, rate)
    weights[modes] = count
    return background


@inlined
def classify(weights, gaussians, stride, modes, channels, pixel, foreground, rules):
    mask = where(foreground, 255, 0)
    if rules.shadow_value == 255:
        return mask
    total = filled(0)
    searching = foreground
    for mode in range(modes):
        searching &= weights[modes] > mode
        if not some(searching):
            break
        gaussian = gaussians + mode * stride
        along, length = pixel[0] * gaussian[0], gaussian[0] * gaussian[0]
        for channel in range(1, min(channels, 3)):
            along += pixel[channel] * gaussian[channel]
            length += gaussian[channel] * gaussian[channel]
        searching &= ~(length == 0)
        ratio = along / length
        distance = squared_distance(gaussian, ratio, pixel, channels)
        shadow = (
            searching
            & (along <= length)
            & (along >= rules.shadow_threshold * length)
            & (distance < rules.variance_threshold * gaussian[channels] * ratio * ratio)
        )
        mask = where(shadow, rules.shadow_value, mask)
        total += weights[mode]
        searching &= ~shadow & ~(total > rules.background_ratio)
    return mask
