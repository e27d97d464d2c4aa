"""`vidkit motion` as a whole command: its speed beside dvr-scan, and its peak memory.

    python -m tests.benchmarks.motion speed PATH/TO/dvr-scan
    python -m tests.benchmarks.motion memory

Install dvr-scan-headless in an environment of its own, because it brings another cv2.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import av
import cv2
import numpy as np

import vidkit
from tests.benchmarks.timing import in_turns
from vidkit.demo.scene import demo_video
from vidkit.testing import write_video

FPS = 30
LEAST_SPEED_UP, MOST_MEGABYTES, MOST_GROWTH = 1, 1000, 1.1


def enlarged(footage, size, folder):
    """Up to 20 s of the footage as a camera would store it: H.264 with grain, at that size."""
    path = folder / f"{footage.stem}-{size[1]}p.mp4"
    if not path.exists():
        rng = np.random.default_rng(0)
        grain = rng.normal(0, 2, (2 * size[1], size[0], 3)).round().astype(np.int8)
        with vidkit.open(footage) as video:
            frames = (
                cv2.add(
                    cv2.resize(frame.pixels, size),
                    grain[rng.integers(size[1]) :][: size[1]],
                    dtype=cv2.CV_8U,
                )
                for frame in video.stream(slice(20 * FPS))
            )
            write_video(path, frames, fps=FPS, options={"preset": "veryfast", "g": "60"})
    return path


def looped(clip, minutes):
    """The clip over and over, without encoding it again. Returns the path and its frame count."""
    path, count = clip.with_stem(f"{clip.stem}-{minutes}min"), 0
    with av.open(clip) as source, av.open(path, "w") as target:
        original = source.streams.video[0]
        stream = target.add_stream_from_template(original)
        for lap in range(-(-minutes * 60 * FPS // original.frames)):
            source.seek(0)
            for packet in source.demux(original):
                if packet.size:
                    packet.pts += lap * original.duration
                    packet.dts += lap * original.duration
                    packet.stream = stream
                    target.mux(packet)
                    count += 1
    return path, count


def peak_megabytes(command):
    """Run a command; return the most memory that it or any process under it held."""
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    assert process.returncode == 0, command
    return usage.ru_maxrss / 1024


def vidkit_motion(video):
    with tempfile.TemporaryDirectory() as out:
        command = [Path(sys.executable).with_name("vidkit"), "motion", video, "--out", out]
        return peak_megabytes([*command, "--quiet"])


def speed(footage, folder, dvr_scan, rounds):
    video, count = looped(enlarged(footage, (1280, 720), folder), 1)
    peer = [dvr_scan, "-i", video, "-so", "-df", "4"]
    seconds = in_turns(
        {
            "vidkit motion": lambda: vidkit_motion(video),
            "dvr-scan -df 4": lambda: subprocess.run(peer, check=True, capture_output=True),
        },
        rounds,
    )
    for name, each in seconds.items():
        print(f"{name:14} {each:5.2f} s for {count} frames of 720p, {count / each:.0f} a second")
    ratio = seconds["dvr-scan -df 4"] / seconds["vidkit motion"]
    print(f"{ratio:.2f}x (target: {LEAST_SPEED_UP}x)")
    return ratio >= LEAST_SPEED_UP


def memory(footage, folder):
    clip = enlarged(footage, (1920, 1080), folder)
    short, long = (vidkit_motion(looped(clip, minutes)[0]) for minutes in (1, 10))
    print(f"peak at 1080p: {short:.0f} MB for 1 minute, {long:.0f} MB for 10")
    return long < min(MOST_MEGABYTES, short * MOST_GROWTH)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("measure", choices=["speed", "memory"])
    parser.add_argument("dvr_scan", nargs="?", default="dvr-scan")
    parser.add_argument("--footage", type=Path, help="default: the demo scene")
    parser.add_argument("--keep", type=Path, help="a folder in which to keep and reuse the inputs")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = options.keep or Path(scratch)
        footage = options.footage or demo_video(scratch)
        if options.measure == "speed":
            return speed(footage, folder, options.dvr_scan, options.rounds)
        return memory(footage, folder)


if __name__ == "__main__":
    sys.exit(not main())
