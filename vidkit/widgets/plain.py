"""A panel for any job, made from its settings."""

from functools import partial
from typing import Any, ClassVar, cast

from vidkit.host.job import Job, Result
from vidkit.host.results import Shown
from vidkit.lab.settings import Settings
from vidkit.runner.work import result_of
from vidkit.sources.entry import Entry
from vidkit.widgets.latest import Later
from vidkit.widgets.panel import Panel
from vidkit.widgets.parts import Figure, Note


class JobPanel(Panel[Job]):
    """A job's settings beside its result: `JobPanel.of("brightness")("video.mp4", step=2)`."""

    sections: ClassVar = {}

    @classmethod
    def of(cls, job_name: str) -> "type[JobPanel]":
        """The panel class for the job of that name."""
        return cast(type[JobPanel], type(cls.__name__, (cls,), {"job_name": job_name}))

    def _build_stage(self) -> list[Any]:
        self.summary, self.picture = Note("text"), Figure(tall=True)
        self._results: Later[Result] = self._later(whole_job=True)
        return [self.summary.widget, self.picture.widget]

    def _draw(self, job: Job, entries: list[Entry]) -> None:
        entry = self._chosen(entries)
        run = partial(result_of, job, entry, self._results.lane.check)
        result = self._results.get((job, entry), run)
        self.summary.show("Working..." if result is None else result.summary())
        self.picture.show(None if result is None else result.picture())

    def _adopt(self, settings: Settings, result: Shown) -> None:
        if isinstance(result, Result) and not settings.job.report_is_result:
            self._results.put((settings.job, self._entries(settings)[0]), result)
