"""Scoring masks against ground truth in the layout of CDnet (changedetection.net)."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike, NDArray
from PIL import Image

from vidkit.errors import OptionError, SourceError
from vidkit.files import Source, existing_path
from vidkit.host.results import Shown
from vidkit.pictures.motion import error_picture
from vidkit.pictures.sheet import contact_sheet

_SHADOW, _MOVING = 50, 255
_LABELS = (0, _SHADOW, 85, 170, _MOVING)
_IMAGE_SUFFIXES = (".png", ".bmp")
_RANGE_FILE = "temporalROI.txt"
_FRAMES_SHOWN = 6


@dataclass(frozen=True, kw_only=True, repr=False)
class MaskScore(Shown):
    """Pixel counts summed over the scored frames. A ratio with nothing to count is 0."""

    frame_count: int
    true_positives: int
    false_positives: int
    false_negatives: int
    _examples: dict[int, NDArray[np.uint8]] = field(compare=False)

    @property
    def precision(self) -> float:
        return self.true_positives / max(1, self.true_positives + self.false_positives)

    @property
    def recall(self) -> float:
        return self.true_positives / max(1, self.true_positives + self.false_negatives)

    @property
    def f_measure(self) -> float:
        errors = self.false_positives + self.false_negatives
        return 2 * self.true_positives / max(1, 2 * self.true_positives + errors)

    def summary(self) -> str:
        return (
            f"F {self.f_measure:.3f}, precision {self.precision:.3f}, recall {self.recall:.3f} "
            f"over {self.frame_count} frames"
        )

    def picture(self) -> Image.Image:
        captions = [f"#{index}: white right, orange false, blue missed" for index in self._examples]
        return contact_sheet(list(self._examples.values()), captions, columns=3, cell_size=300)


def score_masks(masks: Iterable[ArrayLike], ground_truth: Source) -> MaskScore:
    """Score foreground masks against ground truth in CDnet's layout.

    Args:
        masks: One `(H, W)` mask for each frame from the first on, such as `foreground_masks`
            yields. They are boolean, or uint8 in which 255 is foreground.
        ground_truth: A folder with `groundtruth/gt000001.png` and so on, and optionally
            `temporalROI.txt`.

    Example:
        >>> vidkit.score_masks(vidkit.foreground_masks("video.mp4"), "truth").frame_count
        3
    """
    if isinstance(masks, str | PathLike):
        raise OptionError(
            f"masks={masks!r} is a path. Give vidkit.foreground_masks(path).", option="masks"
        )
    files = _truth_files(existing_path(ground_truth))
    first, last = min(files), max(files)
    totals = np.zeros(3, np.int64)
    # The frame with the most to see in each part of the sequence: (pixels, index, picture).
    examples: dict[int, tuple[int, int, NDArray[np.uint8]]] = {}
    index = -1
    for index, mask in zip(range(last + 1), masks, strict=False):
        if index not in files:
            continue
        labels = _read_labels(files[index])
        found, moving = _foreground(mask, index, labels.shape), labels == _MOVING
        outcomes = found & moving, found & (labels <= _SHADOW), ~found & moving
        counts = [np.count_nonzero(each) for each in outcomes]
        totals += counts
        part = (index - first) * _FRAMES_SHOWN // (last - first + 1)
        if part not in examples or sum(counts) > examples[part][0]:
            examples[part] = int(sum(counts)), index, error_picture(*outcomes)
    if index < last:
        raise OptionError(
            f"There are {index + 1} masks, but the ground truth runs to frame {last + 1}. Give one "
            "mask per frame of the same video, from its first frame.",
            option="masks",
        )
    return MaskScore(
        frame_count=len(files),
        true_positives=int(totals[0]),
        false_positives=int(totals[1]),
        false_negatives=int(totals[2]),
        _examples={number: picture for _, number, picture in examples.values()},
    )


def _truth_files(folder: Path) -> dict[int, Path]:
    """The images to score against, by frame index from 0."""
    images = folder / "groundtruth" if (folder / "groundtruth").is_dir() else folder
    files = {
        int(number[1]): path
        for path in images.glob("[!.]*")
        if path.suffix.lower() in _IMAGE_SUFFIXES and (number := re.search(r"(\d+)$", path.stem))
    }
    if not files:
        raise SourceError(
            f"{folder} holds no ground truth. Give a folder that has groundtruth/gt000001.png "
            "and so on."
        )
    if 0 in files:
        raise SourceError(f"{files[0]} is numbered 0. Number ground truth from 1, as CDnet does.")
    range_file = (images.parent if images.name == "groundtruth" else images) / _RANGE_FILE
    numbers = _scored_range(range_file) if range_file.exists() else sorted(files)
    if missing := next((number for number in numbers if number not in files), None):
        raise SourceError(f"{range_file} includes frame {missing}, but {images} has no such image.")
    return {number - 1: files[number] for number in numbers}


def _scored_range(path: Path) -> range:
    text = path.read_text("utf-8-sig", errors="replace")
    match = re.fullmatch(r"\s*(\d{1,9})[\s,;]+(\d{1,9})\s*", text)
    if not match or not 1 <= int(match[1]) <= int(match[2]):
        raise SourceError(
            f"{path} holds {text[:40]!r}. It must give the first and last frame to score, "
            "counted from 1, like '470 1700'."
        )
    return range(int(match[1]), int(match[2]) + 1)


def _read_labels(path: Path) -> NDArray[np.uint8]:
    try:
        with Image.open(path) as image:
            grey = image.convert("L")
    except (OSError, Image.DecompressionBombError) as error:
        raise SourceError(f"{path} cannot be read as an image: {error}") from error
    if strange := set(np.flatnonzero(grey.histogram()).tolist()) - set(_LABELS):
        raise SourceError(
            f"{path} has the grey level {min(strange)}. Ground truth uses 0 (static), 50 (shadow), "
            "85 (outside the region), 170 (unknown) and 255 (moving)."
        )
    return np.asarray(grey)


def _foreground(mask: ArrayLike, index: int, shape: tuple[int, ...]) -> NDArray[np.bool_]:
    pixels = np.asarray(mask)
    if pixels.shape != shape or pixels.dtype not in (np.bool_, np.uint8):
        raise OptionError(
            f"Mask {index} is {pixels.dtype} {pixels.shape}, but its ground truth needs bool or "
            f"uint8 {shape}.",
            option="masks",
        )
    return np.asarray(pixels if pixels.dtype == np.bool_ else pixels == _MOVING)
