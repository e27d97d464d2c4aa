"""Scenes that are hard for background subtraction. Each yields (frame, true mask) at 320x180."""

from functools import cache

import cv2
import numpy as np

from vidkit.demo import scene as street
from vidkit.testing import write_video

FPS = 25
SIZE = (320, 180)
EVERYDAY_CLOTHES = [(70, 74, 84), (52, 66, 96), (48, 60, 88), (84, 90, 98), (96, 100, 110)]


@cache
def backdrop():
    return street.backdrop(np.random.default_rng(0))


def person(x, *, scale=2.0, ground=300):
    """A walker in dull clothes, which are harder to see than the demo's."""
    shapes = street.walker(x / scale, 0)
    colours = EVERYDAY_CLOTHES + [shape.colour for shape in shapes[len(EVERYDAY_CLOTHES) :]]
    return [
        street.Shape(shape.points * scale + (0, ground), colour, ground)
        for shape, colour in zip(shapes, colours, strict=True)
    ]


def crossing(index, start, stop, **style):
    """A person who crosses the whole view between two frames."""
    if not start <= index < stop:
        return []
    return person(np.interp(index, [start, stop], [-20, 660]), **style)


def film(count, shapes=lambda index: [], *, scene=None, light=lambda index: 1, noise=2.5):
    """`shapes`, `scene` and `light` give a frame's movers, backdrop and brightness."""
    rng = np.random.default_rng(1)
    grain = rng.normal(0, noise, (2 * SIZE[1] * SIZE[0], 3)).astype(np.float32)
    for index in range(count):
        movers, behind = shapes(index), scene(index) if scene else backdrop()
        drawn = street.draw(behind, movers) if movers else behind
        frame = _halved(drawn) * np.float32(light(index))
        frame += grain[rng.integers(len(grain) // 2) :][: len(grain) // 2].reshape(frame.shape)
        yield frame.clip(0, 255).astype(np.uint8), _halved(street.silhouette(movers)) > 127


def pausing(arrives=200, pause=400):
    """Someone walks in, stands swaying for `pause` frames, and leaves."""
    moments = arrives + np.array([0, 60, 60 + pause, 120 + pause])

    def shapes(index):
        x = np.interp(index, moments, [-60, 300, 300, 700])
        return person(x + 2 * np.sin(index / 20))

    return film(moments[-1] + 80, shapes)


def slow():
    return film(800, lambda index: crossing(index, 50, 750))


def waving_tree(count=600, walks=(400, 520)):
    """The tree sways in gusts, and someone passes in front of it."""
    y, x = np.indices((street.HEIGHT, street.WIDTH), np.float32)[:, 40:190, 270:420]
    reach = np.exp(-((((x - 345) ** 2 + (y - 112) ** 2) / 62**2) ** 3))

    def scene(index):
        gust = 5 + 4 * np.sin(index / 70) ** 2
        across = gust * reach * (np.sin(index / 6.1 + y / 23) + 0.5 * np.sin(index / 2.3 + x / 7))
        down = 0.5 * gust * reach * np.sin(index / 3.7 + x / 13)
        swayed = backdrop().copy()
        swayed[40:190, 270:420] = cv2.remap(
            backdrop(), np.float32(x + across), np.float32(y + down), cv2.INTER_LINEAR
        )
        return swayed

    return film(count, lambda index: crossing(index, *walks, ground=260), scene=scene)


def long_shadow():
    """A low sun: the shadow is twice the person's length and takes 40% of the light."""

    def shapes(index):
        return crossing(index, 100, 280, scale=1.3, ground=250)

    def scene(index):
        cast = [
            shape._replace(points=shape.points + (250 - shape.points[:, 1:]) * (2.2, 1.6))
            for shape in shapes(index)
        ]
        shade = cv2.blur(street.silhouette(cast), (5, 5))[..., None] / np.float32(255)
        return (backdrop() * (1 - shade * np.float32([0.41, 0.4, 0.37]))).astype(np.uint8)

    return film(300, shapes, scene=scene)


def clouds():
    """The light fades by half and comes back, while someone passes."""
    return film(
        500,
        lambda index: crossing(index, 280, 420),
        light=lambda index: np.interp(index, [260, 310, 380, 400], [1, 0.5, 0.5, 1.1]),
    )


def night():
    """Grey, dim and noisy, as from an infrared camera."""
    for frame, truth in film(300, lambda index: crossing(index, 100, 280), noise=10):
        yield np.repeat(cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY)[..., None], 3, axis=2), truth


def in_view_from_the_start():
    """A trail camera's clip: the subject is there in the first frame and leaves."""
    return film(150, lambda index: person(np.interp(index, [0, 15, 100], [300, 310, 720])))


def record(path, scene, **encoding):
    """Write a scene as H.264; return the path and the true masks."""
    frames, truths = zip(*scene, strict=True)
    write_video(path, frames, fps=FPS, options={"preset": "superfast", "crf": "20"}, **encoding)
    return path, np.array(truths)


def _halved(image):
    return cv2.resize(image, SIZE, interpolation=cv2.INTER_AREA)
