"""Which pairs of sources are worth comparing, found without looking at every pair.

Each change gets a locality-sensitive hash: the signs of random projections. Sorting all hashes by
some of their bits puts like ones side by side.
"""

import hashlib
from collections import Counter
from collections.abc import Sequence
from functools import cache
from itertools import permutations

import numpy as np
from numpy.typing import NDArray

from vidkit.jobs.audit.alignment import GRID, Floats, changes_of

#: `(changes, 4)`: 256 bits each.
Hashes = NDArray[np.uint64]

_BITS, _SORTS, _NEIGHBOURS = 256, 16, 3
# Unrelated changes differ in half their bits. A match must still be close a little later.
_MOST_BITS_APART, _LATER = 100, 2
_MOST_FOR_EACH = 8


def hashes_of(cells: Floats) -> Hashes:
    return np.packbits(changes_of(cells) @ _planes() > 0, axis=1).view(np.uint64)


@cache
def _planes() -> Floats:
    # Hashes are stored, and NumPy's random numbers may change from version to version.
    numbers = np.frombuffer(hashlib.shake_128(b"planes").digest(GRID * GRID * _BITS), np.uint8)
    return numbers.reshape(-1, _BITS) - np.float32(127.5)


def candidates(sources: Sequence[Hashes]) -> list[list[int]]:
    """For each source, the positions of the few that share most changes with it, best first."""
    hashes = np.concatenate([*sources, np.zeros((_LATER, _BITS // 64), np.uint64)])
    owners = np.repeat(np.arange(len(sources)), [len(each) for each in sources])
    changing = np.flatnonzero(hashes[:-_LATER].any(axis=1))
    votes = Counter[int]()
    for sort in range(_SORTS):
        key = np.zeros(len(changing), np.uint64)
        for part in range(3):
            key = key << np.uint64(16) | hashes.view(np.uint16)[changing, (sort + part) % _SORTS]
        order = changing[key.argsort()]
        ordered, owner = hashes[order], owners[order]
        for step in range(1, _NEIGHBOURS + 1):
            near = _are_close(ordered[:-step], ordered[step:]) & (owner[:-step] != owner[step:])
            one, other = order[:-step][near], order[step:][near]
            lasts = _are_close(hashes[one + _LATER], hashes[other + _LATER])
            one, other = np.sort([owners[one[lasts]], owners[other[lasts]]], axis=0)
            pairs, counts = np.unique(one * len(sources) + other, return_counts=True)
            votes.update(dict(zip(pairs.tolist(), counts.tolist(), strict=True)))
    ranked: list[list[int]] = [[] for _ in sources]
    for number, _ in votes.most_common():
        for source, candidate in permutations(divmod(number, len(sources))):
            if len(ranked[source]) < _MOST_FOR_EACH:
                ranked[source].append(candidate)
    return ranked


def _are_close(first: Hashes, second: Hashes) -> NDArray[np.bool_]:
    apart = np.einsum("nw->n", np.bitwise_count(first ^ second), dtype=np.uint16)
    return np.asarray(apart <= _MOST_BITS_APART)
