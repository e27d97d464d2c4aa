"""MOG2 on the CPU beside cv2 on the same cores: 1080p colour, with shadows.

    python -m tests.benchmarks.mog2 [VIDEO...]

Without a video it takes the demo scene. Frames are resized to 1080p.
"""

import argparse
import sys
import tempfile
from itertools import cycle, islice

import cv2
import numpy as np

import vidkit
from tests.benchmarks.timing import in_turns
from tests.subtractors.reference import assert_same_masks
from vidkit.demo.scene import demo_video
from vidkit.support import usable_cores

CHUNK, WARM_UP_CHUNKS, ROUNDS = 16, 3, 9
LEAST_SPEED_UP = {"apply": 2, "apply_many": 4}


def frames_at_1080p(source, count):
    """The first frames of a video, which starts over if it is too short."""
    with vidkit.open(source) as video:
        frames = islice(cycle(each.pixels for each in video.stream(slice(count))), count)
        return np.stack([cv2.resize(frame, (1920, 1080)) for frame in frames])


def measure(source):
    """Milliseconds a frame. Every contender goes through the same footage, a chunk each turn."""
    frames = frames_at_1080p(source, CHUNK * (WARM_UP_CHUNKS + 1 + ROUNDS))
    theirs = cv2.createBackgroundSubtractorMOG2()
    one, many = (vidkit.subtractor("mog2", device="cpu").start() for _ in range(2))
    last_masks = {}

    def frame_by_frame(model, chunk):
        for frame in chunk:
            mask = model.apply(frame)
        return mask

    def contender(name, work):
        chunks = iter(np.split(frames, len(frames) // CHUNK))
        for chunk in islice(chunks, WARM_UP_CHUNKS):
            work(chunk)
        return lambda: last_masks.update({name: work(next(chunks)).copy()})

    works = {
        "cv2": lambda chunk: frame_by_frame(theirs, chunk),
        "apply": lambda chunk: frame_by_frame(one, chunk),
        "apply_many": lambda chunk: many.apply_many(chunk)[-1],
    }
    seconds = in_turns({name: contender(name, work) for name, work in works.items()}, ROUNDS)
    for name in LEAST_SPEED_UP:
        assert_same_masks(last_masks[name], last_masks["cv2"])
    return {name: each / CHUNK * 1000 for name, each in seconds.items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("videos", nargs="*")
    videos = parser.parse_args().videos
    cv2.setNumThreads(usable_cores())
    met = True
    with tempfile.TemporaryDirectory() as folder:
        for source in videos or [demo_video(folder)]:
            times = measure(source)
            print(f"{source}, {usable_cores()} cores\n  cv2 {times['cv2']:14.2f} ms a frame")
            for name, least in LEAST_SPEED_UP.items():
                ratio = times["cv2"] / times[name]
                met &= ratio >= least
                print(f"  {name:10} {times[name]:7.2f} ms a frame, {ratio:.1f}x (target {least}x)")
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
