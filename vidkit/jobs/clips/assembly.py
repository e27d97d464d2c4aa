"""Filling clips from one pass over a video, and going on where frames are lost."""

from bisect import bisect_left
from collections import Counter, deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vidkit.errors import DamagedFrameError
from vidkit.host.components import Progress, Transform
from vidkit.jobs.clips.checks import check_size, checked_crops
from vidkit.video.video import Video


@dataclass
class Assembly:
    """Makes the clips that `indices` lists. Afterwards `indices` holds the frames it used."""

    video: Video
    transform: Transform
    indices: NDArray[np.int64]
    #: The generator for each row, so that the order in which clips finish does not matter.
    rng_of: Callable[[int], np.random.Generator]
    #: Where a lost frame's substitute may come from.
    frames: range
    progress: Progress | None = None

    def data(self) -> NDArray[Any]:
        """The clips as `(clips, crops, 3, T, h, w)`."""
        count, length = self.indices.shape
        dtype = np.dtype(np.uint8 if self.transform.keeps_bytes() else np.float32)
        data: NDArray[Any] = np.empty(0)
        for row, returned in self.transformed():
            like = data.shape[1:] if data.size else None
            crops = checked_crops(self.transform, returned, length, like)
            if like is None:
                what = f"{count:,} clips of {self.video.info.name}"
                check_size(count * crops.size * dtype.itemsize, what)
                data = np.empty((count, *crops.shape), dtype)
            if count == 1:
                # Copying a lone clip to fresh memory takes longer than transforming it.
                data = np.require(crops[None], dtype, ["C", "W"])
            else:
                data[row] = crops
        return data

    def in_order(self) -> list[Any]:
        """Whatever the transform returns for each clip."""
        returned = dict(self.transformed())
        return [returned[row] for row in range(len(returned))]

    def transformed(self) -> Iterator[tuple[int, Any]]:
        """Each row and what the transform makes of it, as soon as its frames are there."""
        unfinished = set(range(len(self.indices)))
        lost: set[int] = set()
        while unfinished:
            if lost:
                self._substitute(sorted(unfinished), lost)
            for row, prepared in self._complete_clips(unfinished, lost):
                yield row, self.transform.finish(prepared, self.rng_of(row))
                unfinished.remove(row)

    def _complete_clips(self, rows: set[int], lost: set[int]) -> Iterator[tuple[int, NDArray[Any]]]:
        """Yield each of those clips as its last frame arrives, and add to `lost` what never does.

        A frame is prepared once, and held only until the last clip that needs it.
        """
        clips = {row: self.indices[row].tolist() for row in rows}
        due = deque(sorted((max(clip), row) for row, clip in clips.items()))
        uses = Counter(index for clip in clips.values() for index in clip)
        missing, length = set(uses), self.indices.shape[1]
        held: dict[int, NDArray[Any]] = {}
        for done, frame in enumerate(self.video.stream(sorted(uses)), start=1):
            index = int(frame.indices)
            held[index] = np.asarray(self.transform.prepare(frame.pixels))
            check_size(length * held[index].nbytes, f"One clip of {self.video.info.name}")
            missing.remove(index)
            while due and due[0][0] <= index:
                row = due.popleft()[1]
                if missing.isdisjoint(clips[row]):
                    yield row, np.stack([held[each] for each in clips[row]])
                uses.subtract(clips[row])
                for each in clips[row]:
                    if not uses[each]:
                        held.pop(each, None)
            if self.progress:
                self.progress(done, len(uses))
        lost |= missing

    def _substitute(self, rows: list[int], lost: set[int]) -> None:
        """Put the nearest frame that decodes in each lost frame's place, looking ever wider."""
        gaps = sorted(lost.intersection(self.indices[rows].ravel().tolist()))
        good: list[int] = []
        substitutes: dict[int, int] = {}
        reach = 2
        while gaps:
            untried = self._around(gaps, reach).difference(good, lost)
            found = [int(frame.indices) for frame in self.video.stream(sorted(untried))]
            lost |= untried.difference(found)
            good = sorted(good + found)
            if not good and reach >= len(self.frames):
                raise DamagedFrameError(
                    f"{self.video.info.name} is damaged: none of its frames "
                    f"{self.frames[0]} to {self.frames[-1]} decodes."
                )
            for gap in gaps if good else ():
                if abs((nearest := _nearest(good, gap)) - gap) <= reach:
                    substitutes[gap] = nearest
            gaps = [gap for gap in gaps if gap not in substitutes]
            reach *= 2
        for row in rows:
            self.indices[row] = [substitutes.get(each, each) for each in self.indices[row].tolist()]

    def _around(self, gaps: list[int], reach: int) -> set[int]:
        near: set[int] = set()
        covered = self.frames.start
        for gap in gaps:
            start, covered = max(gap - reach, covered), min(gap + reach + 1, self.frames.stop)
            near.update(range(start, covered))
        return near


def _nearest(ordered: list[int], index: int) -> int:
    """Of two that are equally near, the earlier."""
    place = bisect_left(ordered, index)
    return min(ordered[max(place - 1, 0) : place + 1], key=lambda each: abs(each - index))
