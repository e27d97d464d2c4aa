"""Frames from a library in a worker process, handed on only if `pyav` sees the same."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageChops

import vidkit
from vidkit.errors import DamagedFrameError, SourceError
from vidkit_builtins.decoders.checked.shelf import Request, fetch

Pixels = NDArray[np.uint8]

_SLOWEST_BYTES_PER_SECOND = 1e6
# Versions of FFmpeg round, dither and spread chroma differently, which blocks mostly average out.
_BLOCK = 8
_MOST_BRIGHTNESS_LEVELS, _MOST_COLOUR_LEVELS, _MOST_MEAN_LEVELS = 4, 16, 2


class CheckedReader(vidkit.Reader):
    """No index foretells every way in which these libraries go wrong, so each frame is compared.

    The library's state is all in the worker, which leaves nothing here to fork or pickle.
    """

    def __init__(self, library: str, path: Path, timeout_seconds: float) -> None:
        self._library, self._path = library, path
        try:
            self._witness = vidkit.decoder("pyav").open(path)
        except SourceError as error:
            raise SourceError(f"{error} The pyav decoder cannot read it either.") from error
        self.info = self._witness.info
        status = path.stat()
        self._version = (status.st_ino, status.st_size, status.st_mtime_ns)
        self._timeout_seconds = timeout_seconds + status.st_size / _SLOWEST_BYTES_PER_SECOND
        self._seeks = True
        try:
            if self.info.damage:
                raise self._refusal(f"it is damaged. {' '.join(self.info.damage)}")
            self.read([0])
        except BaseException:
            self.close()
            raise

    def read(self, indices: Sequence[int]) -> Pixels:
        try:
            expected = self._witness.read(indices)
        except DamagedFrameError as error:
            raise DamagedFrameError(f"{error} Use the pyav decoder for damaged files.") from error
        return np.stack([self._frame(*each) for each in zip(indices, expected, strict=True)])

    def stream(self, indices: Sequence[int]) -> Iterator[tuple[int, Pixels]]:
        for index, expected in self._witness.stream(indices):
            yield index, self._frame(index, expected)

    def sound(
        self, start_seconds: float, end_seconds: float, rate: int | None, channels: int | None
    ) -> vidkit.Sound:
        return self._witness.sound(start_seconds, end_seconds, rate, channels)

    def close(self) -> None:
        self._witness.close()

    def _frame(self, index: int, expected: Pixels) -> Pixels:
        if self._seeks and index:
            with suppress(SourceError):
                frame, sought = self._fetch(index, may_seek=True)
                # A neighbour can be within rounding too, so only equality vouches for a seek.
                if np.array_equal(frame, expected) or (not sought and _alike(frame, expected)):
                    return frame
            self._seeks = False
        frame, _ = self._fetch(index, may_seek=False)
        if frame.shape != expected.shape:
            raise self._refusal(
                f"it gives frames of {frame.shape[1]}x{frame.shape[0]} "
                f"in place of {self.info.width}x{self.info.height}."
            )
        if not _alike(frame, expected):
            raise self._refusal(f"it gives another picture, or other colours, for frame {index}.")
        return frame

    def _fetch(self, index: int, *, may_seek: bool, retry: bool = True) -> tuple[Pixels, bool]:
        request = Request(
            self._library, self._path, self._version, index, self.info.frame_count, may_seek
        )
        try:
            return vidkit.call_isolated(
                f"{self._library} decoder", fetch, request, timeout_seconds=self._timeout_seconds
            )
        except vidkit.VidkitError as error:
            # An idle worker that leaves just as it is called looks like a crash.
            if retry and getattr(error, "reason", None) == "crashed":
                return self._fetch(index, may_seek=may_seek, retry=False)
            raise self._refusal(f"it fails at frame {index}. {error}") from error

    def _refusal(self, cause: str) -> SourceError:
        return SourceError(
            f"The {self._library} decoder cannot read {self._path.name} exactly: "
            f"{cause.rstrip('.')}. Use the pyav decoder."
        )


def _alike(frame: Pixels, expected: Pixels) -> bool:
    if frame.shape != expected.shape:
        return False
    if np.array_equal(frame, expected):
        return True
    blocks = [Image.fromarray(each).reduce(_BLOCK) for each in (frame, expected)]
    colour = np.asarray(ImageChops.difference(*blocks))
    brightness = np.asarray(ImageChops.difference(*(each.convert("L") for each in blocks)))
    return bool(
        brightness.max() <= _MOST_BRIGHTNESS_LEVELS
        and colour.max() <= _MOST_COLOUR_LEVELS
        and colour.mean() <= _MOST_MEAN_LEVELS
    )
