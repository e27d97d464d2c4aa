"""How many threads a component takes when it is not told."""

import os


def usable_cores() -> int:
    """The cores this process may use, within OMP_NUM_THREADS, which batch workers set."""
    has_affinity = hasattr(os, "sched_getaffinity")
    cores = len(os.sched_getaffinity(0)) if has_affinity else os.cpu_count() or 1
    limit = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    return min(cores, int(limit)) if limit.isdecimal() and int(limit) else cores
