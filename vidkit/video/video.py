"""`Video` checks and orders requests for frames, whichever decoder serves them."""

import math
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import replace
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
from vidkit.video.display import Display
from vidkit.video.frames import Frames

if TYPE_CHECKING:
    from PIL.Image import Image

Key = int | slice | Sequence[int] | NDArray[Any]

_MOST_BYTES_AT_ONCE = 16 * 2**30
_MOST_SAMPLE_RATE, _MOST_CHANNELS = 768_000, 64


class Video(Shown):
    """An open video, whose frames you get by number or by time. `vidkit.open` makes one.

    Indexing works as in NumPy, and returns `Frames`. Frame `i` has the same pixels in whatever
    order you ask. One request for many frames is faster than many requests, and may hold up to
    16 GiB. A frame that does not decode raises `DamagedFrameError`; iterating skips it.

    A video can be pickled, used after a fork and shared by threads.

    Args:
        source: As for `vidkit.open`.
        decoder: As for `vidkit.open`.
        progress: Called with the work done and the total while a long file is indexed.
        as_stored: If false, frames and `info` are what a player shows, as jobs read them: cut to
            the clean aperture, with square pixels, and tone-mapped to SDR.
        scan: Check all of a remote MP4 on opening, whichever decoder is chosen.

    Attributes:
        info (VideoInfo): The frame count, size, rate and each frame's time.
        entry (Entry): The source, with its labels and stretch.
        decoder (Decoder): The decoder that was named or chosen.

    Example:
        >>> with vidkit.open("video.mp4") as video:
        ...     len(video), video[7].shape, video[10:90:20].indices.tolist()
        (300, (96, 128, 3), [10, 30, 50, 70])
    """

    def __init__(
        self,
        source: Readable,
        decoder: Decoder | str | None = None,
        progress: Progress | None = None,
        *,
        as_stored: bool = True,
        scan: bool = False,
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

        def opened(decoder: Decoder) -> Reader:
            return (decoder.scanning() if scan else decoder).open_entry(self.entry, progress)

        with holding() as self._copies:
            self._reader = opened(self.decoder)
            # A decoder has all the bits to tone-map from.
            mapping = self._reader.info.hdr and not as_stored and self.decoder.tone_mapping()
            if mapping and mapping != self.decoder:
                self._reader.close()
                self.decoder, self._reader = mapping, opened(mapping)
        self._as_stored = as_stored
        self.display = Display.of(self._reader.info, self.decoder, as_stored=as_stored)
        self.info = self.display.shown
        if not as_stored and (shortfall := self.display.shortfall()):
            warnings.warn(shortfall, VidkitWarning, stacklevel=2)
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
        """The absolute path of a local source. Any other source raises `SourceError`."""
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
        """Return the numbers of the frames that `video[key]` would give, without decoding them.

        They differ from those asked for only in a pack that was made with a lower frame rate.

        Args:
            key: A frame number, a slice, or an array of frame numbers.

        Example:
            >>> vidkit.open("video.mp4").nearest_held([0, -1]).tolist()
            [0, 299]
        """
        return self._reader.nearest_held(self.info.indices_of(key))

    def __iter__(self) -> Iterator[Frames]:
        return self.stream()

    def at(self, seconds: float | Sequence[float], nearest: bool = False) -> Frames:
        """Return the frame that is on screen at a time, or at each of several times.

        Args:
            seconds: The time or times, in seconds from the start of the first frame.
            nearest: Take the frame that starts closest to the time, even if it starts after it.

        Raises:
            FrameIndexError: A time is outside the video.

        Example:
            >>> vidkit.open("video.mp4").at([0, 1.5]).indices.tolist()
            [0, 45]
        """
        return self[self.info.indices_at(seconds, nearest)]

    def stored(self, key: Key) -> NDArray[Any]:
        """Return frames at the file's own bit depth. Indexing always scales them to 8 bits.

        Args:
            key: A frame number, a slice, or an array of frame numbers.

        Returns:
            `(..., H, W, 1)` for grey or `(..., H, W, 3)` for RGB; uint16 if `info.bit_depth` is
            over 8, or else uint8.

        Example:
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
        """Return the sound that plays between two times. Gaps are filled with silence.

        Args:
            start_seconds: The start, in seconds from the start of the first frame.
            end_seconds: The end, which is excluded. By default, the end of the video.
            sample_rate: Resample to this many samples a second. By default, the file's rate.
            channels: Mix to 1 or 2 channels. By default, the file's channels.

        Raises:
            NoSoundError: The source has no sound.
            FrameIndexError: `start_seconds` is past the end.

        Example:
            >>> video = vidkit.open("talk.mkv")
            >>> video.sound(1, 1.5, sample_rate=16_000, channels=1).samples.shape
            (1, 8000)
        """
        stretch = Stretch.checked(None, start_seconds, end_seconds)
        self.info.frames_of(stretch)  # Refuses a start beyond the end.
        sound_format = (
            _checked_count("sample_rate", sample_rate, _MOST_SAMPLE_RATE),
            _checked_count("channels", channels, _MOST_CHANNELS),
        )
        start, end = stretch.start_seconds or 0, stretch.end_seconds or math.inf
        return self.reader.sound(start, end, *sound_format)

    def stream(
        self,
        indices: slice | Sequence[int] | NDArray[Any] | None = None,
        *,
        min_size: tuple[int, int] | None = None,
    ) -> Iterator[Frames]:
        """Yield frames one at a time, in one forward pass and in constant memory.

        A frame that does not decode is skipped, with one warning, and added to `lost_frames`.

        Args:
            indices: The frames to read; by default, all. Each comes once, in increasing order.
            min_size: `(width, height)` in pixels. Frames may come smaller than the video's where
                that is faster. They keep their proportions, and still cover this size.

        Example:
            >>> [int(frame.indices) for frame in vidkit.open("video.mp4").stream([9, 3, 3])]
            [3, 9]
        """
        if min_size is not None and not all(isinstance(n, int) and n > 0 for n in min_size):
            raise OptionError(
                f"min_size={min_size!r} must be a width and a height from 1.", option="min_size"
            )
        held = np.unique(self.nearest_held(slice(None) if indices is None else indices))
        wanted: Sequence[int] = range(len(self)) if len(held) == len(self) else held.tolist()
        pending = iter(wanted)
        reader, least = self.reader, min_size and self.display.least_stored(min_size)
        decoded = reader.stream_reduced(wanted, least) if least else reader.stream(wanted)
        for index, pixels in decoded:
            self._note_damage()
            while (expected := next(pending)) != index:
                self._note_lost(expected)
            yield self._frames(self.display(pixels), np.asarray(index, np.int64))
        self._note_damage()
        for index in pending:
            self._note_lost(index)

    def chunks(self, size: int = 32) -> Iterator[Frames]:
        """Yield the whole video in batches of frames, skipping any that do not decode.

        Args:
            size: The number of frames in a batch. The last one may have fewer.

        Example:
            >>> [len(chunk) for chunk in vidkit.open("video.mp4").chunks(128)]
            [128, 128, 44]
        """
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
        """Release the file and any temporary copy. Leaving a `with` block calls this."""
        self._closed = True
        self._reader.close()
        self._copies.clear()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def summary(self) -> str:
        """Return one line with the name, frame count, size, rate, duration and decoder."""
        info = self.info
        rate = f"{info.fps:.5g} fps" + (" on average" if info.variable_rate else "")
        frames = "1 frame" if len(self) == 1 else f"{len(self)} frames"
        return (
            f"{info.name}: {frames} of {info.width}x{info.height}, {rate}, "
            f"{info.duration_seconds:.2f} s, read by {self.decoder.name}"
        )

    def picture(self) -> "Image":
        """Return a contact sheet of eight evenly spaced frames, as a notebook shows it."""
        from vidkit.pictures.sheet import contact_sheet, frame_caption, spread

        # A notebook may show a video after its `with` block has closed it.
        video = Video(self.entry, self.decoder, as_stored=self._as_stored) if self._closed else self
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
        try:
            pixels = (self.reader.read_stored if as_stored else self.reader.read)(unique.tolist())
        finally:
            self._note_damage()
        if not (as_stored or self.display.is_plain):
            pixels = np.stack([self.display(each) for each in pixels])
        if not np.array_equal(unique, indices.ravel()):
            pixels = pixels[places]
        return pixels.reshape(*indices.shape, *pixels.shape[1:3], -1 if as_stored else 3)

    def _frames(self, pixels: Pixels, indices: NDArray[np.int64]) -> Frames:
        return Frames(pixels, indices, np.asarray(self.info.seconds[indices]))

    def _note_damage(self) -> None:
        """Report damage that the reader has found since opening, as it may in a remote file."""
        if (damage := self._reader.info.damage) != self.info.damage:
            self.info = replace(self.info, damage=damage)
            self._warn_once(" ".join(damage))

    def _note_lost(self, index: int) -> None:
        self._lost.add(index)
        self._warn_once(f"Frame {index} does not decode; it and any like it are skipped.")

    def _warn_once(self, damage: str) -> None:
        if not self._warned:
            self._warned = True
            warnings.warn(f"{self.entry.name} is damaged. {damage}", VidkitWarning, stacklevel=4)


def _checked_count(name: str, value: object, most: int) -> int | None:
    if value is None:
        return None
    if not isinstance(value, int | np.integer) or not 1 <= int(value) <= most:
        raise OptionError(f"{name}={value!r} must be a whole number from 1 to {most}.", option=name)
    return int(value)


def open(source: Readable, decoder: Decoder | str | None = None) -> Video:
    """Open a video, a folder of frames or an MRI volume.

    The first open reads the whole file once to index its frames, and saves the index of a long
    one. A damaged file opens with a warning. Of a long remote MP4 it reads only the tables and
    both ends, so damage elsewhere is reported when a read first meets it.

    Args:
        source: A path, a URL, an archive member such as `"tar://a.mp4::shard.tar"`, bytes, a file
            that is open in binary mode, or an `Entry`.
        decoder: A decoder's name, or `vidkit.decoder(name, **options)`. By default it is chosen
            to suit the source, and a video file gets `pyav`.

    Returns:
        The open video. Close it, or use it in a `with` block.

    Raises:
        SourceError: The source does not exist, or cannot be read as video.

    Example:
        >>> with vidkit.open("video.mp4") as video:
        ...     video[[9, 3, 3]].shape
        (3, 96, 128, 3)
    """
    return Video(source, decoder)
