"""What the four jobs share, so that notebooks, commands and batches can run any of them."""

from abc import abstractmethod
from collections.abc import Callable, Mapping
from importlib import import_module
from pathlib import Path
from typing import Annotated, Any, ClassVar, Self, get_args

import yaml
from pydantic import PlainSerializer, PlainValidator, model_validator

from vidkit.errors import OptionError
from vidkit.files import Source
from vidkit.host.components import (
    BackgroundSubtractor,
    Component,
    Decoder,
    FeatureLoader,
    Progress,
    Sampler,
    Transform,
)
from vidkit.host.options import Options, suggest
from vidkit.host.registry import describe, resolve
from vidkit.host.shown import Shown
from vidkit.host.typed_yaml import load_yaml

_ROUNDING_SLACK = 1e-6

JOBS = {
    "clips": "ClipsJob",
    "motion": "MotionJob",
    "features": "FeaturesJob",
    "audit": "AuditJob",
}


def _resolved(base: type[Component]) -> PlainValidator:
    return PlainValidator(lambda choice: resolve(base, choice))


_DESCRIBED = PlainSerializer(describe)

# Field types that take a component, its name, or a mapping of `name` and options.
DecoderField = Annotated[Decoder, _resolved(Decoder), _DESCRIBED]
SamplerField = Annotated[Sampler, _resolved(Sampler), _DESCRIBED]
TransformField = Annotated[Transform, _resolved(Transform), _DESCRIBED]
LoaderField = Annotated[FeatureLoader, _resolved(FeatureLoader), _DESCRIBED]
SubtractorField = Annotated[BackgroundSubtractor, _resolved(BackgroundSubtractor), _DESCRIBED]


def stage(progress: Progress | None, start: float, stop: float) -> Progress:
    """For one stage of longer work: its progress runs from `start` to `stop` of the way."""

    def report(done: int, total: int) -> None:
        if progress:
            progress(int(start * (total - done) + stop * done + _ROUNDING_SLACK), total)

    return report


class Result(Shown):
    """What a job makes of one source."""

    @abstractmethod
    def save(self, path: Source, *, progress: Progress | None = None) -> Path:
        """Write one file or one folder at `path`, whole or not at all.

        Only saving that can take long reports to `progress`.
        """

    @abstractmethod
    def facts(self) -> dict[str, Any]:
        """A few JSON values for a manifest: counts, damage, and what was chosen automatically."""


class Job(Options):
    """A job's settings.

    A component field's default is a name, a mapping of `name` and options, or `None`. Options
    in a default hold whenever that component is chosen by name.
    """

    #: Added to a source's whole name to name its output, so `a.mp4` and `a.avi` never collide.
    output_suffix: ClassVar[str]

    @abstractmethod
    def run(
        self, source: Source, *, key: str | None = None, progress: Progress | None = None
    ) -> Result:
        """Do the job on one source.

        `key` is the source's path relative to its list or folder (default: its name).
        """

    def write(
        self,
        source: Source,
        output: Path,
        *,
        key: str | None = None,
        progress: Progress | None = None,
    ) -> dict[str, Any]:
        """Run, save to `output`, and return the result's facts. `progress` spans both."""
        ran = 1 - self._saving_share()
        result = self.run(source, key=key, progress=stage(progress, 0, ran))
        result.save(output, progress=stage(progress, ran, 1))
        return result.facts()

    def trials(self) -> dict[str, Callable[[], object]]:
        """By setting, a call that raises if it suits no source, as when its file does not load."""
        return {}

    def _saving_share(self) -> float:
        """Roughly how much of `write`'s time goes on saving."""
        return 0

    @classmethod
    def component_fields(cls) -> dict[str, type[Component]]:
        """The settings that hold a component, with its base class."""
        found = {}
        for name, field in cls.model_fields.items():
            if base := _component_in(field.annotation):
                found[name] = base
        return found

    @model_validator(mode="before")
    @classmethod
    def _apply_component_defaults(cls, settings: dict[str, Any]) -> dict[str, Any]:
        settings = dict(settings)
        for name in cls.component_fields():
            default = _as_mapping(cls.model_fields[name].default)
            choice = _as_mapping(settings.get(name))
            if choice is None:
                choice = default
            elif default and isinstance(choice, Mapping) and choice.get("name") == default["name"]:
                choice = {**default, **choice}
            settings[name] = choice
        return settings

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
            options = _options_mapping(f"{name}_options", settings.pop(f"{name}_options", None))
            choice = settings.get(name) or cls.model_fields[name].default
            if options and isinstance(choice, Component):
                choice = describe(choice)
            if options and not choice:
                raise OptionError(f"{name}_options needs a {name}. Name one.", option=name)
            settings[name] = {**_as_mapping(choice), **options} if options else choice
        return cls(**settings)


def job_class(name: str) -> type[Job]:
    if name not in JOBS:
        raise OptionError(f"There is no job named {name!r}. {suggest(name, JOBS)}")
    found: type[Job] = getattr(import_module(f"vidkit.jobs.{name}"), JOBS[name])
    return found


def _component_in(annotation: Any) -> type[Component] | None:
    if isinstance(annotation, type) and issubclass(annotation, Component):
        return annotation
    return next(filter(None, map(_component_in, get_args(annotation))), None)


def _as_mapping(choice: Any) -> Any:
    return {"name": choice} if isinstance(choice, str) else choice


def _options_mapping(name: str, options: object) -> Mapping[str, Any]:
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
