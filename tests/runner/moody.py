"""A plugin whose sources say how their decoder is to behave, and helpers to run it."""

import errno
import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path
from typing import Literal

import numpy as np
import pytest

import vidkit
from tests.hanging import hang
from vidkit.errors import SourceError
from vidkit.host.registry import Registration, installed
from vidkit.testing import paint_number

REPOSITORY = Path(__file__).parents[2]


class MoodyReader(vidkit.Reader):
    def __init__(self, name, first, delay_seconds):
        self.first, self.delay_seconds = first, delay_seconds
        self.info = vidkit.VideoInfo.at_constant_rate(
            name=name, frame_count=200, fps=8, height=24, width=32
        )

    def read(self, indices):
        time.sleep(self.delay_seconds)
        return np.stack([paint_number(self.first + index, 24, 32) for index in indices])


class MoodyDecoder(vidkit.Decoder):
    """Does what a .moody file says, and logs each opening beside it."""

    name = "moody"

    @classmethod
    def claims(cls, source):
        return source.suffix == ".moody"

    def open(self, source):
        mood = source.read_text()
        opening = {"pid": os.getpid(), "threads": os.environ.get("OMP_NUM_THREADS")}
        with source.with_suffix(".log").open("a") as log:
            log.write(json.dumps(opening) + "\n")
        if mood == "crash":
            os.kill(os.getpid(), signal.SIGSEGV)
        if mood == "hang":
            hang()
        if mood == "bug":
            raise KeyError("oops")
        if mood == "bad":
            raise SourceError(f"{source.name} is not a video.")
        while mood == "wait" and not source.with_suffix(".go").exists():
            time.sleep(0.02)
        if mood == "full" and not source.with_suffix(".go").exists():
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        return MoodyReader(source.name, int(mood) if mood.isdigit() else 0, 0.25 * (mood == "slow"))


class EveryNth(vidkit.Sampler):
    """Every so many frames [from the start]."""

    name = "every_nth"

    step_frames: int = 10
    """The gap between frames."""
    backwards: bool = False
    order: Literal["early", "late"] = "early"
    note: str | None = None
    weights: tuple[float, ...] = ()

    def indices(self, info, rng):
        chosen = np.arange(4) * self.step_frames
        return chosen[None, ::-1] if self.backwards else chosen[None]


@vidkit.hookimpl
def vidkit_decoders():
    return [MoodyDecoder]


@vidkit.hookimpl
def vidkit_samplers():
    return [EveryNth]


def install(folder, package="vidkit-moody", module=__name__):
    """An environment in which `module` is the plugin of `package`, as pip would leave it."""
    record = folder / f"{package.replace('-', '_')}-1.0.dist-info"
    record.mkdir(parents=True, exist_ok=True)
    (record / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {package}\nVersion: 1.0\n")
    (record / "entry_points.txt").write_text(f"[vidkit]\nplugin = {module}\n")
    return os.environ | {"PYTHONPATH": os.pathsep.join([str(folder), str(REPOSITORY)])}


@pytest.fixture
def plugin(tmp_path_factory, monkeypatch):
    """This plugin, here and in workers. Gives the environment for a command to have it too."""
    folder = tmp_path_factory.mktemp("site")
    monkeypatch.syspath_prepend(folder)
    ours = [Registration(each, "vidkit-moody") for each in (MoodyDecoder, EveryNth)]
    monkeypatch.setattr(installed(), "registrations", installed().registrations + ours)
    return install(folder)


def dataset(folder, **moods):
    folder.mkdir(parents=True, exist_ok=True)
    for name, mood in moods.items():
        (folder / f"{name}.moody").write_text(str(mood))
    return folder


def openings(folder, name):
    log = folder / f"{name}.log"
    return [json.loads(line) for line in log.read_text().splitlines()] if log.exists() else []


def arrays(folder):
    """Every output's arrays as bytes, by the output's path."""
    found = {}
    for path in sorted(folder.rglob("*.npz")):
        with np.load(path) as stored:
            found[path.relative_to(folder).as_posix()] = {
                name: stored[name].tobytes() for name in ("data", "indices", "seconds")
            }
    return found


def start_vidkit(*words, **options):
    command = [sys.executable, "-m", "vidkit", *map(str, words)]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen(command, text=True, **pipes, **options)


def run_vidkit(*words, **options):
    process = start_vidkit(*words, **options)
    output = process.communicate(timeout=300)
    return subprocess.CompletedProcess(words, process.returncode, *output)


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.02)


def is_gone(pid):
    import psutil

    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True
