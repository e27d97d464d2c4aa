"""One file of several images, of which FFmpeg reads one or none: TIFF stacks and animated WebP."""

import os
import re
import threading
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from itertools import count
from typing import IO, Any

import numpy as np
from PIL import Image

import vidkit
from vidkit.errors import SourceError
from vidkit_builtins.decoders.images.pillow import DAMAGE, PillowReader, refusing_bombs
from vidkit_builtins.decoders.window import Window

_FORMATS = ("TIFF", "WEBP")
_SUBFILE_TYPE, _DESCRIPTION = 254, 270
_THUMBNAIL_OR_MASK = 0b101
# As in browsers.
_UNSTATED_MILLISECONDS = 100


def is_stack(entry: vidkit.Entry) -> bool:
    with suppress(*DAMAGE, Image.DecompressionBombError), entry.open_bytes() as file:
        head = file.read(21)
        if head[8:16] == b"WEBPVP8X":
            return head[20:] != b"" and bool(head[20] & 0b10)
        if head[:2] in (b"II", b"MM"):
            with (
                warnings.catch_warnings(action="ignore"),
                Image.open(file, formats=["TIFF"]) as image,
            ):
                return getattr(image, "is_animated", False) or _stated_count(image) > 1
    return False


class _OpenImage:
    def __init__(self, entry: vidkit.Entry) -> None:
        self.lock = threading.Lock()
        with ExitStack() as resources, refusing_bombs(entry.name):
            self.file = resources.enter_context(entry.open_bytes())
            self.image = Image.open(self.file, formats=_FORMATS)
            resources.pop_all()

    def __del__(self) -> None:
        if hasattr(self, "file"):
            self.file.close()


class StackReader(PillowReader):
    def __init__(self, entry: vidkit.Entry, fps: float, window: Window) -> None:
        super().__init__(window)
        self._entry = entry
        # By process: a child must neither use nor close the file that it shares with its parent.
        self._open: dict[int, _OpenImage] = {}
        try:
            image = self._own().image
        except DAMAGE as error:
            raise SourceError(
                f"{entry.name} is a file, but no whole TIFF or WebP. "
                "The images decoder reads a folder of frames, or one of those."
            ) from error
        if image.format == "TIFF":
            self._pages, damage = _pages(image)
            durations = np.full(len(self._pages), 1 / fps)
        else:
            durations = np.array(list(_milliseconds(self._own().file))) / 1000
            durations = durations if len(durations) else np.array([1 / fps])
            self._pages, damage = list(range(len(durations))), []
            fps = float(len(durations) / durations.sum().round(9))
        self.info = vidkit.VideoInfo(
            name=entry.name,
            frame_count=len(durations),
            fps=fps,
            seconds=np.append(0, durations[:-1].cumsum()).round(9),
            codec=str(image.format).lower(),
            damage=tuple(damage),
            **self._first_facts(entry.name, len(durations)),
        )

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_open": {}}

    def close(self) -> None:
        self._open.pop(os.getpid(), None)

    def _own(self) -> _OpenImage:
        if (own := self._open.get(os.getpid())) is None:
            own = self._open[os.getpid()] = _OpenImage(self._entry)
        return own

    @contextmanager
    def _opened(self, index: int) -> Iterator[Image.Image]:
        own = self._own()
        with own.lock:
            try:
                own.image.seek(self._pages[index])
                yield own.image
            except BaseException:
                self.close()  # Pillow would take the frame for decoded when next asked.
                raise

    def _name(self, index: int) -> str:
        return self._entry.name


def _pages(image: Any) -> tuple[list[int], list[str]]:
    """A TIFF's pages of full size, and any damage."""
    pages, damage, stated = [], [], _stated_count(image)
    for page in count():
        try:
            with warnings.catch_warnings(action="ignore"):
                image.seek(page)
        except EOFError:
            break
        except DAMAGE:
            damage.append(f"It is cut off or garbled after {page} pages.")
            break
        if not image.tag_v2.get(_SUBFILE_TYPE, 0) & _THUMBNAIL_OR_MASK:
            pages.append(page)
    if stated > len(pages):
        damage.append(f"ImageJ wrote {stated} images, but only {len(pages)} are listed as pages.")
    return pages or [0], damage


def _stated_count(image: Any) -> int:
    """ImageJ lists only the first page of a stack of over 4 GB."""
    found = re.match(r"(?s)ImageJ=.*?\nimages=(\d{1,12})", str(image.tag_v2.get(_DESCRIPTION)))
    return int(found[1]) if found else 0


def _milliseconds(file: IO[bytes]) -> Iterator[int]:
    """Each WebP frame's duration, which Pillow tells only by decoding the frame."""
    file.seek(4)
    place, end = 12, 8 + int.from_bytes(file.read(4), "little")
    while place < end and file.seek(place) and (head := file.read(24)):
        if head[:4] == b"ANMF":
            yield int.from_bytes(head[20:23], "little") or _UNSTATED_MILLISECONDS
        size = int.from_bytes(head[4:8], "little")
        place += 8 + size + size % 2
