"""The subtractor's contract: a still scene is background, and what enters it is not."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from vidkit.host.components import BackgroundSubtractor, Pixels
from vidkit.testing.contracts.common import declared, must_work, require

_HEIGHT, _WIDTH = 45, 67
_STILL_FRAMES, _MOVING_FRAMES = 120, 4
_BOX = 12


def check_subtractor(subtractor: BackgroundSubtractor | str) -> None:
    """Check a subtractor on a noisy still scene that a bright box then crosses."""
    subtractor = declared(BackgroundSubtractor, subtractor)
    scene, frames, truth = _footage()
    with must_work("The subtractor must take uint8 RGB frames."):
        model, other = subtractor.start(), subtractor.start()
        require(model is not other, "start must give a new model each time.")
        given = frames.copy()
        masks = []
        for frame in given:
            masks.append(_checked(model.apply(frame), frame.shape[:2]))
            # Were state shared, this other scene would spoil the masks of the first.
            other.apply(255 - frame)
        require(np.array_equal(given, frames), "apply must not change its frame.")
        _check_quality(np.stack(masks), truth, "apply")

        chunked = subtractor.start()
        parts = [
            _checked(chunked.apply_many(part), part.shape[:3]) for part in np.split(frames, [1, 50])
        ]
        _check_quality(np.concatenate(parts), truth, "apply_many")
        # A model that draws random numbers, as OpenCV's KNN does, differs even from itself.
        again = subtractor.start()
        if np.array_equal(masks, [again.apply(frame) for frame in frames]):
            require(
                np.array_equal(masks, np.concatenate(parts)),
                "apply_many must give the masks of apply on each frame in turn.",
            )

        background = np.asarray(model.background())
        require(
            background.shape == scene.shape and background.dtype == np.uint8,
            f"background must be uint8 {scene.shape}, not {background.dtype} {background.shape}.",
        )
        require(
            np.abs(background - scene).mean() < 10, "background must look like the still scene."
        )
        _checked(model.apply(frames[0], 0.01), frames.shape[1:3])


def _footage() -> tuple[NDArray[np.float64], Pixels, NDArray[np.bool_]]:
    rng = np.random.default_rng(0)
    scene = rng.uniform(40, 110, (_HEIGHT, _WIDTH, 3))
    count = _STILL_FRAMES + _MOVING_FRAMES
    frames = (scene + rng.normal(0, 1, (count, *scene.shape))).round().astype(np.uint8)
    truth = np.zeros(frames.shape[:3], bool)
    for step in range(_MOVING_FRAMES):
        left = 4 + step * (_BOX + 3)
        truth[_STILL_FRAMES + step, 16 : 16 + _BOX, left : left + _BOX] = True
    frames[truth] = (250, 230, 190)
    return scene, frames, truth


def _checked(mask: Any, shape: tuple[int, ...]) -> Pixels:
    found = np.asarray(mask)
    require(
        found.shape == shape and found.dtype == np.uint8,
        f"A mask must be uint8 {shape}, not {found.dtype} {found.shape}.",
    )
    return found


def _check_quality(masks: Pixels, truth: NDArray[np.bool_], method: str) -> None:
    foreground = masks == 255
    false_alarms = foreground[_STILL_FRAMES - 10 : _STILL_FRAMES].mean()
    require(false_alarms < 0.05, f"{method} took {false_alarms:.0%} of a still scene for moving.")
    found = foreground[truth].mean()
    require(found > 0.5, f"{method} marked {found:.0%} of a bright moving box with 255.")
