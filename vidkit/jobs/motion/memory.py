"""Saving what a segmenter knows besides its background model, so that it can go on exactly."""

import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, ClassVar, Protocol
from zipfile import BadZipFile

import numpy as np

from vidkit.errors import OptionError, SourceError
from vidkit.files import existing_path
from vidkit.host.components import BackgroundModel, BackgroundSubtractor
from vidkit.host.registry import resolve
from vidkit.jobs.motion.settings import TUNED_MOG2, MotionSettings
from vidkit.jobs.motion.window import Window

MODEL_FILE, SCENE_FILE, REPORT_FILE = "model.npz", "scene.npz", "events.json"
_VERSION = 3


class Stateful(Protocol):
    #: The attributes, arrays or numbers, that change as frames go by.
    SAVED: ClassVar[tuple[str, ...]]


def save_state(path: Path, window: Window, **parts: Stateful) -> None:
    arrays: dict[str, Any] = {
        f"{prefix}_{name}": getattr(part, name)
        for prefix, part in parts.items()
        for name in part.SAVED
    }
    np.savez(path, format_version=_VERSION, window=np.concatenate(window), **arrays)


def load_state(path: Path, **parts: Stateful) -> None:
    """Restore fresh `parts` from a file of `save_state`. What an older one lacks stays fresh."""
    with _opened(path) as saved:
        for prefix, part in parts.items():
            for name in part.SAVED:
                if (key := f"{prefix}_{name}") not in saved and saved["format_version"] < _VERSION:
                    continue
                fresh, value = np.asarray(getattr(part, name)), saved[key]
                if (value.shape, value.dtype) != (fresh.shape, fresh.dtype):
                    raise ValueError(f"{key} does not fit this video")
                setattr(part, name, value if value.ndim else value.item())


def resumed_model(job: MotionSettings, saved: Path) -> tuple[BackgroundSubtractor, BackgroundModel]:
    """A saved model with the subtractor that made it, from a folder or a model's own file."""
    saved = existing_path(saved)
    model_file = saved / MODEL_FILE if saved.is_dir() else saved
    if not model_file.exists():
        raise OptionError(
            f"{saved} holds no {MODEL_FILE}. Scan the previous file with save_model.",
            option="resume",
        )
    subtractor = job.subtractor
    default = resolve(BackgroundSubtractor, MotionSettings.model_fields["subtractor"].default)
    with suppress(OSError, ValueError, KeyError, TypeError):
        report = json.loads((saved / REPORT_FILE).read_bytes())
        made_by = report.get("subtractor") or report["settings"]["subtractor"]
        if subtractor == default or subtractor.name != made_by["name"]:
            subtractor = resolve(BackgroundSubtractor, made_by)
    try:
        return subtractor, subtractor.resume(model_file)
    except SourceError:
        for other in (resolve(BackgroundSubtractor, TUNED_MOG2), default):
            with suppress(SourceError):
                return other, other.resume(model_file)
        raise


def resumed_window(chosen: Window, saved: Path, scene: Any) -> Window:
    """The part of the frame that a saved model has learnt `scene` from."""
    source, size = chosen.source_size, (scene.shape[1], scene.shape[0])
    windows = [Window.fitting(source, (0, 0, *source), max(size)), chosen]
    if saved.is_dir():
        with _opened(saved / SCENE_FILE) as arrays:
            if "window" in arrays:
                width, height, left, top, right, bottom, *_ = arrays["window"].tolist()
                if (left, top, right, bottom) != (0, 0, width, height):
                    windows = [Window((width, height), (left, top, right, bottom), size)]
    for window in windows:
        if window[::2] == (source, size) and scene.shape[2:] == (3,) and scene.dtype == np.uint8:
            return window
    raise OptionError(
        f"{saved} has learnt {scene.dtype} frames of shape {scene.shape}, which do not come from "
        f"uint8 RGB frames of {source[0]}x{source[1]}. Resume with the same camera.",
        option="resume",
    )


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file) as saved:
            if (version := int(saved["format_version"])) > _VERSION:
                raise SourceError(
                    f"{path} has format version {version}; this vidkit reads {_VERSION}. "
                    "Update vidkit."
                )
            yield saved
    except (OSError, ValueError, KeyError, BadZipFile) as error:
        raise SourceError(
            f"{path} cannot be resumed: {error}. Resume from the model file beside it instead."
        ) from error
