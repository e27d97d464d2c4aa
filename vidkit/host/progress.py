"""Progress bars, in a terminal, a notebook or a log."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from tqdm import tqdm

from vidkit.host.components import Progress
from vidkit.host.job import Job

_SOURCES = "{l_bar}{bar}| {n:.0f}/{total:.0f} [{elapsed}<{remaining}, {rate_fmt}{postfix}]"
_DELAY_SECONDS, _LOG_SECONDS = 2, 60


class _Log:
    """Takes a bar's redrawings as whole lines."""

    def write(self, text: str) -> None:
        if text.strip():
            print(text.strip(), file=sys.stderr)


def _bar(**style: Any) -> "tqdm[Any]":
    ipython = sys.modules.get("IPython")
    if ipython and hasattr(ipython.get_ipython(), "kernel"):
        # Text there too, since a closed widget is saved, and comes back as an error.
        style |= {"file": sys.stdout, "ncols": 100}
    elif not sys.stderr.isatty():
        style |= {"file": _Log(), "delay": _LOG_SECONDS, "mininterval": _LOG_SECONDS}
    return tqdm(smoothing=0, miniters=0, **style)


@contextmanager
def progress_or_bar(
    progress: Progress | None, label: str, unit: str = "frame"
) -> Iterator[Progress]:
    """The caller's `progress`, or else one that draws a bar once the work proves long."""
    if progress:
        yield progress
        return
    with _bar(desc=label, unit=unit, leave=False, delay=_DELAY_SECONDS) as bar:

        def show(done: int, total: int) -> None:
            bar.total = total
            bar.update(done - bar.n)

        yield show


class BatchProgress:
    """Counts sources, each in part while it runs, on a bar or to the caller's function.

    The bar for one source counts its frames.
    """

    def __init__(self, job: Job, total: int, progress: bool | Progress) -> None:
        self._total, self._progress = total, progress
        self._finished = self._failed = 0
        self._running: dict[object, float] = {}
        unit = "frame" if job.reads != "features" else "record"
        many = {"total": total, "unit": "source", "bar_format": _SOURCES}
        style = many if total > 1 else {"leave": False, "unit": unit}
        self.bar = _bar(desc=job.name, disable=progress is not True, **style)

    def advance(self, task: object, done: int, total: int) -> None:
        if self._total == 1:
            self.bar.total = total
        self._running[task] = done if self._total == 1 else min(done / max(total, 1), 0.99)
        self._show()

    def finish(self, task: object, failure: str | None) -> None:
        self._running.pop(task, None)
        self._finished += 1
        if failure and self._progress is True and self._total > 1:
            if not self._failed:  # A wrong setting may fail every source, and should show at once.
                self.bar.write(f"First failure: {failure!r}", file=sys.stderr)
            self._failed += 1
            self.bar.set_postfix_str(f"{self._failed} failed", refresh=False)
        self._show()

    def _show(self) -> None:
        if callable(self._progress):
            self._progress(self._finished, self._total)
        self.bar.n = self._finished + sum(self._running.values())
        self.bar.update(0)
