import os
import resource
import signal
import sys

import pytest

from tests.runner.moody import (
    arrays,
    dataset,
    is_gone,
    openings,
    run_vidkit,
    start_vidkit,
    wait_until,
)
from vidkit import VidkitError, run_batch


@pytest.mark.parametrize("interruption", [signal.SIGKILL, signal.SIGTERM, signal.SIGINT])
def test_an_interrupted_run_leaves_no_worker_and_is_finished_by_the_next(
    tmp_path, plugin, interruption
):
    mood = "hang" if sys.platform == "linux" else "wait"
    data, out = dataset(tmp_path / "data", a=1, b=mood, c=3), tmp_path / "out"
    command = ("clips", data, "--out", out, "--workers", 1)
    process = start_vidkit(*command, env=plugin)
    try:
        wait_until(lambda: openings(data, "b") and (out / "a.moody.npz").exists())
        with pytest.raises(VidkitError, match="Another run is writing"):
            run_batch("clips", data, out)
    finally:
        process.send_signal(interruption)
    _, errors = process.communicate(timeout=60)
    assert process.returncode != 0
    assert "Traceback" not in errors
    wait_until(lambda: is_gone(openings(data, "b")[0]["pid"]))
    assert list(arrays(out)) == ["a.moody.npz"]

    dataset(data, b=2)
    again = run_vidkit(*command, env=plugin)
    assert (again.returncode, len(openings(data, "a"))) == (0, 1)
    assert "2 done, 1 already done" in again.stdout
    assert not list(out.rglob("*part*"))


def test_a_line_that_was_cut_off_costs_one_source(tmp_path, plugin):
    data, out = dataset(tmp_path / "data", a=1, b=2), tmp_path / "out"
    run_batch("clips", data, out)
    os.truncate(out / "manifest.jsonl", (out / "manifest.jsonl").stat().st_size - 20)
    assert run_batch("clips", data, out).counts() == {"done": 1, "already done": 1}
    assert run_batch("clips", data, out).counts() == {"done": 0, "already done": 2}


def test_a_full_disk_stops_the_run_and_keeps_what_is_done(tmp_path, plugin):
    data, out = dataset(tmp_path / "data", a=1, b="full", c="wait"), tmp_path / "out"
    with pytest.raises(VidkitError, match="the disk is full"):
        run_batch("clips", data, out, workers=1)
    assert list(arrays(out)) == ["a.moody.npz"]
    for name in "bc":
        (data / f"{name}.go").touch()
    assert run_batch("clips", data, out).counts() == {"done": 2, "already done": 1}


def test_a_write_that_fails_halfway_leaves_no_output(tmp_path, plugin):
    def allow_only_small_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))

    data, out = dataset(tmp_path / "data", a=1), tmp_path / "out"
    result = run_vidkit("clips", data, "--out", out, env=plugin, preexec_fn=allow_only_small_files)
    assert result.returncode == 1
    assert "File too large" in result.stdout
    assert not list(out.rglob("*.npz"))
