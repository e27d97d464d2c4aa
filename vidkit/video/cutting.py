"""Clips with sound, from stretches of one source or of several."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple, Self

import cv2
import numpy as np
from numpy.typing import NDArray

from vidkit.errors import SourceError, VidkitError
from vidkit.host.components import Decoder, Pixels
from vidkit.pictures.movie import Soundtrack, write_movie
from vidkit.pictures.sheet import text_card
from vidkit.sources.entry import Entry
from vidkit.video.copying import copy_frames
from vidkit.video.patching import patched_stream
from vidkit.video.video import Video

# Stored times are rounded.
_SLACK_SECONDS = 1e-4
# Photos may be hours apart.
_PHOTO_SECONDS = 0.5
_SOUND_CHUNK_SECONDS = 4
_AAC_RATES = (8000, 11025, 12000, 16000, 22050, 24000, 32000, 44100, 48000)
_REEL_SIDE_PIXELS = 1280
_MOST_OPEN = 4
# x264's quality. The lower is hard to tell from the original.
_REVIEW_CRF, _EXACT_CRF = 21, 16


class Cut(NamedTuple):
    """Frames of one source, as they go into a clip."""

    source: Entry
    frames: range
    #: When each is shown, and then when the last one ends.
    seconds: NDArray[np.float64]
    #: The sample rate and the channels to give its sound, if it has any.
    sound: tuple[int, int] | None
    caption: str

    @property
    def duration_seconds(self) -> float:
        return float(self.seconds[-1] - self.seconds[0])


class Cutter:
    """Keeps the latest few sources open. `reached` is told the numbers of frames as they pass."""

    def __init__(
        self, decoder: Decoder | None, reached: Callable[[int], object], as_stored: bool = False
    ) -> None:
        self._decoder, self._reached, self._as_stored = decoder, reached, as_stored
        self._videos: dict[Entry, Video] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        for video in self._videos.values():
            video.close()

    def cut(self, source: Entry, start: float, end: float, caption: str = "") -> Cut:
        """The frames that are on show between two times."""
        info = self.open(source).info
        first = max(0, int(info.seconds.searchsorted(start + _SLACK_SECONDS, "right")) - 1)
        frames = range(first, max(first + 1, int(info.seconds.searchsorted(end - _SLACK_SECONDS))))
        return self.cut_frames(source, frames, caption)

    def cut_frames(self, source: Entry, frames: range, caption: str = "") -> Cut:
        video = self.open(source)
        info = video.info
        seconds = np.append(info.seconds[frames.start : frames.stop], info.span_seconds(frames)[1])
        if "start_time" in info.header:
            seconds = np.append(0, np.diff(seconds).clip(max=_PHOTO_SECONDS).cumsum())
        sound = None
        with suppress(SourceError):  # Sound that cannot be read must not cost the pictures.
            heard = video.sound(seconds[0], seconds[0] + 0.01)
            rate = heard.sample_rate if heard.sample_rate in _AAC_RATES else _AAC_RATES[-1]
            sound = rate, min(len(heard.samples), 2)
        return Cut(source, frames, seconds, sound, caption)

    def write_clip(
        self, path: Path, cuts: Sequence[Cut], *, exact: bool = False, side_pixels: float = np.inf
    ) -> bool:
        """One after the other. Returns whether the frames could be copied, and not encoded again.

        An `exact` clip is for models: it holds no other frame, hidden or not, and loses less.
        Frames that are encoded again are shrunk to `side_pixels`.
        """
        stretches, sound = [(cut.source, cut.frames) for cut in cuts], self._soundtrack(cuts)
        if copy_frames(path, stretches, self.open, sound, self._reached, exact=exact):
            return True
        info, crf = self.open(cuts[0].source).info, _EXACT_CRF if exact else _REVIEW_CRF
        self._encode(
            path, cuts, _shrunk(info.width, info.height, side_pixels), info.pixel_aspect, crf
        )
        return False

    def write_reel(self, path: Path, cuts: Sequence[Cut]) -> None:
        """Cuts of any shapes, each with its caption, in the shape of the first."""
        info = self.open(cuts[0].source).info
        size = _shrunk(info.width * info.pixel_aspect, info.height, _REEL_SIDE_PIXELS)
        self._encode(path, cuts, size, 1, _REVIEW_CRF)

    def open(self, source: Entry) -> Video:
        video = self._videos.pop(source, None)
        video = video or Video(source, self._decoder, as_stored=self._as_stored)
        self._videos[source] = video
        if len(self._videos) > _MOST_OPEN:
            self._videos.pop(next(iter(self._videos))).close()
        return video

    def _encode(
        self, path: Path, cuts: Sequence[Cut], size: tuple[int, int], pixel_aspect: float, crf: int
    ) -> None:
        def timed() -> Iterator[tuple[Pixels, float]]:
            at, is_empty = 0.0, True
            for cut in cuts:
                video = self.open(cut.source)
                card = np.asarray(text_card(cut.caption)) if cut.caption else None
                for frame in patched_stream(video, cut.frames):
                    self._reached(number := int(frame.indices))
                    pixels = _boxed(frame.pixels, size, video.info.pixel_aspect / pixel_aspect)
                    shown = at + cut.seconds[number - cut.frames.start] - cut.seconds[0]
                    # If the first frames are lost, the next stands in, so the sound stays in step.
                    yield _captioned(pixels, card), 0 if is_empty else shown
                    is_empty = False
                at += cut.duration_seconds
            if is_empty:
                raise SourceError(f"None of the wanted frames of {cuts[0].source.name} decodes.")

        write_movie(
            path,
            timed(),
            end_seconds=sum(cut.duration_seconds for cut in cuts),
            fps=len(cuts[0].frames) / (cuts[0].duration_seconds or 1),
            pixel_aspect=pixel_aspect,
            crf=crf,
            sound=self._soundtrack(cuts),
        )

    def _soundtrack(self, cuts: Sequence[Cut]) -> Soundtrack | None:
        if not (formats := [cut.sound for cut in cuts if cut.sound]):
            return None
        rate, channels = map(max, zip(*formats, strict=True))
        return Soundtrack(rate, channels, self._samples(cuts, rate, channels))

    def _samples(
        self, cuts: Sequence[Cut], rate: int, channels: int
    ) -> Iterator[NDArray[np.float32]]:
        ends = np.cumsum([0, *(cut.duration_seconds for cut in cuts)])
        for cut, count in zip(cuts, np.diff((ends * rate).round()), strict=True):
            first = round(cut.seconds[0] * rate)
            pieces = int(np.ceil(count / rate / _SOUND_CHUNK_SECONDS))
            for start, stop in pairwise(np.linspace(first, first + count, pieces + 1, dtype=int)):
                chunk = np.zeros((channels, stop - start), np.float32)
                if cut.sound:
                    with suppress(VidkitError):  # It is silent there.
                        video = self.open(cut.source)
                        heard = video.sound(start / rate, stop / rate, rate, channels).samples
                        chunk[:, : heard.shape[1]] = np.nan_to_num(heard[:, : stop - start])
                yield chunk.clip(-1, 1)


def _shrunk(width: float, height: float, side_pixels: float) -> tuple[int, int]:
    scale = min(1, side_pixels / max(width, height))
    return math.ceil(width * scale), math.ceil(height * scale)


def _boxed(pixels: Pixels, size: tuple[int, int], stretch: float) -> Pixels:
    """The frame in the middle of a black one of that size."""
    if pixels.shape[1::-1] == size and stretch == 1:
        return pixels
    sides = np.array([pixels.shape[1] * stretch, pixels.shape[0]])
    width, height = (sides * min(size / sides)).round().clip(1).astype(int).tolist()
    box = np.zeros((size[1], size[0], 3), np.uint8)
    place = box[(size[1] - height) // 2 :, (size[0] - width) // 2 :]
    place[:height, :width] = cv2.resize(pixels, (width, height), interpolation=cv2.INTER_AREA)
    return box


def _captioned(pixels: Pixels, card: Pixels | None) -> Pixels:
    if card is None:
        return pixels
    pixels, card = pixels.copy(), card[: len(pixels), : pixels.shape[1]]
    pixels[-len(card) :, : card.shape[1]] = card
    return pixels
