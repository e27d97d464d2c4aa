"""What a job declares, so that commands, the runner and panels can serve any of them."""

import inspect
from abc import abstractmethod
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Self, TypeVar, get_args

import yaml
from pydantic import field_serializer, field_validator, model_validator

from vidkit.errors import OptionError
from vidkit.host import components
from vidkit.host.components import Component, Progress
from vidkit.host.registry import describe, installed, resolve
from vidkit.host.relay import Relay
from vidkit.host.results import Shown
from vidkit.host.typed_yaml import load_yaml

if TYPE_CHECKING:
    from vidkit.sources.entry import Entry

F = TypeVar("F", bound=Callable[..., Any])

_ROUNDING_SLACK = 1e-6


def stage(progress: Progress | None, start: float, stop: float) -> Progress:
    """For one stage of longer work: its progress runs from `start` to `stop` of the way."""

    def report(done: int, total: int) -> None:
        if progress:
            progress(int(start * (total - done) + stop * done + _ROUNDING_SLACK), total)

    return report


class Result(Shown):
    """What a job makes of one source. Only `save` is required."""

    @abstractmethod
    def save(self, path: Path, *, progress: Progress | None = None) -> object:
        """Write one file or one folder at `path`. Report to `progress` if that can take long."""

    def facts(self) -> dict[str, Any]:
        """A few JSON values for a manifest: counts, damage, and what was chosen automatically."""
        return {}

    def summary(self) -> str:
        facts = (f"{name}: {value}" for name, value in self.facts().items())
        return "\n".join([type(self).__name__, *facts])


class Listing(Sequence["Entry"]):
    """The rows that an output folder holds. Each may be read only when it is asked for."""

    def label_examples(self) -> Sequence["Entry"]:
        """Some rows that between them have every label, and every number of labels."""
        return self


