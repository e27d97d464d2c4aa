"""PaddleVideo's rules that go by frame count alone. Past the end they wrap to the start."""

import numpy as np
from pydantic import Field

import vidkit
from vidkit_builtins.samplers.options import (
    MOST_CLIPS,
    MOST_FRAMES_PER_CLIP,
    ClipCount,
    FramesPerClip,
    Indices,
    Segments,
    Stride,
    Train,
)

_DENSE_SPAN = 64
_DENSE_VIEWS = 10


class TSNSampler(vidkit.Sampler):
    """One clip, with a run of frames from each of several equal segments, as in TSN."""

    name = "tsn"

    segments: Segments = 8
    frames_per_segment: int = Field(1, ge=1, le=MOST_FRAMES_PER_CLIP)
    """Consecutive frames to take from each segment."""
    train: Train = False

    def indices(self, info: vidkit.VideoInfo, rng: np.random.Generator) -> Indices:
        length = info.frame_count // self.segments
        starts = np.arange(self.segments) * max(length, 1)
        spare = length - self.frames_per_segment
        if spare >= 0 and self.train:
            starts += rng.integers(spare + 1, size=self.segments)
        elif spare >= 0:
            starts += (length - 1) // 2
        return _runs(info, starts, self.frames_per_segment).reshape(1, -1)


class TSMSampler(vidkit.Sampler):
    """One clip, with the middle frame of each of several equal segments, as in TSM."""

    name = "tsm"

    segments: Segments = 8
    train: Train = False

    def indices(self, info: vidkit.VideoInfo, rng: np.random.Generator) -> Indices:
        frames = np.zeros(self.segments, np.int64)
        if self.train and info.frame_count >= self.segments:
            frames = _one_per_segment(info.frame_count, self.segments, rng)
        elif not self.train and info.frame_count > self.segments:
            frames = _middles(info.frame_count, self.segments)
        return frames[None]


class StridedSampler(vidkit.Sampler):
    """Clips of every `stride`-th frame, one clip for each equal segment, as in Video Swin."""

    name = "strided"

    clips: ClipCount = 1
    frames_per_clip: FramesPerClip = 32
    stride: Stride = 2
    train: Train = False

    def indices(self, info: vidkit.VideoInfo, rng: np.random.Generator) -> Indices:
        return _runs(info, self._starts(info.frame_count, rng), self.frames_per_clip, self.stride)

    def _starts(self, frame_count: int, rng: np.random.Generator) -> Indices:
        span = self.frames_per_clip * self.stride
        candidates = frame_count - span + 1
        if candidates < 1:
            return np.zeros(self.clips, np.int64)
        if not self.train:
            return _middles(candidates, self.clips)
        if candidates >= self.clips:
            return _one_per_segment(candidates, self.clips, rng)
        if frame_count > max(self.clips, span):
            return np.sort(rng.integers(candidates, size=self.clips))
        return np.round(np.arange(self.clips) * (candidates / self.clips)).astype(np.int64)


class LinspaceSampler(vidkit.Sampler):
    """One clip of evenly spaced frames, from the first to the last."""

    name = "linspace"

    frames_per_clip: FramesPerClip = 8

    def indices(self, info: vidkit.VideoInfo, rng: np.random.Generator) -> Indices:
        return np.linspace(0, info.frame_count - 1, self.frames_per_clip).astype(np.int64)[None]


class DenseSampler(vidkit.Sampler):
    """Clips that each span 64 frames, as in PP-TSM's dense sampling."""

    name = "dense"

    clips: int | None = Field(None, ge=1, le=MOST_CLIPS)
    """How many clips to take. By default ten, or one for training."""
    frames_per_clip: int = Field(8, ge=1, le=_DENSE_SPAN)
    """Frames in each clip."""
    train: Train = False

    def indices(self, info: vidkit.VideoInfo, rng: np.random.Generator) -> Indices:
        spare = max(0, info.frame_count - _DENSE_SPAN)
        if self.train:
            starts = rng.integers(max(spare, 1), size=self.clips or 1)
        else:
            starts = np.linspace(0, spare, self.clips or _DENSE_VIEWS).astype(np.int64)
        return _runs(info, starts, self.frames_per_clip, _DENSE_SPAN // self.frames_per_clip)


def _middles(count: int, segments: int) -> Indices:
    length = count / segments
    return (length / 2 + length * np.arange(segments)).astype(np.int64)


def _one_per_segment(count: int, segments: int, rng: np.random.Generator) -> Indices:
    length = count // segments
    return np.arange(segments) * length + rng.integers(length, size=segments)


def _runs(info: vidkit.VideoInfo, starts: Indices, frames: int, stride: int = 1) -> Indices:
    return (starts[:, None] + np.arange(frames) * stride) % info.frame_count
