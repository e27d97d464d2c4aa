"""The part of a source that counts."""

import math
import re
from datetime import timedelta
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from vidkit.errors import FrameIndexError, OptionError, SourceError

if TYPE_CHECKING:
    from vidkit.video.info import VideoInfo

# A time typed as a decimal must find the frame that starts there, and so must a true time where
# the container rounds its own to 1 ms, as Matroska does.
_SLACK_SECONDS, _ROUNDED_CLOCK_SLACK_SECONDS = 1e-6, 0.0006
_FRAMES_THAT_SHOW_THE_CLOCK = 256


def slack_seconds(times: NDArray[np.float64], info: "VideoInfo") -> NDArray[np.float64]:
    """How far a frame may start from each time, and still count as starting at it."""
    ticks = 1000 * info.seconds[:_FRAMES_THAT_SHOW_THE_CLOCK]
    is_rounded = np.abs(ticks - ticks.round()).max() < 1e-6 and np.diff(ticks.round(), 2).any()
    clock = _ROUNDED_CLOCK_SLACK_SECONDS if is_rounded else _SLACK_SECONDS
    # Times often come through float32, which is good to only 1 ms after a few hours.
    single = times.clip(0, 1e30).astype(np.float32)
    rounding = np.where(single == times, np.spacing(single) / 2, 0)
    return np.asarray(np.minimum(clock + rounding, 0.25 / info.fps), np.float64)


_TIME = re.compile(r"(?:(?:(\d+):(?=[0-5]?\d:))?(\d+):(?=[0-5]?\d(?!\d)))?(\d+(?:[.,]\d*)?)")


def seconds_of(time: Any) -> float:
    """Seconds from a number, a timedelta, or text such as `90.5`, `01:30.5` or `00:01:30.50`."""
    if isinstance(time, timedelta):
        return time.total_seconds()
    if isinstance(time, str) and (found := _TIME.fullmatch(time.strip())):
        hours, minutes, seconds = (float(each.replace(",", ".")) for each in found.groups("0"))
        return round(hours * 3600 + minutes * 60 + seconds, 9)
    try:
        return float(time)
    except (TypeError, ValueError):
        raise ValueError(f"{time!r:.50} is neither seconds nor HH:MM:SS.ss") from None


class Stretch(NamedTuple):
    frame_range: range | None = None
    start_seconds: float | None = None
    end_seconds: float | None = None

    @classmethod
    def checked(cls, frames: Any, start: Any, end: Any) -> "Stretch":
        if frames is None and start is None and end is None:
            return _WHOLE
        try:
            frames = frames if frames is None or isinstance(frames, range) else range(*frames)
            start, end = (None if each is None else seconds_of(each) for each in (start, end))
        except (TypeError, ValueError) as error:
            raise OptionError(f"A stretch takes whole frames, or seconds: {error}.") from None
        if frames is not None and (
            frames.start < 0 or frames.step != 1 or (start, end) != (None, None)
        ):
            rule = "must count up from 0 or later in steps of 1, and excludes a stretch in seconds"
            raise OptionError(f"frame_range={frames} {rule}.", option="frame_range")
        if not 0 <= (start or 0) < (math.inf if end is None else end):
            raise OptionError(
                f"start_seconds={start or 0:g} must be 0 or more, and below end_seconds={end}.",
                option="start_seconds",
            )
        return cls(frames, start, end)

    @property
    def is_whole(self) -> bool:
        return self == (None, None, None)

    def __str__(self) -> str:
        """As it appears in an output's name."""
        if self.frame_range is not None:
            return f"{self.frame_range.start}-{self.frame_range.stop}"
        end = "end" if self.end_seconds is None else f"{self.end_seconds:.12g}s"
        return f"{self.start_seconds or 0:.12g}s-{end}"

    def frames_of(self, info: "VideoInfo") -> range:
        """The frames that start within it or, if there are none, the one on show."""
        frames, count = self.frame_range, info.frame_count
        if frames is not None:
            if not frames:
                raise SourceError(f"The row of {info.name} selects no frames. Correct its count.")
            if frames.stop > count:
                raise FrameIndexError(
                    f"Frames {frames.start} to {frames.stop - 1} were asked of {info.name}, "
                    f"which has frames 0 to {count - 1}. Correct frame_range, or the list's row."
                )
            return frames
        start, end = self.start_seconds or 0, self.end_seconds or math.inf
        if start >= info.duration_seconds:
            raise FrameIndexError(
                f"start_seconds={start:g} is outside {info.name}, "
                f"which runs from 0 to {info.duration_seconds:g} s."
            )
        times = np.array([start, end], np.float64)
        first, stop = info.seconds.searchsorted(times - slack_seconds(times, info))
        return range(first, stop) if first < stop else range(max(first - 1, 0), max(first, 1))


_WHOLE = Stretch()
