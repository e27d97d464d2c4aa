"""Made trail-camera clips. A seed picks the ground, the rate, and day or night.

Each kind takes a `Clip` and returns `draw(frame, seconds)`. Subjects are here; what else moves is
in `weather.py`.
"""

import cv2
import numpy as np
from PIL import Image

from tests.motion import weather
from tests.motion.weather import HEIGHT, WIDTH, texture
from vidkit.testing import write_video


class Clip:
    def __init__(self, seed, picture=None, seconds=8):
        self.rng = rng = np.random.default_rng(seed)
        self.fps, self.seconds = int(rng.choice([10, 15])), seconds
        self.night = bool(seed % 2)
        ground = sum(
            texture(rng, s) * rng.uniform(0.4, 1) * w for s, w in ((60, 16), (12, 9), (3, 6))
        )
        colour = np.float32([70] * 3 if self.night else rng.uniform((80, 100, 60), (130, 140, 100)))
        self.scene = np.float32(ground[..., None] + colour)
        if picture is not None:
            self.scene = self.lit(picture)
        grain = rng.normal(0, rng.uniform(1, 4), (2 * HEIGHT, WIDTH, 1))
        self.grain = np.float32(grain).repeat(3, axis=2)

    def lit(self, picture):
        """A photograph, as this camera would show it."""
        scene = np.float32(cv2.resize(picture, (WIDTH, HEIGHT), interpolation=cv2.INTER_AREA))
        return cv2.transform(scene, np.full((3, 3), 0.2)) if self.night else scene

    def write(self, path, draw):
        def frames():
            for index in range(self.seconds * self.fps):
                frame = self.scene.copy()
                draw(frame, index / self.fps)
                grain = self.grain[self.rng.integers(HEIGHT) :][:HEIGHT]
                yield cv2.add(frame, grain, dtype=cv2.CV_8U)

        options = {"preset": "ultrafast", "crf": "24"}
        return write_video(path, frames(), fps=self.fps, options=options)

    def animal(self, length, contrast):
        """Draws a body at (x, y), with its head lowered by `nod` lengths."""
        ground = cv2.blur(self.scene, (301, 61))
        coat = ground + np.float32(contrast) + 3 * texture(self.rng, 4)[..., None]

        def draw(frame, x, y, nod=0):
            shape = np.zeros((HEIGHT, WIDTH), np.uint8)
            for dx, dy, wide, high in ((0, 0, 0.5, 0.28), (0.5, nod - 0.22, 0.15, 0.15)):
                at = (x + dx * length, y + dy * length)
                cv2.ellipse(shape, (at, (2 * wide * length, 2 * high * length), 0), 1, -1)
            cv2.copyTo(coat, shape, frame)

        return draw

    def contrast(self, least=35, most=60):
        return self.rng.choice([-1, 1]) * self.rng.uniform(least, most)


def crossing(clip, length=None, contrast=None, seconds=None):
    rng = clip.rng
    animal = clip.animal(length or rng.uniform(25, 110), contrast or clip.contrast())
    y, seconds = rng.uniform(80, 220), seconds or rng.uniform(2, 5)
    return lambda frame, t: animal(frame, np.interp(t, [2, 2 + seconds], [-80, WIDTH + 80]), y)


def grey(clip):
    return crossing(clip, contrast=-clip.rng.uniform(14, 24))


def camouflaged(clip):
    """Its coat is a piece of the ground."""
    animal, y = clip.animal(clip.rng.uniform(40, 100), 0), clip.rng.uniform(120, 220)
    coat, speed = clip.scene[:, ::-1] + np.float32(clip.contrast(4, 10)), clip.rng.uniform(20, 90)

    def draw(frame, t):
        shape, x = np.full_like(frame, -999), speed * (t - 1) - 70
        animal(shape, x, y)
        np.copyto(frame, np.roll(coat, int(x), axis=1), where=shape > -999)

    return draw


