"""Open files of OpenCV and decord, and where each stands. They may hang or crash."""

import os
from abc import ABC, abstractmethod
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from vidkit.errors import OptionError, SourceError


class Cursor(ABC):
    """A file as another library reads it, unchecked. Use one inside `call_isolated` only."""

    #: As the library states it.
    frame_count: int
    #: The frame that `next` should give.
    position = 0
    #: Whether `position` rests on the library's seeking, and not on counting from the start.
    sought = False

    @staticmethod
    def open(library: str, path: Path) -> "Cursor":
        """Open a file with "opencv" or "decord"."""
        if library not in ("opencv", "decord"):
            raise OptionError(f'library={library!r} must be "opencv" or "decord".')
        return OpenCVCursor(path) if library == "opencv" else DecordCursor(path)

    @abstractmethod
    def seek(self, index: int) -> None: ...

    @abstractmethod
    def skip(self) -> None: ...

    @abstractmethod
    def next(self) -> NDArray[np.uint8]: ...


class OpenCVCursor(Cursor):
    def __init__(self, path: Path) -> None:
        import cv2

        os.environ["OPENCV_FFMPEG_CAPTURE_OPTIONS"] = "protocol_whitelist;file"
        self._capture = cv2.VideoCapture(os.fsencode(path), cv2.CAP_FFMPEG)  # type: ignore[call-overload]
        if not self._capture.isOpened():
            raise OSError("it cannot open the file")
        self.frame_count = int(self._capture.get(cv2.CAP_PROP_FRAME_COUNT))

    def seek(self, index: int) -> None:
        import cv2

        self._capture.set(cv2.CAP_PROP_POS_FRAMES, index)

    def skip(self) -> None:
        if not self._capture.grab():
            raise SourceError("OpenCV finds no more frames.")

    def next(self) -> NDArray[np.uint8]:
        found, bgr = self._capture.read()
        if not found:
            raise SourceError("OpenCV finds no more frames.")
        return np.ascontiguousarray(bgr[..., ::-1])


class DecordCursor(Cursor):
    def __init__(self, path: Path, threads: int = 1) -> None:
        import decord

        # For an absolute path, FFmpeg allows no network protocol in what the file refers to.
        self._reader = decord.VideoReader(str(path.absolute()), num_threads=threads)
        self.frame_count = len(self._reader)

    def seek(self, index: int) -> None:
        if index >= self.frame_count:
            raise SourceError("decord finds no more frames.")
        self._reader.seek_accurate(index)

    def skip(self) -> None:
        # `skip_frames` goes by timestamps, which may be what is wrong with the file.
        self._reader.next()

    def next(self) -> NDArray[np.uint8]:
        return np.asarray(self._reader.next().asnumpy())
