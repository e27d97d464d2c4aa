"""Where a scan stops to save itself, and whether what it saved still fits the source."""

import zlib
from contextlib import suppress
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from vidkit.host.components import Progress
from vidkit.host.stateful import StateFiles, UnusableStateError
from vidkit.jobs.motion.detector import Detector
from vidkit.jobs.motion.opening import opening_indices
from vidkit.jobs.motion.settings import MotionSettings
from vidkit.jobs.motion.snapshot import can_save, load_snapshot, save_snapshot
from vidkit.jobs.motion.tally import Tally
from vidkit.video.video import Video

_LEG_SECONDS, _LEAST_LEG_FRAMES = 180, 100
_KEYFRAME_REACH_SECONDS = 30
# The end of a file that is being written may lack frames, or hold half of one.
_UNSETTLED_FRAMES = 17
# A recorder fills in its header when it closes the file.
_HEADER_BYTES, _BLOCK_BYTES = 4096, 2**20


class _Contents(NamedTuple):
    """A checksum of a file up to some size."""

    size_bytes: int
    checksum: int


class _Checkpoint(NamedTuple):
    stamp: str
    contents: _Contents | None
    #: The frames that are done, and a checksum of their times and of which were studied.
    frames: range
    timing: int
    detector: Detector
    tally: Tally


def legs(video: Video, start: int, *, may_grow: bool) -> list[range]:
    """The stretch from `start` on, in parts of a few minutes that begin at keyframes."""
    info, stretch = video.info, video.stretch
    step = max(_LEG_SECONDS * info.fps, _LEAST_LEG_FRAMES) / info.fps
    times = np.arange(info.seconds[stretch.start], info.seconds[stretch[-1]], step)
    settled = len(video) - _UNSETTLED_FRAMES
    cuts = info.seconds.searchsorted(times).tolist() + [settled] * may_grow
    cuts = {_keyframe_near(video, cut) for cut in cuts if stretch.start < cut <= settled}
    inside = sorted(cut for cut in cuts if start < cut < stretch.stop)
    return [range(*ends) for ends in pairwise([start, *inside, stretch.stop])]


def _keyframe_near(video: Video, frame: int) -> int:
    keyframes, seconds = video.info.keyframes, video.info.seconds
    if keyframes is None or not (place := keyframes.searchsorted(frame, "right")):
        return frame
    key = int(keyframes[place - 1])
    return key if seconds[frame] - seconds[key] <= _KEYFRAME_REACH_SECONDS else frame


class Checkpoints:
    """Those of one open source."""

    def __init__(
        self, job: MotionSettings, video: Video, state: StateFiles, progress: Progress
    ) -> None:
        self._job, self._video, self._state, self._progress = job, video, state, progress
        self._contents: _Contents | None = None
        # Only a finished file can have the right count in its header.
        is_open = video.info.header_frame_count != len(video)
        self._can_grow = is_open and video.entry.is_local and video.path.is_file()
        state.may_grow &= self._can_grow

    def load(self) -> tuple[Detector, Tally, int] | None:
        """The scan so far and its next frame, if the source is the same or has only grown."""
        with suppress(UnusableStateError):
            saved: _Checkpoint = load_snapshot(self._state.checkpoint, self._job)
            stretch, done = self._video.stretch, saved.frames
            fits = done.start == stretch.start and done.stop < stretch.stop
            if fits and saved.timing == self._timing(done) and self._has_same_bytes(saved):
                saved.tally.resize(len(self._video))
                return saved.detector, saved.tally, done.stop
        return None

    def save(self, detector: Detector, tally: Tally, next_frame: int) -> None:
        if not detector.started or not can_save(detector.subtractor, detector.model):
            return
        if self._can_grow and not self._contents:
            self._contents = self._summed(self._video.path.stat().st_size)
        done = range(self._video.stretch.start, next_frame)
        marks = self._state.stamp, self._contents, done, self._timing(done)
        save_snapshot(self._state.checkpoint, _Checkpoint(*marks, detector, tally))

    def _timing(self, done: range) -> int:
        info = self._video.info
        studied = opening_indices(info, self._video.stretch, self._job.learn_seconds)
        times = np.ascontiguousarray(info.seconds[done.start : done.stop + 1])
        return zlib.crc32(times.data, zlib.crc32(f"{studied}{info.width}x{info.height}".encode()))

    def _has_same_bytes(self, saved: _Checkpoint) -> bool:
        if saved.stamp == self._state.stamp:
            return True
        then = saved.contents
        if (
            not then
            or then.size_bytes < 2 * _HEADER_BYTES
            or not (path := self._video.path).is_file()
        ):
            return False
        if self._summed(then.size_bytes) != then:
            return False
        self._contents = self._summed(path.stat().st_size, then)
        return True

    def _summed(self, size_bytes: int, so_far: _Contents | None = None) -> _Contents:
        done, checksum = so_far or (_HEADER_BYTES, 0)
        with self._video.path.open("rb") as file:
            file.seek(done)
            while block := file.read(max(0, min(_BLOCK_BYTES, size_bytes - done))):
                done, checksum = done + len(block), zlib.crc32(block, checksum)
                self._progress(0, len(self._video.stretch))
        return _Contents(done, checksum)