def dash(clip):
    return crossing(clip, seconds=clip.rng.uniform(0.3, 0.9))


def close(clip):
    animal = clip.animal(clip.rng.uniform(400, 700), clip.contrast())
    return lambda frame, t: animal(frame, np.interp(t, [4, 4.5], [-500, WIDTH + 500]), 150)


def distant(clip):
    animal = clip.animal(clip.rng.uniform(6, 14), clip.contrast(50, 65))
    speed = clip.rng.uniform(8, 30)
    return lambda frame, t: 2 < t < 7 and animal(frame, 100 + speed * t, 90)


def bird(clip):
    animal, seconds = clip.animal(clip.rng.uniform(12, 30), -60), clip.rng.uniform(0.5, 1.5)
    return lambda frame, t: animal(frame, (t - 3) / seconds * WIDTH, 70 + 15 * np.sin(6 * t))


def grazing(clip):
    rng = clip.rng
    animal, pace, step = clip.animal(rng.uniform(50, 130), clip.contrast()), *rng.uniform(0.5, 2, 2)
    return lambda frame, t: animal(frame, 240 + step * np.sin(t), 190, 0.08 * np.sin(pace * t))


def resting(clip):
    """It fills much of the view, and only shifts its weight."""
    animal, reach = clip.animal(clip.rng.uniform(250, 420), clip.contrast()), clip.rng.uniform(2, 9)
    return lambda frame, t: animal(frame, 200 + reach * np.sin(0.9 * t), 200)


def fidgeting(clip):
    """It hops or scratches in one place, from the first frame to the last."""
    rng = clip.rng
    animal, pace = clip.animal(rng.uniform(25, 110), clip.contrast()), rng.uniform(4, 12)
    x, y, hop = rng.uniform((80, 100, 1), (400, 230, 8))
    return lambda frame, t: animal(frame, x, y + hop * np.sin(pace * t), 0.1 * np.sin(pace * t / 2))


def herd(clip):
    places = clip.rng.uniform((30, 80, 0), (450, 250, 6), (clip.rng.integers(4, 10), 3))
    animal = clip.animal(clip.rng.uniform(25, 50), clip.contrast())

    def draw(frame, t):
        for x, y, phase in places:
            animal(frame, x + 3 * np.sin(t / 2 + phase), y, 0.15 * np.sin(t + phase))

    return draw


def creeping(clip):
    animal, speed = clip.animal(clip.rng.uniform(20, 70), clip.contrast()), clip.rng.uniform(0.7, 4)
    return lambda frame, t: animal(frame, 200 + speed * t, 190)


def leaving(clip):
    animal, start = clip.animal(clip.rng.uniform(40, 120), clip.contrast()), clip.rng.uniform(0, 6)
    return lambda frame, t: animal(frame, 380 + 150 * max(0, t - start), 170)


def peeking(clip):
    animal = clip.animal(clip.rng.uniform(90, 150), clip.contrast())
    return lambda frame, t: animal(frame, np.interp(t, [2, 3, 5, 6], [-110, -40, -40, -110]), 170)


def approaching(clip):
    """It comes straight at the camera, so it grows without going anywhere."""
    contrast, lengths = clip.contrast(), np.geomspace(10, clip.rng.uniform(50, 120), 16)
    sizes = [clip.animal(length, contrast) for length in lengths]
    return lambda frame, t: sizes[int(2 * t)](frame, 240, 150 + 2 * t)


def mouse(clip):
    """Small and white in the camera's lamp, it runs in bursts along the bottom."""
    animal, y = clip.animal(clip.rng.uniform(14, 30), 150), clip.rng.uniform(200, 262)
    times, stops = 2 + np.cumsum(clip.rng.uniform(0.25, 0.6, 6)), [-30, 150, 150, 320, 320, 520]
    return lambda frame, t: animal(frame, np.interp(t, times, stops), y)


