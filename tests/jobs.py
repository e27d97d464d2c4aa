"""The installed jobs and components, for tests that go through them or add their own."""

from contextlib import contextmanager

import pytest

from vidkit.host.job import Job, stage
from vidkit.host.registry import installed
from vidkit.runner.tasks import plan
from vidkit.runner.work import Work
from vidkit.sources.entry import Entry

JOBS = installed().names(Job)


def job_class(name):
    return installed().find(Job, name)


@contextmanager
def forgetting_components():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(installed(), "registrations", list(installed().registrations))
        yield


@pytest.fixture
def own_registry():
    """Components that a test registers are forgotten after it."""
    with forgetting_components():
        yield


def work_on(job, source, folder, progress=None):
    """What a batch's worker does, in this process."""
    folder.mkdir(exist_ok=True)
    return Work.of(job, folder)(plan([Entry(source)])[0], progress=stage(progress, 0, 1))
