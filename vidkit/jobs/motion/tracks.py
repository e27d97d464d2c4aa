"""A subject's boxes over time."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True, kw_only=True, eq=False)
class Track:
    """One subject, with a row for each frame in which it is in view."""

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

    def continued_by(self, later: "Track") -> Self | None:
        """Both as one, if `later` starts in the next frame, where this one was last."""
        last, first = self.boxes[-1], later.boxes[0]
        if later.frames[0] != self.frames[-1] + 1 or not touch(last, first):
            return None
        return replace(
            self,
            frames=np.concatenate([self.frames, later.frames]),
            boxes=np.concatenate([self.boxes, later.boxes]),
            moving=np.concatenate([self.moving, later.moving]),
            score=max(self.score, later.score),
        )

    def row_of(self, frame: int) -> int | None:
        row = int(self.frames.searchsorted(frame))
        return row if row < len(self.frames) and self.frames[row] == frame else None


def touch(boxes: NDArray[Any], others: NDArray[Any]) -> Any:
    return ((boxes[..., :2] <= others[..., 2:]) & (others[..., :2] <= boxes[..., 2:])).all(axis=-1)


def tracks_to_arrays(tracks: Sequence[Track]) -> dict[str, Any]:
    """For an `.npz`: rows of a place in `tracks` from 1, a frame, whether it moves, and a box."""
    rows = (
        np.column_stack(
            [np.full_like(track.frames, place), track.frames, track.moving, track.boxes]
        )
        for place, track in enumerate(tracks, 1)
    )
    return {
        "tracks": np.concatenate([np.empty((0, 7), np.int32), *rows]),
        "track_scores": json.dumps([(track.score, track.labels) for track in tracks]),
    }


def tracks_from(arrays: Mapping[str, Any]) -> list[Track]:
    """The inverse of `tracks_to_arrays`. Format version 1 has no scores, so they are `None`."""
    rows = arrays["tracks"]
    parts = np.split(rows, np.flatnonzero(np.diff(rows[:, 0])) + 1) if len(rows) else []
    stored = arrays.get("track_scores")
    scores: Any = [(None, {})] * len(parts) if stored is None else json.loads(str(stored))
    return [
        Track(
            id=int(part[0, 0]),
            frames=part[:, 1],
            moving=part[:, 2] > 0,
            boxes=part[:, 3:],
            score=score,
            labels=labels,
        )
        for part, (score, labels) in zip(parts, scores, strict=True)
    ]


def mot_lines(tracks: Sequence[Track]) -> Iterator[str]:
    """MOT Challenge's text format, in which frames and pixels count from 1."""
    if not tracks:
        return
    rows = np.concatenate(
        [np.column_stack([t.frames, np.full_like(t.frames, t.id), t.boxes]) for t in tracks]
    )
    for frame, track, left, top, right, bottom in rows[rows[:, 0].argsort(kind="stable")]:
        yield f"{frame + 1},{track},{left + 1},{top + 1},{right - left},{bottom - top},1,-1,-1,-1\n"
