import multiprocessing
import os
import signal
import subprocess
import sys
import threading
import time
from importlib.util import find_spec

import pytest

import vidkit
from tests.hanging import hang
from tests.runner.moody import is_gone, wait_until
from vidkit.errors import OptionError, UnavailableError
from vidkit.host.cores import thread_limit
from vidkit.workers import Worker, WorkerError, run_isolated


def pid(progress):
    print("noise on standard output")
    return os.getpid()


def act(what, progress):
    if what == "exit":
        os._exit(3)
    if what == "refuse":
        raise OptionError("No.", option="seed")
    if what == "beat":
        for step in range(10):
            time.sleep(0.2)
            progress(step, 10)
    return what


def test_the_child_is_reused_and_replaced_only_after_it_ends():
    with Worker() as worker:
        first = worker.call(pid)
        with pytest.raises(OptionError, match="No") as refusal:
            worker.call(act, "refuse")
        assert refusal.value.option == "seed"
        assert worker.call(pid) == first != os.getpid()
        with pytest.raises(WorkerError, match="exit status 3") as crash:
            worker.call(act, "exit")
        assert crash.value.reason == "crashed"
        second = worker.call(pid)
    assert second != first
    assert is_gone(second)


def test_progress_keeps_long_work_alive_and_silence_ends_it(only_hangs_time_out):
    beats = []
    with Worker() as worker:
        child = worker.call(pid)
        worker.call(act, "beat", timeout_seconds=0.5, progress=lambda *beat: beats.append(beat))
        # Starting and each of ten beats gave two seconds of work the whole time-out again.
        assert only_hangs_time_out[-11:] == [0.5] * 11
        with pytest.raises(WorkerError, match=r"no progress for 0\.2 s") as hung:
            worker.call(hang, timeout_seconds=0.2)
        assert hung.value.reason == "hung"
        assert is_gone(child)
    assert beats == [(step, 10) for step in range(10)]


def test_a_long_file_gets_time_to_open(tmp_path, only_hangs_time_out):
    with (tmp_path / "long.pkl").open("wb") as file:
        file.truncate(4 * 10**9)
    vidkit.run_batch("features", tmp_path / "long.pkl", tmp_path / "out", progress=False)
    assert min(only_hangs_time_out) > 3600


def test_a_worker_starts_while_cv2_is_being_imported(monkeypatch):
    monkeypatch.syspath_prepend(find_spec("cv2").submodule_search_locations[0])
    assert vidkit.call_isolated("beside cv2", act, "fine", timeout_seconds=60) == "fine"


def test_a_worker_that_cannot_start_blames_no_source(numbered, tmp_path, monkeypatch):
    (tmp_path / "cloudpickle.py").write_text("raise ImportError('This one is broken.')")
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(UnavailableError, match=r"could not start.*No source is at fault"):
        vidkit.run_batch("clips", numbered, tmp_path / "out", progress=False)
    assert "numbered" not in (tmp_path / "out/manifest.jsonl").read_text()


def test_the_child_outlives_the_thread_that_first_called_it():
    pids = []
    with Worker() as worker:
        thread = threading.Thread(target=lambda: pids.append(worker.call(pid)))
        thread.start()
        thread.join()
        time.sleep(0.1)
        assert pids == [worker.call(pid)]


def test_programs_that_a_child_started_end_with_it():
    def start(progress):
        return subprocess.Popen([sys.executable, "-c", "import time; time.sleep(600)"]).pid

    with Worker() as worker:
        grandchild = worker.call(start)
    wait_until(lambda: is_gone(grandchild))


def use_a_worker():
    with Worker() as worker:
        sys.exit(0 if worker.call(pid) != os.getpid() else 1)


def test_a_daemon_can_use_a_worker():
    daemon = multiprocessing.get_context("spawn").Process(target=use_a_worker, daemon=True)
    daemon.start()
    daemon.join()
    assert daemon.exitcode == 0


def test_a_pool_gives_every_item_its_own_outcome():
    outcomes = dict(run_isolated(act, ["a", "exit", "b", "refuse", "c"], workers=2))
    assert [outcomes[each] for each in "abc"] == ["a", "b", "c"]
    assert (type(outcomes["exit"]), type(outcomes["refuse"])) == (WorkerError, OptionError)


def test_work_that_cannot_travel_says_why():
    lock = threading.Lock()
    with pytest.raises(OptionError, match=r"cannot be sent.*lock"):
        list(run_isolated(lambda item, progress: lock.locked(), [1]))


@pytest.mark.parametrize("size", [1, 1_000_000])
def test_a_child_that_froze_while_idle_is_replaced_at_no_cost_to_the_call(size, monkeypatch):
    monkeypatch.setattr("vidkit.workers.worker._IDLE_REPLY_SECONDS", 0.5)
    with Worker() as worker:
        frozen = worker.call(pid)
        os.kill(frozen, signal.SIGSTOP)
        assert worker.call(act, "x" * size) == "x" * size
        assert is_gone(frozen)


def test_time_spent_suspended_is_not_a_hang():
    script = """
import os, signal, time
from vidkit.workers import Worker

def suspend_the_parent(progress):
    time.sleep(0.3)
    os.kill(os.getppid(), signal.SIGSTOP)
    time.sleep(4.2)
    os.kill(os.getppid(), signal.SIGCONT)
    time.sleep(0.3)

Worker().call(suspend_the_parent, timeout_seconds=4)
"""
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0


@pytest.mark.skipif(sys.platform != "linux", reason="workers are forked on Linux only")
@pytest.mark.parametrize("count", ["1", "2"])
def test_forked_workers_take_their_thread_limits_and_leave_their_siblings_alone(count):
    script = """
import os, sys, numpy, threadpoolctl
from vidkit.workers import run_isolated, spare

def look(item, progress):
    pools = {pool["num_threads"] for pool in threadpoolctl.threadpool_info()}
    return os.getpid(), os.environ["NUMBA_NUM_THREADS"], pools, spare.take_spare()

spare.fork_spares(count := int(sys.argv[1]))
forked = {each.pid for each in spare._spares}
for _, (pid, *seen) in run_isolated(look, range(4), workers=count, threads=1):
    assert pid in forked and seen == ["1", {1}, None], seen
"""
    assert subprocess.run([sys.executable, "-c", script, count], check=False).returncode == 0


@pytest.mark.parametrize("workers", [0, "2"])
def test_a_worker_count_that_is_no_count_is_refused(workers):
    with pytest.raises(OptionError, match="whole number from 1"):
        next(run_isolated(print, [1], workers=workers))


@pytest.mark.parametrize(
    ("text", "limit"), [("3", 3), (" 3 ", 3), ("3,2", 3), ("0", None), ("", None), ("all", None)]
)
def test_the_thread_limit_is_read_as_openmp_reads_it(monkeypatch, text, limit):
    monkeypatch.setenv("OMP_NUM_THREADS", text)
    assert thread_limit() == limit
