"""The loops that take the kernel over whole frames, given where the arrays are."""

from typing import Any

import numpy as np
from numba import carray, cfunc, float32, int64, intp, types, uint8
from numba.cpython.unsafe.numbers import trailing_zeros

from vidkit_builtins.subtractors.mog2.cpu import kernel
from vidkit_builtins.subtractors.mog2.cpu.kernel import Group, Step, inlined
from vidkit_builtins.subtractors.mog2.cpu.lanes import (
    Rows,
    filled,
    local_rows,
    prefetch,
    rows_of,
    some,
    store_bytes,
    take_ticket,
    unpack,
)
from vidkit_builtins.subtractors.mog2.cpu.mixtures import WIDTH
from vidkit_builtins.subtractors.mog2.mixtures import RULES

#: Groups that stay in the first-level cache while all the frames of a call pass. One bit each.
TILE = 64
#: Groups that a thread takes at a time.
STRETCH = 16 * TILE


def _taking(addresses: int, numbers: int) -> Any:
    signature = types.void(*[types.voidptr] * addresses, *[intp] * numbers)
    return cfunc(signature, error_model="numpy")


@inlined
def _group(weights: Any, gaussians: Any, at: int, modes: int, channels: int, pixel: Rows) -> Group:
    return Group(
        rows_of(weights) + at * (modes + 1),
        rows_of(gaussians) + at * (channels + 1),
        gaussians.shape[1] * (channels + 1),
        modes,
        channels,
        pixel,
    )


def updater(channels: int, dtype: str, known_modes: int) -> Any:
    """A function that learns from `(N, pixels, C)` frames, for the groups from `first` on.

    Threads share the work by calling it with the same `tickets`. It handles whole groups only.
    The loops over modes are unrolled if their count is known, which is to say not 0.
    """
    pixel_type = np.dtype(dtype)

    def update(
        weights_at: Any, gaussians_at: Any, rules_at: Any, frames_at: Any, steps_at: Any,
        masks_at: Any, tickets_at: Any, modes: int, room: int, first: int, count: int, pixels: int,
    ) -> None:  # fmt: skip
        modes, rules = known_modes if known_modes else modes, carray(rules_at, 1, RULES)[0]
        weights = carray(weights_at, (room, modes + 1, WIDTH), float32)
        gaussians = carray(gaussians_at, (modes, room, channels + 1, WIDTH), float32)
        frames = carray(frames_at, (count, pixels, channels), pixel_type)
        steps, tickets = carray(steps_at, (count, 2), float32), carray(tickets_at, 1, int64)
        masks = carray(masks_at, (count, pixels), uint8)
        pixel, threshold = local_rows(channels), kernel.quiet_threshold(rules)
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
                step = Step(rate, 1 - rate, filled(steps[frame, 1]))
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
                    if not kernel.learn_if_quiet(group, step, threshold, rules):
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
                    foreground = kernel.learn(group, step, rules)
                    if some(foreground):
                        store_bytes(masks, at, kernel.classify(group, foreground, rules))
            tile += TILE

    return _taking(addresses=7, numbers=5)(update)


def blender() -> Any:
    """A function that writes the background to a `(room, C, WIDTH)` image."""

    def blend(
        weights_at: Any, gaussians_at: Any, rules_at: Any, image_at: Any,
        modes: int, room: int, channels: int,
    ) -> None:  # fmt: skip
        weights = carray(weights_at, (room, modes + 1, WIDTH), float32)
        gaussians = carray(gaussians_at, (modes, room, channels + 1, WIDTH), float32)
        image = carray(image_at, (room, channels, WIDTH), float32)
        for index in range(room):
            pixel = rows_of(image) + index * channels
            group = _group(weights, gaussians, index, modes, channels, pixel)
            kernel.blend(group, carray(rules_at, 1, RULES)[0])

    return _taking(addresses=4, numbers=3)(blend)
