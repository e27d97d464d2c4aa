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
    contrast_in_burst,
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
_MOST_REGIONS, _MASKED_SHARE, _SHADOW_PIXELS = 24, 0.4, 12
_CALM_VARIATION = 0.035
# A region moves if it differs from this long before and after. A lamp or a digit differs from one.
_LAG_SECONDS, _LEAST_MOVEMENT, _MOVEMENT_SHARE = 0.299, 2, 0.1


class Sample(NamedTuple):
    """An analysed frame. Those of earlier files have negative numbers and times."""

    number: int
    seconds: float
    #: The seconds that it stands for, and the frames from it to halfway to the next.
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
    #: The share of the analysed picture that it covers.
    area: float
    #: Its greatest change, in multiples of the usual variation.
    contrast: float
    moving: bool
    #: Whether nearly all of the scene keeps still, as it does without wind.
    is_in_calm: bool


def detect_regions(
    samples: Iterable[Sample],
    watched: NDArray[np.uint8],
    heeded: NDArray[np.uint8],
    photos: Sequence[Background] | None,
) -> Iterator[tuple[Sample, list[Region]]]:
    """Yield each sample of one scene with its regions, a block or two after it was given.

    For a burst, `photos` has those of other bursts, if any. It is `None` for video.
    """
    before: list[Sample] = []
    for block, after in pairwise(chain(_blocks(samples), [[]])):
        around = [*before, *block, *after]
        times = [each.seconds for each in around]
        residual, usual, common = _compared(around, heeded, photos or ())
        for place, sample in enumerate(block, len(before)):
            own = residual(place)
            change = contrast(own, usual)
            if photos is not None:
                change = np.maximum(change, contrast_in_burst(own))
            if photos:
                change = np.maximum(change, contrast_with_photos(sample.frame, photos)[0])
            earlier = max(bisect_right(times, sample.seconds - _LAG_SECONDS) - 1, 0)
            later = min(bisect_left(times, sample.seconds + _LAG_SECONDS), len(times) - 1)
            # A burst is too short to tell what moves, and something has set the camera off.
            lagged = () if photos is not None else (earlier, later)
            regions = []
            for box, tight_box, inside, peak in _components(change, sample.mask, watched):
                left, top, right, bottom = box
                part = np.s_[top:bottom, left:right]
                moving = all(
                    _peak(magnitude(own[part] - residual(other)[part]) / usual[part], inside)
                    > _LEAST_MOVEMENT + _MOVEMENT_SHARE * peak
                    for other in lagged
                )
                area, is_in_calm = (
                    cv2.countNonZero(inside) / watched.size,
                    common <= _CALM_VARIATION,
                )
                regions.append(Region(box, tight_box or box, area, peak, moving, is_in_calm))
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
    samples: Sequence[Sample], heeded: NDArray[np.uint8], photos: Sequence[Background]
) -> tuple[Callable[[int], Floats], Floats, float]:
    """A function for each sample's residual from their median, and `usual_variation`'s results."""
    # Spread over time, since samples crowd where something moves.
    ends = np.cumsum([each.length for each in samples])
    middles = (np.arange(_BACKGROUND_SAMPLES) + 0.5) / _BACKGROUND_SAMPLES
    spread = np.unique(ends.searchsorted(middles * ends[-1])).tolist()
    frames = [samples[place].frame for place in spread]
    # Of an even number, half may show a subject. Another burst's photo, or the first, decides.
    frames += [photos[0].picture if photos else frames[0]] * (len(frames) % 2 == 0)
    background = Background(median(frames), heeded)
    residual = lru_cache(_BACKGROUND_SAMPLES + 11)(lambda n: background.residual(samples[n].frame))
    return residual, *usual_variation([*map(residual, spread)])


class _Component(NamedTuple):
    box: Box
    #: That of its foreground, if the mask has enough of it.
    masked_box: Box | None
    inside: NDArray[np.uint8]
    peak: float

    def is_shadow_of(self, other: "_Component") -> bool:
        """Whether it is a fainter change right beside an object, which the mask leaves out."""
        gaps = np.subtract([*self.box[:2], *other.box[:2]], [*other.box[2:], *self.box[2:]])
        is_lesser = not self.masked_box and other.masked_box and self.peak < other.peak
        return bool(is_lesser and gaps.max() <= _SHADOW_PIXELS)


def _components(
    change: Floats, mask: NDArray[np.uint8], watched: NDArray[np.uint8]
) -> list[_Component]:
    """The largest patches of change or foreground."""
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
        if (masked := cv2.countNonZero(mask[part])) or peak >= _LEAST_PEAK:
            x, y, across, down = cv2.boundingRect(mask[part])
            tight = left + x, top + y, left + x + across, top + y + down
            is_masked = masked >= _MASKED_SHARE * cv2.countNonZero(found[part])
            box = left, top, left + width, top + height
            components.append(_Component(box, tight if is_masked else None, found[part], peak))
    components.sort(key=lambda each: -each.peak * cv2.countNonZero(each.inside))
    largest = components[:_MOST_REGIONS]
    objects = [each for each in largest if each.masked_box]
    return [each for each in largest if each.masked_box or not any(map(each.is_shadow_of, objects))]


def _peak(change: Floats, inside: NDArray[np.uint8]) -> float:
    return cv2.minMaxLoc(cv2.blur(change, (3, 3)), inside)[1]
