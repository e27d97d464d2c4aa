"""Finding components: plugins are loaded on first use, each apart from the others."""

import inspect
import warnings
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from functools import cache
from importlib.metadata import EntryPoint, entry_points
from operator import attrgetter
from pathlib import Path
from typing import Any, Generic, NamedTuple, TypeVar, cast

import pluggy

from vidkit.errors import OptionError, PluginError, UnavailableError, VidkitWarning, suggest
from vidkit.host import hookspecs
from vidkit.host.components import (
    BackgroundSubtractor,
    Component,
    Decoder,
    FeatureLoader,
    Sampler,
    Transform,
)
from vidkit.host.models import Model

C = TypeVar("C", bound=Component)


class Kind(NamedTuple):
    hook: str
    #: The base class's name in `vidkit`.
    base: str


#: By `Component.kind`.
KINDS = {
    "job": Kind("vidkit_jobs", "Job"),
    "decoder": Kind("vidkit_decoders", "Decoder"),
    "sampler": Kind("vidkit_samplers", "Sampler"),
    "transform": Kind("vidkit_transforms", "Transform"),
    "model": Kind("vidkit_models", "Model"),
    "feature_loader": Kind("vidkit_feature_loaders", "FeatureLoader"),
    "subtractor": Kind("vidkit_background_subtractors", "BackgroundSubtractor"),
}
BY_HAND = "vidkit.register"


@dataclass(frozen=True)
class Registration(Generic[C]):
    component: type[C]
    package: str
    #: The hooks of the plugin that provides it.
    hooks: Any = None

    @property
    def is_built_in(self) -> bool:
        return self.package == "vidkit-lab"

    def unavailable(self) -> str | None:
        try:
            return self.component.unavailable()
        except Exception as error:
            return f"its own check failed with {type(error).__name__}: {error}"


@dataclass(frozen=True)
class Failure:
    plugin: str
    package: str
    error: str


class Registry:
    def __init__(self, plugins: Iterable[EntryPoint]) -> None:
        self.registrations: list[Registration[Any]] = []
        self.failures: list[Failure] = []
        name_of = cache(attrgetter("name"))  # Each look parses the package's whole README.
        for plugin in plugins:
            package = name_of(plugin.dist) if plugin.dist else plugin.module
            try:
                self.registrations += _provided_by(plugin.load(), package)
            except (Exception, SystemExit) as error:
                cause = f"{type(error).__name__}: {error}"
                self.failures.append(Failure(plugin.value, package, cause))

    def of_kind(self, base: type[C]) -> list[Registration[C]]:
        found = [each for each in self.registrations if issubclass(each.component, base)]
        return sorted(found, key=lambda each: each.component.name)

    def names(self, base: type[Component]) -> list[str]:
        return list(dict.fromkeys(each.component.name for each in self.of_kind(base)))

    def is_packaged(self, component: type[Component]) -> bool:
        """Whether an installed plugin provides it, so that other processes have it too."""
        return any(e.component is component and e.package != BY_HAND for e in self.registrations)

    def find(self, base: type[C], name: str) -> type[C]:
        """The usable component class of that kind and name."""
        kind = base.kind.replace("_", " ")
        matches = [each for each in self.of_kind(base) if each.component.name == name]
        if not matches:
            hint = suggest(name, self.names(base))
            for failure in self.failures:
                hint += f" A plugin of {failure.package} failed to load ({failure.error})."
            raise OptionError(f"There is no {kind} named {name!r}. {hint}", option=base.kind)
        if len(matches) > 1:
            packages = " and ".join(each.package for each in matches)
            raise PluginError(
                f"The {kind} {name!r} is provided by {packages}. Uninstall or rename one."
            )
        if reason := matches[0].unavailable():
            raise UnavailableError(f"The {kind} {name!r} is unavailable: {reason}")
        return matches[0].component

    def panel_of(self, job_name: str) -> Any:
        """The panel class that a job's plugin gives it, if any."""
        for each in self.registrations:
            if (each.component.kind, each.component.name) == ("job", job_name) and each.hooks:
                return each.hooks.vidkit_panel(job_name=job_name)
        return None

    def add(self, component: type[Component]) -> None:
        """Add a class, in place of an earlier hand-registered one of its kind and name."""
        _check(component, KINDS)
        for other in list(self.registrations):
            if (other.component.kind, other.component.name) != (component.kind, component.name):
                continue
            if other.package != BY_HAND:
                raise PluginError(
                    f"{other.package} already provides the {component.kind} {component.name!r}. "
                    "Give yours another name."
                )
            self.registrations.remove(other)
        self.registrations.append(Registration(component, BY_HAND))


def _provided_by(plugin: object, package: str) -> list[Registration[Any]]:
    # A manager for each plugin, so that one that fails halfway leaves nothing behind.
    manager = pluggy.PluginManager("vidkit")
    manager.add_hookspecs(hookspecs)
    manager.register(plugin, "plugin")
    manager.check_pending()
    found = []
    for kind, (hook, _) in KINDS.items():
        for provided in getattr(manager.hook, hook)():
            for component in provided:
                _check(component, [kind])
                found.append(Registration(component, package, manager.hook))
    return found


