"""How much of the machine this process may take."""

import os


def affinity_cores() -> int:
    """The cores that the system lets this process run on, whatever its thread limit."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def thread_limit() -> int | None:
    """OMP_NUM_THREADS, which batch workers set. Of a list for nested levels, the outermost."""
    text = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    return (int(text) or None) if text.isdecimal() else None


def usable_cores() -> int:
    """How many threads to start: the cores, within the share that a batch gives each worker.

    >>> from vidkit.support import usable_cores
    >>> usable_cores() >= 1
    True
    """
    return min(affinity_cores(), thread_limit() or affinity_cores())
