"""Everything that decides a notebook's result: to run, to save, to record and to export."""

import platform
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from importlib.metadata import distributions
from pathlib import Path
from typing import Any, Literal, Self

import yaml
from pydantic import Field, field_validator

from vidkit.demo import material
from vidkit.errors import OptionError
from vidkit.files import Source, output_path, whole
from vidkit.host.components import Progress
from vidkit.host.flags import command_line, parse_typed
from vidkit.host.job import Job, Result
from vidkit.host.options import Options
from vidkit.host.registry import installed
from vidkit.host.results import Shown
from vidkit.lab.demo import demo_results_folder
from vidkit.lab.parameters import as_typed, reject_misspelt
from vidkit.lab.unattended import LEFT_OUT
from vidkit.lists.find import find_sources, is_single
from vidkit.lists.read import LAYOUTS
from vidkit.lists.tables import as_text, checked_columns
from vidkit.runner.run import Origin, Runner, origin_of, save_report
from vidkit.runner.summary import BatchSummary
from vidkit.runner.tasks import plan
from vidkit.runner.work import components_of
from vidkit.sources.entry import Entry, as_entry
from vidkit.sources.places.urls import path_or_url, secrets_in, without_secrets

Sources = Source | Sequence[Source] | None

_LIBRARIES = ("av", "decord", "nibabel", "numba", "numpy", "timm", "torch", "transformers")
_LIBRARY_FAMILIES = ("cupy", "onnxruntime", "opencv", "vidkit-lab")


