"""Running a kernel on several cores.

Numba's own threading layers abort after a fork or when two threads call at once, so the kernels
release the GIL and run on ordinary threads.
"""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache


@cache
def _pool(process: int) -> ThreadPoolExecutor:
    # One for each process, because a fork leaves the threads behind. They start as needed.
    return ThreadPoolExecutor(256, "vidkit-subtractor")


def together(work: Callable[[], None], threads: int) -> None:
    """Call `work` on up to that many threads. One call alone must be able to do all of it."""
    helpers = []
    with suppress(RuntimeError):  # No threads can be had, as while Python shuts down.
        for _ in range(threads - 1):
            helpers.append(_pool(os.getpid()).submit(work))
    work()
    for helper in helpers:
        if not helper.cancel():
            helper.result()
