"""A running MOG2 model: counting frames, restarting, saving, and choosing the device."""

import json
import os
import threading
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, wraps
from importlib.util import find_spec
from os import PathLike
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar, cast
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, Field

import vidkit
from vidkit.errors import OptionError, SourceError, UnavailableError, VidkitWarning
from vidkit.support import whole
from vidkit_builtins.subtractors.inputs import (
    check_frames,
    fixed_rate,
    host_array,
    nothing_learnt,
    on_gpu,
)
from vidkit_builtins.subtractors.mog2.mixtures import (
    MOST_MODES,
    FrameFormat,
    Mixtures,
    MOG2Settings,
    Table,
    params_of,
    schedule,
)

F = TypeVar("F", bound=Callable[..., Any])

# Kept outside the models, so that those can be copied, and a fork inherits no held lock.
_locks: WeakKeyDictionary["MOG2Model", Any] = WeakKeyDictionary()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_locks.clear)

_FORMAT_VERSION = 1


def _locked(method: F) -> F:
    """Make threads that share a model wait for each other."""

    @wraps(method)
    def locked(self: "MOG2Model", *arguments: Any, **keywords: Any) -> Any:
        with _locks.setdefault(self, threading.RLock()):
            return method(self, *arguments, **keywords)

    return cast(F, locked)