class Batching(Options):
    """What matters only when `source` names many files."""

    name = "notebook"

    root: Path | str | None = None
    """The folder, URL or archive that a list's paths start from. Not set: the list's own folder."""
    layout: Literal[LAYOUTS] | None = None  # type: ignore[valid-type]
    """The layout of a list's rows, where they are ambiguous."""
    columns: dict[str, str] | None = None
    """A table's columns by role, such as path=video_id,start_seconds=start,end_seconds=end."""
    workers: int | None = Field(None, ge=1)
    """Processes that work at once. Not set: one for each core."""
    overwrite: bool = False
    """Replace what other settings, or another source of the same name, left in the folder."""

    @field_validator("root")
    @classmethod
    def _path_unless_url(cls, root: Path | str | None) -> Path | str | None:
        return path_or_url(root) if root else None

    @field_validator("columns", mode="before")
    @classmethod
    def _read_columns(cls, columns: object) -> dict[str, str] | None:
        return checked_columns(columns) or None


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
        job = installed().find(Job, job_name)
        of_job = [*job.model_fields, *(f"{name}_options" for name in job.component_fields())]
        known = ["source", "output_dir", *of_job, *Batching.model_fields]
        reject_misspelt(variables, known)
        given = {name: variables[name] for name in known if name in variables}
        given |= {name: as_typed(name, given.get(name)) for name in ("source", "output_dir")}
        for name, declared in (job.model_fields | Batching.model_fields).items():
            if name in given and (declared.annotation == Path | None or name == "root"):
                given[name] = as_typed(name, given[name]) or None
            elif isinstance(given.get(name), str) and name not in job.component_fields():
                given[name] = parse_typed(given[name], declared)
        return cls(
            job.from_parameters({name: given[name] for name in of_job if name in given}),
            given["source"],
            output_folder(job_name, given["output_dir"]),
            Batching(**{name: given[name] for name in Batching.model_fields if name in given}),
        )

    def _given(self) -> list[Any]:
        """This writes the demo if need be."""
        if not self.source:
            return [material.demo_source(self.job.demo_material, self.output_dir)]
        return list(self.source) if isinstance(self.source, list | tuple) else [self.source]

    def sources(self) -> list[Path | str]:
        """The absolute paths, globs and URLs that `source` names, without their secrets."""
        entries = map(as_entry, self._given())
        return [each.path if each.is_local else without_secrets(each.address) for each in entries]

    def entries(self) -> list[Entry]:
        """Each source that the job will read."""
        given, many = self._given(), self.batching
        if self.is_single():
            as_entry(given[0]).check()
        return find_sources(
            given, root=many.root, layout=many.layout, columns=many.columns, kind=self.job.reads
        )

    def run(self, progress: Progress | None = None) -> Shown:
        """The job's result for one source; for many, a batch's summary, with its files written.

        A job whose result is its report, such as the audit, gives and saves that either way.
        """
        entries, job, single = self.entries(), self.job, self.is_single()
        if single and not job.report_is_result:
            return self._runner(progress).result(job, entries[0])
        out = self._folder_for(entries[0])
        summary = self._runner(progress).batch(job, entries, out, drafts=single or not self.source)
        return summary.report if job.report_is_result and summary.report is not None else summary

    def save(self, result: Shown, progress: Progress | None = None) -> list[Path]:
        """Save a result as the source and settings that made it, as the command would.

        A batch has saved its own; this then raises if any of its sources failed.
        """
        if isinstance(result, BatchSummary):
            result.raise_if_failed()
            return [result.folder]
        if not isinstance(result, Result):
            raise OptionError(f"{result!r:.200} is not a job's result. Give that of panel.run().")
        # A result that was made or cut by hand gets no stamp, so no batch takes it for its own.
        origin = origin_of(result) or Origin(self.job, replace(plan(self.entries())[0], stamp=""))
        out = self._folder_for(origin.task.entry)
        if origin.job.report_is_result:
            return save_report(origin.job, result, out)
        return [self._runner(progress).save(result, origin, out)]

    def would_give(self, result: Shown) -> bool:
        """Whether `result` is that of this job on this one source, as the source is now."""
        origin = origin_of(result)
        if not origin or origin.job != self.job or self.job.report_is_result:
            return False
        if not self.is_single() or self.entries() != [origin.task.entry]:
            return False
        return plan([origin.task.entry])[0].stamp == origin.task.stamp

    def _runner(self, progress: Progress | None) -> Runner:
        many = self.batching
        return Runner(workers=many.workers, overwrite=many.overwrite, progress=progress or True)

    def _folder_for(self, entry: Entry) -> Path:
        is_demo = Path(entry.address).is_relative_to(self.output_dir / material.FOLDER)
        return demo_results_folder(self.output_dir) if is_demo else self.output_dir

    def parameters(self) -> dict[str, Any]:
        """The notebook parameters that give this result from any working folder."""
        sources = [str(each) for each in self.sources()]
        return {
            "source": sources[0] if len(sources) == 1 else sources,
            "output_dir": str(self.output_dir),
            **_anchored(self.job).parameters(),
            **self._shown_batching(),
        }

    def export(self, path: Source | None = None) -> Path:
        """Write a file for papermill's or `vidkit run`'s `-f`, by default in `output_dir`."""
        path = output_path(path or self.output_dir / f"{self.job.name}-parameters.yaml")
        with whole(path) as scratch:
            scratch.write_text(self._remark() + _as_yaml(self.parameters()), encoding="utf-8")
        return path

    def command(self, program: str = "vidkit") -> str:
        """The command line that gives this result."""
        out = self.output_dir if self.source else demo_results_folder(self.output_dir)
        more = []
        for name, value in self._shown_batching().items():
            value = as_text(value) if isinstance(value, dict) else value
            more += [f"--{name}"] if value is True else [f"--{name}", str(value)]
        line = command_line(_anchored(self.job), self.sources(), out, more, program)
        return f"{line} {self._remark()}".strip()

    def listing(self) -> tuple[object, ...]:
        """All that decides `entries`."""
        many = self.batching
        return self.source or self.output_dir, many.root, many.layout, many.columns

    def local_components(self) -> list[str]:
        """The chosen components that no installed plugin provides, so no other process has."""
        return [each.name for each in components_of(self.job) if not installed().is_packaged(each)]

    def record(self, result: Shown | None = None) -> str:
        """The settings (or those that made `result`), the source and the versions, as YAML."""
        origin = origin_of(result)
        if origin and not origin.job.report_is_result:
            return replace(self, job=origin.job, source=origin.task.entry).record()
        wanted = {*_LIBRARIES, *(each.package for each in installed().registrations)}
        versions = {
            package.name: package.version
            for package in distributions()
            if package.name in wanted or (package.name or "").startswith(_LIBRARY_FAMILIES)
        }
        versions = {"python": platform.python_version(), **dict(sorted(versions.items()))}
        return self._remark() + _as_yaml(self.parameters() | {"versions": versions})

    def is_single(self) -> bool:
        """Whether `source` is one source, which is not run as a batch."""
        given = self._given()
        return len(given) == 1 and is_single(given[0], self.job.reads)

    def _remark(self) -> str:
        """A comment for YAML and the shell, if what is shown lacks something."""
        hidden = (as_entry(each).place.has_secrets for each in self._given())
        return f"# {LEFT_OUT}\n" if secrets_in(self.batching.root) or any(hidden) else ""

    def _shown_batching(self) -> dict[str, Any]:
        given = _anchored(self.batching).model_dump(mode="json", exclude_defaults=True)
        return dict(without_secrets(given))


def output_folder(job_name: str, given: Source | None) -> Path:
    folder = output_path(str(given or f"out/{job_name}")).absolute()
    if folder.is_file():
        raise OptionError(f"output_dir={given} is a file. Name a folder.", option="output_dir")
    return folder


def _anchored(options: Any) -> Any:
    paths = {name: value for name, value in options if isinstance(value, Path)}
    return options.model_copy(update={n: p.expanduser().absolute() for n, p in paths.items()})


def _as_yaml(data: Mapping[str, Any]) -> str:
    return yaml.safe_dump(data, sort_keys=False, allow_unicode=True, default_flow_style=None)
