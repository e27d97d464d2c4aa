"""Which image files of a folder are its frames, and in what order, judged by their names alone."""

import glob
import os
import re
import warnings
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from fnmatch import fnmatchcase
from itertools import chain, pairwise, takewhile
from pathlib import Path

from vidkit.errors import OptionError, SourceError, VidkitWarning
from vidkit.support import IMAGE_SUFFIXES, VIDEO_SUFFIXES

_VIDEOS = (*(each for each in VIDEO_SUFFIXES if each != ".gif"), ".nii", ".nii.gz")
_MOST_SERIES_NAMED = 6

_NUMBER = re.compile(r"[0-9]+")
_PADDED = re.compile(r"0[0-9]")
_DECIMAL = re.compile(r"[0-9]+\.[0-9]+")
# A date, a time of day or a decimal is one counter, though it is written as several numbers.
_COUNTER = re.compile(
    r"(?:19|20)\d\d[-_.]?[01]\d[-_.]?[0-3]\d"
    r"(?:[-_. t]+\d\d(?:[-_.:]?\d\d){1,2}(?:[-_.]\d+)?)?(?!\d)"
    r"|\d\d?[-_.:h]\d\d[-_.:m]\d\d(?:[-_.s]\d+)?(?!\d)"
    r"|^\d+\.\d+$|\d+",
    re.ASCII,
)
# If fewer of the numbers are consecutive, the gaps are intended, and no files are missing.
_LEAST_CONSECUTIVE_SHARE = 0.75


def is_frame_folder(folder: Path) -> bool:
    """Return whether the folder holds images and no videos.

    A dataset of videos with a cover picture is not a folder of frames.
    """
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
    """Return the folder's only series of images, or those matching `pattern`, in natural order."""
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
    """Yield the file names in the folder, and then those in each subfolder."""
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


# Series of numbered files
# ------------------------


def is_numbered(name: str) -> bool:
    return bool(_NUMBER.search(_stem(name)))


def find_series(names: Sequence[str]) -> dict[str, list[str]]:
    """Group file names into series, longest first, each under a glob pattern that selects it.

    If any name has a number, those without one (`cover.jpg`) are left out.
    """
    numbered = sorted(filter(is_numbered, names))
    if not numbered:
        return {"*": list(names)}
    series = [
        each
        for alike in _grouped(numbered, lambda name: tuple(_COUNTER.split(_stem(name))))
        for of_one_type in _split_by_type(alike)
        for of_one_padding in _split_by_padding(of_one_type)
        for each in _split_by_label(of_one_padding)
    ]
    series.sort(key=len, reverse=True)
    patterns: dict[str, list[str]] = defaultdict(list)
    examples = [(each, (each[0], max(each, key=len))) for each in series[:64]]
    for each in series:
        others = [name for other, pair in examples if other is not each for name in pair]
        patterns[_pattern(each, others)] += each
    return dict(patterns)


def in_order(names: Iterable[str]) -> list[str]:
    """Natural order, in which 9 comes before 10, and `0.25.png` before `0.5.png`."""
    from natsort import natsorted, ns

    names = sorted(names)
    decimals = all(_DECIMAL.fullmatch(_stem(name)) for name in names)
    return natsorted(names, key=_stem, alg=ns.FLOAT if decimals else ns.INT)


def first_gap(names: Sequence[str]) -> tuple[str, str] | None:
    """Return the first two neighbours with a number missing between them, if any."""
    if len(names) < 2 or not all(map(is_numbered, names)):
        return None
    numbers = [int(_NUMBER.findall(_stem(name))[-1]) for name in names]
    steps = [after - before for before, after in pairwise(numbers)]
    if min(steps) < 1 or steps.count(1) < _LEAST_CONSECUTIVE_SHARE * len(steps):
        return None
    return next((pair for pair, step in zip(pairwise(names), steps, strict=True) if step > 1), None)


def _split_by_type(names: list[str]) -> list[list[str]]:
    """`1.jpg, 2.png` is one series; `1.jpg, 1.png` is a frame and its mask."""
    if len(set(map(_stem, names))) == len(names):
        return [names]
    return _grouped(names, lambda name: name.rpartition(".")[2].lower())


def _split_by_padding(names: list[str]) -> list[list[str]]:
    """`9, 10` is one series; `1, 001` is one video extracted twice."""
    numbers = {name: _NUMBER.findall(_stem(name)) for name in names}
    written = {tuple(each) for each in numbers.values()}
    if len({tuple(map(int, each)) for each in written}) == len(written):
        return [names]
    padded = {_stem(name) for name in names if any(map(_PADDED.match, numbers[name]))}
    lengths = set(map(len, padded))
    return _grouped(names, lambda name: len(_stem(name)) * (len(_stem(name)) in lengths))


def _split_by_label(names: list[str]) -> list[list[str]]:
    """`cam1_001, cam2_001` is two series: no one number tells all the files apart."""
    counters = {name: _COUNTER.findall(_stem(name)) for name in names}
    variety = [len(set(column)) for column in zip(*counters.values(), strict=True)]
    if max(variety) == len(names):
        return [names]
    main = max(range(len(variety)), key=lambda place: (variety[place], place))
    return _grouped(names, lambda name: (*counters[name][:main], *counters[name][main + 1 :]))


def _pattern(names: list[str], others: list[str]) -> str:
    lowered = [name.lower() for name in names]
    if len(names) == 1:
        return glob.escape(names[0])
    start = _common_start(lowered).rstrip("0123456789")
    end = _common_start([name[len(start) :][::-1] for name in lowered])[::-1].lstrip("0123456789")
    between = len(lowered[0]) - len(start) - len(end)
    start, end = glob.escape(start), glob.escape(end)
    middles = ["*", "[0-9]*", "*[0-9]", "[0-9]*[0-9]", "[1-9]*", "?" * between]
    # The pattern must match the whole series, or its user would silently lose frames.
    complete = [
        pattern
        for pattern in (f"{start}{middle}{end}" for middle in middles)
        if all(fnmatchcase(name, pattern) for name in lowered)
    ]
    for pattern in complete:
        if not any(fnmatchcase(other.lower(), pattern) for other in others):
            return pattern
    return complete[0]


def _common_start(texts: list[str]) -> str:
    pairs = zip(min(texts), max(texts), strict=False)
    return "".join(first for first, _ in takewhile(lambda pair: pair[0] == pair[1], pairs))


def _stem(name: str) -> str:
    return name.rpartition(".")[0].lower()


def _grouped(names: Iterable[str], key: Callable[[str], Hashable]) -> list[list[str]]:
    groups = defaultdict(list)
    for name in names:
        groups[key(name)].append(name)
    return list(groups.values())
