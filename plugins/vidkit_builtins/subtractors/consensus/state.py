"""What a consensus model has learnt, and its file."""

from dataclasses import dataclass, fields
from os import PathLike
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from vidkit.errors import SourceError
from vidkit.support import whole
from vidkit_builtins.subtractors.consensus.layout import FEATURES, LEAST, MOST, PLANES, SAMPLES
from vidkit_builtins.subtractors.inputs import check_frames

_FORMAT, _VERSION = "vidkit-consensus", 2


@dataclass(eq=False)
class State:
    frame_shape: NDArray[np.int64]
    frames_seen: NDArray[np.int64]
    #: Row by row, so that all that one row needs lies together.
    samples: NDArray[np.uint8]
    known: NDArray[np.uint8]
    #: Since the last review, the summed distance from background pixels to their nearest sample.
    distances: NDArray[np.int16]
    #: Running means: that distance, and how often luma jumps and labels change nearby.
    noise: NDArray[np.float32]
    jumping: NDArray[np.float32]
    blinking: NDArray[np.float32]
    #: For how many frames a pixel has been foreground.
    age: NDArray[np.int16]
    #: Where whatever is in view is learnt until the next review.
    absorbing: NDArray[np.bool_]

    @classmethod
    def blank(cls, shape: tuple[int, ...]) -> Self:
        height, width = size = shape[:2]
        return cls(
            frame_shape=np.array(shape, np.int64),
            frames_seen=np.zeros((), np.int64),
            samples=np.zeros((height, SAMPLES, FEATURES, width), np.uint8),
            known=np.zeros((height, PLANES, width), np.uint8),
            distances=np.zeros(size, np.int16),
            noise=np.full(size, 3, np.float32),
            jumping=np.zeros(size, np.float32),
            blinking=np.zeros(size, np.float32),
            age=np.zeros(size, np.int16),
            absorbing=np.zeros(size, np.bool_),
        )

    def save(self, path: str | PathLike[str]) -> None:
        with whole(Path(path).expanduser()) as made, made.open("wb") as file:
            arrays: dict[str, Any] = {"format": _FORMAT, "version": _VERSION, **vars(self)}
            np.savez(file, **arrays)

    @classmethod
    def load(cls, path: str | PathLike[str]) -> Self:
        try:
            with Path(path).expanduser().open("rb") as file, np.lib.npyio.NpzFile(file) as saved:
                if "format" not in saved or saved["format"] != _FORMAT:
                    raise ValueError("it has another format")
                if (version := int(saved["version"])) <= _VERSION:
                    return cls._from_arrays(saved)
        except Exception as error:  # Damage shows as almost any error from zipfile or NumPy.
            raise SourceError(
                f"{path} is not a saved consensus model, or is damaged ({error!s:.200}). "
                "Give a file that a model's save wrote."
            ) from error
        raise SourceError(
            f"{path} has format version {version}; this vidkit reads up to {_VERSION}. "
            "Upgrade vidkit."
        )

    @classmethod
    def _from_arrays(cls, saved: Any) -> Self:
        shape = tuple(saved["frame_shape"].tolist())
        check_frames(np.empty((0, *shape), np.uint8), ("uint8",))
        state = cls.blank(shape)
        for field in fields(cls):
            blank, array = getattr(state, field.name), saved[field.name]
            if field.name == "known" and saved["version"] == 1:
                # Until the next review every colour is familiar, as it was in that version.
                blank[:, MOST:] = 255
                blank = blank[:, :LEAST]
            if (array.shape, array.dtype) != (blank.shape, blank.dtype):
                raise ValueError(f"its {field.name} does not fit its frames")
            blank[...] = array
        return state
