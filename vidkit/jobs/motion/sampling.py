"""Choosing the frames to analyse: several a second while the picture changes, and few otherwise."""

import math
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing
from itertools import groupby

import cv2
import numpy as np
from numpy.typing import NDArray

from vidkit.host.components import Pixels
from vidkit.host.info import VideoInfo
from vidkit.jobs.motion.foreground import Segmenter
from vidkit.jobs.motion.photos import are_photos
from vidkit.jobs.motion.reading import reduced
from vidkit.jobs.motion.window import Window
from vidkit.video.frames import Frames
from vidkit.video.patching import patched_stream
from vidkit.video.video import Video

# Frames that change too little to tell are sampled anyway, and less often once that has lasted.
_QUIET_SECONDS, _IDLE_SECONDS, _IDLE_AFTER_SECONDS = 0.5, 2, 15
# A change counts if it is this many grey levels more than a few times the pixel's mean change.
_NOISE_LEVELS, _USUAL_CHANGES, _USUAL_RATE = 6, 3, 1 / 32
_SKIMMED_BYTES, _MOST_SKIMMED = 2**26, 48
_SLACK_SECONDS = 1e-3


def sampled_frames(
    video: Video,
    frames: range,
    segmenter: Segmenter,
    step_seconds: float,
    skim_seconds: float,
    decoded: NDArray[np.bool_],
) -> Generator[Frames]:
    """Yield the frames to analyse, in order. Close it before the video.

    Args:
        video: Every photo of a burst is analysed.
        frames: The part of it to choose from.
        segmenter: Says where to look, and at what size.
        step_seconds: The time from sample to sample while the picture changes.
        skim_seconds: If not 0, frames this far apart are compared, and those between two that are
            alike are not decoded.
        decoded: Each frame that gives pixels is marked here.
    """
    window = segmenter.window
    gate = _ChangeGate(window, segmenter.watched)

    def marked(stream: Iterable[Frames]) -> Iterator[Frames]:
        for frame in stream:
            decoded[frame.indices] = True
            yield frame

    def scanned(part: range) -> Iterator[Frames]:
        with closing(patched_stream(video, part, window.frame_size)) as stream:
            every = marked(stream)
            yield from every if are_photos(video.info) else _most_changed(every, gate, step_seconds)

    if not skim_seconds or are_photos(video.info):
        yield from scanned(frames)
        return
    skim_gate, done = _ChangeGate(window, segmenter.watched), frames.start
    every = _skimmed_indices(video.info, frames, skim_seconds)
    count = min(1 + _SKIMMED_BYTES // (3 * math.prod(window.frame_size)), _MOST_SKIMMED)
    for first in range(0, len(every), count):
        indices = every[first : first + count]
        # All at once, since two requests in turns would make one decoder seek to and fro.
        skimmed = list(marked(patched_stream(video, indices, window.frame_size)))
        for has_changed, group in groupby(skimmed, skim_gate.admit):
            same = list(group)
            stop = int(same[-1].indices) + 1
            yield from scanned(range(done, stop)) if has_changed else same
            done = stop


class _ChangeGate:
    """Compares frames with the last one that was admitted, allowing for what always changes."""

    def __init__(self, window: Window, watched: NDArray[np.uint8]) -> None:
        self._window, self._size = window, tuple((side + 1) // 2 for side in window.size)
        is_ignored = cv2.resize(watched, self._size, interpolation=cv2.INTER_AREA) == 0
        self._ignored = np.dstack([is_ignored * np.uint8(255)] * 3)
        self._last: Pixels | None = None
        self._usual = np.zeros(self._ignored.shape, np.float32)
        self._allowed = self._ignored

    def change(self, frame: Frames) -> tuple[bool, float]:
        """Whether it has changed by more than noise, and how much in all."""
        if self._last is None:
            return False, 0
        excess = cv2.subtract(cv2.absdiff(self._small(frame), self._last), self._allowed)
        return cv2.norm(excess, cv2.NORM_INF) > _NOISE_LEVELS, cv2.norm(excess, cv2.NORM_L2SQR)

    def admit(self, frame: Frames) -> bool:
        """Compare later frames with this one. Returns whether it has changed."""
        has_changed, small = self.change(frame)[0], self._small(frame)
        if self._last is not None:
            cv2.accumulateWeighted(cv2.absdiff(small, self._last), self._usual, _USUAL_RATE)
            self._allowed = np.maximum(
                cv2.convertScaleAbs(self._usual, alpha=_USUAL_CHANGES), self._ignored
            )
        self._last = small
        return has_changed

    def _small(self, frame: Frames) -> Pixels:
        return reduced(self._window.part_of(frame.pixels), self._size)


def _most_changed(frames: Iterator[Frames], gate: _ChangeGate, step: float) -> Iterator[Frames]:
    """Yield the first frame, and of each step the one that has changed most.

    So a visit of a single frame is analysed, although most frames are not.
    """
    best: Frames | None = None
    most = 0.0
    since, changed_at, is_busy = -np.inf, np.inf, False
    for frame in frames:
        now, (has_changed, amount) = float(frame.seconds), gate.change(frame)
        changed_at = now if has_changed else min(changed_at, now)
        if best is None or amount >= most or (has_changed and not is_busy):
            best, most = frame, amount
        is_busy |= has_changed
        rest = _IDLE_SECONDS if now - changed_at > _IDLE_AFTER_SECONDS else _QUIET_SECONDS
        if now - since >= (step if is_busy else rest) - _SLACK_SECONDS:
            gate.admit(best)
            yield best
            best, since, is_busy = None, now, False
    if best is not None:
        yield best


def _skimmed_indices(info: VideoInfo, frames: range, seconds: float) -> list[int]:
    """The first and last of the frames, and as few as will do in between: keyframes if possible."""
    chosen, last = [frames.start], frames[-1]
    keyframes = np.arange(0) if info.keyframes is None else info.keyframes
    while (index := chosen[-1]) < last:
        latest = int(info.seconds.searchsorted(info.seconds[index + 1] + seconds - 1e-4)) - 1
        latest = min(max(latest, index + 1), last)
        reached = keyframes[slice(*keyframes.searchsorted([index, latest], "right"))]
        chosen.append(int(reached[-1]) if len(reached) else latest)
    return chosen
