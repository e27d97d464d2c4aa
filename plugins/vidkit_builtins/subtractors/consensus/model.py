"""A running consensus model: it hands frames to the kernel, and adapts thresholds in between."""

from ctypes import CFUNCTYPE, c_float, c_ssize_t, c_void_p
from os import PathLike
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

import vidkit
from vidkit.support import usable_cores
from vidkit_builtins.machine_code import address_of
from vidkit_builtins.subtractors.consensus import feedback, layout
from vidkit_builtins.subtractors.consensus.feedback import REVIEW_FRAMES
from vidkit_builtins.subtractors.consensus.settings import USUAL_RATE, Settings
from vidkit_builtins.subtractors.consensus.state import State
from vidkit_builtins.subtractors.inputs import check_frames, fixed_rate, host_array, nothing_learnt
from vidkit_builtins.subtractors.threads import together

#: Unless it is given a rate, a model learns all of this many frames.
_YOUNG_FRAMES = 2 * REVIEW_FRAMES
_BAND_ROWS = 16
#: Fewer pixels than this take less time than waking a thread.
_PIXELS_PER_THREAD = 2**17
# Frames step through the slots and the dice by numbers that share no factor with their lengths.
_SLOT_STEP, _THROW_STEP = 7, 10_127
_UPDATE = CFUNCTYPE(None, *[c_void_p] * 10, c_float, *[c_ssize_t] * 5)


class ConsensusModel(vidkit.BackgroundModel):
    def __init__(self, settings: Settings, state: State | None = None) -> None:
        self._settings, self._state = settings, state
        self._dice = np.empty(0, np.uint8)
        # Kept, because getting fresh memory of this size takes longer than filling it.
        self._planes: NDArray[np.uint8] = np.empty(0, np.uint8)
        #: The rate for which the kernel's planes are set; -1 is that of a young model.
        self._tuned: float | None = None

    def apply(self, frame: Any, learning_rate: float | None = None) -> NDArray[np.uint8]:
        return np.asarray(self._apply(host_array(frame)[None], fixed_rate(learning_rate))[0])

    def apply_many(self, frames: Any, learning_rate: float | None = None) -> NDArray[np.uint8]:
        frames = host_array(frames)
        self.check_stack(frames.shape)
        return self._apply(frames, fixed_rate(learning_rate))

    def absorb(self, where: NDArray[np.bool_]) -> None:
        if self._state is not None:
            self._state.absorbing |= where
            self._tuned = None

    def background(self) -> NDArray[np.uint8]:
        state = self._learnt()
        planes = [state.known[:, layout.SCENE + plane] for plane in range(3)]
        scene = cv2.cvtColor(cv2.merge(planes), cv2.COLOR_YCrCb2RGB)
        image = np.full(state.frame_shape, 255, np.uint8)
        colours = np.atleast_3d(image)[..., :3]
        colours[:] = scene[..., : colours.shape[2]]
        return image

    def save(self, path: str | PathLike[str]) -> None:
        self._learnt().save(path)

    def _learnt(self) -> State:
        if self._state is None:
            raise nothing_learnt()
        return self._state

    def _apply(self, frames: NDArray[Any], rate: float | None) -> NDArray[np.uint8]:
        check_frames(frames, ("uint8",))
        masks, done = np.zeros(frames.shape[:3], np.uint8), 0
        while done < len(frames):
            state = self._state
            if state is None or tuple(state.frame_shape) != frames.shape[1:] or (rate or 0) >= 1:
                self._begin(frames[done])
                done += 1
                continue
            stop = done + REVIEW_FRAMES - int(state.frames_seen) % REVIEW_FRAMES
            self._tune(state, rate)
            self._run(state, frames[done:stop], masks[done:stop])
            if state.frames_seen % REVIEW_FRAMES == 0:
                feedback.review(state, self._settings, max(1, round((rate or 0) / USUAL_RATE)))
                self._tuned = None
            done = stop
        return masks

    def _begin(self, frame: NDArray[np.uint8]) -> None:
        state = self._state = State.blank(frame.shape)
        feedback.learn_all(state, True)
        self._run(state, frame[None], np.empty((1, *frame.shape[:2]), np.uint8))
        state.samples[:] = state.known[:, None, layout.SCENE : layout.LEAST]
        feedback.clear_counts(state)
        feedback.set_thresholds(state, self._settings)
        self._tuned = None

    def _tune(self, state: State, rate: float | None) -> None:
        if rate is None:
            rate = -1 if state.frames_seen < _YOUNG_FRAMES else USUAL_RATE
        if rate != self._tuned:
            self._tuned = rate
            if rate < 0:
                feedback.learn_all(state, True)
            else:
                feedback.set_chances(state, self._settings, rate)

    def _run(self, state: State, frames: NDArray[np.uint8], masks: NDArray[np.uint8]) -> None:
        count, height, width = masks.shape
        if len(self._dice) != (needed := layout.THROWS + layout.ROW_THROWS + width):
            self._dice = np.random.default_rng(0).integers(0, layout.CERTAIN, needed, np.uint8)
        numbers = state.frames_seen + np.arange(count, dtype=np.int64)
        draws = numbers[:, None] * (_SLOT_STEP, _THROW_STEP) % (layout.SAMPLES, layout.THROWS)
        if self._planes.shape != (shape := (3, REVIEW_FRAMES, height, width)):
            self._planes = np.empty(shape, np.uint8)
        for place, frame in enumerate(frames):
            _split(frame, self._planes[:, place])
        learnt = state.samples, state.known, state.distances
        arrays = *self._planes, *learnt, self._dice, draws, masks
        update = _UPDATE(address_of(f"{__package__}.kernel", "update", layout.__name__))
        darkest, bands = self._settings.darkest_shadow, iter(range(0, height, _BAND_ROWS))

        def work() -> None:
            scratch = np.empty((layout.FEATURES + 3, width), np.uint8)
            addresses = [each.ctypes.data for each in (*arrays, scratch)]
            for top in bands:
                update(*addresses, darkest, *masks.shape, top, min(top + _BAND_ROWS, height))

        together(work, min(usable_cores(), masks.size // _PIXELS_PER_THREAD))
        state.frames_seen += count


def _split(frame: NDArray[np.uint8], planes: NDArray[np.uint8]) -> None:
    """Into luma and the two colour differences."""
    frame = np.atleast_3d(frame)
    colours = frame.repeat(3, axis=2) if frame.shape[2] == 1 else frame[..., :3]
    cv2.split(cv2.cvtColor(np.ascontiguousarray(colours), cv2.COLOR_RGB2YCrCb), list(planes))
