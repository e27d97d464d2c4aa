"""One reusable child process, watched for crashes and hangs.

It is started with `subprocess`, not `multiprocessing`, which would need a `__main__` guard in
users' scripts and may not start children from Dask's daemonic workers.
"""

import os
import pickle
import signal
import subprocess
import sys
import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import IO, Any, Literal, Self, TypeVar, cast

import cloudpickle

from vidkit.errors import OptionError, UnavailableError, VidkitError
from vidkit.workers.spare import Forked, take_spare

T = TypeVar("T")
_Process = subprocess.Popen[bytes] | Forked
Reason = Literal["crashed", "hung", "raised"]

_PATIENCE_SECONDS = 120
_IDLE_REPLY_SECONDS = 10
_WAIT_STEP_SECONDS = 1
_THREAD_LIMITS = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "NUMBA_NUM_THREADS",
    "OPENCV_FOR_THREADS_NUM",
)
# Standard output is set aside for answers before any import can print to it.
_BOOTSTRAP = (
    "import os, sys; answers = os.dup(1); os.dup2(2, 1); sys.path[:] = sys.argv[1:]; "
    "from vidkit.workers.child import serve; serve(answers)"
)


class WorkerError(VidkitError):
    """A worker crashed, hung, or raised something that is not a `VidkitError`."""

    def __init__(self, message: str, reason: Reason = "raised") -> None:
        super().__init__(message)
        self.reason = reason


class WorkerStartError(UnavailableError):
    """A worker failed before it began its call, so the call's input is not to blame."""

    def __str__(self) -> str:
        return (
            f"A worker process could not start: {self.args[0].rstrip('.')}. No source is at "
            f"fault. Check that {sys.executable} can import vidkit and its plugins, and run again."
        )


def pickled(value: object) -> bytes:
    """Pickle for another process, with any classes that were defined in a cell or a script."""
    try:
        return cast(bytes, cloudpickle.dumps(value))
    except (pickle.PicklingError, TypeError) as error:
        raise OptionError(
            f"This work cannot be sent to a worker process: {error}. A component defined in a "
            "cell or a script travels with the global objects it uses; move it to a module."
        ) from error


class Worker:
    """A child that starts on the first call, and again after a crash or a hang.

    `threads` limits its libraries' thread pools. `quiet` drops what it prints.
    """

    def __init__(self, *, threads: int | None = None, quiet: bool = False) -> None:
        self._limits = dict.fromkeys(_THREAD_LIMITS, str(threads)) if threads else {}
        self._quiet = quiet
        self._child: _Child | None = None
        self._closed = False
        self._lock = threading.Lock()

    def call(
        self,
        function: Callable[..., T],
        *arguments: object,
        timeout_seconds: float | None = None,
        progress: Callable[[int, int], None] | None = None,
    ) -> T:
        """Return `function(*arguments, progress=beat)`. Each `beat` restarts the time-out."""
        call = pickled((function, arguments))
        limit = timeout_seconds or _PATIENCE_SECONDS
        child = self._running_child()
        try:
            while not child.takes(call, limit):
                child = self._running_child()
            child.begin(limit)
            kind, value = child.answer(limit, progress)
        except BaseException:
            child.kill()
            raise
        if kind == "refused":
            raise value
        if kind == "raised":
            raise WorkerError(value)
        return cast(T, value)

    def close(self) -> None:
        """End the child for good, also from another thread during a call."""
        with self._lock:
            self._closed = True
            if self._child:
                self._child.kill()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _running_child(self) -> "_Child":
        with self._lock:
            if self._closed:
                raise WorkerError("The worker is closed.")
            if self._child and self._child.process.poll() is not None:
                self._child.kill()
                self._child = None
            self._child = self._child or _Child(self._limits, self._quiet)
            return self._child