def _check(component: object, kinds: Collection[str]) -> None:
    is_component = isinstance(component, type) and issubclass(component, Component)
    if not is_component or getattr(component, "kind", None) not in kinds:
        expected = " or ".join(f"vidkit.{KINDS[kind].base}" for kind in kinds)
        raise PluginError(f"{component!r} is not a subclass of {expected}.")
    component = cast(type[Component], component)
    if not isinstance(getattr(component, "name", None), str):
        raise PluginError(f'{component.__name__} needs name = "...", with no annotation.')
    component._check_class()
    if inspect.isabstract(component):
        missing = ", ".join(sorted(component.__abstractmethods__))
        raise PluginError(f"{component.__name__} must define {missing}.")


@cache
def installed() -> Registry:
    """The registry of this environment's plugins."""
    return Registry(entry_points(group="vidkit"))


def resolve(base: type[C], choice: object) -> C:
    """A component from itself, its name, or a mapping of `name` and options."""
    if isinstance(choice, base):
        return choice
    if isinstance(choice, str):
        return installed().find(base, choice)()
    if isinstance(choice, Mapping) and isinstance(choice.get("name"), str):
        options = {str(key): value for key, value in choice.items() if key != "name"}
        return installed().find(base, choice["name"])(**options)
    raise OptionError(
        f"{base.kind}={choice!r} is neither a name nor a vidkit.{base.__name__}.", option=base.kind
    )


def describe(component: Component) -> dict[str, Any]:
    """A component as JSON data that `resolve` turns back into it."""
    return {"name": component.name, **component.model_dump(mode="json")}


def claimants(base: type[Decoder | FeatureLoader | Model], path: Path | str) -> list[str]:
    """The names of the components that claim a source. One whose check fails is passed over."""
    names = []
    for each in installed().of_kind(base):
        try:
            if cast(Any, each.component).claims(path):
                names.append(each.component.name)
        except Exception as error:
            owner = f"The {base.kind.replace('_', ' ')} {each.component.name!r} of {each.package}"
            message = f"{owner} failed to check a source and was passed over: {error!r}"
            warnings.warn(message, VidkitWarning, stacklevel=2)
    return names


def claimant(base: type[Decoder | FeatureLoader], path: Path) -> str | None:
    """The name of the component for a source when none is named, if any claims it."""
    names, option = claimants(base, path), base.kind.removeprefix("feature_")
    loaders = (each.component for each in installed().of_kind(base))
    yielding = {each.name for each in loaders if getattr(each, "fallback", False)}
    names = [name for name in names if name not in yielding] or names
    if len(names) > 1:
        raise OptionError(
            f"{path.name} suits the {option}s {' and '.join(names)}. Name one with {option}=.",
            option=option,
        )
    return names[0] if names else None


def register(component: type[C]) -> type[C]:
    """Make a component usable by name in this process. Works as a class decorator.

    Args:
        component: A subclass of `Job`, `Sampler` or another kind of component. It replaces an
            earlier one of its kind and name that was registered this way.

    Example:
        >>> @vidkit.register
        ... class First(vidkit.Sampler):
        ...     name = "first"
        ...     def indices(self, info, rng):
        ...         return [[0]]
        >>> vidkit.sample_clips("video.mp4", sampler="first").indices.tolist()
        [[0]]
    """
    installed().add(component)
    return component


def decoder(name: str, /, **options: Any) -> Decoder:
    """Choose what opens a source as numbered frames.

    Args:
        name: Such as `"pyav"` or `"images"`. `vidkit plugins` lists them all.
        **options: Its options, as the reference lists them. A wrong one raises `OptionError`.

    Example:
        >>> chosen = vidkit.decoder("pyav", threads=2)
    """
    return installed().find(Decoder, name)(**options)


def sampler(name: str, /, **options: Any) -> Sampler:
    """Choose what picks the frames of each clip.

    Args:
        name: Such as `"uniform"` or `"tsn"`. `vidkit plugins` lists them all.
        **options: Its options, as the reference lists them. A wrong one raises `OptionError`.

    Example:
        >>> chosen = vidkit.sampler("uniform", clips=4)
    """
    return installed().find(Sampler, name)(**options)


def transform(name: str, /, **options: Any) -> Transform:
    """Choose what turns a clip's frames into a model's input.

    Args:
        name: Such as `"r2plus1d"` or `"resize_crop"`. `vidkit plugins` lists them all.
        **options: Its options, as the reference lists them. A wrong one raises `OptionError`.

    Example:
        >>> chosen = vidkit.transform("resize_crop", crop_size=112)
    """
    return installed().find(Transform, name)(**options)


def feature_loader(name: str, /, **options: Any) -> FeatureLoader:
    """Choose what reads files of precomputed features.

    Args:
        name: Such as `"youtube8m"` or `"numpy"`. `vidkit plugins` lists them all.
        **options: Its options, as the reference lists them. A wrong one raises `OptionError`.

    Example:
        >>> chosen = vidkit.feature_loader("youtube8m", max_len=300)
    """
    return installed().find(FeatureLoader, name)(**options)


def subtractor(name: str, /, **options: Any) -> BackgroundSubtractor:
    """Choose what tells moving things from a fixed scene.

    Args:
        name: Such as `"mog2"` or `"knn"`. `vidkit plugins` lists them all.
        **options: Its options, as the reference lists them. A wrong one raises `OptionError`.

    Example:
        >>> chosen = vidkit.subtractor("mog2", history=300)
    """
    return installed().find(BackgroundSubtractor, name)(**options)
