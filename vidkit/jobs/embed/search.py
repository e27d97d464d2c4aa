"""Finding the moments that most resemble one."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL.Image import Image

from vidkit.errors import VidkitError
from vidkit.files import printable
from vidkit.jobs.embed.result import Embeddings
from vidkit.pictures.sheet import contact_sheet
from vidkit.sources.entry import Entry
from vidkit.video.job import VideoJob

# Moments this close in one source are the same moment.
_APART_SECONDS = 2
_LONGEST_NAME = 14


class Moment(NamedTuple):
    entry: Entry
    frame: int
    seconds: float
    #: The cosine between its row and the one that was searched for.
    similarity: float


def cosines_with(rows: NDArray[np.float32], wanted: NDArray[np.float32]) -> NDArray[np.float32]:
    lengths = np.sqrt(np.einsum("ij,ij->i", rows, rows)) * np.linalg.norm(wanted)
    return np.asarray(np.einsum("ij,j->i", rows, wanted) / np.maximum(lengths, 1e-12))


def similar_moments(
    embedded: Mapping[Entry, Embeddings], source: Entry, row: int, count: int = 8
) -> list[Moment]:
    """That row of `source`, then the moments most like it, the closest first."""
    wanted, found = embedded[source].features[row], []
    for entry, result in embedded.items():
        cosines = cosines_with(result.features, wanted)
        left = cosines.copy()
        if entry == source:
            left[row] = np.inf
        for _ in range(count):
            if left[best := int(left.argmax())] == -np.inf:
                break
            when = float(result.seconds[best])
            moment = Moment(entry, int(result.indices[best]), when, float(cosines[best]))
            found.append((-left[best], moment))
            left[np.abs(result.seconds - when) < _APART_SECONDS] = -np.inf
    return [moment for _, moment in sorted(found, key=lambda each: each[0])[:count]]


def moments_sheet(job: VideoJob, moments: Sequence[Moment]) -> Image:
    captions = [
        f"{printable(each.entry.key)[-_LONGEST_NAME:]}  {each.seconds:.1f} s  {each.similarity:.2f}"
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
