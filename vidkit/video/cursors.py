"""One interface to OpenCV's and decord's own readers, which may hang or crash."""

import os
from abc import ABC, abstractmethod
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from vidkit.errors import OptionError, SourceError


class Cursor(ABC):
    """A file as OpenCV or decord reads it, with no check that the frames are the right ones.

    Those libraries can hang or crash on a bad file, so use a cursor inside `vidkit.call_isolated`.

    Attributes:
        frame_count: The number of frames that the library claims.
        position: For the caller to keep up to date: the frame that `next` should give.
        sought: For the caller to keep up to date: whether `position` relies on a `seek`.

    Example:
        >>> from pathlib import Path
        >>> from vidkit.support import Cursor
        >>> cursor = Cursor.open("opencv", Path("video.mp4"))
        >>> cursor.seek(30)
        >>> cursor.frame_count, cursor.next().shape
        (300, (96, 128, 3))
    """

    frame_count: int
    position = 0
    sought = False

    @staticmethod
    def open(library: str, path: Path) -> "Cursor":
        """Open a file at its first frame.

        Args:
            library: `"opencv"` or `"decord"`.
            path: A file on this machine.
        """
        if library not in ("opencv", "decord"):
            raise OptionError(f'library={library!r} must be "opencv" or "decord".')
        return OpenCVCursor(path) if library == "opencv" else DecordCursor(path)

    @abstractmethod
    def seek(self, index: int) -> None:
        """Go to frame `index`, counted from 0, by the library's own seeking."""

    @abstractmethod
    def skip(self) -> None:
        """Move past one frame without returning it."""

    @abstractmethod
    def next(self) -> NDArray[np.uint8]:
        """Return the next frame as RGB uint8 `(H, W, 3)`."""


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
