"""What a folder's outputs were made with, and how a job differs from that."""

import hashlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from vidkit.files import exists
from vidkit.host.job import Job


def settings_of(job: Job) -> dict[str, Any]:
    """The job's part of a manifest's header. A file that a setting names counts by content."""
    settings = job.model_dump(mode="json")
    files = {}
    for name, value in _flattened(settings):
        if isinstance(value, str) and Path(value).suffix and exists(Path(value).expanduser()):
            path = Path(value).expanduser()
            if path.is_file():
                with path.open("rb") as file:
                    files[name] = hashlib.file_digest(file, "sha256").hexdigest()
    return {"job": job.name, "settings": settings, "file_sha256": files}


def difference(then: dict[str, Any], now: dict[str, Any]) -> str | None:
    """The first way in which two results of `settings_of` differ, in words."""
    if then.get("job") != now["job"]:
        return f"they are from {then.get('job')}, not {now['job']}"
    old, new = dict(_flattened(then["settings"])), dict(_flattened(now["settings"]))
    for name in new | old:
        if old.get(name) != new.get(name):
            return f"{name} was {old.get(name)!r:.100} and is now {new.get(name)!r:.100}"
    for name, digest in now["file_sha256"].items():
        if then.get("file_sha256", {}).get(name) != digest:
            return f"the {name} file, {new[name]}, has changed"
    return None


def _flattened(settings: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in settings.items():
        if isinstance(value, dict):
            yield from _flattened(value, f"{prefix}{name} ")
        else:
            yield f"{prefix}{name}", value
