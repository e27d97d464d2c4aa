"""Reading a saved audit back."""

import json
from pathlib import Path

from vidkit.errors import SourceError
from vidkit.host.stored import check_version
from vidkit.jobs.audit.findings import FORMAT_VERSION, SAVED_FILES, FileAudit
from vidkit.jobs.audit.report import AuditReport


def load_audit(path: Path) -> AuditReport | FileAudit | None:
    """One source's folder, a report's .json, or the folder or .csv that goes with one."""
    if (path / SAVED_FILES[0]).is_file():
        return FileAudit.load(path)
    report = path / "audit.json" if path.is_dir() else path.with_suffix(".json")
    if path.is_file() and path.suffix.lower() not in (".json", ".csv"):
        return None
    stored = json.loads(report.read_bytes()) if report.is_file() else None
    if not isinstance(stored, dict) or not {"format_version", "counts", "files"} <= set(stored):
        if path.is_file() and path.read_bytes()[:40].find(b"name,status,problems") >= 0:
            raise SourceError(f"{path} joins each file's findings. Load a report saved as .json.")
        return None
    check_version(report, stored["format_version"], FORMAT_VERSION)
    # A batch keeps each source's evidence beside the report.
    return AuditReport(
        FileAudit.from_facts(row["name"], row["path"], row, report.parent / f"{row['name']}.audit")
        for row in stored["files"]
    )
