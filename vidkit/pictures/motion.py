"""Masks over frames, heat maps, timelines and the errors of a mask."""

from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont

from vidkit.pictures.sheet import INK, PAPER

_MASK, _EVENT, _CURVE, _GRID = (60, 255, 140), (44, 78, 66), (96, 226, 156), (70, 73, 80)
_RIGHT, _FALSE, _MISSED = (240, 240, 240), (255, 140, 30), (60, 140, 255)
_LOST = (150, 62, 62)
_TINT = 0.4
_THUMBNAIL_SIZE = (640, 640)
_TICK_SECONDS = (0.1, 0.5, 1, 2, 5, 10, 30, 60, 120, 300, 600, 1800, 3600, 7200, 21_600, 86_400)
_TICK_SPACING = 80


def clock_time(seconds: float, decimals: int = 2) -> str:
    """Like `1:05.20`, or `2:01:05.20` from an hour on."""
    minutes, rest = divmod(round(seconds, decimals), 60)
    hours, minutes = divmod(int(minutes), 60)
    tail = f"{rest:0{3 + decimals if decimals else 2}.{decimals}f}"
    return f"{hours}:{minutes:02}:{tail}" if hours else f"{minutes}:{tail}"


def resized_mask(mask: NDArray[Any], shape: tuple[int, ...]) -> NDArray[np.bool_]:
    """A mask as booleans of that height and width, with smooth edges."""
    solid = mask.astype(np.bool_, copy=False)
    if mask.shape == shape[:2]:
        return solid
    return np.asarray(cv2.resize(solid.view(np.uint8) * np.uint8(255), shape[1::-1]) > 127)


def overlay(frame: NDArray[np.uint8], mask: NDArray[Any]) -> NDArray[np.uint8]:
    """The frame with a mask of any size tinted and outlined."""
    drawn, solid = frame.copy(), resized_mask(mask, frame.shape).astype(np.uint8)
    outlines, _ = cv2.findContours(solid, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
    if outlines:
        tint = np.column_stack([np.eye(3) * (1 - _TINT), np.multiply(_MASK, _TINT)])
        cv2.copyTo(cv2.transform(frame, tint), solid, drawn)
        cv2.drawContours(drawn, outlines, -1, _MASK, max(1, max(frame.shape) // 480), cv2.LINE_AA)
    return drawn


def thumbnail(frame: NDArray[np.uint8], box: tuple[int, int, int, int]) -> Image.Image:
    """A small copy of the frame, with a box given in the frame's pixels."""
    picture = Image.fromarray(frame)
    picture.thumbnail(_THUMBNAIL_SIZE, Image.Resampling.BILINEAR)
    corners = np.multiply(box, picture.width / frame.shape[1])
    ImageDraw.Draw(picture).rectangle(corners.tolist(), outline=_MASK, width=2)
    return picture


def heat_picture(heat: NDArray[np.float32], scene: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """The scene in dim grey, glowing where `heat` is high."""
    # The root keeps a path that was taken once visible beside one that is always busy.
    level = np.sqrt(heat / (heat.max() or 1))
    glow = cv2.applyColorMap(cv2.convertScaleAbs(level, alpha=205, beta=50), cv2.COLORMAP_INFERNO)
    grey = cv2.cvtColor(cv2.cvtColor(scene, cv2.COLOR_RGB2GRAY) // 2, cv2.COLOR_GRAY2RGB)
    cover = np.minimum(level * 3, 0.85)
    return np.asarray(
        cv2.blendLinear(cv2.cvtColor(glow, cv2.COLOR_BGR2RGB), grey, cover, 1 - cover)
    )


def error_picture(
    right: NDArray[np.bool_], false: NDArray[np.bool_], missed: NDArray[np.bool_]
) -> NDArray[np.uint8]:
    picture = np.zeros((*right.shape, 3), np.uint8)
    picture[right], picture[false], picture[missed] = _RIGHT, _FALSE, _MISSED
    return picture


def timeline(
    seconds: NDArray[np.float64],
    scores: NDArray[np.float32],
    *,
    spans: Sequence[tuple[float, float]] = (),
    lost_frames: Sequence[int] = (),
    width: int = 900,
    height: int = 150,
) -> Image.Image:
    """Scores (shares of the frame) over time, with `spans` of seconds shaded."""
    left, top, right, bottom = 52, 22, width - 20, height - 22
    start, end = float(seconds[0]), max([float(seconds[-1]), *(stop for _, stop in spans)])
    scale = (right - left) / (end - start or 1)
    ceiling = float(scores.max()) or 0.01
    picture = Image.new("RGB", (width, height), PAPER)
    pen, font = ImageDraw.Draw(picture), ImageFont.load_default(12)

    for span in spans:
        begin, stop = (left + (each - start) * scale for each in span)
        pen.rectangle((begin, top, stop, bottom), _EVENT)
    step = next((s for s in _TICK_SECONDS if s * scale >= _TICK_SPACING), _TICK_SPACING / scale)
    for tick in np.arange(np.ceil(start / step), end / step + 1e-9) * step:
        x = left + (tick - start) * scale
        pen.line((x, top, x, bottom + 3), _GRID)
        pen.text((x, bottom + 5), clock_time(tick, int(step < 1)), INK, font, anchor="ma")

    # Each column shows its highest score, so that a second in ten hours is not averaged away.
    columns = np.searchsorted(seconds, start + np.arange(right - left) / scale, side="right") - 1
    lost = np.isin(np.arange(len(scores)), lost_frames)
    for x in (left + np.flatnonzero(np.logical_or.reduceat(lost, columns))).tolist():
        pen.line((x, top, x, bottom), _LOST)
    for x, score in enumerate(np.maximum.reduceat(scores, columns).tolist(), left):
        if score:
            pen.line((x, bottom - max(1, score / ceiling * (bottom - top)), x, bottom), _CURVE)
    pen.line((left, bottom, right, bottom), _GRID)
    pen.text((left - 5, top), f"{ceiling:.2%}", INK, font, anchor="rm")
    pen.text((left - 5, bottom), "0", INK, font, anchor="rm")
    legend = "foreground over time; events are shaded"
    pen.text((left, 4), legend + ("; red did not decode" if lost.any() else ""), INK, font)
    return picture


def stacked(pictures: Sequence[Image.Image]) -> Image.Image:
    """Pictures of one width, one above the other."""
    return Image.fromarray(np.vstack([np.asarray(picture) for picture in pictures]))
