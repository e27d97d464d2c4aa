"""The photos that a camera left in a folder beside its videos, as one source."""

import os
from pathlib import Path
from typing import Any, BinaryIO

from vidkit.sources.places.base import LocalFile, MissingError, Place, State, stamped

_IMAGES: Any = {"name": "images", "pattern": "*.jp*g"}


def is_photo(name: str) -> bool:
    return name.lower().endswith((".jpg", ".jpeg")) and not name.startswith(".")


class Photos(Place):
    __slots__ = ("_folder",)

    decoder = _IMAGES

    def __init__(self, folder: LocalFile) -> None:
        self._folder = folder

    @property
    def address(self) -> str:
        return f"{self._folder.address}{os.sep}*.jpg"

    @property
    def parts(self) -> tuple[str, ...]:
        return (*self._folder.parts, "loose-photos")

    def open(self) -> BinaryIO:
        return self._folder.open()

    def look(self) -> State:
        """Videos that are added to the folder change nothing."""
        names = sorted(self.children()) if self._folder.folder() else []
        if not names:
            raise MissingError(f"{self._folder} holds no photos.")
        states = [self.child(name).look() for name in names]
        return stamped(sum(each.size_bytes for each in states), (names, states))

    def folder(self) -> Place:
        return self

    def children(self) -> dict[str, bool]:
        inside = self._folder.children().items()
        return {name: False for name, is_folder in inside if is_photo(name) and not is_folder}

    def child(self, relative: str) -> Place:
        return self._folder.child(relative)

    def local_path(self) -> Path:
        return self._folder.local_path()
