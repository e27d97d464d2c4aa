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
# How far a time may be from a frame's start and still select it. The first allows for decimal
# rounding, and the second for containers that round times to 1 ms, as Matroska does.
_SLACK_SECONDS, _ROUNDED_CLOCK_SLACK_SECONDS = 1e-6, 0.0006
_CLOCK_SAMPLE_FRAMES = 256
_PER_FRAME = ("seconds", "keyframes")


@dataclass(frozen=True, kw_only=True, eq=False)
class VideoInfo:
    """A video's size, rate and frame times: `video.info`, and what a sampler chooses from.

    Values describe the frames that really decode. Only those named `header_*` are the file's own
    claims, which may be wrong, and are `None` if it makes none.

    Attributes:
        name: The source's name, for messages.
        frame_count: The number of frames.
        height: The upright frame's height, in pixels.
        width: The upright frame's width, in pixels.
        fps: The average frames a second: `frame_count / duration_seconds`.
        seconds: When each frame starts, in seconds from 0. It never decreases.
        keyframes: The keyframes' numbers; `None` for a source such as a folder of images.
        codec: FFmpeg's name for the codec, such as `"h264"`.
        header_frame_count: The number of frames that the file claims.
        header_fps: The frames a second that it claims.
        header_duration_seconds: The duration that it claims.
        rotation_degrees: The counter-clockwise turn that was applied to make frames upright.
        pixel_aspect: A pixel's width over its height. Frames are not stretched to make it 1.
        hdr: Whether the video is HLG or PQ, which looks washed out without tone mapping.
        bit_depth: Bits per stored value. Frames always have 8; `Video.stored` keeps them all.
        crop: The part of the upright frame that players show, as `(left, top, width, height)` in
            pixels; `None` for all of it.
        header: Other metadata of the stream, as plain values. The keys depend on the decoder.
        damage: The damage that was found on opening, one sentence each. Reading a remote MP4
            may add to it.
        pauses: `(seconds, length_seconds)` for each place where the recorder paused. `seconds`
            leaves pauses out: for a frame's clock time, add those at or before its start.

    Example:
        >>> info = vidkit.open("video.mp4").info
        >>> info.frame_count, info.fps, info.duration_seconds, info.codec
        (300, 30.0, 10.0, 'h264')
    """

    name: str
    frame_count: int
    height: int
    width: int
    fps: float
    seconds: NDArray[np.float64] = field(repr=False)
    keyframes: NDArray[np.int64] | None = field(default=None, repr=False)
    codec: str | None = None
    header_frame_count: int | None = None
    header_fps: float | None = None
    header_duration_seconds: float | None = None
    rotation_degrees: int = 0
    pixel_aspect: float = 1.0
    hdr: bool = False
    bit_depth: int = 8
    crop: tuple[int, int, int, int] | None = None
    header: dict[str, Any] = field(default_factory=dict, repr=False)
    damage: tuple[str, ...] = ()
    pauses: tuple[tuple[float, float], ...] = ()

    @classmethod
    def at_constant_rate(cls, *, frame_count: int, fps: float, **fields: Any) -> Self:
        """Describe a video whose frames are evenly spaced, as a decoder plugin may need to.

        Args:
            frame_count: The number of frames.
            fps: Frames a second.
            **fields: The other attributes. `name`, `height` and `width` are required.

        Example:
            >>> size = {"height": 96, "width": 128}
            >>> vidkit.VideoInfo.at_constant_rate(name="a", frame_count=3, fps=2, **size).seconds
            array([0. , 0.5, 1. ])
        """
        seconds = np.arange(frame_count, dtype=np.float64) / fps
        return cls(frame_count=frame_count, fps=fps, seconds=seconds, **fields)

    @property
    def duration_seconds(self) -> float:
        """The time from the first frame's start to the last one's end."""
        return self.frame_count / self.fps

    @property
    def variable_rate(self) -> bool:
        """Whether the gaps between frames differ by more than 5% and 1.5 ms."""
        steps = np.diff(self.seconds)
        if not len(steps):
            return False
        allowed = max(_CLOCK_ROUNDING_SECONDS, _RATE_TOLERANCE * float(np.median(steps)))
        return bool(np.ptp(steps) > allowed)

    def span_seconds(self, frames: range) -> tuple[float, float]:
        """Return when a run of frames starts and ends, in seconds.

        Args:
            frames: Consecutive frame numbers.

        Example:
            >>> vidkit.open("video.mp4").info.span_seconds(range(30, 60))
            (1.0, 2.0)
        """
        end = self.seconds[frames.stop] if frames.stop < self.frame_count else self.duration_seconds
        return float(self.seconds[frames.start]), float(end)

    def part(self, frames: range) -> Self:
        """Describe a run of frames as a video of its own, with numbers and times from 0.

        Args:
            frames: Consecutive frame numbers.

        Example:
            >>> vidkit.open("video.mp4").info.part(range(30, 90)).duration_seconds
            2.0
        """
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
        """Turn an index into frame numbers from 0, without decoding.

        Args:
            key: A frame number, a slice, or an array of frame numbers. Negative ones count back.

        Raises:
            FrameIndexError: A number is outside the video, or is not an integer.

        Example:
            >>> vidkit.open("video.mp4").info.indices_of(slice(-2, None)).tolist()
            [298, 299]
        """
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
        """Return the numbers of the frames that are on screen at those times, without decoding.

        Args:
            seconds: The time or times, in seconds from the start of the first frame.
            nearest: Take the frame that starts closest to the time, even if it starts after it.

        Raises:
            FrameIndexError: A time is outside the video.

        Example:
            >>> info = vidkit.open("video.mp4").info
            >>> int(info.indices_at(0.03)), int(info.indices_at(0.03, nearest=True))
            (0, 1)
        """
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
        """Return the frames that start within a stretch or, if none does, the one on screen.

        Args:
            stretch: An entry's `stretch`.

        Raises:
            FrameIndexError: The stretch starts after the video, or names frames beyond it.

        Example:
            >>> video = vidkit.open(vidkit.Entry("video.mp4", start_seconds=9))
            >>> video.info.frames_of(video.entry.stretch)
            range(270, 300)
        """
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
        if stretch.is_whole:
            return range(count)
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
        ticks = 1000 * self.seconds[:_CLOCK_SAMPLE_FRAMES]
        is_rounded = np.abs(ticks - ticks.round()).max() < 1e-6 and np.diff(ticks.round(), 2).any()
        clock = _ROUNDED_CLOCK_SLACK_SECONDS if is_rounded else _SLACK_SECONDS
        # Times often come through float32, which is good to only 1 ms after a few hours.
        single = times.clip(0, 1e30).astype(np.float32)
        rounding = np.where(single == times, np.spacing(single) / 2, 0)
        return np.asarray(np.minimum(clock + rounding, 0.25 / self.fps), np.float64)

    def to_dict(self) -> dict[str, Any]:
        """Return everything but `seconds` and `keyframes`, as values that JSON can hold.

        Example:
            >>> vidkit.open("video.mp4").info.to_dict()["variable_rate"]
            False
        """
        facts = {key: value for key, value in vars(self).items() if key not in _PER_FRAME}
        return facts | {
            "duration_seconds": self.duration_seconds,
            "variable_rate": self.variable_rate,
            "crop": self.crop and list(self.crop),
            "damage": list(self.damage),
            "pauses": [list(pause) for pause in self.pauses],
        }


@dataclass(frozen=True, eq=False)
class Sound:
    """Audio samples with their rate and start, as `Video.sound` returns them.

    Attributes:
        samples: Float32 `(channels, n)`, where full scale is -1 to 1.
        sample_rate: Samples a second.
        start_seconds: When the first sample plays, in seconds from the video's first frame.

    Example:
        >>> import numpy as np
        >>> vidkit.Sound(np.zeros((1, 8000), np.float32), sample_rate=16_000).duration_seconds
        0.5
    """

    samples: NDArray[np.float32] = field(repr=False)
    sample_rate: int
    start_seconds: float = 0.0

    @property
    def duration_seconds(self) -> float:
        """How long the samples play for."""
        return int(self.samples.shape[1]) / self.sample_rate
