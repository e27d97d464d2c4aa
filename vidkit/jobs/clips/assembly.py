"""Making clips from frames: seeding, transforming, and checking what plugins return."""

import hashlib
import random
import unicodedata
from bisect import bisect_left
from collections import Counter, deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import field_serializer

from vidkit.errors import DamagedFrameError, OptionError, PluginError
from vidkit.host.components import Component, Pixels, Progress, Sampler, Transform
from vidkit.host.info import VideoInfo
from vidkit.host.libraries import require
from vidkit.video.video import Video

TransformChoice = Transform | str | Callable[[Any], Any] | None

_GIB = 2**30
MOST_BYTES = 8 * _GIB
MOST_FRAMES = 1_000_000


class Randomness:
    def __init__(self, seed: int, epoch: int, key: str, repeat: int = 0) -> None:
        turn = f"{epoch}+{repeat}" if repeat else epoch
        # File systems differ in how they spell an accent, and a dataset may move between them.
        text = f"{seed}/{turn}/{unicodedata.normalize('NFC', key)}"
        self._entropy = int.from_bytes(hashlib.sha256(text.encode(errors="surrogatepass")).digest())

    def for_sampler(self) -> np.random.Generator:
        return self._generator(0)

    def for_clip(self, row: int) -> np.random.Generator:
        return self._generator(1 + row)

    def _generator(self, stream: int) -> np.random.Generator:
        seeds = np.random.SeedSequence(self._entropy, spawn_key=(stream,))
        return np.random.Generator(np.random.PCG64(seeds))


class CallableTransform(Transform):
    """Gives a function each clip as a uint8 tensor `(T, C, H, W)`, and keeps what it returns."""

    name = "callable"

    function: Callable[[Any], Any]

    @field_serializer("function")
    def _describe(self, function: object) -> str:
        return repr(function)

    def apply(self, frames: Pixels, rng: np.random.Generator) -> Any:
        require("torch", "A callable as the transform")
        import torch

        # Such functions draw from the global generators, which the caller gets back untouched.
        states = random.getstate(), np.random.get_state(), torch.get_rng_state()
        seed = int(rng.integers(2**32))
        try:
            random.seed(seed)
            np.random.seed(seed)
            torch.default_generator.manual_seed(seed)
            return self.function(torch.from_numpy(frames).permute(0, 3, 1, 2))
        finally:
            random.setstate(states[0])
            np.random.set_state(states[1])
            torch.set_rng_state(states[2])


def checked_indices(sampler: Sampler, returned: object, info: VideoInfo) -> NDArray[np.int64]:
    rule = "whole frame numbers shaped (clips, T)"
    indices = _array(sampler, returned, rule)
    if indices.ndim != 2 or not indices.size or indices.dtype.kind not in "iu":
        raise _broken(sampler, f"{indices.dtype} {indices.shape} for {info.name}", rule)
    if indices.size > MOST_FRAMES:
        raise OptionError(
            f"{len(indices):,} clips of {indices.shape[1]:,} frames pass the limit of "
            f"{MOST_FRAMES:,} frames from one video. Ask for fewer or shorter clips.",
            option="sampler",
        )
    outside = indices[(indices < 0) | (indices >= info.frame_count)]
    if outside.size:
        rule = f"frames from 0 to {info.frame_count - 1}"
        raise _broken(sampler, f"frame {outside[0]} for {info.name}", rule)
    return indices.astype(np.int64)


def checked_crops(
    transform: Transform, returned: object, length: int, like: tuple[int, ...] | None
) -> NDArray[Any]:
    """One clip as `(crops, 3, T, h, w)`. `like` is the shape of the video's earlier clips."""
    rule = f"numbers shaped (3, {length}, h, w) or (crops, 3, {length}, h, w)"
    array = _array(transform, returned, rule)
    crops = array[None] if array.ndim == 4 else array
    shaped = crops.ndim == 5 and crops.size and crops.shape[1:3] == (3, length)
    if not shaped or crops.dtype.kind not in "biuf":
        raise _broken(transform, f"{array.dtype} {array.shape}", rule)
    if like is not None and crops.shape != like:
        raise _broken(transform, f"{like} and then {crops.shape}", "one shape for all clips")
    if crops.dtype.kind == "f" and not np.isfinite(crops).all():
        raise _broken(transform, "NaN or infinity", "finite numbers")
    return crops


def stacked_clips(transform: Transform, returned: list[Any]) -> NDArray[Any]:
    """What a callable returned for each clip, as one array."""
    rule = "a tensor or an array of one shape, outside a ClipDataset"
    data = _array(transform, [_array(transform, each, rule) for each in returned], rule)
    if data.dtype.kind not in "biufc":
        raise _broken(transform, f"a {type(returned[0]).__name__}", rule)
    return data


def check_size(size: int, what: str) -> None:
    if size > MOST_BYTES:
        raise OptionError(
            f"{what} would take {size / _GIB:,.1f} GiB; the limit is {MOST_BYTES // _GIB} GiB. "
            "Ask for fewer clips, fewer frames or a smaller size.",
            option="sampler",
        )


def _array(component: Component, returned: object, rule: str) -> NDArray[Any]:
    try:
        return np.asarray(returned)
    except (TypeError, ValueError) as error:
        raise _broken(component, f"a {type(returned).__name__} that is no array", rule) from error


def _broken(component: Component, returned: str, rule: str) -> PluginError:
    name = getattr(component, "name", type(component).__name__)
    return PluginError(f"The {component.kind} {name!r} returned {returned}; it must return {rule}.")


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
            clips = {row: self.indices[row].tolist() for row in unfinished}
            frames = _Prepared(self, Counter(index for clip in clips.values() for index in clip))
            for row in sorted(clips, key=lambda row: (max(clips[row]), row)):
                clip = map(frames.take, clips[row])
                with suppress(_LostFrameError):
                    yield row, self.transform.finish_stream(clip, len(clips[row]), self.rng_of(row))
                    unfinished.remove(row)
                frames.release(clip)
            lost |= frames.lost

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


class _LostFrameError(Exception):
    pass


class _Prepared:
    """Decodes frames in one pass. Each is prepared once, and held only until its last use."""

    def __init__(self, assembly: Assembly, uses: Counter[int]) -> None:
        self._assembly, self._uses = assembly, uses
        self._stream = enumerate(assembly.video.stream(sorted(uses)), start=1)
        self._held: dict[int, NDArray[Any]] = {}
        self._latest = -1
        self.lost: set[int] = set()

    def take(self, index: int) -> NDArray[Any]:
        assembly, name = self._assembly, self._assembly.video.info.name
        while self._latest < index and (found := next(self._stream, None)):
            done, frame = found
            self._latest = int(frame.indices)
            prepared = np.asarray(assembly.transform.prepare(frame.pixels))
            self._held[self._latest] = prepared
            check_size(assembly.indices.shape[1] * prepared.nbytes, f"One clip of {name}")
            if assembly.progress:
                assembly.progress(done, len(self._uses))
        if index not in self._held:
            self.lost.add(index)
            raise _LostFrameError
        self._uses[index] -= 1
        return self._held[index] if self._uses[index] else self._held.pop(index)

    def release(self, rest: Iterator[NDArray[Any]]) -> None:
        """Go through what is left of a clip, so that all its lost frames are known."""
        while True:
            with suppress(_LostFrameError):
                deque(rest, maxlen=0)
                return


def _nearest(ordered: list[int], index: int) -> int:
    """Of two that are equally near, the earlier."""
    place = bisect_left(ordered, index)
    return min(ordered[max(place - 1, 0) : place + 1], key=lambda each: abs(each - index))
