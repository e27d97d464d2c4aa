"""Shot detection beside PySceneDetect, on edits of real footage.

    python -m tests.benchmarks.shots quality [--footage tuning] [--keep FOLDER]
    python -m tests.benchmarks.shots speed [--keep FOLDER]

It needs `shared` and `pip install scenedetect-headless`. `--keep` saves the edits for the next run.
"""

import argparse
import os
import subprocess
import sys
from collections import Counter, defaultdict
from functools import partial
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

import av
import cv2
from scenedetect import AdaptiveDetector, ContentDetector, FrameTimecode

import vidkit
from tests.benchmarks.edits import made
from tests.benchmarks.timing import in_turns

LEAST_F_MEASURE, LEAST_SPEED_RATIO = 0.93, 1.5
SEEDS = {"tuning": range(14), "held-out": range(100, 112)}
KINDS = ("cut", "similar", "jump", "dissolve", "fade")

RIVALS = {"content": ContentDetector, "adaptive": AdaptiveDetector}
RIVALS |= {
    f"content {level} {least}": partial(ContentDetector, level, least)
    for level, least in product((15, 20, 27, 35, 45, 55), (2, 6, 15))
}
RIVALS |= {
    f"adaptive {ratio} {least} {width} {level}": partial(
        AdaptiveDetector, ratio, least, width, level
    )
    for ratio, least, width, level in product((2, 3, 4, 6), (2, 6, 15), (1, 2, 4), (8, 15, 25))
}


def rivals_cuts(path):
    """By setting. All share one frame score, taken at the width that PySceneDetect reduces to."""
    scorer, detectors = ContentDetector(), {name: make() for name, make in RIVALS.items()}
    cuts, capture, number = defaultdict(list), cv2.VideoCapture(str(path)), 0
    while (frame := capture.read()[1]) is not None:
        time, number = FrameTimecode(number, 25.0), number + 1
        score = scorer._calculate_frame_score(time, cv2.resize(frame, (256, 144)))
        for name, detector in detectors.items():
            detector._calculate_frame_score = lambda *_, score=score: score
            cuts[name] += [each.frame_num for each in detector.process_frame(time, frame)]
    return cuts


def judged(cuts, truth):
    """A cut counts on its frame, and a gradual transition once within its span."""
    counts, left = Counter(), list(cuts)
    for kind, first, last in truth["transitions"]:
        hits = [each for each in left if first <= each <= last]
        counts.update(["true", f"true {kind}", *["found", kind] * bool(hits)])
        left = [each for each in left if each not in hits[:1]]
    return counts + Counter(false=len(left))


def f_measure(counts):
    return 2 * counts["found"] / (counts["found"] + counts["false"] + counts["true"])


def quality(folder, footage):
    counts = defaultdict(Counter)
    for seed in SEEDS[footage]:
        path, truth = made(folder, footage, seed)
        ours = [each.frame for each in vidkit.detect_shots(path).transitions]
        for name, cuts in {"vidkit": ours, **rivals_cuts(path)}.items():
            counts[name] += judged(cuts, truth)
    ranked = sorted(RIVALS, key=lambda name: -f_measure(counts[name]))
    best = [next(n for n in ranked if n.startswith(kind)) for kind in ("content", "adaptive")]
    for name in ("vidkit", "content", "adaptive", *best):
        its = counts[name]
        found = ", ".join(f"{kind} {its[kind]}/{its[f'true {kind}']}" for kind in KINDS)
        print(f"{name:22} F {f_measure(its):.3f}; {found}; false {its['false']}")
    ours = f_measure(counts["vidkit"])
    return ours >= LEAST_F_MEASURE and ours > f_measure(counts[ranked[0]])


def repeated(path, times, folder):
    """The video so many times over, without encoding it again."""
    with av.open(longer := folder / f"{times}x-{path.name}", "w") as out:
        for turn in range(times):
            with av.open(path) as file:
                video = file.streams.video[0]
                stream = out.streams[0] if turn else out.add_stream_from_template(video)
                for packet in (each for each in file.demux(video) if each.size):
                    packet.pts += turn * video.duration
                    packet.dts += turn * video.duration
                    packet.stream = stream
                    out.mux(packet)
    return longer


def speed(folder, heights, rounds):
    """Whole commands, from start-up to the written list, with no saved index."""

    def command(*words):
        with TemporaryDirectory() as out:
            words = [str(each).replace("OUT", out) for each in words]
            environment = os.environ | {"VIDKIT_CACHE": f"{out}/.cache"}
            subprocess.run(
                [sys.executable, "-m", *words], check=True, capture_output=True, env=environment
            )

    is_met = True
    for height in heights:
        edit = made(folder, "held-out", 100, (height * 16 // 9, height))[0]
        for path in (edit, repeated(edit, 6, folder)):
            work = {"vidkit": partial(command, "vidkit", "shots", path, "--out", "OUT/shots")}
            for name in ("content", "adaptive"):
                words = ("-q", "-i", path, "-o", "OUT", f"detect-{name}", "list-scenes")
                work[name] = partial(command, "scenedetect", *words)
            times = in_turns(work, rounds, untimed=0)
            ratio = min(times["content"], times["adaptive"]) / times["vidkit"]
            told = ", ".join(f"{name} {seconds:.2f} s" for name, seconds in times.items())
            print(f"{height}p, {len(vidkit.open(path)):,} frames: {told}; {ratio:.2f}x", flush=True)
            is_met &= ratio >= LEAST_SPEED_RATIO
    return is_met


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("measure", choices=["quality", "speed"])
    parser.add_argument("--footage", choices=SEEDS, default="held-out")
    parser.add_argument("--heights", type=int, nargs="+", default=[360, 720, 1080])
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--keep", type=Path)
    given = parser.parse_args()
    with TemporaryDirectory() as scratch:
        folder = given.keep or Path(scratch)
        folder.mkdir(exist_ok=True)
        if given.measure == "quality":
            sys.exit(not quality(folder, given.footage))
        sys.exit(not speed(folder, given.heights, given.rounds))
