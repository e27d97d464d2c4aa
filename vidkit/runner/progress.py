"""One progress bar for a batch."""

import sys
from typing import Any, Self

from vidkit.runner.bar import notebook_style
from vidkit.runner.tasks import Task

_SOURCES = "{l_bar}{bar}| {n:.0f}/{total:.0f} [{elapsed}<{remaining}, {rate_fmt}{postfix}]"


class ProgressBar:
    """Counts sources, each in part while it runs. For a lone source, it counts its frames."""

    def __init__(self, tasks: list[Task], *, step: str, shown: bool) -> None:
        self._alone = len(tasks) == 1
        self._finished = self._failed = 0
        self._running: dict[str, float] = {}
        self._bar: Any = None
        if not (shown and tasks):
            return
        style: dict[str, Any] = {"total": len(tasks), "unit": "source", "bar_format": _SOURCES}
        if self._alone:
            style = {"unit": step, "leave": False}
        from tqdm import tqdm

        if in_notebook := notebook_style():
            self._bar = tqdm(smoothing=0, **style, **in_notebook)
            return
        if not sys.stderr.isatty():
            # A log gets a line now and then, and none from a lone source that is over at once.
            style |= {"mininterval": 1 if self._alone else 5, "delay": 0.5 if self._alone else 0}
        self._bar = tqdm(smoothing=0, miniters=0, dynamic_ncols=True, **style)

    def advance(self, task: Task, done: int, total: int) -> None:
        if self._bar is None:
            return
        if self._alone:
            self._bar.total = total
            self._bar.update(done - self._bar.n)
        elif total > 0:
            self._running[task.name] = min(done / total, 0.99)
            self._count_sources()

    def finish(self, task: Task, error: str | None) -> None:
        if self._bar is None or self._alone:
            return
        self._running.pop(task.name, None)
        self._finished += 1
        if error is not None:
            if not self._failed:  # A wrong setting may fail every source, and should show at once.
                self._bar.write(f"First failure: {task.name!r}: {error!r}", file=sys.stderr)
            self._failed += 1
            self._bar.set_postfix_str(f"{self._failed} failed", refresh=False)
        self._count_sources()

    def _count_sources(self) -> None:
        self._bar.n = self._finished + sum(self._running.values())
        self._bar.update(0)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        if self._bar is not None:
            self._bar.close()
