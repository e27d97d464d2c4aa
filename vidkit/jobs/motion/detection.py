"""The regions of each frame that may be a subject. It reports too much, for the score to judge."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import chain, pairwise
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from vidkit.host.components import Pixels
from vidkit.jobs.motion.change import (
    Background,
    Floats,
    contrast,
    contrast_with_photos,
    magnitude,
    median,
    usual_variation,
)
from vidkit.jobs.motion.lighting import View
from vidkit.jobs.motion.regions import Box

# The background of a block of samples is the median of some from it and the blocks on each side.
_BLOCK_SECONDS, _BLOCK_BYTES, _LEAST_BLOCK_SAMPLES = 15, 2**25, 16
_BACKGROUND_SAMPLES = 21
# A region has this much contrast, and this share of the most nearby, which leaves out its halo.
_LEAST_CONTRAST, _LEAST_PEAK, _HALO_SHARE = 3, 3.75, 0.3
_NEARBY, _CLOSING = np.ones((21, 21), np.uint8), np.ones((7, 7), np.uint8)
_MOST_REGIONS, _MASKED_SHARE = 24, 0.4
# A region moves if it differs from this long before and after. A lamp or a digit differs from one.
_LAG_SECONDS, _LEAST_MOVEMENT, _MOVEMENT_SHARE = 0.299, 2, 0.1


class Sample(NamedTuple):
    """An analysed frame. Those of earlier files have negative numbers and times."""

    number: int
    seconds: float
    #: The seconds that it stands for, and the frames that are nearest to it.
    length: float
    frames: range
    frame: Pixels
    mask: NDArray[np.uint8]
    view: View


class Region(NamedTuple):
    """In analysed pixels."""

    box: Box
    #: The box without its shadow and blur, if the subtractor's mask tells those apart.
    tight_box: Box
    area: int
    #: Its greatest change, in multiples of the usual variation.
    contrast: float
    moving: bool


def detect_regions(
    samples: Iterable[Sample], watched: NDArray[np.uint8], photos: Sequence[Background] | None
) -> Iterator[tuple[Sample, list[Region]]]:
    """Yield each sample of one scene with its regions, a block or two after it was given.

    For a burst, `photos` has those of other bursts, if any. It is `None` for video.
    """
    before: list[Sample] = []
    for block, after in pairwise(chain(_blocks(samples), [[]])):
        around = [*before, *block, *after]
        times = [each.seconds for each in around]
        residual, usual = _compared(around, watched)
        for place, sample in enumerate(block, len(before)):
            own = residual(place)
            change = contrast(own, usual)
            if photos:
                change = np.maximum(change, contrast_with_photos(sample.frame, photos)[0])
            earlier = max(bisect_right(times, sample.seconds - _LAG_SECONDS) - 1, 0)
            later = min(bisect_left(times, sample.seconds + _LAG_SECONDS), len(times) - 1)
            # A burst is too short to tell what moves, and something has set the camera off.
            lagged = () if photos is not None else (earlier, later)
            regions = []
            for box, inside, peak in _components(change, sample.mask, watched):
                left, top, right, bottom = box
                part = np.s_[top:bottom, left:right]
                moving = all(
                    _peak(magnitude(own[part] - residual(other)[part]) / usual[part], inside)
                    > _LEAST_MOVEMENT + _MOVEMENT_SHARE * peak
                    for other in lagged
                )
                area, masked = cv2.countNonZero(inside), sample.mask[part]
                x, y, width, height = cv2.boundingRect(masked)
                tight = left + x, top + y, left + x + width, top + y + height
                is_masked = cv2.countNonZero(masked) >= _MASKED_SHARE * area
                regions.append(Region(box, tight if is_masked else box, area, peak, moving))
            yield sample, regions
        before = block


def _blocks(samples: Iterable[Sample]) -> Iterator[list[Sample]]:
    block: list[Sample] = []
    for sample in samples:
        if len(block) >= _LEAST_BLOCK_SAMPLES and (
            sample.seconds - block[0].seconds >= _BLOCK_SECONDS
            or len(block) * sample.frame.nbytes > _BLOCK_BYTES
        ):
            yield block
            block = []
        block.append(sample)
    yield block


def _compared(
    samples: Sequence[Sample], watched: NDArray[np.uint8]
) -> tuple[Callable[[int], Floats], Floats]:
    """A function for each sample's residual from their median, and their usual variation."""
    # Spread over time, since samples crowd where something moves.
    ends = np.cumsum([each.length for each in samples])
    middles = (np.arange(_BACKGROUND_SAMPLES) + 0.5) / _BACKGROUND_SAMPLES
    spread = np.unique(ends.searchsorted(middles * ends[-1])).tolist()
    background = Background(median([samples[place].frame for place in spread]), watched)
    residual = lru_cache(_BACKGROUND_SAMPLES + 11)(lambda n: background.residual(samples[n].frame))
    return residual, usual_variation([*map(residual, spread)])


def _components(
    change: Floats, mask: NDArray[np.uint8], watched: NDArray[np.uint8]
) -> list[tuple[Box, NDArray[np.uint8], float]]:
    """The largest patches of change or foreground: each one's box, its pixels, and its peak."""
    change = cv2.copyTo(change, watched)  # type: ignore[assignment]
    if change.max() < _LEAST_PEAK and not cv2.hasNonZero(mask):
        return []
    least = np.maximum(cv2.dilate(change, _NEARBY) * _HALO_SHARE, _LEAST_CONTRAST)
    either = cv2.bitwise_or(cv2.compare(change, least, cv2.CMP_GT), mask)
    found = np.asarray(cv2.morphologyEx(either, cv2.MORPH_CLOSE, _CLOSING), np.uint8) & watched
    components = []
    for contour in cv2.findContours(found, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]:
        left, top, width, height = cv2.boundingRect(contour)
        part = np.s_[top : top + height, left : left + width]
        peak = cv2.minMaxLoc(change[part], found[part])[1]
        if peak >= _LEAST_PEAK or cv2.hasNonZero(mask[part]):
            components.append(((left, top, left + width, top + height), found[part], peak))
    components.sort(key=lambda each: -each[2] * cv2.countNonZero(each[1]))
    return components[:_MOST_REGIONS]


def _peak(change: Floats, inside: NDArray[np.uint8]) -> float:
    return cv2.minMaxLoc(cv2.blur(change, (3, 3)), inside)[1]
