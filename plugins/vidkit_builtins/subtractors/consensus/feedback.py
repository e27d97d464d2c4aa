"""Each pixel's threshold and learning rate, which rise where the scene flickers.

Flicker is measured twice. Labels that blink ask for a higher threshold, and stop once they have
it. Luma that keeps jumping shows leaves or water whatever the labels say. Only that lets a pixel
learn its foreground, so someone who stands in a calm place stays there.

Foreground counts as flicker, and is learnt, only in a familiar colour: one that the scene has
nearby. Otherwise heavy traffic would pass for flicker, and water would absorb a boat.
"""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from vidkit_builtins.subtractors.consensus import layout
from vidkit_builtins.subtractors.consensus.settings import Settings
from vidkit_builtins.subtractors.consensus.state import State

REVIEW_FRAMES = 16
#: A new model is shown samples that lie far apart in time, and must be ready after them.
_QUICK_FRAMES = 4 * REVIEW_FRAMES

# Something that passes makes a pixel blink twice and jump a little, which is no flicker.
_FREE_BLINKS, _FREE_JUMPS = 2, 1.5
#: Leaves sway within a square of this share of the frame's length.
_SWAY_SHARE, _BLINK_SIDE = 0.1, 11
_RISE, _QUICK_RISE, _FALL, _NOISE_RATE = 0.05, 0.7, 0.02, 0.1
_CALM_JUMPING = 0.015

_PER_LUMA, _MIDDLE_LUMA, _PER_NOISE = 0.03, 100, 1.5
_PER_BLINKING, _PER_JUMPING, _MOST_ADDED = 500, 30, 50
_LEAST_JUMP = 10
# In a calm place, a passer-by who got into a few samples must not outvote the rest.
_CALM_VOTES, _LEAST_VOTES, _VOTES_PER_JUMPING, _VOTES_PER_BLINKING = 7, 2, 100, 20
_RATE_PER_JUMPING, _RATE_IN_FRONT_PER_JUMPING, _MOST_FLICKER_RATE = 0.3, 2, 0.25


def review(state: State, settings: Settings, step: int) -> None:
    """Fold the kernel's counts into the running means, and set the thresholds from those.

    Each frame since the last review counts as `step` towards `still_frames`.
    """
    known, seen = state.known, int(state.frames_seen)
    calm = known[:, layout.CALM]
    rate = max(REVIEW_FRAMES / seen, _NOISE_RATE) / REVIEW_FRAMES
    state.noise += (state.distances - state.noise * calm) * rate

    side = _sway_side(state)
    jumps = _nearby(known[:, layout.JUMPS], _FREE_JUMPS * layout.CALM_JUMP, side) / layout.CALM_JUMP
    _follow(state.jumping, jumps, _QUICK_RISE if seen <= _QUICK_FRAMES else _RISE)
    _follow(state.blinking, _nearby(known[:, layout.BLINKS], _FREE_BLINKS, _BLINK_SIDE), _RISE)

    state.age += (REVIEW_FRAMES - 4 * calm.astype(np.int16)) * step
    state.absorbing = state.age >= settings.still_frames
    state.age *= (state.age > 0) & ~state.absorbing
    clear_counts(state)
    set_thresholds(state, settings)


def clear_counts(state: State) -> None:
    state.known[:, layout.JUMPS : layout.CALM + 1] = state.distances[:] = 0


def set_thresholds(state: State, settings: Settings) -> None:
    known, jumping = state.known, _jumping(state, settings)
    blinking = state.blinking * settings.flicker_tolerance

    threshold = (_PER_BLINKING * blinking + _PER_JUMPING * jumping).clip(max=_MOST_ADDED)
    threshold += _PER_NOISE * cv2.blur(state.noise, (3, 3))
    threshold += known[:, layout.SCENE] * np.float32(_PER_LUMA) - _PER_LUMA * _MIDDLE_LUMA
    known[:, layout.THRESHOLD] = (threshold + settings.tolerance).clip(0, 254)
    known[:, layout.FAINT_THRESHOLD] = (threshold + settings.tolerance / 2).clip(4, 254)
    usual_noise = float(np.median(state.noise[::8, ::8]))
    known[:, layout.JUMP] = min(254, _LEAST_JUMP + _PER_NOISE * usual_noise)
    fewer = _VOTES_PER_JUMPING * jumping + _VOTES_PER_BLINKING * blinking
    known[:, layout.NEEDED] = (_CALM_VOTES + 0.9 - fewer).clip(_LEAST_VOTES)
    sway = np.ones([_sway_side(state)] * 2, np.uint8)
    for feature in range(3):
        known[:, layout.LEAST + feature] = cv2.erode(known[:, layout.SCENE + feature], sway)
        known[:, layout.MOST + feature] = cv2.dilate(known[:, layout.SCENE + feature], sway)


def set_chances(state: State, settings: Settings, rate: float) -> None:
    """`rate` is how often a calm pixel learns."""
    known, jumping = state.known, _jumping(state, settings)
    if not rate:
        known[:, layout.CHANCE] = known[:, layout.CHANCE_IN_FRONT] = 0
        return
    usual = rate + (_RATE_PER_JUMPING * jumping).clip(max=_MOST_FLICKER_RATE)
    in_front = (_RATE_IN_FRONT_PER_JUMPING * jumping).clip(max=_MOST_FLICKER_RATE)
    known[:, layout.CHANCE] = (usual * layout.CERTAIN).clip(1, layout.CERTAIN)
    known[:, layout.CHANCE_IN_FRONT] = in_front * layout.CERTAIN
    learn_all(state, state.absorbing)


def learn_all(state: State, where: NDArray[np.bool_] | bool) -> None:
    for plane in (layout.CHANCE, layout.CHANCE_IN_FRONT):
        state.known[:, plane] |= where * np.uint8(layout.CERTAIN)


def _sway_side(state: State) -> int:
    return max(3, int(max(state.noise.shape) * _SWAY_SHARE)) | 1


def _jumping(state: State, settings: Settings) -> NDArray[Any]:
    return np.asarray((state.jumping - _CALM_JUMPING).clip(0) * settings.flicker_tolerance)


def _nearby(counts: NDArray[np.uint8], free: float, side: int) -> NDArray[Any]:
    """The counts beyond `free`, per frame, averaged over a square."""
    beyond = cv2.subtract(counts, np.full_like(counts, free))
    nearby: NDArray[Any] = cv2.boxFilter(beyond, cv2.CV_32F, (side, side)) / REVIEW_FRAMES
    return nearby


def _follow(mean: NDArray[np.float32], latest: NDArray[Any], rise: float) -> None:
    change = latest - mean
    mean += np.maximum(change * rise, change * _FALL)
    # Numbers that decay for hours would become denormal, and slow.
    mean *= mean > 1e-9
