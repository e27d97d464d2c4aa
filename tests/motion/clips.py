"""Made trail-camera clips, occupied and empty. A seed picks the size, speed and background."""

import cv2
import numpy as np

from vidkit.testing import write_video

WIDTH, HEIGHT = 480, 270


def texture(rng, scale, shape=(HEIGHT, WIDTH)):
    coarse = rng.normal(size=(shape[0] // scale + 2, shape[1] // scale + 2)).astype(np.float32)
    return cv2.resize(coarse, shape[::-1], interpolation=cv2.INTER_CUBIC)


class Clip:
    def __init__(self, seed, seconds=8):
        self.rng = rng = np.random.default_rng(seed)
        self.fps, self.seconds = int(rng.choice([10, 15])), seconds
        self.night = bool(seed % 2)
        ground = sum(
            texture(rng, s) * rng.uniform(0.4, 1) * w for s, w in ((60, 16), (12, 9), (3, 6))
        )
        colour = np.float32([70] * 3 if self.night else rng.uniform((80, 100, 60), (130, 140, 100)))
        self.scene = np.float32(ground[..., None] + colour)
        self.grain = rng.normal(0, rng.uniform(1, 4), (2 * HEIGHT, WIDTH, 1)).astype(np.float32)

    def write(self, path, draw):
        def frames():
            for index in range(self.seconds * self.fps):
                frame = self.scene.copy()
                draw(frame, index / self.fps)
                frame += self.grain[self.rng.integers(HEIGHT) :][:HEIGHT]
                yield frame.clip(0, 255).astype(np.uint8)

        options = {"preset": "ultrafast", "crf": "24"}
        return write_video(path, frames(), fps=self.fps, options=options)

    def animal(self, length, contrast):
        """Draws a body at (x, y), with its head lowered by `nod` lengths."""
        coat = self.scene.mean(axis=(0, 1)) + contrast + 3 * texture(self.rng, 4)[..., None]

        def draw(frame, x, y, nod=0):
            shape = np.zeros((HEIGHT, WIDTH), np.uint8)
            for dx, dy, wide, high in ((0, 0, 0.5, 0.28), (0.5, nod - 0.22, 0.15, 0.15)):
                at = (x + dx * length, y + dy * length)
                cv2.ellipse(shape, (at, (2 * wide * length, 2 * high * length), 0), 1, -1)
            np.copyto(frame, coat, where=shape[..., None] > 0)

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


def dash(clip):
    return crossing(clip, seconds=clip.rng.uniform(0.3, 0.9))


def close(clip):
    animal = clip.animal(clip.rng.uniform(400, 700), clip.contrast())
    return lambda frame, t: animal(frame, np.interp(t, [4, 4.5], [-500, WIDTH + 500]), 150)


def distant(clip):
    animal, speed = (
        clip.animal(clip.rng.uniform(6, 14), clip.contrast(50, 65)),
        clip.rng.uniform(8, 30),
    )
    return lambda frame, t: 2 < t < 7 and animal(frame, 100 + speed * t, 90)


def grazing(clip):
    rng = clip.rng
    animal, pace, step = clip.animal(rng.uniform(50, 130), clip.contrast()), *rng.uniform(0.5, 2, 2)
    return lambda frame, t: animal(frame, 240 + step * np.sin(t), 170, 0.08 * np.sin(pace * t))


def leaving(clip):
    animal, start = clip.animal(clip.rng.uniform(40, 120), clip.contrast()), clip.rng.uniform(0, 6)
    return lambda frame, t: animal(frame, 380 + 150 * max(0, t - start), 170)


def peeking(clip):
    animal = clip.animal(clip.rng.uniform(90, 150), clip.contrast())
    return lambda frame, t: animal(frame, np.interp(t, [2, 3, 5, 6], [-110, -40, -40, -110]), 170)


def in_wind(clip):
    return _both(wind(clip), crossing(clip))


def in_snow(clip):
    return _both(crossing(clip, length=clip.rng.uniform(45, 110)), snow(clip))


def _both(first, second):
    return lambda frame, t: (first(frame, t), second(frame, t))


def still(clip):
    return lambda frame, t: None


def wind(clip, calm_seconds=0):
    rng = clip.rng
    leaves = rng.uniform(
        (0, 0, 3, 0), (rng.uniform(150, WIDTH), rng.uniform(90, 200), 9, 6), (150, 4)
    )
    swing, pace, shades = rng.uniform(3, 10), rng.uniform(3, 8), rng.uniform(25, 150, 150)

    def draw(frame, t):
        gust = swing * np.clip(t - calm_seconds + 0.5, 0, 1) * (0.7 + 0.3 * np.sin(t))
        for (x, y, size, phase), shade in zip(leaves, shades, strict=True):
            at = x + gust * np.sin(pace * t + phase / 3), y + gust / 3 * np.sin(pace * t + phase)
            cv2.ellipse(frame, (at, (2 * size, size), 60 * phase), (shade, shade * 1.1, shade), -1)

    return draw


def gust(clip):
    return wind(clip, calm_seconds=6)


def snow(clip):
    rng = clip.rng
    flakes = rng.uniform((0, 0, 1, 0.6), (WIDTH, HEIGHT, 4, 1.4), (rng.integers(15, 90), 4))
    fall, drift = rng.uniform(40, 400), rng.uniform(-0.4, 0.4)

    def draw(frame, t):
        for x, y, size, speed in flakes:
            laps, y = divmod(y + fall * speed * t, HEIGHT)
            at = int((x + drift * y + 173 * laps + 4 * np.sin(3 * t + x)) % WIDTH), int(y)
            cv2.circle(frame, at, round(size), (225, 225, 225), -1)

    return draw


def rain(clip):
    rng = clip.rng
    count, length, shade = rng.integers(5, 80), rng.integers(10, 45), rng.uniform(150, 230)

    def draw(frame, t):
        for x, y in rng.integers(0, (WIDTH, HEIGHT), (count * (t > 2), 2)).tolist():
            cv2.line(frame, (x, y), (x + length // 5, y + length), (shade,) * 3, 1 + x % 2)

    return draw


def moths(clip):
    speed, size = clip.rng.uniform(600, 1500), int(clip.rng.integers(3, 8))

    def draw(frame, t):
        ends = [(s % 2.5 * speed - 50, 130 + 70 * np.sin(14 * s)) for s in (t, t + 0.02)]
        cv2.line(frame, *np.int32(ends).tolist(), (240, 240, 240), size)

    return draw


def clouds(clip):
    shade = 1 - clip.rng.uniform(0.2, 0.45) * texture(clip.rng, 200, (HEIGHT, 3 * WIDTH)).clip(0, 1)
    shade, speed = cv2.blur(shade, (61, 61))[..., None], clip.rng.uniform(20, 100)
    return lambda frame, t: np.multiply(frame, shade[:, int(speed * t) :][:, :WIDTH], out=frame)


def exposure(clip):
    gain, seconds = clip.rng.uniform(0.4, 1.8), clip.rng.uniform(0.05, 2)
    return lambda frame, t: np.multiply(frame, np.interp(t, [3, 3 + seconds], [1, gain]), out=frame)


def clock(clip):
    def draw(frame, t):
        banner = np.zeros((22, WIDTH, 3), np.uint8)
        frame[-22:] = cv2.putText(banner, f"23:59:{int(t) + 7:02}", (340, 16), 0, 0.5, (255,) * 3)

    return draw


OCCUPIED = [crossing, grey, dash, close, distant, grazing, leaving, peeking, in_wind, in_snow]
EMPTY = [still, wind, gust, snow, rain, moths, clouds, exposure, clock]


def record(path, kind, seed):
    clip = Clip(seed)
    return clip.write(path, kind(clip))
