"""Hangs that time out at once, beside healthy work that may take as long as the load makes it."""

import ctypes
import os

import pytest

from vidkit.workers.worker import WorkerError, _Child

# A worker says that it hangs by taking the lowest priority, which its parent can see.
_HANGING = 19


def hang(*_arguments, **_keywords):
    os.setpriority(os.PRIO_PROCESS, 0, _HANGING)
    ctypes.PyDLL(None).sleep(600)  # Holds the GIL, as a stuck library may.


@pytest.fixture
def only_hangs_time_out(monkeypatch):
    """This process's time-outs end only workers in `hang`. Gives the time-out of each wait."""
    usual, limits = _Child._wait, []

    def wait(child, seconds):
        limits.append(seconds)
        while True:
            try:
                return usual(child, seconds)
            except WorkerError:
                if os.getpriority(os.PRIO_PROCESS, child.process.pid) == _HANGING:
                    raise

    monkeypatch.setattr(_Child, "_wait", wait)
    return limits
