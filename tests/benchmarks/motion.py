"""`vidkit motion` as a whole command: its speed beside DVR-Scan, and its peak memory.

    python -m tests.benchmarks.motion busy PATH/TO/dvr-scan
    python -m tests.benchmarks.motion quiet PATH/TO/dvr-scan
    python -m tests.benchmarks.motion memory

Install dvr-scan-headless in an environment of its own, because it brings another cv2.
"""

import argparse
import csv
import os
import subprocess
import sys
import tempfile
from functools import partial
from itertools import repeat
from pathlib import Path

import av
import cv2
import numpy as np

import vidkit
from tests.benchmarks.timing import in_turns
from vidkit.demo.scene import demo_video
from vidkit.testing import write_video

RIVALS = EVERY_FRAME, EVERY_THIRD = "-df 4", "-df 4 -fs 2"
FPS, HD = 30, (1280, 720)
MOST_MEGABYTES, MOST_GROWTH = 1000, 1.1
# Five rounds of this make ten minutes with motion in 5%.
VISIT_SECONDS, LULL_SECONDS, LULLS_BEFORE, LULLS_AFTER = 6, 6, 10, 9


def recorded(path, frames, size):
    """The frames as a camera would store them: H.264 with grain, and a keyframe every 2 s."""
    if not path.exists():
        rng = np.random.default_rng(0)
        grain = rng.normal(0, 2, (2 * size[1], size[0], 3)).round().astype(np.int8)
        grainy = (
            cv2.add(cv2.resize(f, size), grain[rng.integers(size[1]) :][: size[1]], dtype=cv2.CV_8U)
            for f in frames
        )
        write_video(path, grainy, fps=FPS, options={"preset": "veryfast", "g": "60"})
    return path


def opening(footage, seconds):
    with vidkit.open(footage) as video:
        yield from (frame.pixels for frame in video.stream(slice(seconds * FPS)))


def emptied(footage, seconds):
    with vidkit.open(footage) as video:
        scene = np.median(video[:: max(1, len(video) // 41)], axis=0).astype(np.uint8)
    yield from repeat(scene, seconds * FPS)


def joined(clips, path):
    """The clips one after another, without encoding them again."""
    with av.open(clips[0]) as first, av.open(path, "w") as target:
        stream, offset = target.add_stream_from_template(first.streams.video[0]), 0
        for clip in clips:
            with av.open(clip) as source:
                for packet in source.demux(video=0):
                    if packet.size:
                        packet.pts += offset
                        packet.dts += offset
                        packet.stream = stream
                        target.mux(packet)
                offset += source.streams.video[0].duration
    return path


def busy_video(footage, folder, size=HD, minutes=1):
    clip = recorded(folder / f"{footage.stem}-{size[1]}p.mp4", opening(footage, 20), size)
    with vidkit.open(clip) as video:
        laps = -(-minutes * 60 * FPS // len(video))
    return joined([clip] * laps, clip.with_stem(f"{clip.stem}-{minutes}min"))


def quiet_video(footage, folder, lull_footage=None):
    """Ten minutes of the empty scene, with five visits."""
    still = opening(lull_footage, LULL_SECONDS) if lull_footage else emptied(footage, LULL_SECONDS)
    lull = recorded(folder / f"{footage.stem}-lull.mp4", still, HD)
    visit = recorded(folder / f"{footage.stem}-visit.mp4", opening(footage, VISIT_SECONDS), HD)
    clips = [*[lull] * LULLS_BEFORE, visit, *[lull] * LULLS_AFTER] * 5
    return joined(clips, folder / f"{footage.stem}-quiet.mp4")


def peak_megabytes(command):
    """Run a command; return the most memory that it or any process under it held."""
    # Without a saved index, as for a file that is new.
    environment = os.environ | {"VIDKIT_CACHE": ""}
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, env=environment)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    assert process.returncode == 0, command
    return usage.ru_maxrss / 1024


def vidkit_motion(video, *flags):
    """Returns the peak megabytes, and each event's start and end."""
    with tempfile.TemporaryDirectory() as out:
        command = [Path(sys.executable).with_name("vidkit"), "motion", video, "--out", out]
        megabytes = peak_megabytes([*command, *flags, "--quiet"])
        with Path(out, "events.csv").open(encoding="utf-8-sig") as file:
            rows = list(csv.DictReader(file))
    return megabytes, [(float(r["start_seconds"]), float(r["end_seconds"])) for r in rows]


def speed(video, dvr_scan, rounds, ours):
    """`ours` gives each set of our flags its target: DVR-Scan's flags, and a ratio to that."""
    events = {}

    def run_ours(flags):
        events[flags] = vidkit_motion(video, *flags.split())[1]

    def run_theirs(flags):
        command = [dvr_scan, "-i", video, "-so", *flags.split()]
        subprocess.run(command, check=True, capture_output=True)

    # Enough to compile the kernels and fill the system's caches.
    run_ours("--end-seconds 1")
    run_theirs("-et 1s")
    contenders = {flags: partial(run_theirs, flags) for flags in RIVALS}
    contenders |= {flags: partial(run_ours, flags) for flags in ours}
    seconds = in_turns(contenders, rounds, untimed=0)
    for flags in RIVALS:
        print(f"dvr-scan -so {flags}: {seconds[flags]:.2f} s")
    for flags, (rival, target) in ours.items():
        ratios = ", ".join(f"{seconds[each] / seconds[flags]:.2f}x {each}" for each in RIVALS)
        print(f"vidkit motion {flags}: {seconds[flags]:.2f} s, {ratios}")
        print(f"  (target: {target}x {rival}) finds {np.round(events[flags], 1).tolist()}")
    return all(seconds[rival] / seconds[flags] >= least for flags, (rival, least) in ours.items())


def memory(footage, folder):
    short, long = (
        vidkit_motion(busy_video(footage, folder, (1920, 1080), minutes))[0] for minutes in (1, 10)
    )
    print(f"peak at 1080p: {short:.0f} MB for 1 minute, {long:.0f} MB for 10")
    return long < min(MOST_MEGABYTES, short * MOST_GROWTH)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("measure", choices=["busy", "quiet", "memory"])
    parser.add_argument("dvr_scan", nargs="?", default="dvr-scan")
    parser.add_argument("--footage", type=Path, help="default: the demo scene")
    parser.add_argument("--lull", type=Path, help="the footage's scene, empty; default: its median")
    parser.add_argument("--keep", type=Path, help="a folder in which to keep and reuse the inputs")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = options.keep or Path(scratch)
        footage = options.footage or demo_video(scratch)
        if options.measure == "memory":
            return memory(footage, folder)
        if options.measure == "busy":
            video, ours = busy_video(footage, folder), {"": (EVERY_FRAME, 1.3)}
        else:
            video = quiet_video(footage, folder, options.lull)
            ours = {"": (EVERY_THIRD, 1.8), "--skim-seconds 2": (EVERY_THIRD, 6)}
        return speed(video, options.dvr_scan, options.rounds, ours)


if __name__ == "__main__":
    sys.exit(not main())
