"""MOG2 on a GPU: frames a second at 1080p colour, with shadows.

    python -m tests.benchmarks.mog2_gpu [VIDEO]

Without a video it takes the demo scene. The targets are for an H100.
"""

import argparse
import sys
import tempfile

import numpy as np

import vidkit
from tests.benchmarks.mog2 import frames_at_1080p
from tests.benchmarks.timing import in_turns
from vidkit.demo.scene import demo_video

LEAST_RATE, LEAST_GAIN = 20_000, 4


def measure(frames):
    """Frames a second for each way of giving them, after checking the masks against the CPU's."""
    in_chunks, singly, from_host = (
        vidkit.subtractor("mog2", device="cuda").start() for _ in range(3)
    )
    import cupy

    on_device = cupy.asarray(frames, blocking=True)
    expected = vidkit.subtractor("mog2", device="cpu").start().apply_many(frames)
    np.testing.assert_array_equal(in_chunks.apply_many(on_device).get(), expected)
    np.testing.assert_array_equal(
        [singly.apply(on_device[n]).get() for n in range(len(frames))], expected
    )
    np.testing.assert_array_equal(from_host.apply_many(frames), expected)

    def finished(work):
        return lambda: (work(), cupy.cuda.get_current_stream().synchronize())

    works = {
        "on the device": lambda: in_chunks.apply_many(on_device),
        "one launch a frame": lambda: [singly.apply(on_device[n]) for n in range(len(frames))],
        "from the host": lambda: from_host.apply_many(frames),
    }
    seconds = in_turns({name: finished(work) for name, work in works.items()})
    return {name: len(frames) / each for name, each in seconds.items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("video", nargs="?")
    parser.add_argument("--frames", type=int, default=128, help="frames in a call")
    arguments = parser.parse_args()
    try:
        vidkit.subtractor("mog2", device="cuda").start()
    except vidkit.VidkitError as error:
        return str(error)
    with tempfile.TemporaryDirectory() as folder:
        rates = measure(frames_at_1080p(arguments.video or demo_video(folder), arguments.frames))
    for name, rate in rates.items():
        print(f"{name:20} {rate:9,.0f} frames a second")
    gain = rates["on the device"] / rates["one launch a frame"]
    print(f"A chunk is {gain:.1f}x one launch a frame. Targets: {LEAST_RATE:,} and {LEAST_GAIN}x.")
    return 0 if rates["on the device"] >= LEAST_RATE and gain >= LEAST_GAIN else 1


if __name__ == "__main__":
    sys.exit(main())
