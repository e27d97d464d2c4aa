"""A generated street scene whose true masks and events are known."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray
from PIL import Image

from vidkit.files import Source, whole
from vidkit.pictures.movie import write_movie

HEIGHT, WIDTH = 360, 640
FPS, FRAME_COUNT = 20, 320
Colour = tuple[int, int, int]

_PAVEMENT_TOP, _KERB_TOP, _ROAD_TOP = 222, 282, 288
_SHADOW_LIGHT = 0.78
_SUBPIXEL_BITS = 4
_NOISE_SIGMA = 2.0
_SHADOW_LABEL = 50


class Shape(NamedTuple):
    """A filled polygon, part of a thing that stands on the row `ground`."""

    points: NDArray[np.float64]
    colour: Colour
    ground: float


def backdrop(rng: np.random.Generator) -> NDArray[np.uint8]:
    """The empty street."""
    scene = np.empty((HEIGHT, WIDTH, 3), np.uint8)
    scene[:_PAVEMENT_TOP] = np.linspace([(104, 160, 222)], [(214, 228, 238)], _PAVEMENT_TOP)
    houses = [
        (0, 150, 48, (176, 98, 76)),
        (150, 290, 84, (222, 196, 140)),
        (400, 520, 30, (128, 156, 160)),
        (520, 640, 70, (198, 140, 104)),
    ]
    for left, right, top, colour in houses:
        _draw_house(scene, left, right, top, colour)
    scene[186:_PAVEMENT_TOP, 290:400] = (84, 126, 70)
    scene[130:_PAVEMENT_TOP, 340:350] = (92, 68, 50)
    for reach, turn, tone in rng.uniform((0, 0, -18), (1, 2 * np.pi, 18), (200, 3)):
        x, y = (345, 112) + 44 * np.sqrt(reach) * np.array([np.cos(turn), np.sin(turn)])
        cv2.circle(scene, (int(x), int(y)), 10, (66 + tone, 122 + tone, 62), -1, cv2.LINE_AA)
    scene[_PAVEMENT_TOP:_KERB_TOP] = (190, 182, 168)
    scene[_PAVEMENT_TOP:_KERB_TOP:15] = (160, 152, 140)
    for x in range(0, WIDTH, 32):
        foot = (round(x + (x - WIDTH / 2) * 0.3), _KERB_TOP)
        cv2.line(scene, (x, _PAVEMENT_TOP), foot, (160, 152, 140), 1, cv2.LINE_AA)
    scene[_KERB_TOP:_ROAD_TOP] = (150, 148, 144)
    scene[_ROAD_TOP:] = (104, 106, 112)
    scene[346:350, np.arange(WIDTH) % 80 < 44] = (228, 224, 204)
    grit = cv2.GaussianBlur(rng.normal(0, 0.09, (HEIGHT, WIDTH)), (0, 0), 1)
    sky = scene[..., 2] > 220
    textured = scene * (1 + np.where(sky, 0, grit))[..., None]
    return np.asarray(textured.clip(0, 255), np.uint8)


def _draw_house(scene: NDArray[np.uint8], left: int, right: int, top: int, colour: Colour) -> None:
    wall = scene[top:_PAVEMENT_TOP, left:right]
    y, x = np.indices(wall.shape[:2])
    mortar = (y % 6 == 0) | ((x + y // 6 % 2 * 7) % 14 == 0)
    wall[:] = np.where(mortar[..., None], 0.88, 1) * colour
    wall[:7] = (88, 76, 76)
    for row in range(20, len(wall) - 72, 42):
        for column in range(16, right - left - 28, (right - left - 12) // 3):
            wall[row : row + 28, column : column + 22] = (236, 232, 218)
            wall[row + 2 : row + 26, column + 2 : column + 20] = (78, 104, 132)
            wall[row + 13 : row + 15, column : column + 22] = (236, 232, 218)
    wall[-54:, 48:78] = (236, 232, 218)
    wall[-51:, 51:75] = (60, 88, 78)


def walker(x: float, ground: float) -> list[Shape]:
    """A person in mid-stride, facing right."""
    swing = np.sin(x / 13)
    coat, trousers, skin = (214, 44, 62), (34, 48, 104), (238, 184, 146)
    parts = [
        (_limb((0, -64), (15 * swing, -38), 3.5), (170, 30, 48)),
        (_limb((0, -40), (-17 * swing, 0), 4.5), trousers),
        (_limb((0, -40), (17 * swing, 0), 4.5), trousers),
        (_oval(0, -53, 11, 20), coat),
        (_limb((0, -64), (-15 * swing, -38), 3.5), (236, 78, 88)),
        (_oval(0, -81, 9, 9), (58, 38, 30)),
        (_oval(2, -78, 7, 7), skin),
    ]
    return _placed(parts, x, ground)


def car(x: float, ground: float) -> list[Shape]:
    """A car, facing left."""
    body = [(-96, -14), (-94, -36), (-52, -44), (-28, -70), (46, -70), (74, -44), (96, -40)]
    parts: list[tuple[ArrayLike, Colour]] = [
        ([*body, (96, -14)], (24, 108, 204)),
        ([(-42, -45), (-24, -65), (6, -65), (6, -45)], (196, 228, 244)),
        ([(12, -45), (12, -65), (43, -65), (63, -45)], (196, 228, 244)),
        (_oval(-88, -31, 6, 4), (255, 236, 150)),
    ]
    for axle in (-56, 58):
        parts += [(_oval(axle, -16, 16, 16), (24, 24, 28)), (_oval(axle, -16, 7, 7), (206,) * 3)]
    return _placed(parts, x, ground)


def ball(x: float, ground: float) -> list[Shape]:
    """A bouncing beach ball."""
    y = -16 - 64 * abs(np.sin(x / 52))
    spot = _oval(7 * np.cos(x / 16), y + 7 * np.sin(x / 16), 6, 6)
    return _placed([(_oval(0, y, 16, 16), (255, 132, 0)), (spot, (150, 30, 160))], x, ground)


def draw(scene: NDArray[np.uint8], shapes: Sequence[Shape]) -> NDArray[np.uint8]:
    """The scene with the shapes and their shadows."""
    frame = scene.copy()
    if shapes:
        cv2.copyTo(cv2.convertScaleAbs(scene, alpha=_SHADOW_LIGHT), shadow(shapes), frame)
    for shape in shapes:
        cv2.fillPoly(frame, [_fixed(shape.points)], shape.colour, cv2.LINE_AA, _SUBPIXEL_BITS)
    return frame


def silhouette(shapes: Sequence[Shape]) -> NDArray[np.uint8]:
    """255 where the shapes are."""
    mask = np.zeros((HEIGHT, WIDTH), np.uint8)
    for shape in shapes:
        cv2.fillPoly(mask, [_fixed(shape.points)], 255, cv2.LINE_8, _SUBPIXEL_BITS)
    return mask


def shadow(shapes: Sequence[Shape]) -> NDArray[np.uint8]:
    """255 where the shapes shade the ground, with the sun behind them on the left."""
    cast = []
    for shape in shapes:
        heights = shape.ground - shape.points[:, 1:]
        cast.append(shape._replace(points=shape.points + heights * (0.55, 1.25)))
    return silhouette(cast)


def _placed(parts: Sequence[tuple[ArrayLike, Colour]], x: float, ground: float) -> list[Shape]:
    return [Shape(np.add(points, (x, ground)), colour, ground) for points, colour in parts]


def _oval(x: float, y: float, half_width: float, half_height: float) -> NDArray[np.float64]:
    turn = np.linspace(0, 2 * np.pi, 24, endpoint=False)
    return np.column_stack([x + half_width * np.cos(turn), y + half_height * np.sin(turn)])


def _limb(top: ArrayLike, bottom: ArrayLike, half_width: float) -> NDArray[np.float64]:
    sides = np.outer([-1, 1, 1, -1], [half_width, 0])
    return np.asarray(np.array([top, top, bottom, bottom]) + sides)


def _fixed(points: NDArray[np.float64]) -> NDArray[np.int32]:
    return (points * (1 << _SUBPIXEL_BITS)).round().astype(np.int32)


def demo_video(folder: Source) -> Path:
    """Write `demo.mp4` in `folder`: 16 s of 640x360 in which a walker, a car and a ball pass."""
    path = Path(folder) / "demo.mp4"
    with whole(path) as made:
        timed = ((pixels, index / FPS) for index, pixels in enumerate(_frames()))
        write_movie(made, timed, end_seconds=FRAME_COUNT / FPS, fps=FPS, preset="superfast")
    return path


def demo_mask(index: int) -> NDArray[np.bool_]:
    """The true foreground of a frame. Shadows are not part of it."""
    return silhouette(_shapes(index)) > 0


def demo_events() -> list[tuple[int, int]]:
    """The first and last frame of each stretch in which something is in view."""
    stretches = groupby(range(FRAME_COUNT), lambda index: bool(demo_mask(index).any()))
    runs = [list(frames) for in_view, frames in stretches if in_view]
    return [(run[0], run[-1]) for run in runs]


def demo_ground_truth(folder: Source) -> Path:
    """Write the true masks in CDnet's layout, as `demo-truth` in `folder`."""
    path = Path(folder) / "demo-truth"
    if path.exists():
        return path
    with whole(path) as made:
        (made / "groundtruth").mkdir(parents=True)
        (made / "temporalROI.txt").write_text(f"1 {FRAME_COUNT}\n")
        for index in range(FRAME_COUNT):
            shapes = _shapes(index)
            shade = np.minimum(shadow(shapes), _SHADOW_LABEL)
            labels = Image.fromarray(np.maximum(silhouette(shapes), shade))
            labels.save(made / "groundtruth" / f"gt{index + 1:06}.png", compress_level=1)
    return path


def _shapes(index: int) -> list[Shape]:
    seconds = index / FPS
    if 0.6 <= seconds < 5.6:
        return walker(-30 + 140 * (seconds - 0.6), ground=262)
    if 8 <= seconds < 10.6:
        return car(750 - 340 * (seconds - 8), ground=338)
    if 13 <= seconds < 15.3:
        return ball(-20 + 300 * (seconds - 13), ground=274)
    return []


def _frames() -> Iterator[NDArray[np.uint8]]:
    rng = np.random.default_rng(0)
    street = backdrop(rng)
    # Random slices of one long array of noise cost far less than fresh noise for each frame.
    noise = (rng.standard_normal(2 * street.size) * _NOISE_SIGMA).round().astype(np.int8)
    for index in range(FRAME_COUNT):
        grain = noise[rng.integers(street.size) :][: street.size].reshape(street.shape)
        yield np.asarray(cv2.add(draw(street, _shapes(index)), grain, dtype=cv2.CV_8U))
