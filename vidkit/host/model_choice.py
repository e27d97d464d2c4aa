"""From a job's `model` setting, which is a name or a location, to a model that runs."""

from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path
from typing import Any

from pydantic import field_validator

from vidkit.errors import OptionError
from vidkit.files import absolute, exists
from vidkit.host.components import Component
from vidkit.host.job import Job, options_mapping
from vidkit.host.models import Model, RunningModel
from vidkit.host.registry import claimants, installed


class ModelJob(Job):
    """A job that names a model."""

    model: str | None = None
    """Also run a model: a name from `vidkit plugins`, such as r2plus1d_18, or an ONNX file."""
    model_options: dict[str, Any] | None = None
    """The options of a plugin's model, such as {width: 64}."""

    @field_validator("model", mode="before")
    @classmethod
    def _locate(cls, choice: object) -> object:
        return located(choice)

    @field_validator("model_options", mode="before")
    @classmethod
    def _read_options(cls, options: object) -> Mapping[str, Any] | None:
        return options_mapping("model_options", options) or None

    def _named_components(self) -> list[type[Component]]:
        return [model_class(self.model)] if self.model else []


def located(choice: object) -> object:
    """A file or a folder is made absolute, because workers may run in another folder."""
    if isinstance(choice, Path) or (choice and isinstance(choice, str) and not _is_name(choice)):
        return str(absolute(choice) if exists(absolute(choice)) else choice)
    return choice


def model_class(choice: str) -> type[Model]:
    names = [choice] if _is_name(choice) else claimants(Model, choice)
    if not names:
        plain = [each.component for each in installed().of_kind(Model)]
        known = ", ".join(repr(each.name) for each in plain if "location" not in each.model_fields)
        message = f"model={choice!r} is not allowed. Give {known}, or a file that exists."
        raise OptionError(message, option="model")
    # The built-in models claim whole kinds of file, so a plugin's claim is the closer one.
    own = {each.component.name for each in installed().of_kind(Model) if each.is_built_in}
    return installed().find(Model, min(names, key=own.__contains__))


def choose_model(choice: str, options: Mapping[str, Any]) -> Model:
    return model_class(choice)(**{**({} if _is_name(choice) else {"location": choice}), **options})


def started(model: Model) -> RunningModel:
    """Loaded once in a process, and again only if a file that it names has changed."""
    named = (Path(value) for _, value in model if isinstance(value, str | Path) and exists(value))
    states = (path.stat() for path in named)
    versions = tuple((each.st_mtime_ns, each.st_size) for each in states)
    place = _place_for(type(model), model.model_dump_json(), versions)
    if not place:
        place.append(model.start())
    return place[0]


@lru_cache(maxsize=2)
def _place_for(*identity: object) -> list[RunningModel]:
    """A model with a list among its options cannot be the key of a cache itself."""
    return []


def _is_name(choice: str) -> bool:
    return choice in installed().names(Model)
