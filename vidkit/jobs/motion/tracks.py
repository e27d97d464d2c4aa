"""A subject's boxes over time."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True, kw_only=True, eq=False)
class Track:
    """One subject, with a row for each frame in which it was seen."""

    #: From 1, in order of appearance.
    id: int
    frames: NDArray[np.int32] = field(repr=False)
    #: `(left, top, right, bottom)` in the source's pixels.
    boxes: NDArray[np.int32] = field(repr=False)
    #: False while it stands still.
    moving: NDArray[np.bool_] = field(repr=False)
    #: From 0 to 1: how much it looks and moves like a subject.
    score: float = 0
    #: What the `detector` took it for, with its score for each.
    labels: Mapping[str, float] = field(default_factory=dict)

    def between(self, first_frame: int, last_frame: int) -> Self:
        """The rows from one frame to another, both included."""
        rows = slice(*self.frames.searchsorted([first_frame, last_frame + 1]))
        return replace(
            self, frames=self.frames[rows], boxes=self.boxes[rows], moving=self.moving[rows]
        )

    def row_of(self, frame: int) -> int | None:
        row = int(self.frames.searchsorted(frame))
        return row if row < len(self.frames) and self.frames[row] == frame else None


def mot_lines(tracks: Sequence[Track]) -> Iterator[str]:
    """MOT Challenge's text format, in which frames and pixels count from 1."""
    if not tracks:
        return
    rows = np.concatenate(
        [np.column_stack([t.frames, np.full_like(t.frames, t.id), t.boxes]) for t in tracks]
    )
    for frame, track, left, top, right, bottom in rows[rows[:, 0].argsort(kind="stable")]:
        yield f"{frame + 1},{track},{left + 1},{top + 1},{right - left},{bottom - top},1,-1,-1,-1\n"
