"""A notebook's parameters: from its cells, a file, a saved result or an output folder."""

import json
from collections.abc import Collection, Mapping
from contextlib import suppress
from difflib import get_close_matches
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from vidkit.errors import OptionError, suggest
from vidkit.files import Source, existing_path
from vidkit.host.job import Job
from vidkit.host.registry import installed
from vidkit.lab.shipped import find_notebook
from vidkit.lab.unattended import assignments, declared_parameters, read_parameters
from vidkit.runner.manifest import Manifest

_INJECTED_HEADING = "# Parameters\n"

# A report is small. This keeps a video, picked by mistake, from being read whole.
_MOST_BYTES = 2**26


def as_typed(name: str, value: Any) -> Any:
    """Undo `papermill -p`, which turns a path such as `007` or `1.10` into a number."""
    if not isinstance(value, int | float):
        return value
    spellings = [each.name for each in Path().iterdir() if _reads_as(each.name, value)]
    if len(spellings) > 1:
        raise OptionError(
            f"{name}={value} may stand for {' or '.join(sorted(spellings))}. "
            f"Pass it with papermill's -r, which keeps text as it is.",
            option=name,
        )
    return spellings[0] if spellings else str(value)


def _reads_as(text: str, number: float) -> bool:
    for kind in (int, float):
        with suppress(ValueError):
            return repr(kind(text)) == repr(number)
    return False


def reject_misspelt(variables: Mapping[str, Any], known: Collection[str]) -> None:
    """Refuse a near miss among the parameters that papermill injected, as it only warns."""
    cells = variables.get("In", [])
    injected = [cell for cell in cells if cell.startswith(_INJECTED_HEADING)]
    others = "\n".join(cell for cell in cells if cell not in injected)
    for name in assignments(injected[-1]) if injected else ():
        ours = name in known or f"\n{name} =" in others
        if not ours and (close := get_close_matches(name, known, n=1, cutoff=0.75)):
            raise OptionError(f"There is no parameter {name!r}. Did you mean {close[0]!r}?")


def recorded_parameters(source: Source, job_name: str) -> dict[str, Any]:
    """The notebook parameters that a file or folder records. A batch records no `source`."""
    path = existing_path(source).absolute()
    job = installed().find(Job, job_name)
    found = None if path.suffix in (".yaml", ".yml") else _in_manifest(path) or _in_report(path)
    if found is None:
        return _in_parameters_file(path, job_name)
    if found.get("job", job_name) != job_name:
        raise OptionError(f"{path} is from {found['job']}, not {job_name}. Load it in that panel.")
    where = {"source": found["source"]} if found.get("source") else {}
    return job(**found["settings"]).parameters() | where


def _in_manifest(path: Path) -> Mapping[str, Any] | None:
    """What the nearest manifest says of the output that `path` is or lies in, or of its folder."""
    for folder in (path, *path.parents):
        manifest = Manifest(folder)
        if manifest.path.is_file() and (header := manifest.header()):
            for record in manifest.records().values():
                if record.output and path.is_relative_to(folder / record.output):
                    return (record.draft_settings or header) | {"source": record.source}
            reports = installed().find(Job, header["job"]).report_files
            ours = (folder, manifest.path, manifest.table, *(folder / name for name in reports))
            return header if path in ours else None
    return None


def _in_report(path: Path) -> Mapping[str, Any] | None:
    """A result that was saved by hand, or moved, may hold its settings in a JSON file."""
    for report in sorted(path.glob("*.json")) if path.is_dir() else [path]:
        with suppress(OSError, ValueError, KeyError, TypeError), report.open("rb") as file:
            stored = json.loads(file.read(_MOST_BYTES))
            return {"settings": dict(stored["settings"]), "source": stored.get("source")}
    return None


def _in_parameters_file(path: Path, job_name: str) -> dict[str, Any]:
    if path.is_dir() or path.suffix.lower() not in (".yaml", ".yml", ".json", ".txt", ""):
        raise OptionError(
            f"{path} records no settings. Choose a parameters file, an output folder, "
            "or a result that is still beside its manifest.jsonl."
        )
    parameters = read_parameters(path)
    parameters.pop("versions", None)  # An executed notebook prints these after its settings.
    with TemporaryDirectory() as scratch:
        known = declared_parameters(find_notebook(job_name, Path(scratch)))
    for name in parameters:
        if name not in known:
            raise OptionError(f"{path}: {job_name} has no {name!r}. {suggest(name, known)}")
    return parameters
