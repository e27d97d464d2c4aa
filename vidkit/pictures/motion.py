"""Masks over frames, heat maps, timelines and the errors of a mask."""

from collections.abc import Iterable, Sequence
from typing import Any

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray
from PIL import Image, ImageDraw

from vidkit.pictures.sheet import PAPER
from vidkit.pictures.tracks import score_track

_MASK = (60, 255, 140)
_RIGHT, _FALSE, _MISSED = (240, 240, 240), (255, 140, 30), (60, 140, 255)
_TRACKS = ((255, 210, 60), (90, 200, 255), (255, 120, 200), (255, 150, 70), (190, 160, 255))
_TINT = 0.4
THUMBNAIL_PIXELS = 640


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


def draw_path(frame: NDArray[np.uint8], number: int, boxes: NDArray[Any], at: int | None) -> None:
    """Draw the line through a track's boxes and, with the track's number, its box `at`."""
    colour, width = _TRACKS[(number - 1) % len(_TRACKS)], max(1, max(frame.shape) // 400)
    middles = ((boxes[:, :2] + boxes[:, 2:]) / 2).astype(np.int32)
    cv2.polylines(frame, [middles], False, colour, width, cv2.LINE_AA)
    if at is not None:
        left, top, right, bottom = map(int, boxes[at])
        cv2.rectangle(frame, (left, top), (right, bottom), colour, width)
        corner, font = (left, max(top - 3 * width, 11 * width)), cv2.FONT_HERSHEY_SIMPLEX
        cv2.putText(frame, str(number), corner, font, 0.4 * width, colour, width, cv2.LINE_AA)


def thumbnail(
    frame: NDArray[np.uint8],
    box: ArrayLike,
    paths: Iterable[tuple[int, NDArray[Any], int | None]] = (),
) -> Image.Image:
    """A small copy of the frame, with a box and `draw_path`'s paths in the frame's pixels."""
    picture = Image.fromarray(frame)
    picture.thumbnail((THUMBNAIL_PIXELS,) * 2, Image.Resampling.BILINEAR)
    scale, small = picture.width / frame.shape[1], np.array(picture)
    for number, boxes, at in paths:
        draw_path(small, number, boxes * scale, at)
    picture = Image.fromarray(small)
    ImageDraw.Draw(picture).rectangle(np.multiply(box, scale).tolist(), outline=_MASK, width=2)
    return picture


def heat_picture(heat: NDArray[np.float32], scene: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """The scene in dim grey, glowing where `heat` is high."""
    # The square root keeps a rarely used path visible beside a busy one.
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
    photos: Sequence[str] = (),
    width: int = 900,
    height: int = 150,
) -> Image.Image:
    """Scores (shares of the frame) over time, with `spans` of seconds marked."""
    last_frame_ends = float(seconds[-1] + np.diff(seconds[-2:]).sum())
    end = max([last_frame_ends, *(stop for _, stop in spans)])
    curves = [("foreground, with events as bars", scores, spans)]
    # Timelines are drawn at twice the size, for high-density screens.
    track = score_track(seconds, end, curves, lost_frames, (2 * width, 2 * height), photos)
    paper = Image.new("RGBA", track.size, PAPER)
    return Image.alpha_composite(paper, track).convert("RGB").reduce(2)
