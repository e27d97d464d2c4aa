"""What a folder's outputs were made with, and how a job differs from that."""

import hashlib
import inspect
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from types import CodeType, FunctionType
from typing import Any

import numpy as np

from vidkit.errors import VidkitError
from vidkit.files import exists
from vidkit.host.job import REPORT_ONLY, Job
from vidkit.host.registry import installed
from vidkit.runner.work import components_of
from vidkit.sources.places.urls import without_secrets

_PLAIN = (int, float, str, bytes, tuple, list, dict, np.ndarray, np.generic)


def settings_of(job: Job) -> dict[str, Any]:
    """The job's part of a manifest's header. A file that a setting names counts by content."""
    given = job.model_dump(mode="json", exclude=_report_only(type(job)))
    settings, files = without_secrets(given, marked=True), {}
    for name, path in named_paths(job).items():
        if path.is_file():
            with path.open("rb") as file:
                files[name] = hashlib.file_digest(file, "sha256").hexdigest()
    code = {
        f"{each.kind} {each.name!r}": hashlib.sha256(
            repr([*_code_of(each, set())]).encode()
        ).hexdigest()
        for each in components_of(job)
        if not installed().is_packaged(each)
    }
    return {"job": job.name, "settings": settings, "file_sha256": files, "code_sha256": code}


def named_paths(job: Job) -> dict[str, Path]:
    """The files and folders that the job's settings name, by setting."""
    settings = job.model_dump(mode="json", exclude=_report_only(type(job)))
    paths = {
        name: Path(os.path.expanduser(value))  # noqa: PTH111 - leaves `~name.png` alone
        for name, value in _flattened(settings)
        if isinstance(value, str) and Path(value).suffix
    }
    return {name: path for name, path in paths.items() if exists(path)}


def difference(then: dict[str, Any], now: dict[str, Any], job: type[Job]) -> str | None:
    """The first way in which two results of `settings_of` differ, in words."""
    if then.get("job") != now["job"]:
        return f"they are from {then.get('job')}, not {now['job']}"
    old, new = dict(_flattened(then["settings"])), dict(_flattened(now["settings"]))
    if new.keys() - old.keys():
        # Options that a later release added have their defaults.
        with suppress(VidkitError):
            old = dict(_flattened(job(**then["settings"]).model_dump(mode="json"))) | old
        if "as_stored" in new.keys() - then["settings"].keys():
            old["as_stored"] = new["as_stored"]  # The folder decides this source by source.
    for name in new | old:
        was = without_secrets(old.get(name), marked=True)  # Earlier releases stored secrets.
        if new.get(name) not in (old.get(name), was) and name not in _report_only(job):
            return f"{name} was {was!r:.100} and is now {new.get(name)!r:.100}"
    for name, digest in now["code_sha256"].items():
        if then.get("code_sha256", {}).get(name, digest) != digest:
            return f"the code of the {name} has changed"
    for name, digest in now["file_sha256"].items():
        if then.get("file_sha256", {}).get(name) != digest:
            return f"the {name} file, {new[name]}, has changed"
    return None


def _report_only(job: type[Job]) -> set[str]:
    return {name for name, field in job.model_fields.items() if REPORT_ONLY in field.metadata}


def _flattened(settings: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in settings.items():
        if isinstance(value, dict):
            yield from _flattened(value, f"{prefix}{name} ")
        else:
            yield f"{prefix}{name}", value


def _code_of(thing: Any, seen: set[int]) -> Iterator[object]:
    """The code of a class from a cell or a script, and the values that it names."""
    if isinstance(thing, _PLAIN):
        text = thing.tobytes() if isinstance(thing, np.ndarray) else repr(thing)
        yield None if " at 0x" in str(text) else text  # An address differs from run to run.
    elif isinstance(thing, CodeType):
        yield thing.co_code, thing.co_names
        for constant in thing.co_consts:
            yield from _code_of(constant, seen)
    elif isinstance(thing, type | FunctionType) and id(thing) not in seen:
        seen.add(id(thing))
        for part in _parts(thing):
            # Not into libraries.
            if getattr(part, "__module__", thing.__module__) == thing.__module__:
                yield from _code_of(part, seen)


def _parts(thing: type | FunctionType) -> list[Any]:
    if isinstance(thing, type):
        members = (
            each for name, each in vars(thing).items() if not name.startswith(("__", "model_"))
        )
        return [*thing.__bases__, *(getattr(each, "__func__", each) for each in members)]
    used = inspect.getclosurevars(thing)
    named = sorted((dict(used.nonlocals) | dict(used.globals)).items())
    return [thing.__code__, thing.__defaults__, *(value for _, value in named)]
