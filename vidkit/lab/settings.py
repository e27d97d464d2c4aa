"""Everything that decides a notebook's result: to run, to save, to record and to export."""

import platform
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from importlib.metadata import distributions
from pathlib import Path
from typing import Any, Literal, NamedTuple, Self

import yaml
from pydantic import Field, field_validator

from vidkit.demo.material import DEMO_RESULTS, Material, demo_source
from vidkit.errors import OptionError, OverwriteError
from vidkit.files import Source, output_path, whole
from vidkit.host.components import Progress
from vidkit.host.flags import command_line, parse_typed
from vidkit.host.job import Job, ListJob, Result
from vidkit.host.options import Options
from vidkit.host.progress import progress_or_bar
from vidkit.host.registry import installed
from vidkit.host.results import Shown
from vidkit.lab.parameters import as_typed, reject_misspelt
from vidkit.lab.unattended import LEFT_OUT
from vidkit.lists.find import is_single
from vidkit.lists.read import LAYOUTS
from vidkit.lists.tables import as_text, checked_columns
from vidkit.runner.run import RunOptions, plan_run, run_job
from vidkit.runner.summary import BatchSummary
from vidkit.runner.tasks import Task, plan
from vidkit.runner.work import Made, components_of, make
from vidkit.sources.entry import Entry, as_entry
from vidkit.sources.places.urls import path_or_url, secrets_in, without_secrets

Sources = Source | Entry | Sequence[Source] | None

_LIBRARIES = ("av", "decord", "nibabel", "numba", "numpy", "timm", "torch", "transformers")
_LIBRARY_FAMILIES = ("cupy", "onnxruntime", "opencv", "vidkit-lab")
_PRESS_SAVE = "What was saved stays. To replace it, press Save in the panel."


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
    """Delete the outputs of earlier runs first. For one source, only those that are in its way."""

    @field_validator("root")
    @classmethod
    def _path_unless_url(cls, root: Path | str | None) -> Path | str | None:
        return path_or_url(root) if root else None

    @field_validator("columns", mode="before")
    @classmethod
    def _read_columns(cls, columns: object) -> dict[str, str] | None:
        return checked_columns(columns) or None


class Origin(NamedTuple):
    """What one source's result was made from, whatever the panel shows by the time it is saved."""

    job: Job
    task: Task
    warnings: Iterable[str]
    is_demo: bool


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class NotRun(BatchSummary):
    """In place of a run that would have deleted what a person saved."""

    cause: str

    def summary(self) -> str:
        return f"Not run: {self.cause}. {_PRESS_SAVE}"

    def picture(self) -> None:
        return None


