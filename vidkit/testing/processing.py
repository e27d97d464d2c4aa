"""The contracts of samplers, transforms, models and background subtractors."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.random import default_rng
from numpy.typing import NDArray

from vidkit.demo.numbered import paint_number
from vidkit.errors import TooShortError
from vidkit.host.components import BackgroundSubtractor, Pixels, Sampler, Transform
from vidkit.host.info import VideoInfo
from vidkit.host.models import Model, RunningModel
from vidkit.testing.checks import declared, must_work, require

_SEEDS = range(4)
_FRAME_SIZES = ((240, 320), (321, 181), (24, 32))

_HEIGHT, _WIDTH = 45, 67
_STILL_FRAMES, _MOVING_FRAMES = 120, 4
_BOX = 12


def check_sampler(sampler: Sampler | str) -> None:
    """Check a sampler on short, long and variable-rate videos, with and without keyframes."""
    sampler = declared(Sampler, sampler)
    sampled = False
    for info in _videos():
        with must_work(f"On {info.name}, a sampler must give indices or raise TooShortError."):
            try:
                for seed in _SEEDS:
                    _check_indices(sampler, info, seed)
            except TooShortError:
                continue
        sampled = True
    require(sampled, "The sampler found every video too short, even one of an hour.")


def _videos() -> Iterator[VideoInfo]:
    for count, fps in ((1, 30), (2, 1), (7, 25), (64, 2), (300, 29.97), (108_000, 30)):
        for keyframes in (None, np.arange(0, count, 48)):
            yield VideoInfo.at_constant_rate(
                name=f"{count} frames at {fps} fps" + (" with no keyframes" * (keyframes is None)),
                frame_count=count,
                fps=fps,
                height=240,
                width=320,
                keyframes=keyframes,
            )
    steps = default_rng(0).choice([0.0, 0.02, 0.04, 0.5], 600)
    yield VideoInfo(
        name="600 frames at a variable rate",
        frame_count=600,
        height=240,
        width=320,
        fps=600 / (steps.sum() + 0.04),
        seconds=np.concatenate([[0], np.cumsum(steps[1:])]),
    )


def _check_indices(sampler: Sampler, info: VideoInfo, seed: int) -> None:
    indices = np.asarray(sampler.indices(info, default_rng(seed)))
    require(
        indices.ndim == 2 and indices.size and indices.dtype.kind in "iu",
        f"On {info.name}, indices must be integers (clips, T), "
        f"not {indices.dtype} {indices.shape}.",
    )
    require(
        indices.min() >= 0 and indices.max() < info.frame_count,
        f"On {info.name}, indices run from {indices.min()} to {indices.max()}, outside the video.",
    )
    require(
        np.array_equal(indices, sampler.indices(info, default_rng(seed))),
        f"On {info.name}, one seed gave two samples. Take all randomness from rng.",
    )


def check_transform(transform: Transform | str) -> None:
    """Check a transform on wide, tall and tiny frames."""
    transform = declared(Transform, transform)
    for height, width in _FRAME_SIZES:
        frames = np.stack([paint_number(number, height, width) for number in range(4)])
        with must_work(f"The transform must take frames of {width}x{height}."):
            for seed in _SEEDS:
                _check_clip(transform, frames, seed)
    if (normalization := transform.normalization()) is not None:
        require(np.shape(normalization) == (2, 3), "normalization must give 3 means and 3 stds.")


def _check_clip(transform: Transform, frames: Pixels, seed: int) -> None:
    given = frames.copy()
    clip = transform.apply(given, default_rng(seed))
    require(np.array_equal(given, frames), "apply must not change its frames; clips share them.")
    dtype = "uint8" if transform.keeps_bytes() else "float32"
    require(
        clip.dtype == dtype and clip.ndim in (4, 5) and clip.shape[-4:-2] == (3, len(frames)),
        f"apply must give {dtype} (3, T, h, w) or (crops, 3, T, h, w), "
        f"not {clip.dtype} {clip.shape} for T={len(frames)}.",
    )
    require(np.isfinite(clip).all(), "apply gave NaN or infinity.")
    require(
        np.array_equal(clip, transform.apply(frames, default_rng(seed))),
        "One seed gave two clips. Take all randomness from rng.",
    )
    prepared = np.stack([transform.prepare(frame) for frame in frames])
    finished = transform.finish(prepared, default_rng(seed))
    require(_close(clip, finished), "prepare and then finish must give what apply gives.")
    require(
        not np.may_share_memory(finished, transform.finish(prepared.copy(), default_rng(seed))),
        "Two clips share their memory. Return a new array each time; callers keep it.",
    )
    height, width = frames.shape[1:3]
    regions = transform.regions(height, width, default_rng(seed))
    crops = len(clip) if clip.ndim == 5 else 1
    require(
        len(regions) == crops or type(transform).regions is Transform.regions,
        f"regions gave {len(regions)} boxes for {crops} crops.",
    )


def _close(first: NDArray[Any], second: NDArray[Any]) -> bool:
    return first.shape == second.shape and np.allclose(first, second, atol=1e-5)


def check_model(model: Model | str, shape: tuple[int, int, int] = (16, 112, 112)) -> None:
    """Check what a model can do on noise. `shape` is a clip's frames, height and width."""
    model, rng = declared(Model, model), np.random.default_rng(0)
    with must_work("start must load the model."):
        running = model.start()
    require(isinstance(running, RunningModel), "start must return a vidkit.RunningModel.")
    clips = rng.random((2, 3, *shape), np.float32)
    sounds = rng.random((2, running.sample_rate), np.float32) - 0.5
    frame = rng.integers(0, 256, (96, 128, 3), np.uint8)
    inputs = {"classify": clips, "embed": clips, "embed_sound": sounds, "detect": frame}
    own = [name for name in inputs if getattr(type(running), name) != getattr(RunningModel, name)]
    require(own, f"A running model must define one of {', '.join(inputs)}.")
    for name in own:
        with must_work(f"{name} must take {inputs[name].dtype} {inputs[name].shape}."):
            if name == "detect":
                for label, score, box in running.detect(frame):
                    is_sound = isinstance(label, str) and 0 <= score <= 1 and len(box) == 4
                    require(is_sound, "detect must give names, scores from 0 to 1, and boxes.")
                continue
            method = getattr(running, name)
            rows, alone = np.asarray(method(inputs[name])), method(inputs[name][1:])
            require(rows.shape[:-1] == (2,), f"{name} must give a row an input, not {rows.shape}.")
            same = np.abs(rows[1:] - alone).max() <= 0.01 * np.abs(rows).max()
            require(same, f"{name} must give an input the same finite row in any batch.")
    with must_work("prepare must take an RGB frame."):
        require(running.prepare(frame).shape[:-2] == (3,), "prepare must give (3, h, w).")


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
