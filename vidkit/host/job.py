"""What a job declares, so that commands, the runner and panels can serve any of them."""

import hashlib
import os
import warnings
from abc import abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, Self, get_args

import yaml
from pydantic import field_serializer, field_validator, model_validator

from vidkit.errors import OptionError, PluginError, VidkitWarning
from vidkit.files import exists, whole, whole_table
from vidkit.host.components import Component, Progress
from vidkit.host.outcomes import Records
from vidkit.host.registry import describe, resolve
from vidkit.host.results import Shown
from vidkit.host.typed_yaml import load_yaml
from vidkit.sources.entry import Entry

#: What a job looks for in a folder.
Reads = Literal["video", "features"]
#: In a setting's annotation: only the report depends on it, so changing it redoes no source.
REPORT_ONLY = "report only"

_ROUNDING_SLACK = 1e-6


@dataclass(frozen=True, eq=False)
class Preset:
    """In a setting's annotation: a component's `name`, and options that hold when it is chosen."""

    choice: Mapping[str, Any]


def stage(progress: Progress | None, start: float, stop: float) -> Progress:
    """For one stage of longer work: its progress runs from `start` to `stop` of the way."""

    def report(done: int, total: int) -> None:
        if progress:
            progress(int(start * (total - done) + stop * done + _ROUNDING_SLACK), total)

    return report


class Result(Shown):
    """What a job makes of one source, or its report on many. Only `save` is required."""

    @abstractmethod
    def save(self, path: Path, *, progress: Progress | None = None) -> object:
        """Write one file or one folder.

        Args:
            path: Where to write. Nothing is there yet.
            progress: Call it as `progress(done, total)` if saving can take minutes.
        """

    def facts(self) -> dict[str, Any]:
        """A few JSON values for a manifest: counts, damage, and what was chosen automatically."""
        return {}

    def errors(self) -> list[str]:
        """What went wrong without stopping the work. Any in a report makes the run fail."""
        return []

    def summary(self) -> str:
        """A few lines of plain text. By default, the class's name and the `facts`."""
        facts = (f"{name}: {value}" for name, value in self.facts().items())
        return "\n".join([type(self).__name__, *facts])


