"""Everything that decides a notebook's result: to run, to save, to record and to export."""

import platform
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from importlib.metadata import distributions
from pathlib import Path
from typing import Any, Literal, Self, cast

import yaml
from pydantic import Field

from vidkit.errors import OptionError
from vidkit.files import Source, existing_path, whole
from vidkit.host.flags import command_line, parse_typed
from vidkit.host.job import Job, Result, job_class
from vidkit.host.options import Options
from vidkit.host.registry import BY_HAND, installed
from vidkit.host.shown import Shown
from vidkit.jobs.audit import AuditJob, AuditReport
from vidkit.lab.demos import demo_source
from vidkit.lab.parameters import as_typed, reject_misspelt
from vidkit.runner.bar import progress_or_bar
from vidkit.runner.folder import check_settings
from vidkit.runner.run import run_batch, source_kind
from vidkit.runner.summary import BatchSummary
from vidkit.sources.entry import Entry
from vidkit.sources.find import find_sources, is_single
from vidkit.sources.lists import LAYOUTS

Sources = Source | Sequence[Source] | None

_LIBRARIES = ("vidkit-lab", "av", "decord", "nibabel", "numba", "numpy", "onnxruntime", "torch")
_LIBRARY_FAMILIES = ("cupy", "opencv")


class Batching(Options):
    """What matters only when `source` names many files."""

    name = "notebook"

    root: Path | None = None
    """The folder that a list's paths start from. Not set: the list's own folder."""
    layout: Literal[LAYOUTS] | None = None  # type: ignore[valid-type]
    """The layout of a list's rows, where they are ambiguous."""
    workers: int | None = Field(None, ge=1)
    """Processes that work at once. Not set: one for each core."""
    overwrite: bool = False
    """Replace what other settings left in the output folder."""


@dataclass(frozen=True)
class Settings:
    """A job, where it reads and where it writes. No `source` means generated demo material."""

    job: Job
    source: Sources
    output_dir: Path
    batching: Batching = field(default_factory=Batching)

    @classmethod
    def from_parameters(cls, job_name: str, variables: Mapping[str, Any]) -> Self:
        """Validate the parameters among a notebook's variables."""
        job = job_class(job_name)
        of_job = [*job.model_fields, *(f"{name}_options" for name in job.component_fields())]
        known = ["source", "output_dir", *of_job, *Batching.model_fields]
        reject_misspelt(variables, known)
        given = {name: variables[name] for name in known if name in variables}
        given |= {name: as_typed(name, given.get(name)) for name in ("source", "output_dir")}
        for name, declared in (job.model_fields | Batching.model_fields).items():
            if name in given and declared.annotation == Path | None:
                given[name] = as_typed(name, given[name]) or None
            elif isinstance(given.get(name), str) and name not in job.component_fields():
                given[name] = parse_typed(given[name], declared)
        return cls(
            job.from_parameters({name: given[name] for name in of_job if name in given}),
            given["source"],
            output_folder(job_name, given["output_dir"]),
            Batching(**{name: given[name] for name in Batching.model_fields if name in given}),
        )

    def sources(self) -> list[Path]:
        """The absolute paths and globs that `source` names. This writes the demo if need be."""
        if not self.source:
            return [demo_source(self.job.name, self.output_dir)]
        given = self.source if isinstance(self.source, list | tuple) else [self.source]
        return [Path(str(each)).expanduser().absolute() for each in given]

    def entries(self) -> list[Entry]:
        """Each source that the job will read."""
        sources, many = self.sources(), self.batching
        if "://" in str(self.source):
            existing_path(str(self.source))
        if self._is_single():
            existing_path(sources[0])
        return find_sources(sources, root=many.root, layout=many.layout, kind=source_kind(self.job))

    def run(self) -> Shown:
        """The job's result for one source; for many, a batch's summary, with its files written.

        An audit gives its report either way.
        """
        entries, many = self.entries(), self.batching
        if self.source and not self._is_single():
            summary = run_batch(
                self.job, entries, self.output_dir, workers=many.workers, overwrite=many.overwrite
            )
            return summary if summary.report is None else summary.report
        with progress_or_bar(None, self.job.name, unit="it", delay=1) as progress:
            if isinstance(self.job, AuditJob):
                return self.job.run_many(entries, progress=progress)
            return self.job.run(entries[0].path, key=entries[0].key, progress=progress)

    def save(self, result: Shown) -> list[Path]:
        """Save one source's result under the name that the command would give it.

        A batch has saved its own; this then raises if any of its sources failed.
        """
        if isinstance(result, BatchSummary):
            result.raise_if_failed()
            return [self.output_dir]
        check_settings(self.output_dir, self.job)
        if isinstance(result, AuditReport):
            return [result.save(self.output_dir / f"audit.{kind}") for kind in ("csv", "json")]
        path = self.output_dir / f"{self.entries()[0].key}{self.job.output_suffix}"
        return [cast(Result, result).save(path)]

    def parameters(self) -> dict[str, Any]:
        """The notebook parameters that give this result from any working folder."""
        sources = [str(each) for each in self.sources()]
        return {
            "source": sources[0] if len(sources) == 1 else sources,
            "output_dir": str(self.output_dir),
            **_anchored(self.job).parameters(),
            **_anchored(self.batching).model_dump(mode="json", exclude_defaults=True),
        }

    def export(self, path: Source | None = None) -> Path:
        """Write a file for papermill's or `vidkit run`'s `-f`, by default in `output_dir`."""
        path = Path(path or self.output_dir / f"{self.job.name}-parameters.yaml")
        with whole(path) as scratch:
            scratch.write_text(_as_yaml(self.parameters()), encoding="utf-8")
        return path

    def command(self) -> str:
        """The command line that gives this result."""
        words = [command_line(_anchored(self.job), self.sources(), self.output_dir)]
        for name, value in _anchored(self.batching).model_dump(exclude_defaults=True).items():
            words += [f"--{name}"] if value is True else [f"--{name}", shlex.quote(str(value))]
        return " ".join(words)

    def local_components(self) -> list[str]:
        """The chosen components that no installed plugin provides, so no other process has."""
        packaged = {each.component for each in installed().registrations if each.package != BY_HAND}
        chosen = filter(None, (getattr(self.job, name) for name in self.job.component_fields()))
        return [each.name for each in chosen if type(each) not in packaged]

    def record(self) -> str:
        """The settings, the source and the package versions, as YAML to keep with a result."""
        wanted = {*_LIBRARIES, *(each.package for each in installed().registrations)}
        versions = {
            package.name: package.version
            for package in distributions()
            if package.name in wanted or (package.name or "").startswith(_LIBRARY_FAMILIES)
        }
        versions = {"python": platform.python_version(), **dict(sorted(versions.items()))}
        return _as_yaml(self.parameters() | {"versions": versions})

    def _is_single(self) -> bool:
        sources = self.sources()
        return len(sources) == 1 and is_single(sources[0], kind=source_kind(self.job))


def output_folder(job_name: str, given: Source | None) -> Path:
    folder = Path(str(given or f"out/{job_name}")).expanduser().absolute()
    if folder.is_file():
        raise OptionError(f"output_dir={given} is a file. Name a folder.", option="output_dir")
    return folder


def _anchored(options: Any) -> Any:
    paths = {name: value for name, value in options if isinstance(value, Path)}
    return options.model_copy(update={n: p.expanduser().absolute() for n, p in paths.items()})


def _as_yaml(data: Mapping[str, Any]) -> str:
    return yaml.safe_dump(data, sort_keys=False, allow_unicode=True, default_flow_style=None)