def eyes(clip):
    """Of an animal beyond the lamp's reach, only the eyes shine."""
    speed = clip.rng.uniform(10, 40)

    def draw(frame, t):
        for x in (100 + speed * t, 109 + speed * t) if 2 < t < 6 else ():
            cv2.circle(frame, (int(x), 140), 2, (250, 250, 250), -1)

    return draw


def tail(clip):
    """The camera woke late: only the first frames show the animal."""
    animal = clip.animal(clip.rng.uniform(50, 120), clip.contrast())
    gone = clip.rng.uniform(0.1, 0.8)
    return lambda frame, t: animal(frame, np.interp(t, [0, gone], [460, 550]), 170)


def late(clip):
    length, seconds = clip.rng.uniform(40, 120), clip.rng.uniform(0.3, 1)
    animal, times = clip.animal(length, clip.contrast()), [clip.seconds - seconds, clip.seconds]
    return lambda frame, t: animal(frame, np.interp(t, times, [-0.7 * length, 10]), 170)


def in_leaves(clip):
    animal, speed = clip.animal(clip.rng.uniform(30, 60), clip.contrast()), clip.rng.uniform(15, 60)
    return both(lambda frame, t: animal(frame, speed * (t - 2) - 40, 60), weather.wind(clip))


def in_wind(clip):
    air = clip.rng.choice([weather.wind, weather.sway, weather.grass, weather.branch])
    return both(air(clip), crossing(clip))


def in_snow(clip):
    return both(crossing(clip, length=clip.rng.uniform(45, 110)), weather.snow(clip))


def in_rain(clip):
    return both(crossing(clip, length=clip.rng.uniform(20, 60)), weather.rain(clip))


def under_clouds(clip):
    return both(clip.rng.choice([grey, distant, creeping])(clip), weather.clouds(clip))


def grazing_in_weather(clip):
    return both(grazing(clip), clip.rng.choice([weather.wind, weather.snow, weather.rain])(clip))


def glimpsed_in_wind(clip):
    air = clip.rng.choice([weather.wind, weather.sway, weather.grass])
    return both(air(clip), clip.rng.choice([dash, peeking, tail, late, distant])(clip))


def small_in_weather(clip):
    air = clip.rng.choice([weather.snow, weather.rain, weather.water, weather.flecks, weather.fog])
    animal, speed = clip.animal(clip.rng.uniform(14, 30), clip.contrast()), clip.rng.uniform(10, 90)
    return both(lambda frame, t: animal(frame, speed * (t - 2) - 20, 200), air(clip))


def beside_a_plant(clip):
    plant = clip.rng.choice([weather.branch, weather.bush, weather.grass])
    return both(plant(clip), clip.rng.choice([grazing, creeping, peeking, fidgeting, bird])(clip))


def both(first, second):
    return lambda frame, t: (first(frame, t), second(frame, t))


OCCUPIED = [
    *(crossing, grey, camouflaged, dash, close, distant, bird, grazing, creeping, leaving),
    *(peeking, approaching, mouse, eyes, tail, late),
    *(in_leaves, in_wind, in_snow, in_rain, under_clouds, grazing_in_weather),
    *(resting, herd, glimpsed_in_wind, fidgeting, small_in_weather, beside_a_plant),
]


def record(path, kind, seed, picture=None):
    clip = Clip(seed, picture)
    return clip.write(path, kind(clip))


def write_photos(folder, time):
    """Twelve, with an animal in number 7. Each one's number fills in its EXIF `time`."""
    clip = Clip(2)
    for index in range(12):
        frame, exif = clip.scene.copy(), Image.Exif()
        if index == 7:
            clip.animal(90, -50)(frame, 200, 150)
        exif.get_ifd(0x8769)[0x9003] = f"2026:05:01 {time.format(index)}"
        Image.fromarray(frame.astype(np.uint8)).save(folder / f"IMG_{index:04}.JPG", exif=exif)
