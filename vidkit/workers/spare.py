"""Workers forked from the `vidkit` command, which saves them starting Python and importing."""

import gc
import os
import pickle
import signal
import sys
import threading
from contextlib import suppress

from vidkit.host.cores import affinity_cores, thread_limit
from vidkit.workers.child import serve


class Forked:
    """As much of `subprocess.Popen` as a worker needs."""

    def __init__(self, inherited_threads: int) -> None:
        requests, answers = os.pipe(), os.pipe()
        gc.freeze()  # Collecting would touch, and so copy, every page that the two share.
        self.pid = os.fork()
        if not self.pid:
            try:
                os.setsid()
                os.dup2(requests[0], 0)
                os.dup2(2, 1)
                for descriptor in (*requests, answers[0]):
                    os.close(descriptor)
                while sibling := take_spare():
                    sibling.close()
                _adopt_limits(inherited_threads)
                serve(answers[1])
            finally:
                os._exit(1)
        os.close(requests[0])
        os.close(answers[1])
        self.stdin, self.stdout = os.fdopen(requests[1], "wb"), os.fdopen(answers[0], "rb")
        self.returncode: int | None = None

    def begin(self, limits: dict[str, str]) -> None:
        """Wake the child, with the environment variables that limit its threads."""
        with suppress(OSError):  # A dead child is noticed by its silence.
            pickle.dump(limits, self.stdin)
            self.stdin.flush()

    def close(self) -> None:
        self.stdin.close()
        self.stdout.close()

    def poll(self) -> int | None:
        return self._collect(os.WNOHANG)

    def wait(self) -> int | None:
        return self._collect(0)

    def kill(self) -> None:
        if self.returncode is None:
            os.kill(self.pid, signal.SIGKILL)

    def _collect(self, flags: int) -> int | None:
        if self.returncode is None:
            pid, status = os.waitpid(self.pid, flags)
            self.returncode = os.waitstatus_to_exitcode(status) if pid else None
        return self.returncode


_spares: list[Forked] = []


def _adopt_limits(inherited_threads: int) -> None:
    # Unbuffered, to leave the first call in the pipe. The limits are small enough to arrive whole.
    with os.fdopen(0, "rb", buffering=0, closefd=False) as requests:
        os.environ.update(pickle.load(requests))
    threads = thread_limit()
    if threads and threads != inherited_threads:
        _limit_loaded_libraries(threads)


def _limit_loaded_libraries(threads: int) -> None:
    """NumPy has already read the environment."""
    from threadpoolctl import threadpool_limits

    threadpool_limits(threads)


def fork_spares(count: int) -> None:
    """Fork the next workers now, if that is safe."""
    used_libraries = {"av", "cv2", "numba", "torch", "cupy"} & sys.modules.keys()
    if sys.platform == "linux" and threading.active_count() == 1 and not used_libraries:
        threads = affinity_cores()
        if count > 1:
            # Once here: in each child, it would wake OpenBLAS's thread for every core.
            _limit_loaded_libraries(threads := 1)
        for _ in range(count):
            _spares.append(Forked(threads))


def take_spare() -> Forked | None:
    try:
        return _spares.pop()
    except IndexError:
        return None


def drop_spares() -> None:
    while spare := take_spare():
        spare.kill()
        spare.wait()
        spare.close()
