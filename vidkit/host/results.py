"""What results share: showing in a notebook, being indexed, and being loaded."""

import base64
import io
import operator
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any
from zipfile import is_zipfile

import numpy as np

from vidkit.errors import OptionError, SourceError, VidkitError
from vidkit.files import Source, output_path
from vidkit.sources.suffixes import IMAGE_SUFFIXES, VIDEO_SUFFIXES

if TYPE_CHECKING:
    from PIL.Image import Image


class Shown(ABC):
    """Shows as a PNG with a summary, both ordinary output that static viewers keep."""

    @abstractmethod
    def summary(self) -> str:
        """A few lines of plain text."""

    def picture(self) -> "Image | None":
        """One picture that tells what this holds."""
        return None

    def __repr__(self) -> str:
        return self.summary()

    def _repr_mimebundle_(self, **_: Any) -> dict[str, Any]:
        picture = self.picture()
        png = {"image/png": base64.b64encode(to_png(picture)).decode()} if picture else {}
        return png | {"text/plain": self.summary()}

    def _ipython_display_(self) -> None:
        from IPython.display import publish_display_data

        # A viewer shows one form of each output, so the summary is an output of its own.
        publish_display_data({"text/plain": self.summary()})
        if len(bundle := self._repr_mimebundle_()) > 1:
            publish_display_data(bundle)


def to_png(picture: "Image") -> bytes:
    buffer = io.BytesIO()
    picture.save(buffer, "PNG", compress_level=3)
    return buffer.getvalue()


class PositionError(VidkitError, IndexError):
    """A position or a slice selects nothing of a result."""


def checked_position(key: Any, count: int, among: str) -> int:
    """`key` as a place from 0. `among` names the items with their count, for the error."""
    try:
        return range(count)[operator.index(key)]
    except (IndexError, TypeError):
        remedy = f" Give a whole number from 0 to {count - 1}." if count else ""
        raise PositionError(f"{key!r:.200} selects none of {among}.{remedy}") from None


def checked_slice(key: slice, among: str) -> slice:
    try:
        key.indices(0)
    except (TypeError, ValueError):
        raise PositionError(
            f"{key!r:.200} selects none of {among}. "
            "A slice takes whole numbers, and a step other than 0."
        ) from None
    return key


def npz_path(path: Source) -> Path:
    """Where to save arrays. A video's name would mislead, and could be the source's own."""
    path = output_path(path)
    if path.name.lower().endswith((*VIDEO_SUFFIXES, *IMAGE_SUFFIXES)):
        raise OptionError(
            f"save writes arrays, which {path.name} would not show. Name it {path.stem}.npz. "
            "For something to look at, use picture().save('sheet.png').",
            option="path",
        )
    return path


@contextmanager
def open_npz(path: Path, mark: str, version: int) -> Iterator[Mapping[str, Any] | None]:
    """The arrays of an .npz of at most that format `version`; `None` unless one is named `mark`."""
    if not is_zipfile(path):
        yield None
        return
    with np.load(path, allow_pickle=False) as saved:
        is_ours = mark in saved and "format_version" in saved
        if is_ours:
            check_version(path, int(saved["format_version"]), version)
        yield saved if is_ours else None


def check_version(path: Path, found: int, known: int) -> None:
    if found > known:
        raise SourceError(
            f"{path} has format version {found}; this vidkit reads up to {known}. Upgrade vidkit."
        )
