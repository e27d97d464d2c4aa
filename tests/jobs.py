"""The installed jobs, for tests that go through all of them."""

from vidkit.host.job import Job, stage
from vidkit.host.registry import installed
from vidkit.runner.tasks import plan
from vidkit.runner.work import Work
from vidkit.sources.entry import Entry

JOBS = installed().names(Job)


def job_class(name):
    return installed().find(Job, name)


def work_on(job, source, folder, progress=None):
    """What a batch's worker does, in this process."""
    folder.mkdir(exist_ok=True)
    return Work.of(job, folder)(plan([Entry(source)])[0], progress=stage(progress, 0, 1))
