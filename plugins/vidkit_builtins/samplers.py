"""The built-in samplers, which choose the frames of each clip."""

import math
from typing import Annotated, Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, model_validator

import vidkit
from vidkit.errors import OptionError, TooShortError

Indices = NDArray[np.int64]

# Options that several samplers share, so that each has one name, limit and meaning.
_MOST_CLIPS = 10_000
_MOST_FRAMES_PER_CLIP = 4096

ClipCount = Annotated[int, Field(ge=1, le=_MOST_CLIPS, description="How many clips to take.")]
FramesPerClip = Annotated[
    int, Field(ge=1, le=_MOST_FRAMES_PER_CLIP, description="Frames in each clip.")
]
Segments = Annotated[
    int, Field(ge=1, le=_MOST_FRAMES_PER_CLIP, description="Equal parts to cut the video into.")
]
Stride = Annotated[
    int, Field(ge=1, le=10_000, description="Frames from one sampled frame to the next.")
]
Fps = Annotated[
    float, Field(ge=0.001, le=10_000, description="The frame rate to resample the video to.")
]
Train = Annotated[
    bool, Field(description="Draw positions at random, from the seed, the epoch and the source.")
]
Short = Annotated[
    Literal["error", "repeat", "wrap"],
    Field(description="For a video shorter than a clip: fail, repeat the last frame, or loop."),
]

_ROUNDING_SECONDS = 1e-6
_HALF_MILLISECOND = 0.0005

_DENSE_SPAN = 64
_DENSE_VIEWS = 10


def _fill_short_clip(
    info: vidkit.VideoInfo, *, available: int, needed: int, fps: float, short: Short
) -> Indices:
    """Return `needed` positions among fewer `available` resampled frames, as `short` says."""
    if short == "error":
        raise TooShortError(
            f"{info.name} gives {available} frame{'' if available == 1 else 's'} at {fps:g} fps; "
            f'a clip needs {needed}. Lower frames_per_clip, or set short="repeat".'
        )
    # A video shorter than one step still has its first frame.
    available = max(available, 1)
    places = np.arange(needed, dtype=np.int64)
    return places % available if short == "wrap" else np.minimum(places, available - 1)


# Clips at a fixed frame rate
# ---------------------------


class UniformSampler(vidkit.Sampler):
    """Clips at a fixed rate, spread evenly from the start to the end, as torchvision takes them."""

    name = "uniform"

    clips: ClipCount = 1
    frames_per_clip: FramesPerClip = 16
    fps: Fps = 4
    strategy: Literal["uniform", "first"] = "uniform"
    """Spread the clips over the video, or repeat the first."""
    short: Short = "error"
    train: Train = False

    @model_validator(mode="after")
    def _check_strategy(self) -> Self:
        if self.train and self.strategy == "first":
            raise OptionError(
                'strategy="first" leaves nothing for train=True to draw. Drop one of them.',
                option="strategy",
            )
        return self

    def indices(self, info: vidkit.VideoInfo, rng: np.random.Generator) -> Indices:
        step = info.fps / self.fps
        if step.is_integer():
            available = math.ceil(info.frame_count / step)
        else:
            available = math.floor(info.frame_count * self.fps / info.fps)
        places = self._places(info, available, rng)
        if step.is_integer():
            return places * int(step)
        frames = (places.astype(np.float32) * np.float32(step)).astype(np.int64)
        # float32 can round up past the end of a video with millions of frames.
        return np.minimum(frames, info.frame_count - 1)

    def _places(self, info: vidkit.VideoInfo, available: int, rng: np.random.Generator) -> Indices:
        """Return each clip's positions among the resampled frames."""
        candidates = available - self.frames_per_clip + 1
        if candidates < 1:
            clip = _fill_short_clip(
                info,
                available=available,
                needed=self.frames_per_clip,
                fps=self.fps,
                short=self.short,
            )
            return np.tile(clip, (self.clips, 1))
        if self.train:
            starts = rng.integers(candidates, size=self.clips)
        elif self.strategy == "first" or self.clips == 1:
            starts = np.zeros(self.clips, np.int64)
        else:
            starts = _torch_linspace(candidates - 1, self.clips)
        return starts[:, None] + np.arange(self.frames_per_clip)


