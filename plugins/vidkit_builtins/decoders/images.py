"""The `images` decoder's readers, which use Pillow: folders, TIFF stacks and animated WebP."""

import math
import os
import re
import threading
import warnings
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from dataclasses import replace
from datetime import datetime
from itertools import count
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageOps

import vidkit
from vidkit.errors import DamagedFrameError, SourceError, VidkitWarning
from vidkit.support import exif_time
from vidkit_builtins.decoders.frame_folders import first_gap
from vidkit_builtins.decoders.pixels import IntensityWindow, check_frame_size, windowed

#: What Pillow raises on a damaged file.
_DAMAGE_ERRORS = (OSError, SyntaxError, ValueError, TypeError, EOFError, KeyError)
_DEEP_GREY = ("I", "F")

# Pillow picks a format by content, and runs outside programs for some other formats.
_IMAGE_FORMATS = ("JPEG", "PNG", "BMP", "TIFF", "WEBP", "AVIF", "PPM")

# JPEG decodes straight to an eighth, a quarter or half of its size, with far less work.
_JPEG_DIVISORS = (8, 4, 2)
_JPEG_FORMATS = ("JPEG", "MPO")

_STACK_FORMATS = ("TIFF", "WEBP")
_SUBFILE_TYPE, _DESCRIPTION = 254, 270
_THUMBNAIL_OR_MASK = 0b101
# The duration of a WebP frame that states none, as in browsers.
_UNSTATED_MILLISECONDS = 100


class PillowReader(vidkit.Reader):
    """Turns Pillow images into upright RGB frames of the first frame's size."""

    def __init__(self, window: IntensityWindow) -> None:
        self._window = window

    @abstractmethod
    def _opened(self, index: int) -> AbstractContextManager[Image.Image]:
        """Open a frame's image without decoding it."""

    @abstractmethod
    def _name(self, index: int) -> str:
        """Return the name of a frame's file."""

    def read(self, indices: Sequence[int]) -> NDArray[np.uint8]:
        height, width = self.info.height, self.info.width
        frames = np.empty((len(indices), height, width, 3), np.uint8)
        for place, index in enumerate(indices):
            image = self._as_rgb(self._name(index), self._image(index))
            frames[place] = np.asarray(image.resize((width, height), Image.Resampling.BILINEAR))
        return frames

    def read_stored(self, indices: Sequence[int]) -> NDArray[Any]:
        size = self.info.width, self.info.height
        images = (self._image(index).resize(size, Image.Resampling.NEAREST) for index in indices)
        return np.stack(np.broadcast_arrays(*map(_stored, images)))

    def _first_frame_info(self, name: str, count: int) -> dict[str, Any]:
        """Return the fields of `VideoInfo` that come from the first frame that decodes."""
        for index in range(count):
            with suppress(DamagedFrameError):
                with self._checked(index) as image:
                    if image.format in _JPEG_FORMATS:  # Its header says all, and photos are large.
                        width, height = _turned(image, image.size)
                        return {"height": height, "width": width, "bit_depth": 8}
                    image = ImageOps.exif_transpose(image)
                self._as_rgb(self._name(index), image)
                bits = 16 if image.mode.startswith(_DEEP_GREY) else 8
                return {"height": image.height, "width": image.width, "bit_depth": bits}
        raise SourceError(f"None of the {count} images in {name} decodes.")

    def _image(self, index: int, least_size: tuple[int, int] | None = None) -> Image.Image:
        """Decode a frame upright. A JPEG may come reduced, down to `least_size`."""
        with self._checked(index) as image:
            if least_size:
                image.draft(None, _turned(image, least_size))
            return ImageOps.exif_transpose(image)

    @contextmanager
    def _checked(self, index: int) -> Iterator[Image.Image]:
        """Open a frame's image, and report Pillow's errors as damage."""
        name = self._name(index)
        try:
            with _refusing_bombs(name), self._opened(index) as image:
                check_frame_size(name, image.height, image.width)
                yield image
        except _DAMAGE_ERRORS as error:
            raise DamagedFrameError(
                f"Frame {index}, {name}, does not decode ({error}). Replace or remove it."
            ) from error

    def _as_rgb(self, name: str, image: Image.Image) -> Image.Image:
        if self._window:
            return Image.fromarray(windowed(_stored(image), self._window))
        if image.mode.startswith(_DEEP_GREY):
            # Pillow's own conversion clips deep grey at 255 instead of scaling it.
            grey = np.asarray(image)
            if image.mode == "F" or grey.min() < 0 or grey.max() > np.iinfo(np.uint16).max:
                raise SourceError(
                    f"{name} has 32-bit pixels, or negative ones. Name the values for black and "
                    'white, as in vidkit.decoder("images", window=(0, 1)).'
                )
            image = Image.fromarray((grey >> 8).astype(np.uint8))
        return _without_alpha(image)


