"""The audit panel."""

from typing import Any, ClassVar

import ipywidgets as ui

from vidkit.files import printable
from vidkit.host.results import Shown
from vidkit.jobs.audit.findings import FileAudit
from vidkit.jobs.audit.job import AuditJob, audit
from vidkit.jobs.audit.report import AuditReport
from vidkit.lab.settings import Settings
from vidkit.sources.entry import Entry
from vidkit.widgets.latest import Later
from vidkit.widgets.panel import Panel
from vidkit.widgets.parts import Figure, Note, box, button, offer, on_choice, reveal

# An audit decodes every frame, so only this many files are checked without being asked.
_MOST_UNASKED = 24
_MOST_LISTED = 1000


class AuditPanel(Panel[AuditJob]):
    """Filter the files with problems, and see the evidence for each."""

    job_name = "audit"
    sections: ClassVar = {"Checks": ["sampler", "peers", "probes", "stall_seconds"]}
    _demo, _gives_report = "faulty_videos", True

    def build_stage(self) -> list[Any]:
        self.headline, self.findings, self.progress = Note("caption"), Note("text"), Note("help")
        self.kind, self.listing = ui.Dropdown(), ui.Select(rows=7)
        self.search = ui.Text(placeholder="Name contains")
        self._choices.add(kind=self.kind, search=self.search)
        on_choice(self.listing, self.redraw)
        self.check_all = button("Check all", "search", self._on_check_all)
        reveal(self.check_all, False)
        self.evidence = Figure(tall=True)
        self.evidence.widget.add_class("vk-natural")
        self._reports: Later[AuditReport] = self._later(keep=2, whole_job=True)
        self._listed: list[Entry] = []
        self._all_of: list[Entry] | None = None
        return [
            self.headline.widget,
            box("bar", self.kind, self.search, self.check_all, self.progress.widget),
            self.listing,
            self.findings.widget,
            self.evidence.widget,
        ]

    def draw(self, job: AuditJob, entries: list[Entry]) -> None:
        self._watch(entries)
        self._listed = entries
        checked = entries if self._all_of is entries else entries[:_MOST_UNASKED]
        report = self._reports.peek((job, entries))
        if report is None:
            report = self._reports.get(
                (job, checked), lambda: audit(checked, progress=self._tick, **dict(job))
            )
        reveal(self.kind, report is not None)
        if report is None:
            # The last source's findings must not pass for this one's.
            self.headline.show("Checking...")
            offer(self.listing, [])
            self.findings.show("")
            self.evidence.show(None)
            return
        partial = len(report) < len(entries)
        reveal(self.check_all, partial)
        self.progress.show(f"These are the first of {len(entries):,} files." if partial else "")
        self.headline.show(report.headline())

        files = self._filtered(report)
        file = offer(self.listing, [(_line(each), each) for each in files[:_MOST_LISTED]])
        self.findings.show(file.summary() if file else "No file matches.")
        if file and any(finding.evidence for finding in file.findings):
            self.evidence.show_once(file, file.picture)
        else:
            self.evidence.show(None)

    def _filtered(self, report: AuditReport) -> list[FileAudit]:
        problems = report.problems()
        menu = [(f"any problem ({len(problems)})", "any")] if len(problems) else []
        menu += [(f"{label} ({n})", label) for label, n in report.label_counts().items()]
        kind = offer(self.kind, [*menu, (f"all files ({len(report)})", "all")])
        files = (file for file in report if kind == "all" or file.findings)
        files = (file for file in files if kind in ("all", "any", *file.labels.values()))
        wanted = self.search.value.casefold()
        return [file for file in files if wanted in file.name.casefold()]

    def _tick(self, done: int, total: int) -> None:
        self._reports.lane.check()
        self.progress.show(f"{done:,} of {total:,} files checked")

    def _on_check_all(self) -> None:
        self._all_of = self._listed
        self.redraw()

    def _adopt(self, settings: Settings, result: Shown) -> None:
        if isinstance(result, AuditReport):
            self._reports.put((settings.job, self._entries(settings)), result)


def _line(file: FileAudit) -> str:
    return f"{printable(file.name)}: {', '.join(file.labels.values()) or 'ok'}"
