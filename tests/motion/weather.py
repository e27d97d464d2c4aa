"""What moves in a made clip that has nothing in it. See `clips.py`."""

import cv2
import numpy as np

WIDTH, HEIGHT = 480, 270


def texture(rng, scale, shape=(HEIGHT, WIDTH)):
    coarse = rng.normal(size=(shape[0] // scale + 2, shape[1] // scale + 2)).astype(np.float32)
    return cv2.resize(coarse, shape[::-1], interpolation=cv2.INTER_CUBIC)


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


def _warp(shift, weight):
    """Draws the scene displaced by `shift(t, x, y)` pixels, times a `weight` for each pixel."""
    y, x = np.indices((HEIGHT, WIDTH), np.float32)

    def draw(frame, t):
        dx, dy = shift(t, x[:1], y[:, :1])
        places = np.float32(x + weight * dx), np.float32(y + weight * dy)
        frame[:] = cv2.remap(frame, *places, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT)

    return draw


def sway(clip, radii=(50, 250)):
    """A bush, or the whole wood, bends in gusts."""
    rng = clip.rng
    y, x = np.indices((HEIGHT, WIDTH), np.float32)
    middle, radius = rng.uniform(0, (WIDTH, 150)).tolist(), rng.uniform(*radii)
    bush = np.exp(-((np.hypot(x - middle[0], y - middle[1]) / radius) ** 4))
    clip.scene += (bush * texture(rng, 4) * rng.uniform(5, 25))[..., None]
    swing, pace = rng.uniform(2, 8), rng.uniform(2, 8)

    def shift(t, x, y):
        gust = swing * (0.65 + 0.35 * np.sin(0.9 * t))
        return gust * np.sin(pace * t + y / 40), gust / 3 * np.sin(1.4 * pace * t + x / 30)

    return _warp(shift, bush)


def bush(clip):
    return sway(clip, radii=(40, 90))


def fog(clip):
    mist = (0.3 + 0.1 * texture(clip.rng, 120, (HEIGHT, 2 * WIDTH))).clip(0, 1)[..., None]
    speed, shade = clip.rng.uniform((5, 130), (50, 220))

    def draw(frame, t):
        frame += (shade - frame) * mist[:, int(speed * t) :][:, :WIDTH]

    return draw


def grass(clip):
    rng = clip.rng
    blades = rng.uniform((0, 30, 0, 0.4), (WIDTH, rng.uniform(60, 150), 2, 1.9), (120, 4))
    blades, colour = blades[: rng.integers(8, 120)], clip.scene.mean(axis=(0, 1))
    swing, pace = rng.uniform(0.05, 0.25), rng.uniform(2, 7)

    def draw(frame, t):
        for x, height, phase, shade in blades:
            tip = x + swing * height * np.sin(pace * t + phase + x / 90), HEIGHT - height
            cv2.line(frame, (int(x), HEIGHT), np.int32(tip).tolist(), (shade * colour).tolist(), 2)

    return draw


def branch(clip):
    """One bough with its leaves, close to the camera."""
    rng = clip.rng
    length, swing, pace = rng.uniform(100, 240), rng.uniform(0.03, 0.15), rng.uniform(2, 7)
    leaves = rng.uniform((0.3, -0.2, 4), (1, 0.2, 11), (rng.integers(6, 40), 3))
    colour = (clip.scene.mean(axis=(0, 1)) * (2 if clip.night else 0.45)).tolist()

    def draw(frame, t):
        angle = 0.5 + swing * (np.sin(pace * t) + 0.3 * np.sin(2.3 * pace * t))
        tip = int(length * np.cos(angle)), int(length * np.sin(angle))
        cv2.line(frame, (0, 0), tip, colour, 4)
        for along, aside, size in leaves:
            at = along * length * np.cos(angle + aside), along * length * np.sin(angle + aside)
            cv2.ellipse(frame, (at, (2 * size, size), 900 * aside), colour, -1)

    return draw


def water(clip):
    rng = clip.rng
    shore, strength = rng.integers(120, 220), rng.uniform(8, 30)
    waves = [texture(rng, 4, (HEIGHT, WIDTH // 4)) for _ in range(2)]
    waves, flow = [cv2.resize(each, (WIDTH, HEIGHT))[shore:] for each in waves], rng.uniform(0, 50)

    def draw(frame, t):
        ripple = waves[0] * np.sin(5 * t) + waves[1] * np.cos(5 * t)
        frame[shore:] += strength * np.roll(ripple, int(flow * t), axis=1)[..., None]

    return draw


def shake(clip):
    reach, phases = clip.rng.uniform(0.5, 3), clip.rng.uniform(0, 6, 2)
    start = clip.rng.choice([0, 5])
    return _warp(
        lambda t, x, y: (t >= start) * reach * np.sin(phases + np.multiply((17, 23), t)), 1
    )


def flecks(clip):
    """Sunlight through a canopy: spots that swing and fade."""
    rng = clip.rng
    spots = cv2.blur((texture(rng, rng.integers(10, 30)) - 1).clip(0, 0.3), (5, 5))
    strength, swing, pace = rng.uniform(1, 2.5), rng.uniform(1, 7), rng.uniform(1, 5)
    phase = 2 * texture(rng, 50)

    def draw(frame, t):
        moved = np.roll(spots, round(swing * np.sin(pace * t)), axis=1)
        frame *= (1 + strength * moved * (0.6 + 0.4 * np.sin(pace * t / 2 + phase)))[..., None]

    return draw


def midges(clip):
    """A few insects that wander near the lamp, now and then."""
    paths = clip.rng.uniform((0, 3, 3, 1), (6, 9, 9, 4), (clip.rng.integers(1, 5), 4))

    def draw(frame, t):
        for start, across, down, size in paths:
            if 0 < t - start < 1.2:
                at = int(240 + 220 * np.sin(across * t)), int(135 + 120 * np.sin(down * t))
                cv2.circle(frame, at, round(size), (235, 235, 235), -1)

    return draw


def noise(clip):
    clip.grain *= clip.rng.uniform(6, 14) / clip.grain.std()
    return still(clip)


def infrared(clip):
    """The filter swings away: the colour goes, and the lamp lights the middle most."""
    x = np.arange(WIDTH, dtype=np.float32)
    lamp = clip.rng.uniform(0.7, 1.5) * (1 - clip.rng.uniform(0, 0.5) * ((x - 240) / 240) ** 2)
    after = (clip.scene @ np.float32([0.5, 0.4, 0.1]) * lamp)[..., None]
    return lambda frame, t: t > 4 and np.copyto(frame, after)


EMPTY = [
    *(still, noise, clock, exposure, infrared, shake, clouds, flecks),
    *(wind, gust, sway, grass, branch, water, snow, rain, moths, midges, bush, fog),
]
