"""Batches: `python -m tests.benchmarks.batches [scaling|resume|overhead]`."""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil

from tests.benchmarks.timing import in_turns
from tests.jobs import job_class
from tests.material import SHARED
from vidkit.host.outcomes import Record
from vidkit.lists.find import find_sources
from vidkit.runner.folder import OutputFolder
from vidkit.runner.tasks import plan
from vidkit.testing import numbered_video

KINETICS_CLIP = SHARED / "real/videos/SOX5yA1l24A.mp4"


def vidkit(*words):
    return [sys.executable, "-m", "vidkit", *map(str, words), "--quiet"]


def afresh(command, out):
    def run():
        shutil.rmtree(out, ignore_errors=True)
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)

    return run


def a_clip(folder):
    if KINETICS_CLIP.exists():
        return Path(shutil.copy(KINETICS_CLIP, folder / "clip.mp4"))
    return numbered_video(folder / "clip.mp4", 300, height=256, width=340)


def scaling(folder, count=400):
    clip, out = a_clip(folder), folder / "out"
    (data := folder / "data").mkdir()
    for number in range(count):
        os.link(clip, data / f"{number}.mp4")
    contenders = {
        words: afresh(vidkit("clips", data, "--out", out, *words.split()), out)
        for words in ("--workers 1", "--workers 2")
    }
    seconds = in_turns(contenders, rounds=2)
    for words, each in seconds.items():
        ratio = seconds["--workers 1"] / each
        print(f"{count} clips, {words}: {each:.2f} s, {count / each:.0f} a second, {ratio:.2f}x")
    return seconds["--workers 1"] / seconds["--workers 2"] >= 1.7


def resume(folder, count=100_000, left=10):
    """The finished sources are stand-ins with real records: a run only looks at their sizes."""
    clip, out, job = a_clip(folder), folder / "out", job_class("clips")()
    names = [f"class_{n % 400}/video_{n:011}_000010_000020.mp4" for n in range(count)]
    for number, name in enumerate(names):
        (path := folder / name).parent.mkdir(exist_ok=True)
        os.link(clip, path) if number < left else path.touch()
    (listed := folder / "list.txt").write_text("".join(f"{name} 1\n" for name in names))
    outputs = OutputFolder(out, job)
    with outputs.locked():
        outputs.start()
        facts = (
            '{"shape": [1, 3, 16, 112, 112], "decoder": "pyav", "damage": [], "lost_frames": []}'
        )
        for task in plan(find_sources(listed))[left:]:
            (staged := outputs.staging / "stand-in").write_bytes(b"0")
            record = Record(
                name=task.name,
                source=str(task.entry.path),
                labels=task.entry.labels,
                status="done",
                output=f"{task.name}.npz",
                source_stamp=task.stamp,
                facts_json=facts,
            )
            outputs.commit(record, staged)
    met = True
    for what in (f"{left} left", "none left"):
        seconds, megabytes = watched(vidkit("clips", listed, "--out", out))
        print(f"{count} entries, {what}: {seconds:.1f} s, coordinator {megabytes:.0f} MB")
        met &= megabytes < 500
    return met and seconds < 10  # The last run does nothing but find out what is left.


def watched(command):
    began, peak = time.perf_counter(), 0
    process = psutil.Popen(command, stdout=subprocess.DEVNULL)
    while process.poll() is None:
        peak = max(peak, process.memory_info().rss)
        time.sleep(0.02)
    assert process.returncode == 0
    return time.perf_counter() - began, peak / 1e6


def overhead(folder):
    clip, out = a_clip(folder), folder / "out"
    script = f"import vidkit; vidkit.sample_clips({str(clip)!r}).save({str(out / 'a.npz')!r})"
    contenders = {
        "vidkit --help": afresh([sys.executable, "-m", "vidkit", "--help"], out),
        "vidkit clips, one source": afresh(vidkit("clips", clip, "--out", out), out),
        "the same as a bare script": afresh([sys.executable, "-c", script], out),
    }
    for name, seconds in in_turns(contenders, rounds=5).items():
        print(f"{name}: {seconds:.2f} s")
    return True


if __name__ == "__main__":
    parts = {"scaling": scaling, "resume": resume, "overhead": overhead}
    missed = []
    for part in sys.argv[1:] or parts:
        with tempfile.TemporaryDirectory() as scratch:
            missed += [] if parts[part](Path(scratch)) else [part]
    sys.exit(f"Targets missed: {', '.join(missed)}" if missed else 0)
