"""Batches whose work is done in this process: quick, and open to patches."""

import pickle

import pytest

from vidkit.errors import VidkitError


def _run_inline(work, tasks, *, progress, **_limits):
    for task in tasks:
        try:
            outcome = work(pickle.loads(pickle.dumps(task)), progress=lambda done, total: None)
        except VidkitError as error:
            outcome = error
        yield task, outcome


@pytest.fixture
def inline(monkeypatch):
    monkeypatch.setattr("vidkit.runner.run.run_isolated", _run_inline)