@contextmanager
def _refusing_bombs(name: str) -> Iterator[None]:
    try:
        yield
    except Image.DecompressionBombError as error:
        raise SourceError(f"{name} is too large. {error}") from None


def _turned(image: Image.Image, size: tuple[int, int]) -> tuple[int, int]:
    """Swap a width and a height if the image is stored on its side."""
    is_on_side = image.getexif().get(ExifTags.Base.Orientation) in (5, 6, 7, 8)
    return (size[1], size[0]) if is_on_side else size


def _stored(image: Image.Image) -> NDArray[Any]:
    if not image.mode.startswith((*_DEEP_GREY, "L")) or image.mode in ("LA", "LAB"):
        return np.asarray(_without_alpha(image))
    grey = np.asarray(image)
    return grey.astype(grey.dtype.newbyteorder("="))[..., None]


def _without_alpha(image: Image.Image) -> Image.Image:
    return image.convert("RGBA" if image.has_transparency_data else "RGB").convert("RGB")


# Folders of images
# -----------------


class ImagesReader(PillowReader):
    """Reads one image file for each frame, and holds no file open between reads."""

    def __init__(
        self, name: str, files: Sequence[Path], fps: float, window: IntensityWindow
    ) -> None:
        super().__init__(window)
        #: Each frame's file.
        self.files = tuple(files)
        self.info = vidkit.VideoInfo.at_constant_rate(
            name=name,
            frame_count=len(files),
            fps=fps,
            codec=files[0].suffix[1:].lower(),
            **self._first_frame_info(name, len(files)),
        )
        with suppress(*_DAMAGE_ERRORS), self._opened(0) as first:
            # A phone's JPEG may hold a second picture, such as a depth map.
            if first.format != "MPO" and getattr(first, "is_animated", False):
                message = (
                    f"{files[0].name} holds several frames, but {name} gives only the first of "
                    "each file. Open the files one by one to get them all."
                )
                warnings.warn(message, VidkitWarning, stacklevel=5)

    def stream_reduced(
        self, indices: Sequence[int], size: tuple[int, int]
    ) -> Iterator[tuple[int, NDArray[np.uint8]]]:
        width, height = self.info.width, self.info.height
        room = min(width // size[0], height // size[1])
        divisor = next((each for each in _JPEG_DIVISORS if each <= room), None)
        if divisor is None or self.info.codec not in ("jpg", "jpeg"):
            yield from self.stream(indices)
            return
        # Pillow rounds down to choose the divisor, and the decoder rounds up.
        least = width // divisor, height // divisor
        reduced = math.ceil(width / divisor), math.ceil(height / divisor)
        for index in indices:
            with suppress(DamagedFrameError):
                image = self._as_rgb(self._name(index), self._image(index, least))
                yield index, np.array(image.resize(reduced, Image.Resampling.BILINEAR))

    def _opened(self, index: int) -> Image.Image:
        return Image.open(self.files[index], formats=_IMAGE_FORMATS)

    def _name(self, index: int) -> str:
        return self.files[index].name


def open_folder(
    name: str, files: Sequence[Path], fps: float, window: IntensityWindow, *, by_exif: bool
) -> ImagesReader:
    """Open a folder's frames. With `by_exif`, their EXIF times go before `fps`."""
    reader = ImagesReader(name, files, fps, window)
    # A camera's numbers skip, as many hold the date. Extracted frames' numbers do not.
    if not _taken(files[0]) and (gap := first_gap([file.name for file in files])):
        damage = f"Files are missing between {gap[0]} and {gap[1]}."
        reader.info = replace(reader.info, damage=(damage,))
    if by_exif:
        reader.info = _with_photo_times(reader.info, files)
    return reader


def open_burst(photos: Sequence[Path], fps: float, window: IntensityWindow) -> ImagesReader:
    """Open a burst. One photo, or a few with the same EXIF time, last a second."""
    if len(photos) == 1 or _taken(photos[0]):
        fps = min(fps, len(photos))
    reader = ImagesReader(photos[0].name, photos, fps, window)
    reader.info = _with_photo_times(reader.info, photos)
    return reader


def _with_photo_times(info: vidkit.VideoInfo, files: Sequence[Path]) -> vidkit.VideoInfo:
    """Return `info` with the files' EXIF times, if they have times that never go backwards."""
    if (first := _taken(files[0])) is None:
        return info
    info = replace(info, header=info.header | {"start_time": first.isoformat()})
    # A photo without a time, such as a damaged one, follows the one before it.
    taken = [first]
    for file in files[1:]:
        taken.append(_taken(file) or taken[-1])
    seconds = np.array([(each - first).total_seconds() for each in taken])
    if seconds[-1] <= 0 or (np.diff(seconds) < 0).any():
        return info
    info = replace(info, header=info.header | {"last_photo_seconds": float(seconds[-1])})
    # EXIF times are whole seconds, so spread the photos of a burst evenly over their second.
    starts, stops = seconds.searchsorted(seconds), seconds.searchsorted(seconds, "right")
    seconds += (np.arange(len(seconds)) - starts) / (stops - starts)
    duration = seconds[-1] + np.median(np.diff(seconds))
    return replace(info, seconds=seconds, fps=float(len(files) / duration))


def _taken(file: Path) -> datetime | None:
    try:
        with Image.open(file, formats=("JPEG", "TIFF", "WEBP")) as image:
            return exif_time(image)
    except (*_DAMAGE_ERRORS, Image.DecompressionBombError):
        return None


# TIFF stacks and animated WebP
# -----------------------------


def is_stack(entry: vidkit.Entry) -> bool:
    """Return whether the entry is a TIFF of several pages or an animated WebP."""
    with suppress(*_DAMAGE_ERRORS, Image.DecompressionBombError), entry.open_bytes() as file:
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
        with ExitStack() as resources, _refusing_bombs(entry.name):
            self.file = resources.enter_context(entry.open_bytes())
            self.image = Image.open(self.file, formats=_STACK_FORMATS)
            resources.pop_all()

    def __del__(self) -> None:
        if hasattr(self, "file"):
            self.file.close()


class StackReader(PillowReader):
    """Reads a TIFF stack or an animated WebP, of which FFmpeg reads one frame or none."""

    def __init__(self, entry: vidkit.Entry, fps: float, window: IntensityWindow) -> None:
        super().__init__(window)
        self._entry = entry
        # Keyed by process id: a forked child must neither use nor close its parent's file.
        self._open: dict[int, _OpenImage] = {}
        try:
            image = self._own().image
        except _DAMAGE_ERRORS as error:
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
            **self._first_frame_info(entry.name, len(durations)),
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
                self.close()  # Otherwise Pillow would treat the frame as decoded next time.
                raise

    def _name(self, index: int) -> str:
        return self._entry.name


def _pages(image: Any) -> tuple[list[int], list[str]]:
    """Return the numbers of a TIFF's full-size pages, and messages about any damage."""
    pages, damage, stated = [], [], _stated_count(image)
    for page in count():
        try:
            with warnings.catch_warnings(action="ignore"):
                image.seek(page)
        except EOFError:
            break
        except _DAMAGE_ERRORS:
            damage.append(f"It is cut off or garbled after {page} pages.")
            break
        if not image.tag_v2.get(_SUBFILE_TYPE, 0) & _THUMBNAIL_OR_MASK:
            pages.append(page)
    if stated > len(pages):
        damage.append(f"ImageJ wrote {stated} images, but only {len(pages)} are listed as pages.")
    return pages or [0], damage


def _stated_count(image: Any) -> int:
    """Return the image count in ImageJ's description. Above 4 GB it lists only one page."""
    found = re.match(r"(?s)ImageJ=.*?\nimages=(\d{1,12})", str(image.tag_v2.get(_DESCRIPTION)))
    return int(found[1]) if found else 0


def _milliseconds(file: IO[bytes]) -> Iterator[int]:
    """Yield each WebP frame's duration, which Pillow would decode the frame to find."""
    file.seek(4)
    place, end = 12, 8 + int.from_bytes(file.read(4), "little")
    while place < end and file.seek(place) and (head := file.read(24)):
        if head[:4] == b"ANMF":
            yield int.from_bytes(head[20:23], "little") or _UNSTATED_MILLISECONDS
        size = int.from_bytes(head[4:8], "little")
        place += 8 + size + size % 2
