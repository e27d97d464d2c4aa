"""The lock on an output folder. The system frees it however the process ends."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from vidkit.files import BATCH_FOLDER


@contextmanager
def for_a_run(folder: Path) -> Iterator[bool]:
    """Yield whether the folder is held. It waits for what is done `between_runs`, not for a run."""
    with _turn(folder):
        lock = _try_lock(folder)
    try:
        yield bool(lock)
    finally:
        if lock:
            lock.release()


@contextmanager
def between_runs(folder: Path) -> Iterator[bool]:
    """Yield whether no run holds the folder. One that starts meanwhile waits."""
    with _turn(folder):
        if lock := _try_lock(folder):
            lock.release()
        yield bool(lock)


def _turn(folder: Path) -> FileLock:
    (folder / BATCH_FOLDER).mkdir(parents=True, exist_ok=True)
    return FileLock(folder / BATCH_FOLDER / "turn")


def _try_lock(folder: Path) -> FileLock | None:
    try:
        (lock := FileLock(folder / BATCH_FOLDER / "lock")).acquire(blocking=False)
    except Timeout:
        return None
    return lock
