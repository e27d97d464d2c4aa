"""The fork server gives tests the process that a real start would."""

import os
import signal
import subprocess
import sys
from uuid import uuid4

import pytest

import vidkit

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux has the fork server")


def in_a_worker(function):
    return vidkit.call_isolated(str(uuid4()), lambda progress: function(), timeout_seconds=60)


def is_preloaded():
    return "nbconvert" in sys.modules


def test_workers_and_their_workers_are_forked():
    assert in_a_worker(lambda: (is_preloaded(), in_a_worker(is_preloaded))) == (True, True)


def test_real_starts_are_not(real_starts):
    assert not in_a_worker(is_preloaded)


def test_a_child_has_its_parent_and_todays_folder_and_environment(tmp_path, monkeypatch):
    in_a_worker(os.getpid)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("ADDED", "since")
    seen = in_a_worker(lambda: (os.getppid(), os.path.realpath("."), os.environ["ADDED"]))
    assert seen == (os.getpid(), os.path.realpath(tmp_path), "since")


@pytest.mark.parametrize("words", [["--version"], ["info", "absent.mp4"]])
def test_a_command_prints_and_ends_as_a_fresh_one_does(words, request):
    def outcome():
        done = subprocess.run([sys.executable, "-m", "vidkit", *words], capture_output=True)
        return done.returncode, done.stdout, done.stderr

    forked = outcome()
    request.getfixturevalue("real_starts")
    assert forked == outcome()


def test_a_crash_is_seen_as_one():
    with pytest.raises(vidkit.VidkitError, match="Killed"):
        in_a_worker(lambda: os.kill(os.getpid(), signal.SIGKILL))
