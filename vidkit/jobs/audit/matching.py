"""Finding out which frames a peer returned, as the true frames go by.

Peers mostly convert to RGB exactly as vidkit does, and then checksums settle it. Where they do
not, frames are compared by their edges, which a colour matrix, range or tone curve barely moves.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from vidkit.components import Pixels
from vidkit.jobs.audit.glimpse import Glimpse
from vidkit.jobs.audit.peers import Answer

# Distances are mean squares of differences between edges, in levels of 255.
# Another frame must explain this share of the distance from the right one, and more than rounding.
_LEAST_EXPLAINED_SHARE, _ROUNDING_DISTANCE = 0.5, 0.05
_CONTRAST_RANGE = (0.75, 1.33)
# Past these, a picture is not the same frame in other colours.
_MOST_UNEXPLAINED_SHARE, _NOISE_DISTANCE, _MOST_MEAN_LEVELS = 0.25, 4, 32


@dataclass(frozen=True)
class Match:
    asked: int
    #: The frame that came back; `None` for no picture, or one that is not in the video.
    got: int | None
    right: Glimpse
    returned: Glimpse | None


class Matcher:
    """Keeps a few numbers for each probe, however long the video."""

    def __init__(self, answers: Mapping[str, Answer]) -> None:
        self._answers = answers
        self._asked = {index for answer in answers.values() for index in answer.frames}
        self._right: dict[int, Glimpse] = {}
        self._probes: dict[str, _Probes] = {}

    def see(self, index: int, pixels: Pixels) -> None:
        if not self._asked:
            return
        glimpse = Glimpse.of(pixels)
        edges = _edges(glimpse)
        if index in self._asked:
            self._right[index] = glimpse
        for peer, answer in self._answers.items():
            if peer not in self._probes:
                self._probes[peer] = _Probes(answer, glimpse.size, len(edges))
            self._probes[peer].see(index, glimpse.checksum, edges)

    def matches(self, peer: str) -> list[Match]:
        """One for each probe whose true frame decoded."""
        frames = self._answers[peer].frames
        got = self._probes[peer].identify(self._right) if frames else {}
        return [
            Match(asked, got.get(asked), self._right[asked], frames[asked])
            for asked in sorted(frames.keys() & self._right.keys())
        ]


class _Probes:
    """One peer's pictures, and the true frames that are most like them so far."""

    def __init__(self, answer: Answer, size: tuple[int, int], edge_count: int) -> None:
        self._returned = {
            index: glimpse
            for index, glimpse in answer.frames.items()
            if glimpse and glimpse.size == size
        }
        count = len(self._returned)
        self._asked = np.array(list(self._returned), np.int64)
        self._checksums = np.array([each.checksum for each in self._returned.values()], np.int64)
        self._edges = np.reshape(
            [_edges(each) for each in self._returned.values()], (count, edge_count)
        )
        self._energy = np.square(self._edges).sum(axis=1)
        self._identical = np.full(count, -1)
        self._nearest, self._least = np.full(count, -1), np.full(count, np.inf)
        self._own = np.full(count, np.inf)

    def see(self, index: int, checksum: int, edges: NDArray[np.float32]) -> None:
        # Of several identical frames, the one closest to the request is the one meant.
        closer = np.abs(index - self._asked) < np.abs(self._identical - self._asked)
        self._identical[(self._checksums == checksum) & (closer | (self._identical < 0))] = index
        shared, energy = self._edges @ edges, float(edges @ edges)
        contrast = np.clip(shared / (energy or 1), *_CONTRAST_RANGE)
        distance = self._energy - 2 * contrast * shared + contrast**2 * energy
        self._nearest[distance < self._least] = index
        self._least = np.minimum(self._least, distance)
        self._own[self._asked == index] = distance[self._asked == index]

    def identify(self, right: Mapping[int, Glimpse]) -> dict[int, int | None]:
        # In other colours, a flat frame of a fade can equal its neighbour by chance.
        same_colours = 2 * np.count_nonzero(self._identical >= 0) > len(self._asked)
        return {
            asked: int(self._identical[place])
            if same_colours and self._identical[place] >= 0
            else self._most_alike(place, asked, right[asked])
            for place, asked in enumerate(self._returned)
            if asked in right
        }

    def _most_alike(self, place: int, asked: int, right: Glimpse) -> int | None:
        own, least = self._own[place], self._least[place]
        energy = max(self._energy[place], np.square(_edges(right)).sum())
        allowed = _MOST_UNEXPLAINED_SHARE * energy + _NOISE_DISTANCE
        if own - least > max(_LEAST_EXPLAINED_SHARE * own, _ROUNDING_DISTANCE):
            return int(self._nearest[place]) if least <= allowed else None
        levels = np.abs(self._returned[asked].luma() - right.luma()).mean()
        return asked if own <= allowed and levels <= _MOST_MEAN_LEVELS else None


def _edges(glimpse: Glimpse) -> NDArray[np.float32]:
    """Steps in brightness across and down, scaled so that a sum of squares is their mean."""
    luma = glimpse.luma()
    steps = np.concatenate([np.diff(luma, axis=0).ravel(), np.diff(luma, axis=1).ravel()])
    return np.asarray(steps / np.float32(np.sqrt(max(1, len(steps)))))
