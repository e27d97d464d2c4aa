"""The worker's side: take calls from one pipe and answer on another."""

import ctypes
import os
import pickle
import signal
import sys
import threading
import time
from queue import SimpleQueue
from typing import IO, Any

import cloudpickle

from vidkit.errors import OutputError, VidkitError
from vidkit.files import FULL_DISK

_PR_SET_PDEATHSIG = 1
_BEAT_SECONDS = 0.1


def serve(answers_descriptor: int) -> None:
    """Answer calls until the parent goes. A message is a pickled pair of kind and value."""
    if sys.platform == "linux":
        # The kernel can end us even while a hung library holds the GIL.
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    calls: SimpleQueue[bytes] = SimpleQueue()
    requests = os.fdopen(os.dup(0), "rb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    threading.Thread(target=_listen, args=(requests, calls), daemon=True).start()
    answers = _Answers(os.fdopen(answers_descriptor, "wb"))
    while True:
        call = calls.get()
        answers.send("received", None)
        try:
            function, arguments = pickle.loads(call)
            answers.send("started", None)
            answers.send("returned", function(*arguments, progress=answers.beat))
        except VidkitError as error:
            answers.send("refused", error)
        except (Exception, SystemExit) as error:
            if getattr(error, "errno", None) in FULL_DISK:
                answers.send("refused", OutputError(*error.args[:2]))
                continue
            answers.send("raised", f"{type(error).__name__}: {error}")


def _listen(requests: IO[bytes], calls: SimpleQueue[bytes]) -> None:
    try:
        while True:
            calls.put(pickle.load(requests))
    finally:
        os._exit(1)


class _Answers:
    def __init__(self, pipe: IO[bytes]) -> None:
        self._pipe = pipe
        self._lock = threading.Lock()
        self._last_sent = 0.0

    def send(self, kind: str, value: Any) -> None:
        message = pickle.dumps((kind, cloudpickle.dumps(value)))
        with self._lock:
            self._pipe.write(message)
            self._pipe.flush()
            self._last_sent = time.monotonic()

    def beat(self, done: int, total: int) -> None:
        if time.monotonic() - self._last_sent >= _BEAT_SECONDS:
            self.send("progress", (done, total))
