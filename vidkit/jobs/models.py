"""From a job's `model` setting, which is a name or a location, to a model that runs."""

import threading
import time
import warnings
from collections.abc import Mapping
from concurrent.futures import Future, wait
from functools import lru_cache
from pathlib import Path
from typing import Any, Self

from pydantic import field_validator, model_validator

from vidkit.errors import OptionError, VidkitWarning
from vidkit.files import absolute, exists
from vidkit.host.components import Progress
from vidkit.host.job import Job, options_mapping
from vidkit.host.models import Device, Model, RunningModel
from vidkit.host.registry import claimants, installed
from vidkit.sources.places.urls import is_url, without_secrets

#: The settings that are a model's options, with the values that ask nothing of a model.
_MODELS_OWN = {"weights": ("KINETICS400_V1", "DEFAULT"), "onnx_normalizes": (None, False)}
# A download reports no progress. For this long, a model that is starting does not count as hung.
_START_SECONDS = 1800
_RATE_TOLERANCE = 0.15
_starting = threading.Lock()


class ModelJob(Job):
    """A job that names a model."""

    model: str | None = None
    """Also run a model: a name from `vidkit plugins`, such as r2plus1d_18, or an ONNX file."""
    model_options: dict[str, Any] | None = None
    """The options of a plugin's model, such as {width: 64}."""
    weights: str = "KINETICS400_V1"
    """For r2plus1d_18: the name of torchvision's weights, to download once, or a file."""
    onnx_normalizes: bool | None = None
    """For ONNX, and required: whether the graph normalises its input. If not, vidkit does."""
    device: Device = "auto"
    """Where the model runs."""

    @field_validator("model", "weights", mode="before")
    @classmethod
    def _locate(cls, choice: object) -> object:
        return choice if choice in _MODELS_OWN["weights"] else located(choice)

    @field_validator("model_options", mode="before")
    @classmethod
    def _read_options(cls, options: object) -> Mapping[str, Any] | None:
        return options_mapping("model_options", options) or None

    @model_validator(mode="after")
    def _check_model(self) -> Self:
        own = () if self.model is None else model_class(self.model).model_fields
        for setting, idle in _MODELS_OWN.items():
            if setting not in own and getattr(self, setting) not in idle:
                models = (each.component for each in installed().of_kind(Model))
                takers = " or ".join(each.name for each in models if setting in each.model_fields)
                if self.model or setting == "weights":
                    raise OptionError(f"{setting} needs the model {takers}.", option=setting)
        if self.model is not None:
            self._model()
        return self

    def _model(self) -> Model:
        choice = str(self.model)
        names = {"device", *_MODELS_OWN} & model_class(choice).model_fields.keys()
        given = self.model_dump(include=names, exclude_defaults=True)
        return choose_model(choice, given | (self.model_options or {}))


def located(choice: object) -> object:
    """A file or a folder is made absolute, because workers may run in another folder."""
    is_text = choice and isinstance(choice, str) and not _is_name(choice)
    if isinstance(choice, Path) or (is_text and exists(absolute(str(choice)))):
        return str(absolute(str(choice)))
    return choice


def model_class(choice: str, setting: str = "model") -> type[Model]:
    names = [choice] if _is_name(choice) else claimants(Model, choice)
    if not names:
        plain = [each.component for each in installed().of_kind(Model)]
        known = ", ".join(repr(each.name) for each in plain if "location" not in each.model_fields)
        raise OptionError(
            f"{setting}={without_secrets(choice)!r} is not allowed. Give {known}, or a file that "
            "exists, a model's folder, or a Hugging Face name such as 'facebook/dinov2-small'."
            + " Download a model that is at a URL first."
            * is_url(choice),
            option=setting,
        )
    # The built-in models claim whole kinds of file, so a plugin's claim is the closer one.
    own = {each.component.name for each in installed().of_kind(Model) if each.is_built_in}
    return installed().find(Model, min(names, key=own.__contains__))


def choose_model(choice: str, options: Mapping[str, Any], setting: str = "model") -> Model:
    location = {} if _is_name(choice) else {"location": choice}
    return model_class(choice, setting)(**{**location, **options})


def started(model: Model, progress: Progress | None = None) -> RunningModel:
    """Loaded once in a process, and again only if its files change. `progress` hears of no work."""
    if progress is None:
        return _start(model)
    future: Future[RunningModel] = Future()

    def start() -> None:
        try:
            future.set_result(_start(model))
        except BaseException as error:
            future.set_exception(error)

    # A daemon, so that Ctrl-C need not wait for a download.
    threading.Thread(target=start, name="vidkit-model", daemon=True).start()
    deadline = time.monotonic() + _START_SECONDS
    while wait([future], 0.5).not_done:
        if time.monotonic() < deadline:
            progress(0, 1)
    return future.result()


def warn_of_rate(running: RunningModel, fps: float, remedy: str) -> None:
    if running.fps and abs(fps / running.fps - 1) > _RATE_TOLERANCE:
        warnings.warn(
            f"{running.name} was evaluated on clips at {running.fps:g} fps, and these are at "
            f"{fps:.2g}. Set {remedy} to {running.fps:g}.",
            VidkitWarning,
            stacklevel=3,
        )


def _start(model: Model) -> RunningModel:
    named = [Path(value) for _, value in model if isinstance(value, str | Path) and exists(value)]
    files = (file for path in named for file in (path.iterdir() if path.is_dir() else [path]))
    versions = frozenset((each.st_mtime_ns, each.st_size) for each in map(Path.stat, files))
    with _starting:
        place = _place_for(type(model), model.model_dump_json(), versions)
        if not place:
            place.append(model.start())
        return place[0]


@lru_cache(maxsize=3)
def _place_for(*identity: object) -> list[RunningModel]:
    """A model with a list among its options cannot be the key of a cache itself."""
    return []


def _is_name(choice: str) -> bool:
    return choice in installed().names(Model)
