"""Many calls over a few workers."""

import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable
from functools import partial
from queue import Empty, SimpleQueue
from typing import Any, TypeVar

from vidkit.errors import OptionError, VidkitError
from vidkit.host.cores import affinity_cores, usable_cores
from vidkit.workers.worker import Worker, pickled

Item = TypeVar("Item")
Value = TypeVar("Value")


def _thread_share(item_count: int) -> int:
    share = max(1, affinity_cores() // max(1, item_count))
    return min(share, usable_cores())


def run_isolated(
    function: Callable[..., Value],
    items: Iterable[Item],
    *,
    workers: int | None = None,
    threads: int | None = None,
    timeout_seconds: float | Callable[[Item], float] | None = None,
    quiet: bool = False,
    progress: Callable[[Item, int, int], None] | None = None,
) -> Generator[tuple[Item, Value | VidkitError], None, None]:
    """Yield each item with `function(item, progress=beat)` or its error, as they finish.

    A worker is one core: it has one thread, unless there are fewer items than cores.
    """
    if workers is not None and (not isinstance(workers, int) or workers < 1):
        raise OptionError(f"workers={workers!r} must be a whole number from 1.", option="workers")
    items = list(items)
    pickled(function)  # What cannot be sent is the caller's error, not each item's.
    threads = threads or _thread_share(len(items))
    count = min(workers or affinity_cores(), len(items))
    pool = [Worker(threads=threads, quiet=quiet) for _ in range(count)]
    waiting = deque(items)
    events: SimpleQueue[tuple[str, Item, Any]] = SimpleQueue()

    def beat(item: Item, done: int, total: int) -> None:
        events.put(("progress", item, (done, total)))

    def serve(worker: Worker) -> None:
        while True:
            try:
                item = waiting.popleft()
            except IndexError:
                return
            try:
                limit = timeout_seconds(item) if callable(timeout_seconds) else timeout_seconds
                value = worker.call(
                    function, item, timeout_seconds=limit, progress=partial(beat, item)
                )
                events.put(("finished", item, value))
            except Exception as error:
                events.put(("finished" if isinstance(error, VidkitError) else "broke", item, error))

    try:
        for worker in pool:
            threading.Thread(target=serve, args=(worker,), daemon=True).start()
        owed = len(items)
        while owed:
            try:
                kind, item, value = events.get(timeout=0.5)  # Windows lets no Ctrl-C end a wait.
            except Empty:
                continue
            if kind == "broke":
                raise value
            if kind == "finished":
                owed -= 1
                yield item, value
            elif progress:
                progress(item, *value)
    finally:
        waiting.clear()
        for worker in pool:
            worker.close()
