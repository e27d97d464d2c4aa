"""Running a batch's tasks on a Dask cluster whose workers share our storage."""

import pickle
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from importlib.metadata import version
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import Any

from vidkit.errors import OptionError, PluginError, UnavailableError, VidkitError
from vidkit.host.job import Job
from vidkit.host.registry import BY_HAND, HOOKS, installed
from vidkit.runner.tasks import Task
from vidkit.runner.work import Made, Work, claimants
from vidkit.runner.workers import Worker, WorkerError

_TASKS_PER_THREAD = 2
_CONNECT_SECONDS = 10
_WAIT_FOR_WORKERS_SECONDS = 300
_LOOK_SECONDS = 1

# In a Dask worker: the child process that each of its threads uses for each output folder.
_children: dict[tuple[Path, int], Worker] = {}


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
) -> Iterator[tuple[Task, Made | VidkitError]]:
    """Yield each task with its outcome. Dask itself reruns the tasks of a worker that dies."""
    capacity = _Capacity(client)
    capacity.wait_for_workers()
    _check_workers(client, job, work)
    waiting = tasks[::-1]
    flying: dict[Any, Task] = {}
    landed: SimpleQueue[Any] = SimpleQueue()
    try:
        while waiting or flying:
            while waiting and len(flying) < _TASKS_PER_THREAD * max(1, capacity.threads):
                task = waiting.pop()
                future = client.submit(
                    vidkit_task,
                    work,
                    _Opaque(task),
                    threads or 1,
                    timeout_seconds(task),
                    pure=False,
                )
                flying[future] = task
                future.add_done_callback(landed.put)
            with suppress(Empty):
                future = landed.get(timeout=_LOOK_SECONDS)
                yield flying.pop(future), _outcome(future)
            capacity.wait_for_workers()
    finally:
        with suppress(Exception):  # The cluster may be what failed.
            if client.status == "running":
                client.cancel(list(flying))
                client.run(_end_children, work.staging, on_error="ignore")


class _Opaque:
    """Keeps Dask from taking a task apart in search of dependencies."""

    def __init__(self, task: Task) -> None:
        self.task = task


def vidkit_task(work: Work, held: _Opaque, threads: int, timeout_seconds: float) -> Any:
    """Runs in a Dask worker's thread. Its child takes any crash or hang in its place."""
    place = (work.staging, threading.get_ident())
    child = _children.get(place) or _children.setdefault(place, Worker(threads=threads))
    try:
        return child.call(work, held.task, timeout_seconds=timeout_seconds)
    except VidkitError as error:
        return error


def _end_children(staging: Path) -> None:
    for place in list(_children):
        if place[0] == staging:
            _children.pop(place).close()


def _outcome(future: Any) -> Made | VidkitError:
    if future.cancelled():
        raise _lost()
    try:
        outcome: Made | VidkitError = future.result()
    except Exception as error:
        return WorkerError(f"Dask gave up on it: {type(error).__name__}: {error}", "crashed")
    return outcome


def _lost() -> UnavailableError:
    return UnavailableError("The Dask scheduler is gone. Run the batch again to do what is left.")


class _Capacity:
    """The cluster's thread count, which changes as workers come and go."""

    def __init__(self, client: Any) -> None:
        self._client = client
        self._looked = -float("inf")
        self.threads = 0

    def wait_for_workers(self) -> None:
        began = time.monotonic()
        if began - self._looked < _LOOK_SECONDS:
            return
        while not self._count():
            if time.monotonic() - began > _WAIT_FOR_WORKERS_SECONDS:
                raise UnavailableError(
                    f"The Dask cluster has had no workers for {_WAIT_FOR_WORKERS_SECONDS} s. "
                    "Start some, and run the batch again to do what is left."
                )
            time.sleep(0.2)
        self._looked = time.monotonic()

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
    held = {type(getattr(job, setting)) for setting in job.component_fields()}
    named = [each for each in installed().registrations if each.component in held]
    return [
        (each.component.kind, each.component.name, each.package)
        for each in named + claimants(job)
        if each.package != BY_HAND and not each.unavailable()
    ]


def _what_is_lacking(work: Work, wanted: str, plugins: list[tuple[str, str, str]]) -> str | None:
    """Runs in each Dask worker, before any task."""
    _end_children(work.staging)  # Left by a run that was killed.
    if (found := version("vidkit-lab")) != wanted:
        return f"has vidkit {found}, not {wanted}"
    bases = {base.kind: base for base in HOOKS.values()}
    for kind, name, package in plugins:
        try:
            installed().find(bases[kind], name)
        except OptionError:
            return f"lacks the plugin {package}, which has the {kind} {name!r}"
        except VidkitError as error:
            return f"says: {str(error).rstrip('.')}"
    if not work.staging.is_dir():
        return f"does not see the output folder {work.staging.parents[1]}"
    try:
        pickle.loads(work.packed)
    except ImportError as error:
        return f"cannot load the job's components ({error})"
    return None
