"""A Numba kernel that downscales a frame's planes by an even factor of up to 16.

It has a module of its own so that Numba is imported only to compile it: see `machine_code`.
"""

from typing import Any

from numba import carray, cfunc, float32, int32, intp, njit, types, uint8, uint16
from numba.extending import intrinsic


@njit(forceinline=True, error_model="numpy")  # type: ignore[untyped-decorator]
def _across(sums: Any, pairs: int, row: Any) -> None:
    """Add up `sums` in runs of `pairs`, and write each run's mean to `row`."""
    share = float32(0.25 / (pairs * pairs))
    for x in range(len(sums) // pairs):
        total = uint16(0)
        for pair in range(pairs):
            total = uint16(total + sums[pairs * x + pair])
        row[x] = uint8(int32(float32(total) * share + float32(0.5)))


@njit  # type: ignore[untyped-decorator]
def _plane(source: Any, target: Any, sums: Any, factor: int) -> None:
    """Write the mean of each square of `source`, a uint16 view of pixel pairs, to `target`."""
    for y in range(len(target)):
        for x in range(len(sums)):
            sums[x] = 0
        for line in range(factor * y, factor * (y + 1), 2):
            upper, lower = source[line], source[line + 1]
            for x in range(len(sums)):
                left = uint16((upper[x] & 255) + (lower[x] & 255))
                sums[x] = uint16(sums[x] + left + (upper[x] >> 8) + (lower[x] >> 8))
        # Known counts are vectorised. These take 720p and 1080p to 320 pixels.
        if factor == 4:
            _across(sums, 2, target[y])
        elif factor == 6:
            _across(sums, 3, target[y])
        else:
            _across(sums, factor // 2, target[y])


@intrinsic  # type: ignore[untyped-decorator]
def _at(_: Any, address: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.inttoptr(arguments[0], context.get_value_type(types.voidptr))

    return types.voidptr(address), generate


@cfunc(types.void(types.voidptr, types.voidptr, intp))  # type: ignore[untyped-decorator]
def average(table: Any, scratch: Any, factor: int) -> None:
    """`table` has the address, stride, width and height of three planes, then of their targets."""
    planes = carray(table, (6, 4), intp)
    for place in range(3):
        source, target = planes[place], planes[3 + place]
        _plane(
            carray(_at(source[0]), (source[3], source[1] // 2), uint16),
            carray(_at(target[0]), (target[3], target[1]), uint8),
            carray(scratch, source[2] // 2, uint16),
            factor,
        )
