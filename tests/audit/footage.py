"""Takes from one fixed camera, which differ only in what moves and in the sensor's noise."""

import cv2
import numpy as np

WIDTH, HEIGHT = 128, 96


def take(seed, count=90, *, subjects=2, noise=2, clock=False):
    wall = np.random.default_rng(0).uniform(50, 170, (12, 16, 3))
    wall = cv2.resize(wall, (WIDTH, HEIGHT), interpolation=cv2.INTER_CUBIC)
    rng = np.random.default_rng(seed + 1)
    phases, speeds = rng.uniform(0, 7, (subjects, 2)), rng.uniform(0.02, 0.09, (subjects, 2))
    frames = []
    for index in range(count):
        frame = wall.copy()
        for x, y in (0.5 + 0.4 * np.sin(phases + speeds * index)) * (WIDTH, HEIGHT):
            cv2.circle(frame, (round(x), round(y)), 9, (225, 215, 205), -1)
        if clock:
            digit = np.zeros((12, 14, 3), np.uint8)
            cv2.putText(digit, str(index // 30), (2, 10), cv2.FONT_HERSHEY_PLAIN, 0.8, (255,) * 3)
            frame[:12, :14] = digit
        frames.append((frame + rng.normal(0, noise, (HEIGHT, WIDTH, 1))).clip(0, 255))
    return np.array(frames, np.uint8)


def resized(frames, width, height):
    return [cv2.resize(each, (width, height), interpolation=cv2.INTER_AREA) for each in frames]
