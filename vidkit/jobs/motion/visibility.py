"""Whether a subject would have shown in a frame. Where it might not, a source is never `empty`."""

from collections.abc import Sequence
from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

from vidkit.jobs.motion.change import Background, contrast_with_photos
from vidkit.jobs.motion.detection import Region, Sample
from vidkit.jobs.motion.lighting import View

# Where nearly all is darker than the one or brighter than the other, nothing can be seen.
_BLACK, _WHITE, _BLANK_SHARE = 8, 247, 0.85
_PIXELS_TRIED, _COVERED_SHARE = 1000, 0.9
# Among this many clear, moving regions, a slight subject would be taken for one of the crowd.
_CROWDED_REGIONS, _CLEAR_CONTRAST = 6, 5
# Photos that usually differ by more than this, in log brightness, could hide an animal.
_COMPARABLE_CHANGE = 0.03
# In more photos than this, an animal stirs.
_LONGEST_STILL_BURST = 10


class Visibility(IntEnum):
    NOT_SAMPLED = 0
    CLEAR = 1
    #: Too dark or too bright.
    BLANK = 2
    #: Photos with no others to be compared with.
    LONE = 3
    DAMAGED = 4
    #: Something other than the scene fills the view.
    COVERED = 5
    CROWDED = 6


class VisibilityCheck:
    """For one stream. `photos` is `None` for video, and for a burst has those of other bursts."""

    def __init__(
        self, watched: NDArray[np.uint8], photos: Sequence[Background] | None, frame_count: int
    ) -> None:
        inside = np.flatnonzero(watched)
        self._tried = inside[:: len(inside) // _PIXELS_TRIED | 1]
        self._photos, self._count = photos, frame_count

    def __call__(self, sample: Sample, regions: Sequence[Region]) -> Visibility:
        levels = sample.frame.take(3 * self._tried + 1)
        if np.mean((levels < _BLACK) | (levels > _WHITE)) > _BLANK_SHARE:
            return Visibility.BLANK
        # A subject may cover all that is watched, and little of the frame.
        if (
            sample.view is View.COVERED
            or np.mean(sample.mask.take(self._tried) > 0) > _COVERED_SHARE
        ):
            return Visibility.COVERED
        clear = sum(each.moving and each.contrast >= _CLEAR_CONTRAST for each in regions)
        if clear >= _CROWDED_REGIONS and self._photos is None:
            return Visibility.CROWDED
        return Visibility.LONE if self._is_lone(sample) else Visibility.CLEAR

    def _is_lone(self, sample: Sample) -> bool:
        if not self._photos:
            return self._photos is not None and self._count <= _LONGEST_STILL_BURST
        is_single = self._count == 1
        return (
            is_single and contrast_with_photos(sample.frame, self._photos)[1] > _COMPARABLE_CHANGE
        )
