"""The file of a saved model: an .npz of plain arrays, the same from either device."""

import json
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, Field

from vidkit.errors import SourceError
from vidkit.support import whole
from vidkit_builtins.subtractors.inputs import check_frames
from vidkit_builtins.subtractors.mog2.mixtures import Layout, Table
from vidkit_builtins.subtractors.mog2.settings import MOST_MODES

VERSION = 1


@dataclass(frozen=True)
class Saved:
    settings: dict[str, Any]
    frames_seen: int
    frame_shape: tuple[int, ...]
    layout: Layout
    table: Table


class _Header(BaseModel):
    format: Literal["vidkit-mog2"] = "vidkit-mog2"
    version: int = VERSION
    settings: dict[str, Any]
    frames_seen: Annotated[int, Field(ge=1, lt=2**60)]
    frame_shape: tuple[int, ...]
    frame_dtype: Literal["uint8", "float32"]


def save(path: str | PathLike[str], saved: Saved) -> None:
    layout, path = saved.layout, Path(path).expanduser()
    header = _Header.model_validate(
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


def load(path: str | PathLike[str]) -> Saved:
    try:
        file = Path(path).expanduser().open("rb")
    except OSError as error:
        raise SourceError(f"{path} cannot be read: {error.strerror}.") from error
    try:
        with file, np.lib.npyio.NpzFile(file) as arrays:
            fields = json.loads(str(arrays["header"]))
            if fields["version"] <= VERSION:
                return _unpack(_Header.model_validate(fields), arrays["counts"], arrays["modes"])
    except Exception as error:  # Damage shows as almost any error from zipfile or NumPy.
        raise SourceError(
            f"{path} is not a saved mog2 model, or is damaged ({error!s:.200}). "
            "Give a file that a model's save wrote."
        ) from error
    raise SourceError(
        f"{path} has format version {fields['version']}; this vidkit reads up to {VERSION}. "
        "Upgrade vidkit."
    )


def _unpack(header: _Header, counts: NDArray[Any], stored: NDArray[Any]) -> Saved:
    dtype = np.dtype(header.frame_dtype)
    check_frames(np.empty((0, *header.frame_shape), dtype), (dtype.name,))
    height, width, channels = (*header.frame_shape, 1)[:3]
    layout = Layout(height, width, channels, dtype)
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
    return Saved(header.settings, header.frames_seen, header.frame_shape, layout, table)


def _modes(table: Table, layout: Layout) -> tuple[Table, NDArray[np.bool_]]:
    """A view `(modes, pixels, values)` of a table, and which of those modes are in use."""
    modes = table[1:].reshape(-1, layout.channels + 2, layout.pixels).transpose(0, 2, 1)
    return modes, np.arange(len(modes))[:, None] < table[0]
