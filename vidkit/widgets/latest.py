"""Background work of which only the newest request matters."""

import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Generic, TypeVar

from vidkit.errors import recorded_warnings

T = TypeVar("T")

_THREAD_NAME = "vidkit-panel"


def in_background() -> bool:
    """Whether this is a panel's own work, as opposed to a person's click or a cell."""
    return threading.current_thread().name == _THREAD_NAME


class Superseded(BaseException):
    """Unwinds work that is no longer wanted. Not an `Exception`, so that jobs don't catch it."""


class LatestOnly:
    """Runs one piece of work at a time, on a thread that exists only while there is some.

    A new request replaces the waiting one, and ends the running one at its next `check`.
    """

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._waiting: Callable[[], None] | None = None
        self._running = self._stale = False
        self.requests = 0

    @property
    def busy(self) -> bool:
        return self._running

    def submit(self, work: Callable[[], None]) -> None:
        with self._changed:
            self._waiting, self._stale = work, True
            self.requests += 1
            if not self._running:
                self._running = True
                threading.Thread(target=self._drain, name=_THREAD_NAME, daemon=True).start()

    def check(self, *_progress: int) -> None:
        """For the running work to call often. It fits where a progress callback does."""
        if self._stale:
            raise Superseded

    def cancel(self) -> None:
        with self._changed:
            self._waiting, self._stale = None, True

    def wait(self) -> None:
        with self._changed:
            self._changed.wait_for(lambda: not self._running)

    def _drain(self) -> None:
        try:
            while work := self._take():
                # A preview's warnings must not be taken for those of a run on another thread.
                with suppress(Superseded), recorded_warnings():
                    work()
        except BaseException:
            self.cancel()
            self._take()
            raise

    def _take(self) -> Callable[[], None] | None:
        with self._changed:
            work, self._waiting, self._stale = self._waiting, None, False
            self._running = work is not None
            self._changed.notify_all()
            return work


class Later(Generic[T]):
    """Values too slow to draw with, computed on a thread of their own. `ready` is told of each.

    None is started while `held` says so.
    """

    def __init__(
        self, ready: Callable[[], None], *, keep: int = 1, held: Callable[[], bool] = bool
    ) -> None:
        self.lane = LatestOnly()
        self._ready, self._keep, self.held = ready, keep, held
        self._lock = threading.Lock()
        # The most recently used is last. Keys need only compare equal; a job does not hash.
        self._known: list[tuple[object, T | Exception]] = []
        self._wanted: object = None

    def get(self, key: object, compute: Callable[[], T]) -> T | None:
        """The value for `key`, or its error, if known. If not, it replaces any under way."""
        found = self.peek(key)
        if found is None and (key != self._wanted or not self.lane.busy) and not self.held():
            self._wanted = key
            self.lane.submit(lambda: self._compute(key, compute))
        return found

    def peek(self, key: object) -> T | None:
        with self._lock:
            keys = [known for known, _ in self._known]
            if key not in keys:
                return None
            self._known.append(self._known.pop(keys.index(key)))
            found = self._known[-1][1]
        if isinstance(found, Exception):
            raise found
        return found

    def put(self, key: object, value: T | Exception) -> None:
        with self._lock:
            others = [each for each in self._known if each[0] != key]
            self._known = [*others, (key, value)][-self._keep :]

    def cancel(self) -> None:
        """Abandon what is under way, and forget errors, so that they are tried again."""
        self._wanted = None
        self.lane.cancel()
        with self._lock:
            self._known = [each for each in self._known if not isinstance(each[1], Exception)]

    def clear(self) -> None:
        self.cancel()
        self.lane.wait()
        self._known.clear()

    def _compute(self, key: object, compute: Callable[[], T]) -> None:
        try:
            self.put(key, compute())
        except Exception as error:
            self.put(key, error)
        self._ready()