class _Child:
    def __init__(self, limits: dict[str, str], quiet: bool) -> None:
        self._messages: SimpleQueue[tuple[str, bytes] | None] = SimpleQueue()
        self._killing = threading.Lock()
        self._has_worked = False
        started: Future[_Process] = Future()
        # Linux ends the child with the thread that started it, so that thread must last.
        threading.Thread(target=self._host, args=(started, limits, quiet), daemon=True).start()
        self.process = started.result()
        self._requests = cast(IO[bytes], self.process.stdin)

    def takes(self, call: bytes, timeout_seconds: float) -> bool:
        """Hand over a call. False if the child froze or died while idle: no fault of the call's."""
        # A frozen child would block a write that is larger than its pipe.
        threading.Thread(target=self._send, args=(call,), daemon=True).start()
        if not self._has_worked:
            self.begin(timeout_seconds)
            self._has_worked = True
            return True
        try:
            self._next(min(timeout_seconds, _IDLE_REPLY_SECONDS))
        except WorkerError:
            self.kill()
            return False
        return True

    def begin(self, timeout_seconds: float) -> None:
        """Wait for Python to start, or to import the call. Neither counts against a short limit."""
        try:
            kind, value = self._next(max(timeout_seconds, _PATIENCE_SECONDS))
        except WorkerError as error:
            raise WorkerStartError(
                "it hung" if error.reason == "hung" else self._ending()
            ) from None
        if kind not in ("received", "started"):
            raise WorkerStartError(str(value))

    def answer(
        self, timeout_seconds: float, progress: Callable[[int, int], None] | None
    ) -> tuple[str, Any]:
        kind, value = self._next(timeout_seconds)
        while kind == "progress":
            if progress:
                progress(*value)
            kind, value = self._next(timeout_seconds)
        return kind, value

    def kill(self) -> None:
        with self._killing:
            if sys.platform != "win32" and self.process.returncode is None:
                with suppress(OSError):  # Programs that it started go too.
                    os.killpg(self.process.pid, signal.SIGKILL)
            self.process.kill()
            self.process.wait()
        with suppress(OSError):
            self._requests.close()

    def _send(self, call: bytes) -> None:
        with suppress(OSError, ValueError):  # A dead child is noticed by its silence.
            pickle.dump(call, self._requests)
            self._requests.flush()

    def _wait(self, seconds: float) -> tuple[str, bytes] | None:
        """In steps, so that being suspended (Ctrl-Z, a job scheduler) uses up one step at most."""
        left = seconds
        while left > 0:
            with suppress(Empty):
                return self._messages.get(timeout=min(left, _WAIT_STEP_SECONDS))
            left -= _WAIT_STEP_SECONDS
        raise WorkerError(f"It made no progress for {seconds:.4g} s and was stopped.", "hung")

    def _next(self, seconds: float) -> tuple[str, Any]:
        message = self._wait(seconds)
        if message is None:
            self.kill()
            raise WorkerError(f"It crashed its worker ({self._ending()}).", "crashed")
        return message[0], pickle.loads(message[1])

    def _ending(self) -> str:
        status = self.process.returncode or 0
        if status >= 0:
            return f"exit status {status}"
        hint = ", perhaps for lack of memory" if -status == signal.SIGKILL else ""
        return f"{signal.strsignal(-status)}{hint}"

    def _host(self, started: Future[_Process], limits: dict[str, str], quiet: bool) -> None:
        if spare := None if quiet else take_spare():
            spare.begin(limits)
        try:
            process = spare or subprocess.Popen(
                [sys.executable, "-c", _BOOTSTRAP, *_import_path()],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL if quiet else None,
                env=os.environ | limits,
                # Ctrl-C goes to the parent alone, which ends the child.
                start_new_session=True,
                creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
            )
        except OSError as error:
            started.set_exception(WorkerStartError(str(error)))
            return
        started.set_result(process)
        with cast(IO[bytes], process.stdout) as answers, suppress(EOFError, pickle.PickleError):
            while True:
                self._messages.put(pickle.load(answers))
        self._messages.put(None)


def _import_path() -> list[str]:
    """Without cv2's own folder, which is on it during cv2's import and would hide `typing`."""
    return [each for each in list(sys.path) if Path(each).name != "cv2"]


_kept: dict[tuple[int, str], tuple[threading.Lock, Worker]] = {}


def call_isolated(
    name: str, function: Callable[..., T], *arguments: object, timeout_seconds: float
) -> T:
    """Call a function in another process, where a crash or a hang does no harm.

    Calls take turns, and what they print is dropped.

    Args:
        name: Which worker to use. Each starts on its first call, and is kept.
        function: Called as `function(*arguments, progress=beat)`. It must be picklable.
        *arguments: Picklable values.
        timeout_seconds: How long it may go without returning or calling `beat(done, total)`.

    Raises:
        VidkitError: It crashed, hung or raised.

    Example:
        >>> vidkit.call_isolated("sums", lambda a, b, progress: a + b, 1, 2, timeout_seconds=60)
        3
    """
    # A forked process must leave its parent's workers alone.
    turn, worker = _kept.setdefault((os.getpid(), name), (threading.Lock(), Worker(quiet=True)))
    with turn:
        return worker.call(function, *arguments, timeout_seconds=timeout_seconds)
