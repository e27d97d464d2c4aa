"""Comparing rows of pixels with their samples, in loops that the compiler turns into vector code.

Numba widens all arithmetic to 64 bits. The casts back are what lets 32 pixels share an instruction.
"""

from typing import Any, TypeVar, cast

from numba import carray, cfunc, float32, int16, int64, intp, njit, types, uint8

from vidkit_builtins.subtractors.consensus.layout import (
    BLINKS,
    CALM,
    CALM_JUMP,
    CERTAIN,
    CHANCE,
    CHANCE_IN_FRONT,
    FAINT,
    FAINT_THRESHOLD,
    FAMILIAR_JUMP,
    FEATURES,
    FOREGROUND,
    JUMP,
    JUMPS,
    LABEL,
    LEAST,
    LUMA,
    MOST,
    NEEDED,
    PLANES,
    ROW_THROWS,
    SAMPLES,
    SCENE,
    SHADOW,
    THRESHOLD,
    THROWS,
)

F = TypeVar("F")


def _inlined(function: F) -> F:
    options: dict[str, Any] = {"forceinline": True, "error_model": "numpy", "_nrt": False}
    return cast(F, njit(**options)(function))


@_inlined
def _apart(a: Any, b: Any) -> Any:
    return uint8(max(a, b) - min(a, b))


@_inlined
def _sum(a: Any, b: Any) -> Any:
    """At most 255."""
    return uint8(a + min(b, uint8(~a)))


@_inlined
def _copy(source: Any, target: Any) -> None:
    for x in range(len(target)):
        target[x] = source[x]


@_inlined
def _slope(before: Any, after: Any, target: Any) -> None:
    for x in range(len(after)):
        target[x] = uint8(128 + ((int16(after[x]) - int16(before[x])) >> 2))


@_inlined
def _describe(luma: Any, red: Any, blue: Any, y: int, seen: Any) -> None:
    _copy(luma[y], seen[0])
    _copy(red[y], seen[1])
    _copy(blue[y], seen[2])
    seen[3, 0] = seen[3, -1] = 128
    _slope(luma[y], luma[y, 2:], seen[3, 1:])
    _slope(luma[max(y - 1, 0)], luma[min(y + 1, len(luma) - 1)], seen[4])


@_inlined
def _vote(seen: Any, samples: Any, threshold: Any, votes: Any, nearest: Any) -> None:
    for x in range(len(votes)):
        votes[x], nearest[x] = 0, 255
    for slot in range(len(samples)):
        old = samples[slot]
        for x in range(len(votes)):
            colour = _sum(_apart(seen[1, x], old[1, x]), _apart(seen[2, x], old[2, x]))
            texture = _sum(_apart(seen[3, x], old[3, x]), _apart(seen[4, x], old[4, x]))
            distance = _sum(_sum(_apart(seen[0, x], old[0, x]), texture), _sum(colour, colour))
            votes[x] = uint8(votes[x] + uint8(distance <= threshold[x]))
            nearest[x] = min(nearest[x], distance)


@_inlined
def _unexplained(seen: Any, known: Any, feature: int, x: int, light: Any) -> Any:
    scene = float32(known[SCENE + feature, x]) - float32(128)
    return abs(float32(seen[feature, x]) - float32(128) - scene * light)


@_inlined
def _label(seen: Any, known: Any, votes: Any, darkest: Any, mask: Any) -> None:
    outvoted = 0
    for x in range(len(mask)):
        mask[x] = uint8(votes[x] < known[NEEDED, x])
        outvoted = uint8(outvoted | mask[x])
    for x in range(len(mask) if outvoted else 0):
        luma, usual = float32(seen[0, x]), float32(known[SCENE, x])
        light, threshold = luma / (usual + float32(0.5)), float32(known[THRESHOLD, x])
        colour = _unexplained(seen, known, 1, x, light) + _unexplained(seen, known, 2, x, light)
        texture = _unexplained(seen, known, 3, x, light) + _unexplained(seen, known, 4, x, light)
        # A shadow is the scene with its luma, colour and slopes all dimmed by one factor.
        dimmed = (light >= darkest) & (light < float32(1)) & (colour + colour + texture < threshold)
        # The pixels around an object differ in their slopes alone.
        beside = colour + colour + abs(luma - usual) < threshold * float32(0.75)
        label = uint8(FOREGROUND - (FOREGROUND - SHADOW) * dimmed)
        mask[x] = uint8(mask[x] * (label - (label - FAINT) * beside))


@_inlined
def _outside(seen: Any, known: Any, feature: int, x: int) -> Any:
    value = seen[feature, x]
    return _apart(value, min(max(value, known[LEAST + feature, x]), known[MOST + feature, x]))


