"""Saving what a detector knows besides its background model, so that it can go on exactly."""

from pathlib import Path
from typing import Any, ClassVar, Protocol
from zipfile import BadZipFile

import numpy as np

from vidkit.errors import SourceError

_VERSION = 1


class Remembering(Protocol):
    #: The attributes, arrays or numbers, that change as frames go by.
    REMEMBERED: ClassVar[tuple[str, ...]]


def remember(path: Path, *parts: Remembering) -> None:
    arrays: dict[str, Any] = {key: getattr(part, name) for key, part, name in _slots(parts)}
    np.savez(path, format_version=_VERSION, **arrays)


def recall(path: Path, *parts: Remembering) -> None:
    """Restore fresh `parts` from a file that `remember` wrote of their like."""
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file) as saved:
            if (version := int(saved["format_version"])) > _VERSION:
                raise SourceError(
                    f"{path} has format version {version}; this vidkit reads {_VERSION}. "
                    "Update vidkit."
                )
            for key, part, name in _slots(parts):
                fresh, value = np.asarray(getattr(part, name)), saved[key]
                if (value.shape, value.dtype) != (fresh.shape, fresh.dtype):
                    raise ValueError(f"{key} does not fit this video")
                setattr(part, name, value if value.ndim else value.item())
    except (OSError, ValueError, KeyError, BadZipFile) as error:
        raise SourceError(
            f"{path} cannot be resumed: {error}. Resume from the model file beside it instead."
        ) from error


def _slots(parts: tuple[Remembering, ...]) -> list[tuple[str, Remembering, str]]:
    return [
        (f"{type(part).__name__.lower()}_{name}", part, name)
        for part in parts
        for name in part.REMEMBERED
    ]
