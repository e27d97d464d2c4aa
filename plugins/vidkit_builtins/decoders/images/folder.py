"""Which files of a folder are its frames."""

import os
import warnings
from collections.abc import Iterable, Iterator
from fnmatch import fnmatchcase
from itertools import chain
from pathlib import Path

from vidkit.errors import OptionError, SourceError, VidkitWarning
from vidkit.support import VIDEO_SUFFIXES
from vidkit_builtins.decoders.images.series import find_series, in_order, is_numbered

IMAGE_SUFFIXES = (
    ".jpg", ".jpeg", ".png", ".bmp", ".tif", ".tiff", ".webp", ".avif", ".pgm", ".ppm",
)  # fmt: skip
_VIDEOS = (*(each for each in VIDEO_SUFFIXES if each != ".gif"), ".nii", ".nii.gz")
_MOST_SERIES_NAMED = 6


def is_frame_folder(folder: Path) -> bool:
    """Whether it holds images and no videos. A data set with a cover picture is not one."""
    tree = _tree(folder)
    names = next(tree, [])
    images = _visible(names, IMAGE_SUFFIXES)
    if not images or _visible(names, _VIDEOS):
        return False
    if any(map(is_numbered, images)):
        # Beside frames, an animation or a subfolder of masks is a by-product.
        return not any(_visible(below, _VIDEOS) for below in tree)
    sources = (*_VIDEOS, *IMAGE_SUFFIXES, ".gif")
    return not _visible(names, (".gif",)) and not any(_visible(below, sources) for below in tree)


def frame_files(folder: Path, pattern: str | None) -> list[Path]:
    """The folder's one series of images, or those that match `pattern`, in natural order."""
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
    return [folder / name for name in in_order(chain(*series.values()))]


def _tree(folder: Path) -> Iterator[list[str]]:
    """The names of the files in the folder, and then in each below it."""
    for _, subfolders, names in os.walk(folder):
        subfolders[:] = [name for name in subfolders if not name.startswith(".")]
        yield names


def _image_names(folder: Path) -> list[str]:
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
