"""Searching embeddings that are in memory, and pictures of the hits, for the panel and notebook."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL.Image import Image

from vidkit.errors import VidkitError
from vidkit.files import printable
from vidkit.jobs.embed.hits import Ints, best_hits, cosines
from vidkit.jobs.embed.result import Embeddings
from vidkit.jobs.embed.rows import Floats
from vidkit.pictures.sheet import contact_sheet
from vidkit.sources.entry import Entry
from vidkit.video.job import VideoJob

MOST_MOMENTS = 8
_LONGEST_NAME = 14


class Moment(NamedTuple):
    """The best row of a hit."""

    entry: Entry
    frame: int
    seconds: float
    score: float


def best_moments(embedded: Mapping[Entry, Embeddings], query: Floats) -> list[Moment]:
    entries, results = list(embedded), list(embedded.values())

    def spans(at: int) -> tuple[Ints, Ints]:
        firsts, stops = results[at].indices, results[at].stop_indices
        return firsts, np.append(firsts[1:], firsts[-1] + 1) if stops is None else stops

    scores = [cosines(each.features, query) for each in results]
    hits = best_hits(np.concatenate(scores), np.array([*map(len, scores)]), spans, MOST_MOMENTS)
    return [
        Moment(entries[at], int(results[at].indices[row]), float(results[at].seconds[row]), score)
        for score, at, row, _ in hits
    ]


def moments_sheet(job: VideoJob, moments: Sequence[Moment]) -> Image:
    captions = [
        f"{printable(each.entry.key)[-_LONGEST_NAME:]}  {each.seconds:.1f} s  {each.score:.2f}"
        for each in moments
    ]
    frames = [thumbnail(job, each) for each in moments]
    return contact_sheet(frames, captions, columns=4, cell_size=200)


def thumbnail(job: VideoJob, moment: Moment) -> NDArray[np.uint8]:
    """The moment's frame, or a blank if its source no longer gives it."""
    try:
        with job.open(moment.entry) as video:
            return video[moment.frame].pixels
    except VidkitError:
        return np.zeros((9, 16, 3), np.uint8)
