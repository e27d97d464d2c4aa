"""Which files of a folder are its frames."""

import os
import warnings
from collections.abc import Iterable
from fnmatch import fnmatchcase
from pathlib import Path

from vidkit.errors import OptionError, SourceError, VidkitWarning
from vidkit_builtins.decoders.images.series import find_series, is_numbered

IMAGE_SUFFIXES = (
    ".jpg", ".jpeg", ".png", ".bmp", ".tif", ".tiff", ".webp", ".avif", ".pgm", ".ppm",
)  # fmt: skip
VIDEO_SUFFIXES = (
    ".264", ".265", ".3gp", ".asf", ".avi", ".dav", ".dv", ".flv", ".h264", ".h265", ".hevc",
    ".m2ts", ".m2v", ".m4v", ".mjpeg", ".mkv", ".mov", ".mp4", ".mpeg", ".mpg", ".mts", ".mxf",
    ".nii", ".nii.gz", ".ogv", ".ts", ".vob", ".webm", ".wmv", ".y4m",
)  # fmt: skip
_MOST_SERIES_NAMED = 6


def is_frame_folder(folder: Path) -> bool:
    """Whether it holds images and no videos. A data set with a cover picture is not one."""
    numbered = None
    for _, subfolders, names in os.walk(folder):
        subfolders[:] = [name for name in subfolders if not name.startswith(".")]
        if _visible(names, VIDEO_SUFFIXES):
            return False
        images = _visible(names, IMAGE_SUFFIXES)
        if numbered is None:
            if not images:
                return False
            numbered = any(map(is_numbered, images))
        elif images and not numbered:
            return False
    return numbered is not None


def frame_files(folder: Path, pattern: str | None) -> list[Path]:
    """The folder's one series of images, or those that match `pattern`, in natural order."""
    from natsort import natsorted, ns

    names = _image_names(folder)
    if pattern is not None:
        matching = [name for name in names if fnmatchcase(name.lower(), pattern.lower())]
        if not matching:
            raise OptionError(
                f"pattern={pattern!r} matches no image in {folder.name}, "
                f"which holds {_listed(find_series(names))}.",
                option="pattern",
            )
        names = matching
    series = find_series(names)
    if len(series) > 1:
        found = f"{folder.name} holds {len(series)} series of images: {_listed(series)}."
        if pattern is None:
            raise OptionError(
                f"{found} Choose one with the images decoder's pattern option, "
                f'as in vidkit.decoder("images", pattern="{next(iter(series))}").',
                option="pattern",
            )
        warnings.warn(f"{found} pattern={pattern!r} joins them.", VidkitWarning, stacklevel=5)
    frames = sorted(name for each in series.values() for name in each)
    return [folder / name for name in natsorted(frames, alg=ns.IGNORECASE | ns.PATH)]


def _image_names(folder: Path) -> list[str]:
    if not folder.is_dir():
        raise SourceError(f"{folder.name} is a file; the images decoder reads a folder of frames.")
    try:
        with os.scandir(folder) as entries:
            names = _visible((each.name for each in entries if not each.is_dir()), IMAGE_SUFFIXES)
    except OSError as error:
        raise SourceError(f"{folder.name} cannot be read: {error.strerror}.") from error
    if not names:
        raise SourceError(f"{folder.name} holds no images ({', '.join(IMAGE_SUFFIXES)}).")
    return names


def _visible(names: Iterable[str], suffixes: tuple[str, ...]) -> list[str]:
    return [name for name in names if name.lower().endswith(suffixes) and not name.startswith(".")]


def _listed(series: dict[str, list[str]]) -> str:
    named = [f"{pattern} ({len(names)})" for pattern, names in series.items()]
    more = ", ..." if len(named) > _MOST_SERIES_NAMED else ""
    return ", ".join(named[:_MOST_SERIES_NAMED]) + more