@_inlined
def _find_familiar(seen: Any, known: Any, familiar: Any) -> None:
    """1 where the scene has such a colour nearby, so that a leaf or a shake may have brought it."""
    for x in range(len(familiar)):
        colour = _sum(_outside(seen, known, 1, x), _outside(seen, known, 2, x))
        distance = _sum(_outside(seen, known, 0, x), _sum(colour, colour))
        familiar[x] = uint8(distance <= known[JUMP, x])


@_inlined
def _count(luma: Any, known: Any, distances: Any, nearest: Any, mask: Any, familiar: Any) -> None:
    for x in range(len(mask)):
        jumped = _apart(luma[x], known[LUMA, x]) > known[JUMP, x]
        both_calm = uint8(mask[x] == 0) & known[LABEL, x]
        weight = max(uint8(CALM_JUMP * both_calm), uint8(FAMILIAR_JUMP * familiar[x]))
        known[JUMPS, x] = uint8(known[JUMPS, x] + uint8(jumped * weight))
        known[LUMA, x] = luma[x]
    for x in range(len(mask)):
        calm = uint8(mask[x] == 0)
        known[CALM, x] = uint8(known[CALM, x] + calm)
        # Turning to foreground counts for turning back as well.
        blinked = uint8(known[LABEL, x] & (calm ^ 1) & familiar[x])
        known[BLINKS, x] = uint8(known[BLINKS, x] + 2 * blinked)
        known[LABEL, x] = calm
    for x in range(len(mask)):
        distances[x] = int16(distances[x] + nearest[x] * (mask[x] == 0))


@_inlined
def _learn(
    seen: Any, sample: Any, known: Any, mask: Any, dice: Any, familiar: Any, taken: Any
) -> None:
    usual, in_front = known[CHANCE], known[CHANCE_IN_FRONT]
    for x in range(len(mask)):
        front = uint8(mask[x] != 0)
        allowed = uint8(familiar[x] | uint8(in_front[x] == CERTAIN))
        chosen = uint8((dice[x] < in_front[x]) & front & allowed)
        taken[x] = uint8(chosen | (dice[x] < usual[x]) & (front ^ 1))
    for feature in range(FEATURES):
        new, old, scene = seen[feature], sample[feature], known[SCENE + feature]
        for x in range(len(mask)):
            old[x] = uint8(old[x] ^ (old[x] ^ new[x]) & -taken[x])
        for x in range(len(mask)):
            # A step towards each new sample keeps the scene at their median.
            reach = uint8(taken[x] | -uint8(in_front[x] == CERTAIN))
            lowest = uint8(max(scene[x], reach) - reach)
            scene[x] = min(max(new[x], lowest), _sum(scene[x], reach))


@_inlined
def _update(
    luma: Any, red: Any, blue: Any, samples: Any, known: Any, distances: Any, dice: Any,
    draws: Any, masks: Any, scratch: Any, darkest: Any, first_row: int, stop_row: int,
) -> None:  # fmt: skip
    """Label and learn some rows of all the frames. A row's samples stay in the cache meanwhile."""
    seen, votes, nearest, familiar = scratch[:FEATURES], scratch[-3], scratch[-2], scratch[-1]
    for y in range(first_row, stop_row):
        here = known[y]
        for frame in range(len(masks)):
            mask, slot, throw = masks[frame, y], draws[frame, 0], draws[frame, 1]
            _describe(luma[frame], red[frame], blue[frame], y, seen)
            _vote(seen, samples[y], here[THRESHOLD], votes, nearest)
            _label(seen, here, votes, darkest, mask)
            _find_familiar(seen, here, familiar)
            _count(seen[0], here, distances[y], nearest, mask, familiar)
            _learn(
                seen,
                samples[y, slot],
                here,
                mask,
                dice[throw + y * 331 % ROW_THROWS :],
                familiar,
                votes,
            )
            for x in range(len(mask)):
                mask[x] = max(mask[x], uint8(FAINT * (nearest[x] > here[FAINT_THRESHOLD, x])))


@cfunc(types.void(*[types.voidptr] * 10, float32, *[intp] * 5))  # type: ignore[untyped-decorator]
def update(
    luma: Any, red: Any, blue: Any, samples: Any, known: Any, distances: Any, dice: Any,
    draws: Any, masks: Any, scratch: Any, darkest: Any,
    count: int, height: int, width: int, first_row: int, stop_row: int,
) -> None:  # fmt: skip
    """`_update`, given where the arrays are."""
    stack = count, height, width
    _update(
        carray(luma, stack, uint8),
        carray(red, stack, uint8),
        carray(blue, stack, uint8),
        carray(samples, (height, SAMPLES, FEATURES, width), uint8),
        carray(known, (height, PLANES, width), uint8),
        carray(distances, (height, width), int16),
        carray(dice, THROWS + ROW_THROWS + width, uint8),
        carray(draws, (count, 2), int64),
        carray(masks, stack, uint8),
        carray(scratch, (FEATURES + 3, width), uint8),
        darkest,
        first_row,
        stop_row,
    )