def _torch_linspace(last: int, count: int) -> Indices:
    """`torch.linspace(0, last, count).floor()`, which works inwards from both ends in float32."""
    step = float(np.float32(last) / np.float32(count - 1))
    i = np.arange(count)
    points = np.where(i < count // 2, step * i, last - step * (count - 1 - i))
    return points.astype(np.float32).astype(np.int64)


class SlidingSampler(vidkit.Sampler):
    """Clip after clip through the whole video, by real time: right on variable-rate video too."""

    name = "sliding"

    frames_per_clip: FramesPerClip = 16
    fps: Fps = 4
    hop_seconds: float | None = Field(None, ge=0.001)
    """From one clip's start to the next. By default a clip's length, so that none overlap."""
    short: Short = "error"

    def indices(self, info: vidkit.VideoInfo, rng: np.random.Generator) -> Indices:
        end = info.duration_seconds - _ROUNDING_SECONDS
        offsets = np.arange(self.frames_per_clip) / self.fps
        if offsets[-1] > end:
            places = _fill_short_clip(
                info,
                available=int(np.sum(offsets <= end)),
                needed=self.frames_per_clip,
                fps=self.fps,
                short=self.short,
            )
            return _frames_shown_at(info, offsets[None, places])
        hop = self.hop_seconds or self.frames_per_clip / self.fps
        clips = math.floor((end - offsets[-1]) / hop) + 1
        if clips > _MOST_CLIPS:
            raise OptionError(
                f"{info.name} gives {clips:,} clips at one every {hop:g} s; "
                f"the limit is {_MOST_CLIPS:,}. Raise hop_seconds.",
                option="hop_seconds",
            )
        return _frames_shown_at(info, np.arange(clips)[:, None] * hop + offsets)


def _frames_shown_at(info: vidkit.VideoInfo, times: NDArray[np.float64]) -> Indices:
    slack = _ROUNDING_SECONDS
    # Matroska stores 2/30 s as 67 ms. Taken at its word, 30 fps would give frames 0, 1, 1, 3.
    if np.allclose(info.seconds, info.seconds.round(3), rtol=0, atol=_ROUNDING_SECONDS):
        slack += _HALF_MILLISECOND
    return np.searchsorted(info.seconds, times + slack, side="right").astype(np.int64) - 1


# PaddleVideo's rules, which go by frame count alone and wrap around past the end
# -------------------------------------------------------------------------------


class TSNSampler(vidkit.Sampler):
    """One clip, with a run of frames from each of several equal segments, as in TSN."""

    name = "tsn"

    segments: Segments = 8
    frames_per_segment: int = Field(1, ge=1, le=_MOST_FRAMES_PER_CLIP)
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
        return _strided_frames(info, starts, self.frames_per_segment).reshape(1, -1)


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
        return _strided_frames(
            info, self._starts(info.frame_count, rng), self.frames_per_clip, self.stride
        )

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

    clips: int | None = Field(None, ge=1, le=_MOST_CLIPS)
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
        return _strided_frames(
            info, starts, self.frames_per_clip, _DENSE_SPAN // self.frames_per_clip
        )


def _middles(count: int, segments: int) -> Indices:
    length = count / segments
    return (length / 2 + length * np.arange(segments)).astype(np.int64)


def _one_per_segment(count: int, segments: int, rng: np.random.Generator) -> Indices:
    length = count // segments
    return np.arange(segments) * length + rng.integers(length, size=segments)


def _strided_frames(
    info: vidkit.VideoInfo, starts: Indices, frames: int, stride: int = 1
) -> Indices:
    return (starts[:, None] + np.arange(frames) * stride) % info.frame_count


# Clips that last the same time at any frame rate
# -----------------------------------------------


class WindowSampler(vidkit.Sampler):
    """Clips that span `frames_per_clip * stride` frames at `fps`, as in TimeSformer."""

    name = "window"

    clips: ClipCount = 1
    frames_per_clip: FramesPerClip = 8
    stride: Stride = 32
    fps: Fps = 30
    train: Train = False

    def indices(self, info: vidkit.VideoInfo, rng: np.random.Generator) -> Indices:
        span = self.stride * self.frames_per_clip / self.fps * info.fps
        slack = max(info.frame_count - span, 0)
        if self.train:
            starts = rng.uniform(0, slack, self.clips)
        else:
            starts = slack * np.arange(self.clips) / self.clips
        # A window shorter than one frame would otherwise run backwards.
        ends = np.maximum(starts + span - 1, starts)
        points = np.linspace(starts, ends, self.frames_per_clip, axis=1)
        return np.clip(points, 0, info.frame_count - 1).astype(np.int64)


class SlowFastSampler(WindowSampler):
    """SlowFast's fast pathway, by the `window` rule. The result's `slow` selects from it."""

    name = "slowfast"

    frames_per_clip: FramesPerClip = 32
    stride: Stride = 2
    alpha: int = Field(8, ge=1)
    """Frames in the fast pathway for each one in the slow pathway."""

    @model_validator(mode="after")
    def _check_alpha(self) -> Self:
        if self.alpha > self.frames_per_clip:
            raise OptionError(
                f"alpha={self.alpha} leaves the slow pathway none of {self.frames_per_clip} "
                "frames. Lower alpha, or raise frames_per_clip.",
                option="alpha",
            )
        return self

    def slow_positions(self) -> Indices:
        count = self.frames_per_clip
        return np.linspace(0, count - 1, count // self.alpha).astype(np.int64)


class RateSampler(vidkit.Sampler):
    """One clip of the whole video at about `fps`, within limits: for vision-language models."""

    name = "rate"

    fps: Fps = 2
    min_frames: int = Field(4, ge=1, le=_MOST_FRAMES_PER_CLIP)
    """A short video is sampled faster to give this many, and its frames repeat if need be."""
    max_frames: int = Field(768, ge=1, le=_MOST_FRAMES_PER_CLIP)
    """A long video is sampled slower to give no more than this."""
    multiple: int = Field(2, ge=1, le=_MOST_FRAMES_PER_CLIP)
    """The number of frames is a multiple of this: the model's patch length in time."""

    @model_validator(mode="after")
    def _check_limits(self) -> Self:
        if self.max_frames // self.multiple * self.multiple < self.min_frames:
            raise OptionError(
                f"No multiple of {self.multiple} lies between min_frames={self.min_frames} and "
                f"max_frames={self.max_frames}. Raise max_frames, or lower the others.",
                option="max_frames",
            )
        return self

    def indices(self, info: vidkit.VideoInfo, rng: np.random.Generator) -> Indices:
        wanted = min(round(info.duration_seconds * self.fps, 6), info.frame_count, self.max_frames)
        patches = max(int(wanted // self.multiple), math.ceil(self.min_frames / self.multiple))
        count = patches * self.multiple
        if not info.variable_rate:
            return np.linspace(0, info.frame_count - 1, count).round().astype(np.int64)[None]
        last = min(info.seconds[-1], info.duration_seconds)
        return info.indices_at(np.linspace(0, last, count), nearest=True)[None]


@vidkit.hookimpl
def vidkit_samplers() -> list[type[vidkit.Sampler]]:
    return [
        UniformSampler,
        SlidingSampler,
        TSNSampler,
        TSMSampler,
        StridedSampler,
        LinspaceSampler,
        DenseSampler,
        WindowSampler,
        SlowFastSampler,
        RateSampler,
    ]
