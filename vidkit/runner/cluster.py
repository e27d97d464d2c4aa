"""Running a batch's tasks on a Dask cluster whose workers share our storage."""

import pickle
import threading
import time
from collections import deque
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from functools import partial
from importlib.metadata import version
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import Any
from uuid import uuid4

import vidkit
from vidkit.errors import OptionError, PluginError, UnavailableError, VidkitError
from vidkit.host.job import Job
from vidkit.host.registry import BY_HAND, KINDS, installed
from vidkit.runner.tasks import Task
from vidkit.runner.work import Staged, Work, components_of
from vidkit.workers import Worker, WorkerError
from vidkit.workers.worker import pickled

_TASKS_PER_THREAD = 2
_CONNECT_SECONDS = 10
_WAIT_FOR_WORKERS_SECONDS = 300
_LOOK_SECONDS = 1

# In a Dask worker: the child process that each of its threads uses for each output folder.
_children: dict[tuple[Path | None, int], Worker] = {}


@contextmanager
def connected(scheduler: Any) -> Iterator[Any]:
    """A client for an address, or the caller's own client, which stays open."""
    try:
        from distributed import Client
    except ImportError as error:
        raise UnavailableError(
            'A scheduler needs Dask: pip install "dask[distributed]".'
        ) from error
    if isinstance(scheduler, Client):
        yield scheduler
        return
    if not isinstance(scheduler, str) or not scheduler:
        raise OptionError(
            f"scheduler={scheduler!r} is neither an address nor a distributed.Client.",
            option="scheduler",
        )
    try:
        client: Any = Client(scheduler, timeout=_CONNECT_SECONDS, set_as_default=False)  # type: ignore[no-untyped-call]
    except (OSError, ValueError) as error:
        raise UnavailableError(f"No Dask scheduler answers at {scheduler}: {error}") from error
    with client:
        yield client


def run_on_cluster(
    client: Any,
    job: Job,
    work: Work,
    tasks: list[Task],
    *,
    threads: int | None,
    timeout_seconds: Callable[[Task], float],
) -> Generator[tuple[Task, Staged | VidkitError], None, None]:
    """Yield each task with its outcome. Dask itself reruns the tasks of a worker that dies."""

    def unpack_and_call(packed: bytes) -> Any:
        # Local, so that it travels by value and the scheduler needs no vidkit.
        return pickle.loads(packed)()

    capacity = _Capacity(client, partial(_check_workers, client, job, work))
    capacity.look()
    client.run(_end_children, work.staging, on_error="ignore")  # Left by a run that was killed.
    waiting = deque(tasks)
    flying: dict[Any, Task] = {}
    landed: SimpleQueue[Any] = SimpleQueue()
    try:
        while waiting or flying:
            # Also without workers: an adaptive cluster starts them only once it has tasks.
            while waiting and len(flying) < _TASKS_PER_THREAD * max(1, capacity.threads):
                task = waiting.popleft()
                call = partial(_in_child, work, task, threads or 1, timeout_seconds(task))
                future = client.submit(unpack_and_call, pickled(call), key=f"vidkit-{uuid4().hex}")
                flying[future] = task
                future.add_done_callback(landed.put)
            ended = []
            with suppress(Empty):
                ended.append(landed.get(timeout=_LOOK_SECONDS))
            capacity.look()
            for future in ended:
                yield flying.pop(future), _outcome(future)
    finally:
        with suppress(Exception):  # The cluster may be what failed.
            if client.status == "running":
                client.cancel(list(flying))
                client.run(_end_children, work.staging, on_error="ignore")


def _in_child(work: Work, task: Task, threads: int, timeout_seconds: float) -> Any:
    """Runs in a Dask worker's thread. Its child takes any crash or hang in its place."""
    place = (work.staging, threading.get_ident())
    child = _children.get(place) or _children.setdefault(place, Worker(threads=threads))
    try:
        return child.call(work, task, timeout_seconds=timeout_seconds)
    except VidkitError as error:
        return error


def _end_children(staging: Path | None) -> None:
    for place in list(_children):
        if place[0] == staging:
            _children.pop(place).close()


def _outcome(future: Any) -> Staged | VidkitError:
    if future.cancelled():
        raise _lost()
    try:
        outcome: Staged | VidkitError = future.result()
    except Exception as error:
        return WorkerError(f"Dask gave up on it: {type(error).__name__}: {error}", "crashed")
    return outcome


def _lost() -> UnavailableError:
    return UnavailableError("The Dask scheduler is gone. Run the batch again to do what is left.")


class _Capacity:
    """The cluster's thread count, which changes as workers come and go."""

    def __init__(self, client: Any, check_first_workers: Callable[[], None]) -> None:
        self._client = client
        self._check: Callable[[], None] | None = check_first_workers
        self._looked, self._had_workers = -float("inf"), time.monotonic()
        self.threads = 0

    def look(self) -> None:
        if (now := time.monotonic()) - self._looked < _LOOK_SECONDS and self.threads:
            return
        self._looked = now
        if self._count():
            self._had_workers, check, self._check = now, self._check, None
            if check:
                check()
        elif now - self._had_workers > _WAIT_FOR_WORKERS_SECONDS:
            raise UnavailableError(
                f"The Dask cluster has had no workers for {_WAIT_FOR_WORKERS_SECONDS} s. "
                "Start some, and run the batch again to do what is left."
            )

    def _count(self) -> int:
        if self._client.status != "running":
            raise _lost()
        try:
            self.threads = sum(self._client.nthreads().values())
        except (OSError, RuntimeError, AttributeError, CancelledError) as error:
            raise _lost() from error
        return self.threads


def _check_workers(client: Any, job: Job, work: Work) -> None:
    answers = client.run(
        _what_is_lacking, work, version("vidkit-lab"), _plugins_needed(job), on_error="return"
    )
    problems = [
        f"{address} {f'cannot run vidkit ({answer})' if isinstance(answer, Exception) else answer}."
        for address, answer in sorted(answers.items())
        if answer
    ]
    if problems:
        raise PluginError(
            f"{len(problems)} of {len(answers)} Dask workers cannot do this batch. "
            f"{' '.join(problems[:5])} Give every worker the same packages and storage."
        )


def _plugins_needed(job: Job) -> list[tuple[str, str, str]]:
    """The kind, name and package of each component that the job holds or may choose."""
    return [
        (each.component.kind, each.component.name, each.package)
        for each in installed().registrations
        if each.component in components_of(job)
        and each.package != BY_HAND
        and not each.unavailable()
    ]


def _what_is_lacking(work: Work, wanted: str, plugins: list[tuple[str, str, str]]) -> str | None:
    """Runs in each Dask worker."""
    if (found := version("vidkit-lab")) != wanted:
        return f"has vidkit {found}, not {wanted}"
    for kind, name, package in plugins:
        try:
            installed().find(getattr(vidkit, KINDS[kind].base), name)
        except OptionError:
            return f"lacks the plugin {package}, which has the {kind} {name!r}"
        except VidkitError as error:
            return f"says: {str(error).rstrip('.')}"
    if work.staging and not work.staging.is_dir():
        return f"does not see the output folder {work.staging.parents[1]}"
    try:
        pickle.loads(work.packed)
    except ImportError as error:
        return f"cannot load the job's components ({error})"
    return None
