"""Timelines: time runs from the left edge to the right one.

They are drawn on a transparent background, in colours that read on a light page and on a dark one.
"""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont

Colour = tuple[int, int, int]

# As on the review page, an event is blue, a doubt amber and a failure red.
BLUE, AMBER, RED = (43, 125, 233), (242, 181, 60), (224, 68, 58)
GREY, ORANGE, PURPLE = (135, 139, 146), (240, 150, 20), (176, 102, 214)
_WIDTH, _LANE, _FONT_SIZE = 1400, 32, 24
_AXIS_HEIGHT, _LEGEND_HEIGHT = 38, 34
_LEAST_TICK_SPACING = 140


def sampling_track(
    seconds: NDArray[np.float64],
    duration_seconds: float,
    keyframes: NDArray[np.int64] | None,
    indices: NDArray[np.int64],
    clip: int,
) -> Image.Image:
    """A lane each for the keyframes, every clip's frames, and the frames of one `clip`."""
    lanes = [("all clips", BLUE, indices), (f"clip {clip + 1}", ORANGE, indices[clip])]
    if len(indices) == 1:
        lanes = [("sampled frames", ORANGE, indices)]
    if keyframes is not None:
        lanes.insert(0, ("keyframes", GREY, keyframes))
    size = _WIDTH, _LEGEND_HEIGHT + len(lanes) * _LANE + _AXIS_HEIGHT
    track = _Timeline(0, duration_seconds, size, [lane[:2] for lane in lanes])
    for place, (_, colour, frames) in enumerate(lanes):
        top = _LEGEND_HEIGHT + place * _LANE
        for x in np.unique(track.x(seconds[frames])).tolist():
            track.pen.rectangle((x, top + 4, x + 3, top + _LANE - 4), colour)
    return track.picture


def score_track(
    seconds: NDArray[np.float64],
    end_seconds: float,
    curves: Sequence[tuple[str, NDArray[np.float32], Sequence[tuple[float, float]]]],
    lost_frames: Sequence[int] = (),
    size: tuple[int, int] = (_WIDTH, 200),
    photos: Sequence[str] = (),
    doubts: Sequence[tuple[float, float]] = (),
) -> Image.Image:
    """One or two `(name, scores, events' start and end seconds)` on one scale, and `doubts`.

    If the frames are `photos`, the axis has their names in place of times.
    """
    colours = (BLUE, PURPLE)[: len(curves)]
    highest = max((float(np.nan_to_num(scores).max()) for _, scores, _ in curves), default=0)
    legend = [(curve[0], colour) for curve, colour in zip(curves, colours, strict=True)]
    legend += [("doubts", AMBER)] if doubts else []
    legend += [("did not decode", RED)] if lost_frames else []
    named = list(zip(seconds.tolist(), photos, strict=True)) if photos else []
    track = _Timeline(float(seconds[0]), end_seconds, size, legend, named)
    edges, lost = track.x(np.r_[seconds, end_seconds]), np.array(lost_frames, np.int64)
    for start, end in set(zip(edges[lost].tolist(), edges[lost + 1].tolist(), strict=True)):
        track.pen.rectangle((start, _LEGEND_HEIGHT, end + 2, track.floor), (*RED, 110))
    if curves:
        scale = f"peak: {highest:.2%} of the frame"
        track.pen.text((size[0], 2), scale, GREY, track.font, anchor="ra")
    lanes = [(events, colour) for (*_, events), colour in zip(curves, colours, strict=True)]
    for place, (spans, colour) in enumerate([*lanes, (doubts, AMBER)]):
        top = _LEGEND_HEIGHT + 12 * place
        for span in spans:
            start, end = track.x(np.array(span))
            track.pen.rectangle((start, top, end + 2, top + 8), colour)
    for (_, scores, _), colour in zip(curves, colours, strict=True):
        # The highest score in each column, so that a brief event in a long video still shows.
        columns, starts = np.unique(track.x(seconds), return_index=True)
        peaks = np.maximum.reduceat(np.nan_to_num(scores), starts) / (highest or 1)
        heights = track.floor - 2 - peaks * (track.floor - _LEGEND_HEIGHT - _LANE)
        track.pen.line(np.stack([columns, heights], 1).ravel().tolist(), colour, width=3)
    return track.picture


def sources_track(
    edges: NDArray[np.float64], verdicts: Sequence[str], events: Sequence[tuple[float, float]]
) -> Image.Image:
    """Sources end to end between `edges`, with a lane for their events and one for verdicts."""
    colours = {"motion": BLUE, "doubtful": AMBER, "empty": GREY}
    colours |= {"failed": RED} if "failed" in verdicts else {}
    legend = [(f"{name} ({verdicts.count(name):,})", each) for name, each in colours.items()]
    track = _Timeline(0, float(edges[-1]), (_WIDTH, 200), legend)
    bounds, top = track.x(edges).tolist(), track.floor - _LANE
    # Failures come last and have a least width, since most have no length.
    bars = sorted(zip(verdicts, bounds, bounds[1:], strict=False), key=lambda e: e[0] == "failed")
    for verdict, left, right in bars:
        end = max(left + 6 * (verdict == "failed"), right - 3)
        track.pen.rectangle((left, top + 8, end, track.floor), colours[verdict])
    for span in events:
        left, right = track.x(np.array(span))
        track.pen.rectangle((left, _LEGEND_HEIGHT, right + 2, top), BLUE)
    return track.picture


class _Timeline:
    """A legend, an empty band, and a time axis from `start` to `end` seconds."""

    def __init__(
        self,
        start: float,
        end: float,
        size: tuple[int, int],
        legend: Sequence[tuple[str, Colour]],
        named: Sequence[tuple[float, str]] = (),
    ) -> None:
        self.start, self.duration = start, (end - start) or 1
        self.width, self.floor = size[0], size[1] - _AXIS_HEIGHT
        self.picture = Image.new("RGBA", size, (*GREY, 0))
        self.pen, self.font = ImageDraw.Draw(self.picture), ImageFont.load_default(_FONT_SIZE)
        self.pen.rectangle((0, _LEGEND_HEIGHT, self.width, self.floor), (*GREY, 34))
        left = 0.0
        for name, colour in legend:
            self.pen.rectangle((left, 9, left + 13, 22), colour)
            self.pen.text((left + 21, 2), name, GREY, self.font)
            left += self.pen.textlength(name, self.font) + 52
        step = _round_step(self.duration * _LEAST_TICK_SPACING / self.width)
        ticks = np.arange(math.ceil(start / step) * step, end - self.duration / 20, step)
        free = 0.0
        for tick, text in named or [(each, _clock(each, end)) for each in ticks]:
            if (x := int(self.x(np.array(tick)))) >= free:
                self.pen.line((x, self.floor, x, self.floor + 26), GREY, width=2)
                self.pen.text((x + 7, self.floor + 6), text, GREY, self.font)
                free = x + 14 + self.pen.textlength(text, self.font)

    def x(self, seconds: NDArray[np.float64]) -> NDArray[np.int64]:
        share = (seconds - self.start) / self.duration
        return np.clip(share * self.width, 0, self.width - 4).astype(np.int64)


def _round_step(least: float) -> float:
    unit = 3600 if least > 1800 else 60 if least > 30 else 1
    power = 10.0 ** math.floor(math.log10(least / unit)) * unit
    step = next(power * factor for factor in (1, 2, 5, 10) if power * factor >= least)
    return max(step, unit) if unit > 1 else step


def _clock(seconds: float, end: float) -> str:
    if end <= 300:
        return f"{seconds:g} s"
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes // 60}:{minutes % 60:02}:{rest:02}"