class MOG2Model(vidkit.BackgroundModel):
    def __init__(self, settings: MOG2Settings) -> None:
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

    @_locked
    def _apply_stack(self, frames: Any, rate: float | None) -> Any:
        masks = self._update(self._mixtures_for(frames, rate), frames, rate)
        if _restarts(rate):  # Not only the first frame, but each of them, starts the model again.
            for place in range(1, len(frames)):
                masks[place] = self.apply(frames[place], rate)
        return masks

    @_locked
    def apply_except(
        self, frame: Any, foreground: NDArray[np.bool_], learning_rate: float | None = None
    ) -> Any:
        """Like `apply`, but the pixels in `foreground` give 255 and learn nothing."""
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

    @_locked
    def background(self) -> Any:
        return (
            self._trained_mixtures().background(params_of(self.settings)).reshape(self._frame_shape)
        )

    @_locked
    def retune(self, settings: MOG2Settings) -> None:
        """Continue with other settings on the same device. With fewer modes, keep the heaviest."""
        old, self.settings = self._mixtures, settings
        if old is not None and old.modes != settings.modes:
            self._fill(old.layout, old.read(np.arange(old.layout.pixels)))

    @_locked
    def save(self, path: str | PathLike[str]) -> None:
        mixtures = self._trained_mixtures()
        table = mixtures.read(np.arange(mixtures.layout.pixels))
        saved = _SavedModel(
            _mask_settings(self.settings),
            self.frames_seen,
            self._frame_shape,
            mixtures.layout,
            table,
        )
        _write_model(path, saved)

    def load(self, path: str | PathLike[str]) -> None:
        """Replace what has been learnt with a saved model's."""
        saved = _read_model(path)
        changes = [
            f"{name}={saved.settings.get(name)} (now {value})"
            for name, value in _mask_settings(self.settings).items()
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
            from vidkit_builtins.subtractors.mog2.cuda import device_array

            if on_gpu(frames):
                return device_array(frames)
        return host_array(frames)

    def _mixtures_for(self, frames: Any, rate: float | None) -> Mixtures:
        """Return the mixtures to update with these frames: new ones if the model must restart."""
        dtype = check_frames(frames, ("uint8", "float32"))
        height, width, channels = (*frames.shape[1:], 1)[:3]
        layout, mixtures = FrameFormat(height, width, channels, dtype), self._mixtures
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
        masks = mixtures.update(frames, steps, params_of(self.settings), self.settings.threads)
        self.frames_seen += len(frames)
        return masks

    def _new_mixtures(self, layout: FrameFormat, frames: Any = None) -> Mixtures:
        if self.device == "cuda":
            from vidkit_builtins.subtractors.mog2.cuda import CudaMixtures

            return CudaMixtures(layout, self.settings.modes, frames)
        from vidkit_builtins.subtractors.mog2.cpu import CpuMixtures

        return CpuMixtures(layout, self.settings.modes)

    def _fill(self, layout: FrameFormat, table: Table) -> None:
        mixtures = self._new_mixtures(layout)
        if missing := layout.rows(mixtures.modes) - len(table):
            table = np.pad(table[: layout.rows(mixtures.modes)], ((0, max(missing, 0)), (0, 0)))
            table[0] = np.minimum(table[0], mixtures.modes)
        mixtures.write(np.arange(layout.pixels), table)
        self._mixtures = mixtures

    def _trained_mixtures(self) -> Mixtures:
        if self._mixtures is None or not self.frames_seen:
            raise nothing_learnt()
        return self._mixtures


def _restarts(rate: float | None) -> bool:
    return rate is not None and rate >= 1


def _mask_settings(settings: MOG2Settings) -> dict[str, Any]:
    """Return the settings that masks depend on."""
    return settings.model_dump(exclude={"device", "threads"})


def _choose_device(wish: str) -> str:
    if wish == "cpu":
        return wish
    problem = gpu_problem()
    if problem and wish == "cuda":
        raise UnavailableError(f'mog2 cannot use device="cuda": {problem}, or set device="cpu".')
    return "cpu" if problem else "cuda"


# Saved models: an .npz of plain arrays, the same from either device
# ------------------------------------------------------------------


@dataclass(frozen=True)
class _SavedModel:
    settings: dict[str, Any]
    frames_seen: int
    frame_shape: tuple[int, ...]
    layout: FrameFormat
    table: Table


class _SavedHeader(BaseModel):
    format: Literal["vidkit-mog2"] = "vidkit-mog2"
    version: int = _FORMAT_VERSION
    settings: dict[str, Any]
    frames_seen: Annotated[int, Field(ge=1, lt=2**60)]
    frame_shape: tuple[int, ...]
    frame_dtype: Literal["uint8", "float32"]


def _write_model(path: str | PathLike[str], saved: _SavedModel) -> None:
    layout, path = saved.layout, Path(path).expanduser()
    header = _SavedHeader.model_validate(
        {
            "settings": saved.settings,
            "frames_seen": saved.frames_seen,
            "frame_shape": saved.frame_shape,
            "frame_dtype": layout.dtype.name,
        }
    )
    counts = saved.table[0].astype(np.uint8)
    modes, in_use = _modes(saved.table, layout)
    with whole(path) as made, made.open("wb") as file:
        counts = counts.reshape(layout.height, layout.width)
        np.savez(file, header=header.model_dump_json(), counts=counts, modes=modes[in_use])


def _read_model(path: str | PathLike[str]) -> _SavedModel:
    try:
        file = Path(path).expanduser().open("rb")
    except OSError as error:
        raise SourceError(f"{path} cannot be read: {error.strerror}.") from error
    try:
        with file, np.lib.npyio.NpzFile(file) as arrays:
            fields = json.loads(str(arrays["header"]))
            if fields["version"] <= _FORMAT_VERSION:
                return _unpack(
                    _SavedHeader.model_validate(fields), arrays["counts"], arrays["modes"]
                )
    except Exception as error:  # Damage shows as almost any error from zipfile or NumPy.
        raise SourceError(
            f"{path} is not a saved mog2 model, or is damaged ({error!s:.200}). "
            "Give a file that a model's save wrote."
        ) from error
    raise SourceError(
        f"{path} has format version {fields['version']}; this vidkit reads up to "
        f"{_FORMAT_VERSION}. Upgrade vidkit."
    )


def _unpack(header: _SavedHeader, counts: NDArray[Any], stored: NDArray[Any]) -> _SavedModel:
    dtype = np.dtype(header.frame_dtype)
    check_frames(np.empty((0, *header.frame_shape), dtype), (dtype.name,))
    height, width, channels = (*header.frame_shape, 1)[:3]
    layout = FrameFormat(height, width, channels, dtype)
    if counts.dtype != np.uint8 or counts.shape != (height, width) or counts.max() > MOST_MODES:
        raise ValueError("its counts do not fit its frames")
    if stored.dtype != np.float32 or stored.shape != (counts.sum(), channels + 2):
        raise ValueError("its modes do not fit its counts")
    if not (stored[:, 0] >= 0).all() or (stored[:, -1] < 0).any():
        raise ValueError("it has a weight or a variance below 0")
    table = np.zeros((layout.rows(int(counts.max())), layout.pixels), np.float32)
    table[0] = counts.ravel()
    modes, in_use = _modes(table, layout)
    modes[in_use] = stored
    return _SavedModel(header.settings, header.frames_seen, header.frame_shape, layout, table)


def _modes(table: Table, layout: FrameFormat) -> tuple[Table, NDArray[np.bool_]]:
    """Return a `(modes, pixels, values)` view of a table, and which of those modes are in use."""
    modes = table[1:].reshape(-1, layout.channels + 2, layout.pixels).transpose(0, 2, 1)
    return modes, np.arange(len(modes))[:, None] < table[0]


# Checking that a GPU works
# -------------------------


def gpu_problem() -> str | None:
    """Return why the CUDA kernel cannot run here and the remedy, or `None` if it can.

    A driver and a device count do not prove that it can, so this runs it once.
    """
    return _try_kernel(os.getpid())


@cache
def _try_kernel(process: int) -> str | None:
    # Once for each process, because CUDA does not survive a fork.
    if find_spec("cupy") is None:
        return 'CuPy is not installed. Run pip install "cupy-cuda13x[ctk]" (or cupy-cuda12x)'
    settings = MOG2Settings()
    levels = np.array([100] * 20 + [70, 255], np.uint8)
    grey_shadow_white = np.repeat(levels, 3).reshape(-1, 1, 1, 3)
    try:
        from vidkit_builtins.subtractors.mog2.cuda import CudaMixtures

        mixtures = CudaMixtures(FrameFormat(1, 1, 3, np.dtype(np.uint8)), settings.modes, None)
        steps = schedule(settings, 0, len(grey_shadow_white), None)
        masks = mixtures.update(grey_shadow_white, steps, params_of(settings), 0)
    except Exception as error:
        return (
            f"CuPy could not run the kernel ({type(error).__name__}: {error!s:.500}). "
            "Check that nvidia-smi shows a GPU and that CuPy, 14 or later, suits its CUDA version"
        )
    if masks[-3:].ravel().tolist() != [0, settings.shadow_value, 255]:
        return "the GPU gave wrong masks in a trial. Check its driver"
    return None
