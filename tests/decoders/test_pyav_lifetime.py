"""Readers across forks, pickles, threads and many opens."""

import gc
import pickle
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import vidkit
from tests.decoders.awkward import REGULAR, encode
from vidkit.errors import SourceError
from vidkit.testing import read_number
from vidkit_builtins.decoders.pyav import session

pytestmark = pytest.mark.usefixtures("either_packet_source")

FORKING = """
import os, sys, vidkit
from vidkit.testing import read_number
from vidkit_builtins.decoders.pyav import session

session._MOST_KEPT_BYTES = int(sys.argv[2])
used, unused = (vidkit.open(sys.argv[1], vidkit.decoder("pyav", threads=2)) for _ in range(2))
frames = used.stream()
next(frames)
if os.fork() == 0:
    del unused
    numbers = [read_number(frame) for frame in (next(frames), used[200], used[7])]
    sys.exit(numbers != [1, 200, 7])
assert os.wait()[1] == 0
assert [read_number(frame) for frame in frames] == list(range(1, 300))
"""


@pytest.mark.skipif(sys.platform == "win32", reason="Windows does not fork")
def test_parent_and_child_both_read_on_after_a_fork(numbered):
    command = [sys.executable, "-c", FORKING, numbered, str(session._MOST_KEPT_BYTES)]
    subprocess.run(command, check=True, timeout=120)


def test_a_pickled_video_reads_on_its_own(numbered):
    with vidkit.open(numbered) as video:
        video[40]
        copy = pickle.loads(pickle.dumps(video))
    with copy:
        assert [read_number(frame) for frame in copy[[41, 3]]] == [41, 3]


def test_threads_and_interleaved_requests_get_their_own_frames(numbered):
    with vidkit.open(numbered) as video, ThreadPoolExecutor(3) as pool:
        others = pool.map(lambda start: video[start::37], range(9))
        for frame in video.stream(slice(0, 300, 3)):
            assert read_number(frame) == frame.indices
        for frames in others:
            assert [read_number(frame) for frame in frames] == frames.indices.tolist()


def test_a_replaced_file_is_not_read_through_the_old_index(numbered, tmp_path):
    with vidkit.open(shutil.copy(numbered, tmp_path / "a.mp4")) as video:
        stored = pickle.dumps(video)
    encode(tmp_path / "a.mp4", range(300), options=REGULAR | {"g": "7"})
    with pytest.raises(SourceError, match="has changed"):
        pickle.loads(stored)[100]


@pytest.mark.skipif(sys.platform != "linux", reason="counts entries of /proc")
def test_opening_leaks_no_descriptors_or_threads(numbered, tmp_path):
    def held():
        return [len(list(Path("/proc/self", kind).iterdir())) for kind in ("fd", "task")]

    (tmp_path / "bad.mp4").write_text("no video")
    decoder = vidkit.decoder("pyav", threads=2)
    gc.collect()
    gc.disable()
    try:
        before, closed = held(), []
        for _ in range(20):
            with vidkit.open(numbered, decoder) as video:
                video[50]
            closed.append(video)
            vidkit.open(numbered, decoder)[50]
            with pytest.raises(SourceError):
                vidkit.open(tmp_path / "bad.mp4")
        assert all(now <= then for now, then in zip(held(), before, strict=True))
    finally:
        gc.enable()
