"""Finding out which frames a peer returned, as the true frames go by.

Peers mostly convert to RGB exactly as vidkit does, and then checksums settle it. Where they do
not, frames are compared by their edges, which a colour matrix, range or tone curve barely moves.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import combinations_with_replacement
from math import inf

import numpy as np
from numpy.typing import NDArray

from vidkit.host.components import Pixels
from vidkit.jobs.audit.peers import Answer, Glimpse

# Distances are mean squares of differences between edges, in levels of 255.
# Another frame must explain this share of the distance from the right one, and more than rounding.
_LEAST_EXPLAINED_SHARE, _ROUNDING_DISTANCE = 0.5, 0.05
_CONTRAST_RANGE = (0.75, 1.33)
# Past these, a picture is not the same frame, in the same colours or in others.
_MOST_MEAN_LEVELS = 4
_MOST_UNEXPLAINED_SHARE, _NOISE_VARIANCE = 0.15, 9


@dataclass(frozen=True)
class Match:
    asked: int
    #: The frame that came back; `None` for no picture, or one that is not in the video.
    got: int | None
    right: Glimpse
    returned: Glimpse | None


class Matcher:
    """Keeps one picture for each probe, however long the video."""

    def __init__(self, answers: Mapping[str, Answer], right: Mapping[int, Glimpse]) -> None:
        self._answers, self._right = answers, right
        self._searches = {
            (peer, asked): _Search(asked, right[asked], returned)
            for peer, answer in answers.items()
            for asked, returned in answer.frames.items()
            if returned and asked in right and returned.size == right[asked].size
        }
        self._unsettled = [each for each in self._searches.values() if each.identical is None]

    def see(self, index: int, pixels: Pixels) -> None:
        if self._unsettled:
            glimpse = Glimpse.of(pixels)
            edges = _Edges(glimpse)
            for search in self._unsettled:
                search.see(index, glimpse.checksum, edges)

    def matches(self, peer: str) -> list[Match]:
        """One for each probe whose true frame decoded."""
        frames = self._answers[peer].frames
        searches = [search for (name, _), search in self._searches.items() if name == peer]
        # In other colours, a flat frame of a fade can equal its neighbour by chance.
        same_colours = 2 * sum(each.identical is not None for each in searches) > len(searches)
        got = {search.asked: search.identify(same_colours=same_colours) for search in searches}
        return [
            Match(asked, got.get(asked), self._right[asked], frames[asked])
            for asked in sorted(frames.keys() & self._right.keys())
        ]


class _Edges:
    """Steps in brightness, across and down."""

    def __init__(self, glimpse: Glimpse) -> None:
        luma = glimpse.luma()
        self._steps = np.concatenate([np.diff(luma, axis=axis).ravel() for axis in (0, 1)])
        self.energy = _mean_product(self._steps, self._steps)

    def distance(self, other: "_Edges", contrasts: tuple[float, float]) -> float:
        """What is left of these edges once the other's are taken away, at the best contrast."""
        shared = _mean_product(self._steps, other._steps)
        contrast = min(max(shared / (other.energy or 1), contrasts[0]), contrasts[1])
        return self.energy - 2 * contrast * shared + contrast**2 * other.energy


class _Search:
    """One of a peer's pictures, and the true frames that are most like it so far."""

    def __init__(self, asked: int, right: Glimpse, returned: Glimpse) -> None:
        self.asked, self._right, self._returned = asked, right, returned
        self.identical = asked if returned.checksum == right.checksum else None
        self._edges = _Edges(returned)
        self._least, self._nearest = inf, asked

    def see(self, index: int, checksum: int, edges: _Edges) -> None:
        # Of several identical frames, the one closest to the request is the one meant.
        gap = inf if self.identical is None else abs(self.identical - self.asked)
        if checksum == self._returned.checksum and abs(index - self.asked) < gap:
            self.identical = index
        distance = self._edges.distance(edges, _CONTRAST_RANGE)
        self._least, self._nearest = min((self._least, self._nearest), (distance, index))

    def identify(self, *, same_colours: bool) -> int | None:
        if self.identical == self.asked or (same_colours and self.identical is not None):
            return self.identical
        # The right frame may have any contrast, since a tone curve lifts dark frames most.
        own = self._edges.distance(_Edges(self._right), (0, inf))
        if own - self._least > max(_LEAST_EXPLAINED_SHARE * own, _ROUNDING_DISTANCE):
            is_close = self._least < (1 - _LEAST_EXPLAINED_SHARE) * self._edges.energy
            return self._nearest if is_close else None
        right, returned = self._right, self._returned
        if same_colours:
            alike = returned.levels_from(right) <= _MOST_MEAN_LEVELS
        else:
            alike = _recoloured(returned, right) and _recoloured(right, returned)
        return self.asked if alike else None


def _recoloured(picture: Glimpse, original: Glimpse) -> bool:
    """Whether a smooth function of each pixel's colour turns `original` into `picture`."""
    colours = original.thumbnail[::3, ::3].reshape(-1, 3).T / 255
    luma = picture.luma()[::3, ::3].ravel()
    terms = combinations_with_replacement([np.ones(len(luma)), *colours], 3)
    cubic = np.stack([first * second * third for first, second, third in terms])
    weights = np.linalg.lstsq(
        np.einsum("in,jn->ij", cubic, cubic), np.einsum("in,n->i", cubic, luma)
    )[0]
    unexplained = luma - np.einsum("i,in->n", weights, cubic)
    return bool(unexplained.var() <= _MOST_UNEXPLAINED_SHARE * luma.var() + _NOISE_VARIANCE)


def _mean_product(first: NDArray[np.float32], second: NDArray[np.float32]) -> float:
    # Here and above, einsum keeps small sums from BLAS's threads, which stall on a busy machine.
    return float(np.einsum("n,n", first, second)) / max(1, len(first))
