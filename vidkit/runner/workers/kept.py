"""Workers that are kept between calls, for libraries that must stay out of this process."""

import os
import threading
from collections.abc import Callable
from typing import TypeVar

from vidkit.runner.workers.worker import Worker

T = TypeVar("T")

_kept: dict[tuple[int, str], tuple[threading.Lock, Worker]] = {}


def call_isolated(
    name: str, function: Callable[..., T], *arguments: object, timeout_seconds: float
) -> T:
    """Return `function(*arguments, progress=beat)` from this process's worker of that name.

    Each `beat(done, total)` restarts the time-out. A crash, a hang or an exception is a
    `VidkitError`. Calls take turns, and what they print is dropped.

    >>> vidkit.call_isolated("sums", lambda a, b, progress: a + b, 1, 2, timeout_seconds=60)
    3
    """
    # A forked process must leave its parent's workers alone.
    turn, worker = _kept.setdefault((os.getpid(), name), (threading.Lock(), Worker(quiet=True)))
    with turn:
        return worker.call(function, *arguments, timeout_seconds=timeout_seconds)
