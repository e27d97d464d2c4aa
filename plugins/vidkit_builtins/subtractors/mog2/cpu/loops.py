"""The loops that take the kernel over whole frames, compiled on first use and cached on disk."""

from functools import cache
from hashlib import sha256
from importlib.resources import files
from typing import Any

import numpy as np
from numba import from_dtype, types
from numba.cpython.unsafe.numbers import trailing_zeros

from vidkit_builtins.subtractors.compiling import compiled
from vidkit_builtins.subtractors.mog2.cpu import kernel
from vidkit_builtins.subtractors.mog2.cpu.kernel import Group, Step, inlined
from vidkit_builtins.subtractors.mog2.cpu.lanes import (
    WIDTH,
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
from vidkit_builtins.subtractors.mog2.mixtures import RULES

#: Groups that stay in the first-level cache while all the frames of a call pass. One bit each.
TILE = 64
#: Groups that a thread takes at a time.
STRETCH = 16 * TILE
#: The loops over modes are unrolled for the default count; other counts share one more kernel.
USUAL_MODES = 5

_WEIGHTS, _GAUSSIANS = types.float32[:, :, ::1], types.float32[:, :, :, ::1]
_RULES = from_dtype(RULES)[::1]
# Numba notices changes to this file only, but also keys its cache on a closure's values.
_INLINED_SOURCES = sha256(
    b"".join((files(__package__) / name).read_bytes() for name in ("kernel.py", "lanes.py"))
).hexdigest()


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


@cache
def updater(channels: int, dtype: np.dtype[Any], usual_modes: bool) -> Any:
    """A function that learns from `(N, pixels, C)` frames, for the groups from `first` on.

    Threads share the work by calling it with the same `tickets`. It handles whole groups only.
    """
    sources = _INLINED_SOURCES

    def update(
        weights: Any,
        gaussians: Any,
        first: int,
        frames: Any,
        steps: Any,
        all_rules: Any,
        masks: Any,
        tickets: Any,
    ) -> None:
        _ = sources
        modes, rules = USUAL_MODES if usual_modes else len(gaussians), all_rules[0]
        pixel, threshold = local_rows(channels), kernel.quiet_threshold(rules)
        count, pixels = masks.shape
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

    frames = types.Array(from_dtype(dtype), 3, "C", readonly=True)
    steps, masks, tickets = types.float32[:, ::1], types.uint8[:, ::1], types.int64[::1]
    return compiled(update, _WEIGHTS, _GAUSSIANS, types.intp, frames, steps, _RULES, masks, tickets)


@cache
def blender() -> Any:
    """A function that writes the background to a `(groups, C, WIDTH)` image."""
    sources = _INLINED_SOURCES

    def blend(weights: Any, gaussians: Any, rules: Any, image: Any) -> None:
        _ = sources
        groups, channels, _width = image.shape
        for index in range(groups):
            pixel = rows_of(image) + index * channels
            group = _group(weights, gaussians, index, len(gaussians), channels, pixel)
            kernel.blend(group, rules[0])

    return compiled(blend, _WEIGHTS, _GAUSSIANS, _RULES, types.float32[:, :, ::1])
