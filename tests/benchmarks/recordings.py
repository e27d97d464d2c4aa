"""The peak memory of `vidkit motion` over hours and over many files, and what joining costs.

python -m tests.benchmarks.recordings hours|skimmed|files|cost
"""

import argparse
import shutil
import subprocess
import sys
import tempfile
from contextlib import suppress
from datetime import timedelta
from pathlib import Path
from time import perf_counter, sleep

import psutil

from tests.benchmarks.timing import in_turns
from tests.material import SHARED
from tests.motion.nights import DUSK, FPS, VISITS, film
from vidkit.testing import write_video

ENCODING = {"preset": "ultrafast", "g": "50", "crf": "30"}


def command(source, out, *flags):
    shutil.rmtree(out, ignore_errors=True)
    return [sys.executable, "-m", "vidkit", "motion", source, "--out", out, "--quiet", *flags]


def measure(label, words):
    """The command's process and its worker are looked at 20 times a second."""
    began, peaks = perf_counter(), {}
    process = psutil.Popen(words, stdout=subprocess.DEVNULL)
    while process.poll() is None:
        with suppress(psutil.Error):
            for each in (process, *process.children()):
                peaks[each.pid] = max(peaks.get(each.pid, 0), each.memory_info().rss / 1e6)
        sleep(0.05)
    assert process.returncode == 0
    out, own = words[words.index("--out") + 1], peaks.pop(process.pid)
    events = len((out / "events.csv").read_text().splitlines()) - 1
    checkpoints = len(list(out.glob(".vidkit-batch/states/*")))
    print(
        f"{label}: worker {max(peaks.values()):.0f} MB, coordinator {own:.0f} MB, "
        f"{events} events, {checkpoints} checkpoints kept, {perf_counter() - began:.0f} s",
        flush=True,
    )


def hours(folder, fps=1, flags=()):
    """A visit in every 3,000 frames."""
    frames = film(3000 / FPS, VISITS[:1])
    part = write_video(folder / "part.mp4", frames, fps=fps, options=ENCODING)
    for count in (1, 10):
        source = folder / f"{count}.mp4"
        loop = ["-stream_loop", "-1", "-i", part, "-t", f"{count}:00:00", "-c", "copy", source]
        subprocess.run(["ffmpeg", "-v", "error", *loop], check=True)
        measure(f"{count} h at {fps} fps", command(source, folder / "out", *flags))


def skimmed(folder):
    """A skim holds as much for each frame as a full scan does."""
    hours(folder, 25, ["--skim-seconds", "2"])


def files(folder):
    """Files of 1 s, with a visit that spans three of them in every twenty.

    It is the worst case for joining, as each reads the twenty before it again.
    """
    frames = film(20, VISITS[:1])
    parts = [
        write_video(folder / f"{start}.mp4", frames[start : start + FPS], fps=FPS)
        for start in range(0, len(frames), FPS)
    ]
    for count in (100, 1000):
        (night := folder / f"night{count}").mkdir()
        for number in range(count):
            time = DUSK + timedelta(seconds=number)
            shutil.copy(parts[number % len(parts)], night / f"gate_{time:%Y%m%d_%H%M%S}.mp4")
        measure(f"{count} files", command(night, folder / "out", "--join"))


def cost(folder):
    def run(*flags):
        words = command(SHARED / "faults/motion/night", folder / "out", *flags)
        subprocess.run(words, check=True, stdout=subprocess.DEVNULL)

    contenders = {
        "--join": lambda: run("--join"),
        "apart, one worker": lambda: run("--workers", "1", "--threads", "2"),
        "apart, two workers": lambda: run("--workers", "2"),
    }
    for name, seconds in in_turns(contenders, rounds=3).items():
        print(f"{name}: {seconds:.1f} s")


if __name__ == "__main__":
    parts = {each.__name__: each for each in (hours, skimmed, files, cost)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    with tempfile.TemporaryDirectory() as scratch:
        parts[parser.parse_args().part](Path(scratch))
