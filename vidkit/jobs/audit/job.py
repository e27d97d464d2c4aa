"""The audit's settings, and its report on many sources."""

import warnings
from collections.abc import Mapping
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, cast

from pydantic import Field

from vidkit.errors import VidkitError, VidkitWarning, muted_warnings
from vidkit.files import Source
from vidkit.host.components import Progress, Sampler
from vidkit.host.job import stage
from vidkit.host.outcomes import Records
from vidkit.jobs.audit.findings import CHECKS_VERSION, SAVED_FILES, FileAudit
from vidkit.jobs.audit.report import (
    DUPLICATES_FILE,
    KEEP_FILE,
    AuditReport,
    is_own_table,
    load_audit,
)
from vidkit.lists.find import Sources
from vidkit.lists.tables import Columns
from vidkit.sources.entry import Entry
from vidkit.sources.places.urls import path_or_url
from vidkit.video.job import VideoJob
from vidkit.workers import WorkerStartError

# OpenCV and decord read the whole file to open it, and report no progress.
_PEER_SECONDS_PER_MB = 1


class AuditJob(VideoJob):
    """Find videos that are damaged, black, frozen, copies, or misread by OpenCV or decord."""

    name = "audit"
    output_suffix = ".audit"
    report_files = ("audit.csv", "audit.json", DUPLICATES_FILE, KEEP_FILE)

    sampler: Sampler | None = None
    """Report videos that are too short for this sampler."""

    peers: bool = True
    """Check whether OpenCV's and decord's own seeking returns the right frames."""

    probes: int = Field(24, ge=1, le=500)
    """How many frames to ask each of them for. A stretch gets its share, and at least two."""

    stall_seconds: float = Field(20, gt=0)
    """A decoder that gives no frame for this long, plus some for the file's size, has hung."""

    def run(self, source: Entry, *, progress: Progress | None = None) -> FileAudit:
        from vidkit.jobs.audit.inspection import inspect_video

        patience = self.stall_seconds + source.state().size_bytes / 1e6 * _PEER_SECONDS_PER_MB
        try:
            with (
                muted_warnings(),
                self.open(source, progress) as video,
            ):
                probes = self.probes if self.peers else 0
                found = inspect_video(video, self.sampler, probes, patience, stage(progress, 0, 1))
        except WorkerStartError:
            raise
        except VidkitError as error:
            return FileAudit.failed(source.key, source.address, str(error))
        return FileAudit(source.key, path_or_url(source.address), *found)

    @classmethod
    def load(cls, path: Path) -> AuditReport | FileAudit | None:
        return load_audit(path)

    def combine(self, folder: Path, records: Records) -> AuditReport:
        from vidkit.jobs.audit.duplicates import report_with_copies

        files = {
            each.name: FileAudit.from_facts(
                each.name, each.source, each.facts, folder / each.output
            )
            if each.output
            else FileAudit.failed(each.name, each.source, each.error or each.status)
            for each in records
        }
        return report_with_copies(files, records, folder, self.decoder)

    @classmethod
    def owns(cls, folder: Path, name: str) -> bool:
        if name in (KEEP_FILE, DUPLICATES_FILE):
            return is_own_table(folder / name)
        output, _, file = name.rpartition("/")
        return (
            file in SAVED_FILES if output.endswith(cls.output_suffix) else name in cls.report_files
        )

    def is_current(self, facts: Mapping[str, Any]) -> bool:
        if facts.get("checks_version", 1) < CHECKS_VERSION:
            return False
        return facts.get("decord") != "not installed" or not find_spec("decord")


def audit(
    sources: Sources,
    *,
    root: Source | None = None,
    layout: str | None = None,
    columns: Columns | None = None,
    workers: int | None = None,
    progress: bool | Progress = True,
    **settings: Any,
) -> AuditReport:
    """Decode every frame of some videos, and report what would cause trouble in training.

    A file that cannot be read, or that hangs or crashes a decoder, is a row of the report.

    Args:
        sources: Files, folders, URLs, archives, globs, lists or entries.
        root: Where a list's paths start, as for `read_list`.
        layout: A list's layout, where it is ambiguous.
        columns: A table's columns, by role.
        workers: How many processes work at once. By default, one for each core.
        progress: Whether to show a bar, or a function that is told `(files done, total)`.
        **settings: Those of the `audit` job, which the reference lists. `sampler` reports videos
            that are too short for it. `peers=False` skips OpenCV and decord, which is much faster.

    Example:
        >>> vidkit.audit("video.mp4", peers=False)["video.mp4"].status
        'ok'
    """
    from vidkit.runner.run import run_batch

    how: dict[str, Any] = {"root": root, "layout": layout, "columns": columns, "workers": workers}
    with TemporaryDirectory() as out, warnings.catch_warnings():
        # That file is thrown away, and `report.keep` leads back to any source.
        warnings.filterwarnings("ignore", KEEP_FILE, VidkitWarning)
        batch = run_batch(AuditJob(**settings), sources, out, progress=progress, **how)
        report = cast(AuditReport, batch.report)
        files = {file.name: file.in_memory() for file in report}
    rows = (replace(files[record.name], name=entry.key) for entry, record in batch.records.rows)
    return AuditReport(rows, report.duplicates, report.keep)
