"""What is wrong or surprising about videos, before anyone trains on them."""

from vidkit.host.hookspecs import hookimpl
from vidkit.jobs.audit.job import AuditJob


@hookimpl
def vidkit_jobs() -> list[type[AuditJob]]:
    return [AuditJob]


@hookimpl
def vidkit_panel(job_name: str) -> type:
    from vidkit.jobs.audit.panel import AuditPanel

    return AuditPanel
