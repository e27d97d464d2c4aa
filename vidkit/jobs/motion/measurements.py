"""What a scan has found so far: a few numbers for each frame, and the tracks worth keeping."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from vidkit.host.components import Pixels
from vidkit.jobs.motion.detection import Sample
from vidkit.jobs.motion.lighting import View
from vidkit.jobs.motion.tracks import Track
from vidkit.jobs.motion.visibility import Visibility

# The result's picture draws on the busiest frame of each of this many equal parts of the video.
_HIGHLIGHT_PARTS = 16


class Highlight(NamedTuple):
    number: int
    frame: Pixels
    mask: NDArray[np.uint8]


@dataclass(kw_only=True, eq=False)
class Measurements:
    """`shares` and `visibilities` start at `first_frame`, which is negative in a joined file."""

    first_frame: int
    #: The share of each sample that is foreground.
    shares: NDArray[np.float32]
    visibilities: NDArray[np.uint8]
    #: For each of the source's own frames, whether it gave pixels, and whether it was damaged.
    decoded: NDArray[np.bool_]
    damaged: NDArray[np.bool_]
    #: For how long each pixel was foreground, of `seconds` in all.
    coverage: NDArray[np.float32]
    seconds: float = 0
    #: The frames before this one are counted.
    next_frame: int
    scene_changes: list[int] = field(default_factory=list)
    tracks: list[Track] = field(default_factory=list)
    #: The best score of the tracks that were not worth keeping.
    dropped_score: float = 0
    highlights: dict[int, Highlight] = field(default_factory=dict)

    @classmethod
    def empty(cls, first_frame: int, frame_count: int) -> "Measurements":
        return cls(
            first_frame=first_frame,
            shares=np.zeros(frame_count - first_frame, np.float32),
            visibilities=np.zeros(frame_count - first_frame, np.uint8),
            decoded=np.zeros(frame_count, np.bool_),
            damaged=np.zeros(frame_count, np.bool_),
            coverage=np.zeros((1, 1), np.float32),
            next_frame=first_frame,
        )

    def add(self, sample: Sample, visibility: Visibility, window_share: float) -> None:
        """Count a sample, unless it is one that a resumed scan reads again."""
        if (number := sample.number) < self.next_frame:
            return
        self.next_frame, row = number + 1, number - self.first_frame
        self.shares[row] = window_share * cv2.countNonZero(sample.mask) / sample.mask.size
        self.visibilities[row] = visibility
        if number < 0:
            return
        self.seconds += sample.length
        self.scene_changes += [number] * (sample.view is View.NEW)
        if self.shares[row]:
            self.coverage = np.add(self.coverage, sample.mask * np.float32(sample.length / 255))
        part = number * _HIGHLIGHT_PARTS // len(self.decoded)
        best = self.highlights.get(part)
        if best is None or self.shares[row] > self.shares[best.number - self.first_frame]:
            self.highlights[part] = Highlight(number, sample.frame.copy(), sample.mask)

    def per_frame(self) -> tuple[NDArray[Any], NDArray[Any]]:
        """`shares` and `visibilities`, in which each frame has the values of the latest sample."""
        latest = np.maximum.accumulate(np.arange(len(self.visibilities)) * (self.visibilities > 0))
        shares, visibilities = self.shares[latest], self.visibilities[latest]
        shares[-self.first_frame :][self.damaged & ~self.decoded] = 0
        visibilities[-self.first_frame :][self.damaged] = Visibility.DAMAGED
        return shares, visibilities
