# mypy: ignore-errors
"""The loops that take the kernel over frames, and their compilation."""

from functools import cache
from hashlib import sha256
from pathlib import Path

import numpy as np
from numba import from_dtype, njit, types

from vidkit_builtins.subtractors.mog2.kernel import classify, learn
from vidkit_builtins.subtractors.mog2.lanes import (
    WIDTH,
    filled,
    local_rows,
    prefetch,
    rows_of,
    some,
    store_bytes,
    take_ticket,
    unpack,
)
from vidkit_builtins.subtractors.mog2.rules import Rules

TILE = 32
STRETCH = 1024
_SOURCES = sha256(
    b"".join(Path(__file__).with_name(f"{n}.py").read_bytes() for n in ("kernel", "lanes", "rules"))
).hexdigest()


@cache
def updater(channels, dtype, fixed_modes):
    sources = _SOURCES

    def update(all_weights, all_gaussians, offset, frames, steps, rules, masks, tickets):
        _ = sources
        modes = fixed_modes or all_gaussians.shape[0]
        stride = all_gaussians.shape[1] * (channels + 1)
        pixels = masks.shape[1]
        groups = pixels // WIDTH
        pixel = local_rows(channels)
        while True:
            start = take_ticket(tickets) * STRETCH
            if start >= groups:
                return
            for tile in range(start, min(start + STRETCH, groups), TILE):
                for frame in range(len(frames)):
                    rate, least = filled(steps[frame, 0]), filled(steps[frame, 1])
                    for group in range(tile, min(tile + TILE, groups)):
                        weights = rows_of(all_weights) + (offset + group) * (modes + 1)
                        gaussians = rows_of(all_gaussians) + (offset + group) * (channels + 1)
                        at = frame * pixels + group * WIDTH
                        prefetch(frames, (at + TILE * WIDTH) * channels)
                        prefetch(masks, at + TILE * WIDTH)
                        unpack(frames, at * channels, channels, pixel)
                        foreground = ~learn(
                            weights, gaussians, stride, modes, channels, pixel, rate, least, rules
                        )
                        if some(foreground):
                            store_bytes(
                                masks,
                                at,
                                classify(
                                    weights,
                                    gaussians,
                                    stride,
                                    modes,
                                    channels,
                                    pixel,
                                    foreground,
                                    rules,
                                ),
                            )
                        else:
                            store_bytes(masks, at, filled(0))

    signature = types.none(
        types.float32[:, :, ::1],
        types.float32[:, :, :, ::1],
        types.intp,
        types.Array(from_dtype(dtype), 3, "C", readonly=True),
        types.float32[:, ::1],
        types.NamedUniTuple(types.float32, len(Rules._fields), Rules),
        types.uint8[:, ::1],
        types.int64[::1],
    )
    return njit(
        signature, cache=True, nogil=True, _nrt=False, error_model="numpy", no_cfunc_wrapper=True
    )(update)