@dataclass(frozen=True)
class Settings:
    """A job, where it reads and where it writes. No `source` means generated demo material."""

    job: Job
    source: Sources
    output_dir: Path
    batching: Batching = field(default_factory=Batching)
    #: What stands in for a missing `source`. By default it suits what the job reads.
    demo: Material | None = None
    #: Whether `run` gives the job's report, even for one source, as an audit's does.
    gives_report: bool = False
    #: Whether a person has run the cells again and edited nothing since, so nothing is replaced.
    is_rerun: bool = field(default=False, compare=False)
    #: The outputs that a person has agreed to lose.
    agreed: frozenset[Path] = field(default=frozenset(), compare=False)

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
            usual: Material = "features" if self.job.reads == "features" else "scene"
            return [demo_source(self.demo or usual, self.output_dir)]
        return list(self.source) if isinstance(self.source, list | tuple) else [self.source]

    def sources(self) -> list[Path | str]:
        """The absolute paths, globs and URLs that `source` names, without their secrets."""
        entries = map(as_entry, self._given())
        return [each.path if each.is_local else without_secrets(each.address) for each in entries]

    @property
    def out(self) -> Path:
        """Where results go. The demo has a folder of its own."""
        return self.output_dir if self.source else self.output_dir / DEMO_RESULTS

    def entries(self) -> list[Entry]:
        """Each source that the job will read."""
        return self._options().entries(self.job, self._existing(), self.out)

    def run(self, progress: Progress | None = None, *, to_save: bool = False) -> Shown:
        """One source's result, which is not saved yet; for many, a batch's summary.

        With `to_save`, a result that the output folder would refuse is not made first.
        """
        try:
            if not self._gives_one_result():
                return self._run_batch(progress)
            if to_save:  # A rerun still shows what Save would put in place of the saved result.
                may_delete = replace(self, is_rerun=False)._may_delete
                plan_run(self.job, self._existing(), self.out, self._options(), may_delete)
        except OverwriteError as error:
            if not self.is_rerun:
                raise
            return NotRun(job_name=self.job.name, folder=self.out, cause=error.cause)
        [task] = plan(self.entries(), self.job)
        with progress_or_bar(progress, self.job.name) as told:
            made = make(self.job, task, told)
        # Results may be frozen.
        vars(made.result)["_origin"] = Origin(self.job, task, made.warnings, not self.source)
        return made.result

    def save(self, result: Shown, progress: Progress | None = None) -> list[Path]:
        """Save a result as the source and settings that made it, as the command would.

        Args:
            result: What `panel.run()` gave. A batch has already saved its own.
            progress: A function that is told `(done, total)`.

        Returns:
            What was written.

        Raises:
            VidkitError: The command would have failed too.
        """
        if isinstance(result, NotRun):
            return []
        if isinstance(result, BatchSummary):
            result.raise_if_failed()
            return [result.folder]
        if report_of := batch_of(result):
            if isinstance(self.job, ListJob):  # In an audit, a bad file is a row.
                report_of.raise_if_failed()
            return [report_of.folder / name for name in self.job.report_files]
        try:
            batch = self.save_one(result, progress)
        except OverwriteError as error:
            if not self.is_rerun:
                raise
            print(f"Not saved: {error.cause}. {_PRESS_SAVE}")
            return []
        batch.raise_if_failed()
        return batch.outputs

    def save_one(self, result: Shown, progress: Progress | None) -> BatchSummary:
        if self.gives_report or not isinstance(result, Result):
            raise OptionError(f"{result!r:.200} is not a job's result. Give that of panel.run().")
        # A result that was made or cut by hand gets no stamp, so no batch takes it for its own.
        origin = origin_of(result) or Origin(
            self.job, replace(plan(self.entries(), self.job)[0], stamp=""), (), not self.source
        )
        job, task, its = origin.job, origin.task, self._as_for(origin)
        # Given as a source, an output that is up to date is left alone.
        is_kept = self.is_rerun and (its.out / f"{task.name}{job.ending()}").exists()
        given = [task.entry] if is_kept else Made(job, task, result, origin.warnings)
        return run_job(job, given, its.out, its._options(progress), its._may_delete)

    def would_give(self, result: Shown) -> bool:
        """Whether `result` is that of this job on this one source, as the source is now."""
        origin = origin_of(result)
        if not origin or origin.job != self.job or not self._gives_one_result():
            return False
        now = [(each.entry, each.stamp) for each in plan(self.entries(), self.job)]
        return now == [(origin.task.entry, origin.task.stamp)]

    def _run_batch(self, progress: Progress | None) -> Shown:
        options = self._options(progress)
        batch = run_job(self.job, self._existing(), self.out, options, self._may_delete)
        if not self.gives_report or batch.report is None:
            return batch
        vars(batch.report)["_batch"] = batch
        return batch.report

    def _may_delete(self, error: OverwriteError) -> bool:
        """Unasked, only the demo's results and a single source's own result are replaced."""
        if self.batching.overwrite or self.agreed.issuperset(error.outputs):
            return True
        return not self.is_rerun and (not self.source or (error.are_redone and self.is_single()))

    def _as_for(self, origin: Origin) -> "Settings":
        return replace(self, job=origin.job, source=None if origin.is_demo else origin.task.entry)

    def _gives_one_result(self) -> bool:
        return self.is_single() and not self.gives_report

    def _existing(self) -> list[Any]:
        given = self._given()
        if self.is_single():
            as_entry(given[0]).check()
        return given

    def _options(self, progress: Progress | None = None) -> RunOptions:
        overwrite = self.batching.overwrite and not self.is_single()
        return RunOptions(
            **dict(self.batching) | {"overwrite": overwrite}, progress=progress or True
        )

    def parameters(self) -> dict[str, Any]:
        """The notebook parameters that give this result from any working folder."""
        sources = [str(each) for each in self.sources()]
        return {
            "source": sources[0] if len(sources) == 1 else sources,
            "output_dir": str(self.out),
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
        """The command line that gives this result, with `program` as its first word."""
        more = []
        for name, value in self._shown_batching().items():
            if name == "overwrite" and not self._options().overwrite:
                continue  # The flag would delete more than the notebook does.
            value = as_text(value) if isinstance(value, dict) else value
            more += [f"--{name}"] if value is True else [f"--{name}", str(value)]
        line = command_line(_anchored(self.job), self.sources(), self.out, more, program)
        return f"{line} {self._remark()}".strip()

    def listing(self) -> tuple[object, ...]:
        """All that decides `entries`."""
        many, source = self.batching, self.source or self.output_dir
        return source, many.root, many.layout, many.columns, self.job.burst_gap()

    def local_components(self) -> list[str]:
        """The chosen components that no installed plugin provides, so no other process has."""
        return [each.name for each in components_of(self.job) if not installed().is_packaged(each)]

    def record(self, result: Shown | None = None) -> str:
        """The settings (or those that made `result`), the source and the versions, as YAML."""
        if origin := origin_of(result):
            return self._as_for(origin).record()
        return self._remark() + _as_yaml(self.parameters() | {"versions": _versions()})

    def is_single(self) -> bool:
        """Whether `source` is one source, which is not run as a batch."""
        given, takes_photos = self._given(), self.job.burst_gap() is not None
        return len(given) == 1 and is_single(given[0], self.job.reads, takes_photos=takes_photos)

    def _remark(self) -> str:
        """A comment for YAML and the shell, if what is shown lacks something."""
        hidden = (as_entry(each).place.has_secrets for each in self._given())
        return f"# {LEFT_OUT}\n" if secrets_in(self.batching.root) or any(hidden) else ""

    def _shown_batching(self) -> dict[str, Any]:
        given = _anchored(self.batching).model_dump(mode="json", exclude_defaults=True)
        return dict(without_secrets(given))


def origin_of(result: Shown | None) -> Origin | None:
    return getattr(result, "_origin", None)


def batch_of(result: Shown) -> BatchSummary | None:
    """The batch that a result of `Settings.run` is, or is the report of."""
    return result if isinstance(result, BatchSummary) else getattr(result, "_batch", None)


def output_folder(job_name: str, given: Source | None) -> Path:
    folder = output_path(str(given or f"out/{job_name}")).absolute()
    if folder.is_file():
        raise OptionError(f"output_dir={given} is a file. Name a folder.", option="output_dir")
    return folder


@cache
def _versions() -> dict[str, str]:
    wanted = {*_LIBRARIES, *(each.package for each in installed().registrations)}
    named = ((package.name or "", package) for package in distributions())
    versions = {
        name: package.version
        for name, package in named
        if name in wanted or name.startswith(_LIBRARY_FAMILIES)
    }
    return {"python": platform.python_version(), **dict(sorted(versions.items()))}


def _anchored(options: Any) -> Any:
    paths = {name: value for name, value in options if isinstance(value, Path)}
    return options.model_copy(update={n: p.expanduser().absolute() for n, p in paths.items()})


def _as_yaml(data: Mapping[str, Any]) -> str:
    return yaml.safe_dump(data, sort_keys=False, allow_unicode=True, default_flow_style=None)