class Job(components.Job):
    """Takes one source to one result. Its fields are its settings.

    A field whose type is a kind of component takes one, its name, or a mapping of `name` and
    options. Options in such a default hold whenever that component is chosen by name.
    """

    #: Added to a source's whole name to name its output, so `a.mp4` and `a.avi` never collide.
    output_suffix: ClassVar[str]
    #: What to look for in a folder.
    reads: ClassVar[Literal["video", "features"]] = "video"
    #: What a notebook without a source works on.
    demo_material: ClassVar[Literal["scene", "faulty_videos", "features"]] = "scene"
    #: The names under which the result of `combine` is saved in the output folder.
    report_files: ClassVar[tuple[str, ...]] = ()
    #: Other files and folders that `combine` may make there. They are never taken for sources.
    report_extras: ClassVar[tuple[str, ...]] = ()
    #: The settings that only the report depends on. Changing them does no source again.
    report_settings: ClassVar[tuple[str, ...]] = ()
    #: Whether a notebook gives that report even for one source, with failed sources in it.
    report_is_result: ClassVar[bool] = False
    #: Whether the output folder is a list that later runs add to; `combine_rows` then reports.
    keeps_rows: ClassVar[bool] = False
    #: Whether photos that lie in a folder beside videos are one more source.
    _takes_photos: ClassVar[bool] = False
    #: What a batch will import at its end, and can as well while its workers start.
    _report_modules: ClassVar[tuple[str, ...]] = ()
    #: By setting, the component that was once its default, with the options that it had.
    _former_defaults: ClassVar[Mapping[str, Mapping[str, Any]]] = {}

    @abstractmethod
    def run(self, source: "Entry", *, progress: Progress | None = None) -> Result:
        """Do the job on one source. Long work calls `progress`, or is taken to have hung."""

    def _run_on(self, source: "Entry", relay: Relay, progress: Progress) -> Result:
        """`run` in a batch, for a job that saves checkpoints or hands state to the next source."""
        return self.run(source, progress=progress)

    def _chains(self, sources: Sequence["Entry"]) -> Iterable[Sequence["Entry"]]:
        """The sources that `_run_on` must take in order, each going on from the one before."""
        return ()

    @classmethod
    def load(cls, path: Path) -> Result | None:
        """The result that was saved at `path`, for `load_result`; `None` if it is another job's."""
        return None

    def combine(self, folder: Path, records: Sequence[Any]) -> Result | None:
        """One report on a run's sources, from their manifest records and outputs in `folder`."""
        return None

    def combine_rows(
        self, folder: Path, rows: Sequence[tuple["Entry", Any]], saved: Mapping[str, Any]
    ) -> Result | None:
        """As `combine`, from this run's rows, in order and with repeats, each with its record.

        `saved` has the records of every run so far, by name.
        """
        return None

    @classmethod
    def listed_in(cls, location: str) -> Listing | None:
        """If that folder or URL is this job's, and a source for other jobs: its rows."""
        return None

    @classmethod
    def owns_report(cls, path: Path) -> bool:
        """Whether what lies at one of `report_files` may be replaced, or is the user's own."""
        return True

    def forecast(self, sources: Sequence["Entry"], *, progress: Progress) -> str | None:
        """A sentence to show before a batch starts on those sources, such as the space needed."""
        return None

    def ending(self) -> str:
        """The `output_suffix` with these settings, where one of them chooses the format."""
        return self.output_suffix

    def trials(self) -> dict[str, Callable[[], object]]:
        """By setting, a call that raises if it suits no source, as when its file does not load."""
        return {}

    def patience_seconds(self, size_bytes: int) -> float:
        """How long a source may go without progress. Opening may report none, so size counts."""
        return 120 + size_bytes / 1e6

    def saving_share(self) -> float:
        """Roughly how much of the time goes on saving the result, for the progress bar."""
        return 0

    def is_current(self, facts: Mapping[str, Any]) -> bool:
        """Whether an output with those facts will do. One of an older release may not."""
        return True

    @classmethod
    def saved_files(cls, folder: Path) -> Collection[str]:
        """The files that `save` wrote in an output that is a folder, if no manifest lists them."""
        return ()

    def _named_components(self) -> list[type[Component]]:
        """Those that a setting names without holding them. Workers need them too."""
        return []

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
        for choice in (cls.model_fields[setting].default, cls._former_defaults.get(setting)):
            if isinstance(choice, Mapping) and choice["name"] == component:
                return choice
        return {}

    @classmethod
    def implied_choice(cls, setting: str, options: Collection[str]) -> Any:
        """The component that options belong to if they come without its name."""
        if options and (former := cls._former_defaults.get(setting)):
            base = cls.component_fields()[setting]
            if set(options) & set(installed().find(base, former["name"]).model_fields):
                return former
        return _as_mapping(cls.model_fields[setting].default)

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
            choice = settings.get(name)
            # A notebook's parameters cell names the default, whatever options it is then given.
            if not choice or choice == cls.model_fields[name].default:
                choice = cls.implied_choice(name, options)
            if options and isinstance(choice, Component):
                choice = describe(choice)
            if options and not choice:
                raise OptionError(f"{name}_options needs a {name}. Name one.", option=name)
            settings[name] = {**_as_mapping(choice), **options} if options else choice
        return cls(**settings)


def with_settings_of(job: type[Job]) -> Callable[[F], F]:
    """Let `help` and completion show a function's `**settings` as that job's own keywords."""

    def spell_out(function: F) -> F:
        signature = inspect.signature(function)
        own = [each for each in signature.parameters.values() if each.kind != each.VAR_KEYWORD]
        keyword = inspect.Parameter.KEYWORD_ONLY
        more = [
            inspect.Parameter(name, keyword, default=field.default, annotation=field.annotation)
            for name, field in job.model_fields.items()
            if name not in signature.parameters
        ]
        function.__signature__ = signature.replace(parameters=own + more)  # type: ignore[attr-defined]
        return function

    return spell_out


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
