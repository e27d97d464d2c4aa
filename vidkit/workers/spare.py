"""A worker forked from the `vidkit` command, which saves a lone source starting Python twice."""

import gc
import os
import signal
import sys
import threading

from vidkit.workers.child import serve


class Forked:
    """As much of `subprocess.Popen` as a worker needs."""

    def __init__(self) -> None:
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
                serve(answers[1])
            finally:
                os._exit(1)
        os.close(requests[0])
        os.close(answers[1])
        self.stdin, self.stdout = os.fdopen(requests[1], "wb"), os.fdopen(answers[0], "rb")
        self.returncode: int | None = None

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


def fork_spare() -> None:
    """Fork the next worker now, if that is safe. It keeps this process's thread limits."""
    used_libraries = {"av", "cv2", "numba", "torch", "cupy"} & sys.modules.keys()
    if sys.platform == "linux" and threading.active_count() == 1 and not used_libraries:
        _spares.append(Forked())


def take_spare() -> Forked | None:
    try:
        return _spares.pop()
    except IndexError:
        return None


def drop_spare() -> None:
    if spare := take_spare():
        spare.kill()
        spare.wait()
        spare.stdin.close()
        spare.stdout.close()
