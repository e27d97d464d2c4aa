"""`Video` checks and orders requests for frames, whichever decoder serves them."""

import math
import warnings
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray

from vidkit.errors import OptionError, SourceError, VidkitWarning
from vidkit.host.components import Decoder, Pixels, Progress, Reader
from vidkit.host.info import Sound
from vidkit.host.registry import claimant, resolve
from vidkit.host.results import Shown
from vidkit.sources.entry import Readable, Stretch, as_entry
from vidkit.sources.places.archives import is_archive
from vidkit.sources.places.copies import holding
from vidkit.video.frames import Frames

if TYPE_CHECKING:
    from PIL.Image import Image

Key = int | slice | Sequence[int] | NDArray[Any]

_MOST_BYTES_AT_ONCE = 16 * 2**30
_MOST_SAMPLE_RATE, _MOST_CHANNELS = 768_000, 64


class Video(Shown):
    """An open source, indexed by frame number. Made by `vidkit.open`."""

    def __init__(
        self,
        source: Readable,
        decoder: Decoder | str | None = None,
        progress: Progress | None = None,
    ) -> None:
        self.entry = as_entry(source)
        if (decoder := self.entry.place.decoder or decoder) is None:
            with self.entry.place.sample() as path:
                decoder = claimant(Decoder, path)
            if decoder is None and is_archive(self.entry.place):
                raise SourceError(
                    f"{self.entry.name} is an archive. Name a member, as in "
                    f"tar://NAME::{self.entry.name}, or give it to a batch or a dataset."
                )
        self.decoder = resolve(Decoder, decoder or "pyav")
        with holding() as self._copies:
            self._reader = self.decoder.open_entry(self.entry, progress)
        self.info = self._reader.info
        self._closed = self._warned = False
        self._lost: set[int] = set()
        if self.info.damage:
            self._warn_once(" ".join(self.info.damage))

    @property
    def reader(self) -> Reader:
        """The decoder's reader, for what only that decoder offers."""
        if self._closed:
            raise SourceError(f"{self.entry.name} is closed. Open it again with vidkit.open.")
        return self._reader

    @property
    def path(self) -> Path:
        return self.entry.path

    @property
    def stretch(self) -> range:
        """The frames that the source's entry selects. Indexing reaches all the others too."""
        return self.info.frames_of(self.entry.stretch)

    @property
    def lost_frames(self) -> list[int]:
        """The frames that `chunks` and `stream` have had to skip so far."""
        return sorted(self._lost)

    def __len__(self) -> int:
        return self.info.frame_count

    def __getitem__(self, key: Key) -> Frames:
        indices = self.nearest_held(key)
        return self._frames(self._read(indices, as_stored=False), indices)

    def nearest_held(self, key: Key) -> NDArray[np.int64]:
        """The numbers of the frames that `video[key]` gives: others, if a pack caps the rate."""
        return self._reader.nearest_held(self.info.indices_of(key))

    def __iter__(self) -> Iterator[Frames]:
        return self.stream()

    def at(self, seconds: float | Sequence[float], nearest: bool = False) -> Frames:
        """The frame on show at a time, or at each of several, counted from the first frame.

        With `nearest`, it is the frame that starts closest to that time.

        >>> int(vidkit.open("video.mp4").at(0).indices)
        0
        """
        return self[self.info.indices_at(seconds, nearest)]

    def stored(self, key: Key) -> NDArray[Any]:
        """Frames with all the bits that the file has: `(..., H, W, 1)` if grey, or else RGB.

        >>> vidkit.open("video.mp4").stored([0, 1]).dtype
        dtype('uint8')
        """
        return self._read(self.nearest_held(key), as_stored=True)

    def sound(
        self,
        start_seconds: float = 0,
        end_seconds: float | None = None,
        sample_rate: int | None = None,
        channels: int | None = None,
    ) -> Sound:
        """The sound between two times on the frames' clock, or a `NoSoundError`.

        `sample_rate` resamples it, and `channels` mixes it to 1 or 2. Both default to the file's.
        """
        stretch = Stretch.checked(None, start_seconds, end_seconds)
        self.info.frames_of(stretch)  # Refuses a start beyond the end.
        sound_format = (
            _count("sample_rate", sample_rate, _MOST_SAMPLE_RATE),
            _count("channels", channels, _MOST_CHANNELS),
        )
        start, end = stretch.start_seconds or 0, stretch.end_seconds or math.inf
        return self.reader.sound(start, end, *sound_format)

    def stream(
        self,
        indices: slice | Sequence[int] | NDArray[Any] | None = None,
        *,
        min_size: tuple[int, int] | None = None,
    ) -> Iterator[Frames]:
        """Yield those frames (default: all) once each, in order, skipping lost ones.

        `min_size` (width, height) lets the decoder save time by reducing frames, in their own
        proportions, until a side is that short.
        """
        if min_size is not None and not all(isinstance(n, int) and n > 0 for n in min_size):
            raise OptionError(
                f"min_size={min_size!r} must be a width and a height from 1.", option="min_size"
            )
        held = np.unique(self.nearest_held(slice(None) if indices is None else indices))
        wanted: Sequence[int] = range(len(self)) if len(held) == len(self) else held.tolist()
        owed = iter(wanted)
        reader = self.reader
        served = reader.stream_reduced(wanted, min_size) if min_size else reader.stream(wanted)
        for index, pixels in served:
            while (expected := next(owed)) != index:
                self._note_lost(expected)
            yield self._frames(pixels, np.asarray(index, np.int64))
        for index in owed:
            self._note_lost(index)

    def chunks(self, size: int = 32) -> Iterator[Frames]:
        """Yield the whole video, `size` frames at a time, skipping lost ones."""
        if not isinstance(size, int | np.integer) or size < 1:
            raise OptionError(f"size={size!r} must be a whole number from 1.", option="size")
        return self._chunks(min(int(size), len(self)))

    def _chunks(self, size: int) -> Iterator[Frames]:
        frames = self.stream()
        while True:
            pixels = np.empty((size, self.info.height, self.info.width, 3), np.uint8)
            indices = []
            for place, frame in enumerate(islice(frames, size)):
                pixels[place] = frame.pixels
                indices.append(int(frame.indices))
            if not indices:
                return
            yield self._frames(pixels[: len(indices)], np.array(indices, np.int64))

    def close(self) -> None:
        self._closed = True
        self._reader.close()
        self._copies.clear()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def summary(self) -> str:
        info = self.info
        rate = f"{info.fps:.5g} fps" + (" on average" if info.variable_rate else "")
        frames = "1 frame" if len(self) == 1 else f"{len(self)} frames"
        return (
            f"{info.name}: {frames} of {info.width}x{info.height}, {rate}, "
            f"{info.duration_seconds:.2f} s, read by {self.decoder.name}"
        )

    def picture(self) -> "Image":
        from vidkit.pictures.sheet import contact_sheet, frame_caption, spread

        # A notebook may show a video after its `with` block has closed it.
        video = Video(self.entry, self.decoder) if self._closed else self
        frames = list(video.stream(spread(len(video), 8)))
        if video is not self:
            video.close()
        captions = [frame_caption(int(each.indices), float(each.seconds)) for each in frames]
        return contact_sheet([each.pixels for each in frames], captions, columns=4, cell_size=220)

    def _read(self, indices: NDArray[np.int64], *, as_stored: bool) -> NDArray[Any]:
        shape = (*indices.shape, self.info.height, self.info.width)
        if not indices.size:
            return np.empty((*shape, 3), np.uint8)
        if (size := 3 * math.prod(shape)) > _MOST_BYTES_AT_ONCE:
            raise OptionError(
                f"{indices.size:,} frames of {self.entry.name} take {size / 2**30:.0f} "
                f"GiB; the limit for one request is {_MOST_BYTES_AT_ONCE // 2**30} GiB. "
                "Use video.chunks(), or ask for fewer."
            )
        unique, places = np.unique(indices.ravel(), return_inverse=True)
        pixels = (self.reader.read_stored if as_stored else self.reader.read)(unique.tolist())
        if not np.array_equal(unique, indices.ravel()):
            pixels = pixels[places]
        return pixels.reshape(*shape, -1 if as_stored else 3)

    def _frames(self, pixels: Pixels, indices: NDArray[np.int64]) -> Frames:
        return Frames(pixels, indices, np.asarray(self.info.seconds[indices]))

    def _note_lost(self, index: int) -> None:
        self._lost.add(index)
        self._warn_once(f"Frame {index} does not decode; it and any like it are skipped.")

    def _warn_once(self, damage: str) -> None:
        if not self._warned:
            self._warned = True
            warnings.warn(f"{self.entry.name} is damaged. {damage}", VidkitWarning, stacklevel=4)


def _count(name: str, value: object, most: int) -> int | None:
    if value is None:
        return None
    if not isinstance(value, int | np.integer) or not 1 <= int(value) <= most:
        raise OptionError(f"{name}={value!r} must be a whole number from 1 to {most}.", option=name)
    return int(value)


def open(source: Readable, decoder: Decoder | str | None = None) -> Video:
    """Open a video, a folder of frames or an MRI volume: a path, URL, bytes or binary file.

    >>> with vidkit.open("video.mp4") as video:
    ...     video[[9, 3, 3]].shape
    (3, 96, 128, 3)
    """
    return Video(source, decoder)
