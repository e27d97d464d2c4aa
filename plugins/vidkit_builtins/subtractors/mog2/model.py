"""A MOG2 model: which frame it is at, when it starts again, and where it runs."""

import os
import threading
import warnings
from collections.abc import Callable
from functools import wraps
from os import PathLike
from typing import Any, TypeVar, cast
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

import vidkit
from vidkit.errors import OptionError, UnavailableError, VidkitWarning
from vidkit_builtins.subtractors.inputs import (
    check_frames,
    fixed_rate,
    host_array,
    nothing_learnt,
    on_gpu,
)
from vidkit_builtins.subtractors.mog2 import storage
from vidkit_builtins.subtractors.mog2.cuda import probe
from vidkit_builtins.subtractors.mog2.mixtures import Layout, Mixtures, Table, rules_of, schedule
from vidkit_builtins.subtractors.mog2.settings import Settings

F = TypeVar("F", bound=Callable[..., Any])

# Kept outside the models, so that those can be copied, and a fork inherits no held lock.
_locks: WeakKeyDictionary["MOG2Model", Any] = WeakKeyDictionary()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_locks.clear)


def _in_turn(method: F) -> F:
    """Make threads that share a model wait for each other."""

    @wraps(method)
    def locked(self: "MOG2Model", *arguments: Any, **keywords: Any) -> Any:
        with _locks.setdefault(self, threading.RLock()):
            return method(self, *arguments, **keywords)

    return cast(F, locked)