class Job(Component):
    """Takes one source to one result. Its fields are its settings.

    A job needs a `name`, an `output_suffix` and `run`. The rest is optional. A field whose type is
    a kind of component takes one, its name, or a mapping of `name` and options. Options in such a
    default hold whenever that component is chosen by name.

    Example:
        >>> class Text(vidkit.Result):
        ...     def __init__(self, text):
        ...         self.text = text
        ...     def save(self, path, *, progress=None):
        ...         path.write_text(self.text)
        >>> class Count(vidkit.Job):
        ...     name = "count"
        ...     output_suffix = ".txt"
        ...     def run(self, source, *, progress=None):
        ...         with vidkit.open(source) as video:
        ...             return Text(str(len(video.stretch)))
        >>> Count().run(vidkit.Entry("video.mp4")).text
        '300'
    """

    kind = "job"

    #: Added to a source's whole name to name its output, so `a.mp4` and `a.avi` never collide.
    output_suffix: ClassVar[str]
    #: What to look for in a folder: `"video"` or `"features"`.
    reads: ClassVar[Reads] = "video"
    #: The names under which the result of `combine` is saved in the output folder.
    report_files: ClassVar[tuple[str, ...]] = ()
    #: Whether the manifest also keeps each source's key, columns and pack, to rebuild its entry.
    records_rows: ClassVar[bool] = False

    @abstractmethod
    def run(self, source: Entry, *, progress: Progress | None = None) -> Result:
        """Do the job on one source.

        Args:
            source: What to read. Only its stretch counts.
            progress: Call it as `progress(done, total)`, in frames or any other unit. A batch
                takes work that is silent for two minutes to have hung.
        """

    def combine(self, folder: Path, records: Records) -> Result | None:
        """Make one report on a run, to be saved under each of `report_files`.

        Args:
            folder: The output folder.
            records: Each source's line in the manifest, in order of name. `records.rows` has the
                `(entry, record)` pairs as they were given, with repeats. `records.saved` has those
                of earlier runs too, by name.
        """
        return None

    @classmethod
    def load(cls, path: Path) -> Result | None:
        """The result that was saved at `path`, for `load_result`; `None` if it is another job's."""
        return None

    @classmethod
    def owns(cls, folder: Path, name: str) -> bool:
        """Whether this job wrote a file that no manifest lists, so that a run may replace it.

        Args:
            folder: The output folder.
            name: The file's path from there, such as one of `report_files`.
        """
        return name in cls.report_files

    @classmethod
    def apply_decisions(cls, folder: Path) -> bool:
        """Bring an output folder's reports in line with its `decisions.csv`, which has changed.

        Returns:
            Whether that is done. It is not while a run holds the folder.
        """
        return True

    def save_report(self, report: Result, folder: Path) -> None:
        """Save what `combine` made as each of `report_files`, but over no file of the user's."""
        for name in self.report_files:
            if exists(path := folder / name) and not self.owns(folder, name):
                told = f"{path} is not as vidkit wrote it, so it is kept. Move it to get a new one."
                warnings.warn(told, VidkitWarning, stacklevel=2)
                continue
            with whole_table(path) if path.suffix == ".csv" else whole(path) as scratch:
                report.save(scratch)

    def ending(self) -> str:
        """The `output_suffix` with these settings, where one of them chooses the format."""
        return self.output_suffix

    def burst_gap(self) -> float | None:
        """To take a camera's photos as sources: the longest pause within a burst, in seconds."""
        return None

    def trials(self) -> dict[str, Callable[[], object]]:
        """By setting, a call that raises if it suits no source, as when its file does not load."""
        return {}

    def forecast(self, sources: Sequence[Entry], *, progress: Progress) -> str | None:
        """A sentence to show before a batch starts on `sources`, such as the space needed."""
        return None

    def is_current(self, facts: Mapping[str, Any]) -> bool:
        """Whether a saved result with those `facts` will do, or its source must be done again."""
        return True

    @classmethod
    def _check_class(cls) -> None:
        if not getattr(cls, "output_suffix", ""):
            raise PluginError(f'{cls.__name__} needs output_suffix = "...", such as ".json".')
        if hasattr(cls, "combine_rows"):
            raise PluginError(f"{cls.__name__}.combine_rows is never called. Define combine.")
        if hasattr(cls, "listed_in") and not issubclass(cls, ListJob):
            raise PluginError(f"{cls.__name__} defines listed_in. Derive it from vidkit.ListJob.")

    @classmethod
    def component_fields(cls) -> dict[str, type[Component]]:
        """The settings that hold a component, with its base class."""
        found = {}
        for name, field in cls.model_fields.items():
            if base := _component_in(field.annotation):
                found[name] = base
        return found

    @classmethod
    def tuned_options(cls, setting: str, component: object) -> Mapping[str, Any]:
        """The options that hold when a setting names that component."""
        field = cls.model_fields[setting]
        presets = (each.choice for each in field.metadata if isinstance(each, Preset))
        for choice in (field.default, *presets):
            if isinstance(choice, Mapping) and choice["name"] == component:
                return choice
        return {}

    @model_validator(mode="before")
    @classmethod
    def _apply_component_defaults(cls, settings: dict[str, Any]) -> dict[str, Any]:
        settings = dict(settings)
        for name in cls.component_fields():
            if cls.model_fields[name].is_required():
                continue
            choice = _as_mapping(settings.get(name))
            if choice is None:
                choice = _as_mapping(cls.model_fields[name].default)
            elif isinstance(choice, Mapping):
                choice = {**cls.tuned_options(name, choice.get("name")), **choice}
            settings[name] = choice
        return settings

    @field_validator("*", mode="before")
    @classmethod
    def _resolve_component(cls, value: Any, field: Any) -> Any:
        base = _component_in(cls.model_fields[field.field_name].annotation)
        return resolve(base, value) if base and value is not None else value

    @field_serializer("*", mode="wrap")
    def _describe_component(self, value: Any, usual: Any) -> Any:
        return describe(value) if isinstance(value, Component) else usual(value)

    def parameters(self) -> dict[str, Any]:
        """The settings as notebook parameters: a component is `x` (its name) and `x_options`."""
        parameters = {}
        components = self.component_fields()
        for name, value in self.model_dump(mode="json").items():
            if name in components:
                options = dict(value or {})
                parameters[name] = options.pop("name", None)
                parameters[f"{name}_options"] = options
            else:
                parameters[name] = value
        return parameters

    @classmethod
    def from_parameters(cls, parameters: Mapping[str, Any]) -> Self:
        """The inverse of `parameters`. Missing ones take their defaults."""
        settings = dict(parameters)
        for name in cls.component_fields():
            options = options_mapping(f"{name}_options", settings.pop(f"{name}_options", None))
            choice = settings.get(name) or cls.model_fields[name].default
            if options and isinstance(choice, Component):
                choice = describe(choice)
            if options and not choice:
                raise OptionError(f"{name}_options needs a {name}. Name one.", option=name)
            settings[name] = {**_as_mapping(choice), **options} if options else choice
        return cls(**settings)


class ListJob(Job):
    """A job whose output folder is itself a list of sources, as a pack is.

    Its `combine` writes the list. A run is refused if the folder has outputs that it does not name,
    unless `append` is set. A source keeps its output's name from run to run.
    """

    append: Annotated[bool, REPORT_ONLY] = False
    """Keep the rows that the output folder already has, and add these."""

    @classmethod
    def listed_in(cls, location: str) -> "Listing | None":
        """The rows of the folder or URL `location`, for other jobs; `None` if it is not one's."""
        return None


class Listing(Sequence[Entry]):
    """The rows that an output folder holds. Each may be read only when it is asked for."""

    def label_examples(self) -> Sequence[Entry]:
        """Some rows that between them have every label, and every number of labels."""
        return self

    def source_names(self) -> Iterable[tuple[str, str, str | None]]:
        """For each row, its source's path in the folder, key and `origin`. Paths cannot clash."""
        return ((each.key, each.key, None) for each in self)

    @staticmethod
    def origin(address: str) -> str:
        """Recognises where a source was read from, without telling."""
        return hashlib.sha256(os.fsencode(address)).hexdigest()[:16]


def _component_in(annotation: Any) -> type[Component] | None:
    if isinstance(annotation, type) and issubclass(annotation, Component):
        return annotation
    return next(filter(None, map(_component_in, get_args(annotation))), None)


def _as_mapping(choice: Any) -> Any:
    return {"name": choice} if isinstance(choice, str) else choice


def options_mapping(name: str, options: object) -> Mapping[str, Any]:
    # `papermill -p` passes a mapping as text.
    try:
        parsed = load_yaml(options) if isinstance(options, str) else options
    except yaml.YAMLError:
        parsed = options
    if parsed is not None and not isinstance(parsed, Mapping):
        raise OptionError(
            f"{name}={options!r} must map options to values, like {{clips: 4}}.", option=name
        )
    return parsed or {}
