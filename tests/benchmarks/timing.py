"""Timing contenders in turns, so that a change in the machine's load hits all alike."""

from statistics import median
from time import perf_counter


def in_turns(contenders, rounds=7, untimed=1):
    """The median seconds of each named callable, after the untimed rounds."""
    times = {name: [] for name in contenders}
    for _ in range(untimed + rounds):
        for name, work in contenders.items():
            start = perf_counter()
            work()
            times[name].append(perf_counter() - start)
    return {name: median(each[untimed:]) for name, each in times.items()}
