"""A panel for any job, made from its settings."""

from functools import cached_property
from typing import Any

from vidkit.host.job import Job, Result
from vidkit.host.registry import installed
from vidkit.host.results import Shown
from vidkit.lab.settings import Settings
from vidkit.runner.tasks import plan
from vidkit.runner.work import make
from vidkit.sources.entry import Entry
from vidkit.widgets.latest import Later
from vidkit.widgets.panel import Panel
from vidkit.widgets.parts import Figure, Note


class JobPanel(Panel[Job]):
    """A job's settings beside its result: `JobPanel.of("brightness")("video.mp4", step=2)`."""

    @classmethod
    def of(cls, job_name: str) -> type[Panel[Any]]:
        """The panel class for the job of that name: its plugin's own, or else a plain one."""
        own = installed().panel_of(job_name)
        return own or type(cls.__name__, (cls,), {"job_name": job_name})

    @cached_property
    def _results(self) -> Later[Result]:
        return self._later(whole_job=True)

    def build_stage(self) -> list[Any]:
        self.summary, self.picture = Note("text"), Figure(tall=True)
        return [self.summary.widget, self.picture.widget]

    def draw(self, job: Job, entries: list[Entry]) -> None:
        entry = self._chosen(entries)
        check = self._results.lane.check
        result = self._results.get((job, entry), lambda: make(job, plan([entry])[0], check).result)
        self.summary.show("Working..." if result is None else result.summary())
        self.picture.show(None if result is None else result.picture())

    def _adopt(self, settings: Settings, result: Shown) -> None:
        if isinstance(result, Result):
            self._results.put((settings.job, self._entries(settings)[0]), result)