class MOG2Model(vidkit.BackgroundModel):
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.device = _choose_device(settings.device)
        #: Frames learnt from since the last restart, those before a save included.
        self.frames_seen = 0
        self._mixtures: Mixtures | None = None
        self._frame_shape: tuple[int, ...] = ()
        self._just_loaded = False

    def apply(self, frame: Any, learning_rate: float | None = None) -> Any:
        return self._apply_stack(self._array(frame)[None], fixed_rate(learning_rate))[0]

    def apply_many(self, frames: Any, learning_rate: float | None = None) -> Any:
        frames = self._array(frames)
        self.check_stack(frames.shape)
        return self._apply_stack(frames, fixed_rate(learning_rate))

    @_in_turn
    def _apply_stack(self, frames: Any, rate: float | None) -> Any:
        masks = self._update(self._mixtures_for(frames, rate), frames, rate)
        if _restarts(rate):  # Not only the first frame, but each of them, starts the model again.
            for place in range(1, len(frames)):
                masks[place] = self.apply(frames[place], rate)
        return masks

    @_in_turn
    def apply_except(
        self, frame: Any, foreground: NDArray[np.bool_], learning_rate: float | None = None
    ) -> Any:
        """`apply` on the host, where the pixels of `foreground` give 255 and learn nothing."""
        frames, rate = host_array(frame)[None], fixed_rate(learning_rate)
        if foreground.shape != frames.shape[1:3]:
            raise OptionError(
                f"The known foreground has the shape {foreground.shape}; "
                f"it must have the frame's height and width, {frames.shape[1:3]}."
            )
        mixtures, pixels = self._mixtures_for(frames, rate), np.flatnonzero(foreground)
        before = mixtures.read(pixels)
        mask = self._update(mixtures, frames, rate)[0]
        mixtures.write(pixels, before)
        mask[foreground] = 255
        return mask

    @_in_turn
    def background(self) -> Any:
        return self._learnt().background(rules_of(self.settings)).reshape(self._frame_shape)

    @_in_turn
    def retune(self, settings: Settings) -> None:
        """Go on with other settings, on the same device. Fewer modes keep the heaviest."""
        old, self.settings = self._mixtures, settings
        if old is not None and old.modes != settings.modes:
            self._fill(old.layout, old.read(np.arange(old.layout.pixels)))

    @_in_turn
    def save(self, path: str | PathLike[str]) -> None:
        mixtures = self._learnt()
        table = mixtures.read(np.arange(mixtures.layout.pixels))
        saved = storage.Saved(
            _learning(self.settings), self.frames_seen, self._frame_shape, mixtures.layout, table
        )
        storage.save(path, saved)

    def load(self, path: str | PathLike[str]) -> None:
        """Replace what has been learnt with a saved model's."""
        saved = storage.load(path)
        changes = [
            f"{name}={saved.settings.get(name)} (now {value})"
            for name, value in _learning(self.settings).items()
            if saved.settings.get(name) != value
        ]
        if changes:
            message = f"{path} was saved with {', '.join(changes)}. Going on with the new settings."
            warnings.warn(message, VidkitWarning, stacklevel=3)
        self._fill(saved.layout, saved.table)
        self.frames_seen, self._frame_shape = saved.frames_seen, saved.frame_shape
        self._just_loaded = True

    def _array(self, frames: Any) -> Any:
        if self.device == "cuda":
            from vidkit_builtins.subtractors.mog2.cuda import callers

            if on_gpu(frames):
                return callers.device_array(frames)
        return host_array(frames)

    def _mixtures_for(self, frames: Any, rate: float | None) -> Mixtures:
        """The mixtures that go on with these frames: new ones if the model must restart."""
        dtype = check_frames(frames, ("uint8", "float32"))
        height, width, channels = (*frames.shape[1:], 1)[:3]
        layout, mixtures = Layout(height, width, channels, dtype), self._mixtures
        if not len(frames):  # No frames give no masks, and are no reason to restart.
            return self._new_mixtures(layout, frames)
        if mixtures is None or mixtures.layout != layout or _restarts(rate):
            if mixtures is not None and self._just_loaded and not _restarts(rate):
                raise OptionError(
                    f"The saved model is for frames of {mixtures.layout}, but these are {layout}. "
                    "Give it frames of the same size, or start a new model."
                )
            mixtures = self._mixtures = self._new_mixtures(layout, frames)
            self.frames_seen = 0
        self._frame_shape, self._just_loaded = tuple(frames.shape[1:]), False
        return mixtures

    def _update(self, mixtures: Mixtures, frames: Any, rate: float | None) -> Any:
        steps = schedule(self.settings, self.frames_seen, len(frames), rate)
        masks = mixtures.update(frames, steps, rules_of(self.settings), self.settings.threads)
        self.frames_seen += len(frames)
        return masks

    def _new_mixtures(self, layout: Layout, frames: Any = None) -> Mixtures:
        if self.device == "cuda":
            from vidkit_builtins.subtractors.mog2.cuda.mixtures import CudaMixtures

            return CudaMixtures(layout, self.settings.modes, frames)
        from vidkit_builtins.subtractors.mog2.cpu.mixtures import CpuMixtures

        return CpuMixtures(layout, self.settings.modes)

    def _fill(self, layout: Layout, table: Table) -> None:
        mixtures = self._new_mixtures(layout)
        if missing := layout.rows(mixtures.modes) - len(table):
            table = np.pad(table[: layout.rows(mixtures.modes)], ((0, max(missing, 0)), (0, 0)))
            table[0] = np.minimum(table[0], mixtures.modes)
        mixtures.write(np.arange(layout.pixels), table)
        self._mixtures = mixtures

    def _learnt(self) -> Mixtures:
        if self._mixtures is None or not self.frames_seen:
            raise nothing_learnt()
        return self._mixtures


def _restarts(rate: float | None) -> bool:
    return rate is not None and rate >= 1


def _learning(settings: Settings) -> dict[str, Any]:
    """The settings that masks depend on."""
    return settings.model_dump(exclude={"device", "threads"})


def _choose_device(wish: str) -> str:
    if wish == "cpu":
        return wish
    problem = probe.gpu_problem()
    if problem and wish == "cuda":
        raise UnavailableError(f'mog2 cannot use device="cuda": {problem}, or set device="cpu".')
    return "cpu" if problem else "cuda"
