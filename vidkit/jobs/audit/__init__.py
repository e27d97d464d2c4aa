"""What is wrong or surprising about videos, before anyone trains on them."""

from vidkit.host.hookspecs import hookimpl
from vidkit.jobs.audit.findings import KINDS, FileAudit, Finding
from vidkit.jobs.audit.job import AuditJob, audit
from vidkit.jobs.audit.report import AuditReport

__all__ = ["KINDS", "AuditJob", "AuditReport", "FileAudit", "Finding", "audit"]


@hookimpl
def vidkit_jobs() -> list[type[AuditJob]]:
    return [AuditJob]
