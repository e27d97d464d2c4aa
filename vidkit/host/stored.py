"""Opening what jobs have saved."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from zipfile import is_zipfile

import numpy as np

from vidkit.errors import SourceError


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
