"""Batches whose work is done in this process: quick, and open to patches."""

import pickle
from collections import deque

import pytest

from vidkit.errors import VidkitError


def _run_inline(work, tasks, *, progress, then, **_limits):
    waiting = deque(tasks)
    while waiting:
        task = waiting.popleft()
        try:
            outcome = work(pickle.loads(pickle.dumps(task)), progress=lambda done, total: None)
        except VidkitError as error:
            outcome = error
        yield task, outcome
        waiting += then(task)


@pytest.fixture
def inline(monkeypatch):
    monkeypatch.setattr("vidkit.runner.run.run_isolated", _run_inline)
