"""The audit's settings, and its report on many sources."""

import warnings
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Unpack

from pydantic import Field

from vidkit.errors import VidkitError, VidkitWarning
from vidkit.files import Source
from vidkit.host.components import Progress, Sampler
from vidkit.host.job import stage, with_settings_of
from vidkit.jobs.audit.findings import SAVED_FILES, FileAudit
from vidkit.jobs.audit.report import AuditReport, load_audit
from vidkit.lists.find import Sources, find_sources
from vidkit.lists.tables import Columns
from vidkit.sources.entry import Entry
from vidkit.sources.places.urls import path_or_url
from vidkit.video.job import VideoJob, VideoKeywords

if TYPE_CHECKING:
    from vidkit.runner.manifest import Record

# Opening may report no progress. OpenCV and decord read the whole file then; pyav may decode it.
_PEER_SECONDS_PER_MB, _DECODER_SECONDS_PER_MB = 1, 5


class AuditKeywords(VideoKeywords, total=False):
    sampler: Sampler | str | None
    peers: bool
    probes: int
    stall_seconds: float


class AuditJob(VideoJob):
    """Find files that are unreadable, damaged, too short or misread by OpenCV or decord."""

    name = "audit"
    output_suffix = ".audit"
    demo_material = "faulty_videos"
    report_files = ("audit.csv", "audit.json")
    report_is_result = True

    sampler: Sampler | None = None
    """Report videos that are too short for this sampler."""

    peers: bool = True
    """Check whether OpenCV's and decord's own seeking returns the right frames."""

    probes: int = Field(24, ge=1, le=500)
    """How many frames to ask each of them for."""

    stall_seconds: float = Field(20, gt=0)
    """A decoder that gives no frame for this long, plus some for the file's size, has hung."""

    def run(self, source: Entry, *, progress: Progress | None = None) -> FileAudit:
        from vidkit.jobs.audit.inspection import inspect_video

        patience = self.stall_seconds + source.state().size_bytes / 1e6 * _PEER_SECONDS_PER_MB
        try:
            with (
                warnings.catch_warnings(action="ignore", category=VidkitWarning),
                self.open(source, progress) as video,
            ):
                probes = self.probes if self.peers else 0
                found = inspect_video(video, self.sampler, probes, patience, stage(progress, 0, 1))
        except VidkitError as error:
            return FileAudit.failed(source.key, source.address, str(error))
        return FileAudit(source.key, path_or_url(source.address), *found)

    @classmethod
    def load(cls, path: Path) -> AuditReport | FileAudit | None:
        return load_audit(path)

    def combine(self, folder: Path, records: Sequence["Record"]) -> AuditReport:
        return AuditReport(
            FileAudit.from_facts(each.name, each.source, each.facts, folder / each.output)
            if each.output
            else FileAudit.failed(each.name, each.source, each.error or each.status)
            for each in records
        )

    def patience_seconds(self, size_bytes: int) -> float:
        return self.stall_seconds + size_bytes / 1e6 * _DECODER_SECONDS_PER_MB

    @classmethod
    def saved_files(cls, folder: Path) -> Collection[str]:
        return SAVED_FILES


@with_settings_of(AuditJob)
def audit(
    sources: Sources,
    *,
    root: Source | None = None,
    layout: str | None = None,
    columns: Columns | None = None,
    workers: int | None = None,
    progress: bool | Progress = True,
    **settings: Unpack[AuditKeywords],
) -> AuditReport:
    """Decode every frame of a file, a folder, a glob, a list file or several, and report.

    A file that cannot be read, or that hangs or crashes a decoder, is a row of the report.
    `workers` defaults to one per core. A function as `progress` is told how many files are done.
    `root`, `layout` and `columns` are `read_list`'s.

    >>> vidkit.audit("video.mp4", peers=False)["video.mp4"].status
    'ok'
    """
    from vidkit.runner.run import Runner

    job = AuditJob(**settings)
    entries = find_sources(sources, root=root, layout=layout, columns=columns)
    results = Runner(workers=workers, progress=progress).results(job, entries)
    return AuditReport(
        result
        if isinstance(result, FileAudit)
        else FileAudit.failed(entry.key, entry.address, f"Decoding failed. {result}")
        for entry, result in zip(entries, results, strict=True)
    )
