"""What a reader hands over beside pixels: a video's description, and its sound."""

import math
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from vidkit.errors import FrameIndexError, SourceError
from vidkit.sources.entry import Stretch

# Containers round times to their clock (1 ms in Matroska), which is not a varying rate.
_CLOCK_ROUNDING_SECONDS = 0.0015
_RATE_TOLERANCE = 0.05
# A time typed as a decimal must find the frame that starts there, and so must a true time where
# the container rounds its own to 1 ms, as Matroska does.
_SLACK_SECONDS, _ROUNDED_CLOCK_SLACK_SECONDS = 1e-6, 0.0006
_FRAMES_THAT_SHOW_THE_CLOCK = 256


@dataclass(frozen=True, kw_only=True, eq=False)
class VideoInfo:
    """A video's frames and their times. Fields named `header_*` are the file's own claims."""

    name: str
    frame_count: int
    height: int
    width: int
    #: The frame count over the time from the first frame's start to the last one's end.
    fps: float
    #: When each frame starts, from 0 and never decreasing.
    seconds: NDArray[np.float64] = field(repr=False)
    #: The frames that the file marks as keyframes; `None` where that has no meaning.
    keyframes: NDArray[np.int64] | None = field(default=None, repr=False)
    codec: str | None = None
    header_frame_count: int | None = None
    header_fps: float | None = None
    header_duration_seconds: float | None = None
    #: The counter-clockwise turn that was applied; `height` and `width` are after it.
    rotation_degrees: int = 0
    #: A pixel's width over its height. Frames are not stretched to make it 1.
    pixel_aspect: float = 1.0
    hdr: bool = False
    #: Bits per stored value. Frames have 8 whatever this is; `Video.stored` keeps them all.
    bit_depth: int = 8
    #: The part of the whole upright frame that players show: left, top, width and height.
    crop: tuple[int, int, int, int] | None = None
    #: More of what the stream says of itself, as plain values. The keys depend on the decoder.
    header: dict[str, Any] = field(default_factory=dict, repr=False)
    #: Damage that was found on opening, one sentence each.
    damage: tuple[str, ...] = ()
    #: Where the recorder paused, as `(seconds, length_seconds)`. `seconds` goes straight on, so
    #: on the clock a frame is later by the length of every pause at or before its start.
    pauses: tuple[tuple[float, float], ...] = ()

    @classmethod
    def at_constant_rate(cls, *, frame_count: int, fps: float, **fields: Any) -> Self:
        """Describe a video whose frames are evenly spaced."""
        seconds = np.arange(frame_count, dtype=np.float64) / fps
        return cls(frame_count=frame_count, fps=fps, seconds=seconds, **fields)

    @property
    def duration_seconds(self) -> float:
        return self.frame_count / self.fps

    @property
    def variable_rate(self) -> bool:
        steps = np.diff(self.seconds)
        if not len(steps):
            return False
        allowed = max(_CLOCK_ROUNDING_SECONDS, _RATE_TOLERANCE * float(np.median(steps)))
        return bool(np.ptp(steps) > allowed)

    def span_seconds(self, frames: range) -> tuple[float, float]:
        """When the first of those frames starts, and when the last one ends."""
        end = self.seconds[frames.stop] if frames.stop < self.frame_count else self.duration_seconds
        return float(self.seconds[frames.start]), float(end)

    def part(self, frames: range) -> Self:
        """Those frames, described as a video of their own."""
        if len(frames) == self.frame_count:
            return self
        start, stop = frames.start, frames.stop
        begin, end = self.span_seconds(frames)
        duration = end - begin
        keyframes = self.keyframes
        if keyframes is not None:
            keyframes = keyframes[(keyframes >= start) & (keyframes < stop)] - start
        return replace(
            self,
            name=f"{self.name} (frames {start} to {stop - 1})",
            frame_count=len(frames),
            # At a constant rate, dividing anew would only add rounding error.
            fps=len(frames) / duration if self.variable_rate and duration > 0 else self.fps,
            seconds=self.seconds[start:stop] - self.seconds[start],
            keyframes=keyframes,
        )

    def indices_of(self, key: object) -> NDArray[np.int64]:
        """The frame numbers, from 0, that `video[key]` gives, without decoding them."""
        count = self.frame_count
        if isinstance(key, slice):
            try:
                return np.arange(*key.indices(count), dtype=np.int64)
            except (TypeError, ValueError) as error:
                raise FrameIndexError(f"{key} does not select frames: {error}.") from None
        indices = np.asarray(key)
        if indices.size and indices.dtype.kind not in "iu":
            raise FrameIndexError(
                f"{key!r:.200} does not select frames: frame numbers are 64-bit integers. "
                "For a time, use video.at(seconds)."
            )
        outside = (indices < -count) | (indices >= count)
        if outside.any():
            raise FrameIndexError(
                f"Frame {indices[outside][0]} is outside {self.name}, "
                f"which has frames 0 to {count - 1}."
            )
        return np.asarray(indices.astype(np.int64) % count)

    def indices_at(self, seconds: ArrayLike, nearest: bool = False) -> NDArray[np.int64]:
        """The numbers of the frames that `Video.at` gives, without decoding them."""
        times = np.asarray(seconds, np.float64)
        slack = self._slack_seconds(times)
        outside = ~((times >= 0) & (times <= self.duration_seconds + slack))
        if outside.any():
            raise FrameIndexError(
                f"{times[outside][0]:g} s is outside {self.name}, "
                f"which runs from 0 to {self.duration_seconds:g} s."
            )
        shown = self.seconds.searchsorted(times + slack, side="right") - 1
        if nearest:
            after = np.minimum(shown + 1, self.frame_count - 1)
            is_closer = self.seconds[after] - times < np.abs(times - self.seconds[shown])
            shown = np.where(is_closer, after, shown)
        return np.asarray(shown, np.int64)

    def frames_of(self, stretch: Stretch) -> range:
        """The frames that start within a stretch or, if there are none, the one on show."""
        frames, count = stretch.frame_range, self.frame_count
        if frames is not None:
            if not frames:
                raise SourceError(f"The row of {self.name} selects no frames. Correct its count.")
            if frames.stop > count:
                raise FrameIndexError(
                    f"Frames {frames.start} to {frames.stop - 1} were asked of {self.name}, "
                    f"which has frames 0 to {count - 1}. Correct frame_range, or the list's row."
                )
            return frames
        start, end = stretch.start_seconds or 0, stretch.end_seconds or math.inf
        if start >= self.duration_seconds:
            raise FrameIndexError(
                f"start_seconds={start:g} is outside {self.name}, "
                f"which runs from 0 to {self.duration_seconds:g} s."
            )
        times = np.array([start, end], np.float64)
        first, stop = self.seconds.searchsorted(times - self._slack_seconds(times))
        return range(first, stop) if first < stop else range(max(first - 1, 0), max(first, 1))

    def _slack_seconds(self, times: NDArray[np.float64]) -> NDArray[np.float64]:
        """How far a frame may start from each time, and still count as starting at it."""
        ticks = 1000 * self.seconds[:_FRAMES_THAT_SHOW_THE_CLOCK]
        is_rounded = np.abs(ticks - ticks.round()).max() < 1e-6 and np.diff(ticks.round(), 2).any()
        clock = _ROUNDED_CLOCK_SLACK_SECONDS if is_rounded else _SLACK_SECONDS
        # Times often come through float32, which is good to only 1 ms after a few hours.
        single = times.clip(0, 1e30).astype(np.float32)
        rounding = np.where(single == times, np.spacing(single) / 2, 0)
        return np.asarray(np.minimum(clock + rounding, 0.25 / self.fps), np.float64)

    def to_dict(self) -> dict[str, Any]:
        """Everything but the per-frame arrays, ready for JSON."""
        facts = {key: value for key, value in vars(self).items() if key not in _PER_FRAME}
        return facts | {
            "duration_seconds": self.duration_seconds,
            "variable_rate": self.variable_rate,
            "crop": self.crop and list(self.crop),
            "damage": list(self.damage),
            "pauses": [list(pause) for pause in self.pauses],
        }


_PER_FRAME = ("seconds", "keyframes")


@dataclass(frozen=True, eq=False)
class Sound:
    """Float32 `(channels, n)`. Sample `i` plays at `start_seconds + i / sample_rate`."""

    samples: NDArray[np.float32] = field(repr=False)
    sample_rate: int
    #: On the frames' clock, where 0 is the start of the first frame.
    start_seconds: float = 0.0

    @property
    def duration_seconds(self) -> float:
        return int(self.samples.shape[1]) / self.sample_rate
