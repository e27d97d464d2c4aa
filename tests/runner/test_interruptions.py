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


def test_a_write_that_fails_halfway_leaves_no_output(tmp_path, plugin):
    def allow_only_small_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))

    data, out = dataset(tmp_path / "data", a=1), tmp_path / "out"
    result = run_vidkit("clips", data, "--out", out, env=plugin, preexec_fn=allow_only_small_files)
    assert result.returncode == 1
    assert "File too large" in result.stdout
    assert not list(out.rglob("*.npz"))
