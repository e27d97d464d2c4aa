"""Finding components: plugins are loaded on first use, each apart from the others."""

import inspect
import warnings
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cache
from importlib.metadata import EntryPoint, entry_points
from pathlib import Path
from typing import Any, TypeVar, cast

import pluggy

from vidkit.errors import OptionError, PluginError, UnavailableError, VidkitWarning, suggest
from vidkit.host import hookspecs
from vidkit.host.components import (
    BackgroundSubtractor,
    Component,
    Decoder,
    FeatureLoader,
    Job,
    Sampler,
    Transform,
)
from vidkit.host.models import Model

C = TypeVar("C", bound=Component)

HOOKS: dict[str, type[Component]] = {
    "vidkit_jobs": Job,
    "vidkit_decoders": Decoder,
    "vidkit_samplers": Sampler,
    "vidkit_transforms": Transform,
    "vidkit_models": Model,
    "vidkit_feature_loaders": FeatureLoader,
    "vidkit_background_subtractors": BackgroundSubtractor,
}
BY_HAND = "vidkit.register"


@dataclass(frozen=True)
class Registration:
    component: type[Component]
    package: str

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
        self.registrations: list[Registration] = []
        self.failures: list[Failure] = []
        for plugin in plugins:
            package = plugin.dist.name if plugin.dist else plugin.module
            try:
                components = _components_of(plugin.load())
            except (Exception, SystemExit) as error:
                cause = f"{type(error).__name__}: {error}"
                self.failures.append(Failure(plugin.value, package, cause))
            else:
                self.registrations += [Registration(each, package) for each in components]

    def of_kind(self, base: type[Component]) -> list[Registration]:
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
        return cast(type[C], matches[0].component)

    def add(self, component: type[Component]) -> None:
        """Add a class, in place of an earlier hand-registered one of its kind and name."""
        _check(component, tuple(HOOKS.values()))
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


def _components_of(plugin: object) -> list[type[Component]]:
    # A manager for each plugin, so that one that fails halfway leaves nothing behind.
    manager = pluggy.PluginManager("vidkit")
    manager.add_hookspecs(hookspecs)
    manager.register(plugin, "plugin")
    manager.check_pending()
    components = []
    for hook, base in HOOKS.items():
        for provided in getattr(manager.hook, hook)():
            for component in provided:
                _check(component, (base,))
                components.append(component)
    return components


def _check(component: object, bases: tuple[type[Component], ...]) -> None:
    if not (isinstance(component, type) and issubclass(component, bases)):
        expected = " or ".join(f"vidkit.{base.__name__}" for base in bases)
        raise PluginError(f"{component!r} is not a subclass of {expected}.")
    if not isinstance(getattr(component, "name", None), str):
        raise PluginError(f'{component.__name__} needs name = "...", with no annotation.')
    if issubclass(component, Job) and not getattr(component, "output_suffix", ""):
        raise PluginError(f'{component.__name__} needs output_suffix = "...", such as ".json".')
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
    """Make a component class usable by name in this process. Works as a class decorator.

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
    """The decoder of that name, with those options.

    >>> chosen = vidkit.decoder("pyav", threads=2)
    """
    return installed().find(Decoder, name)(**options)


def sampler(name: str, /, **options: Any) -> Sampler:
    """The sampler of that name, with those options.

    >>> chosen = vidkit.sampler("uniform", clips=4)
    """
    return installed().find(Sampler, name)(**options)


def transform(name: str, /, **options: Any) -> Transform:
    """The transform of that name, with those options.

    >>> chosen = vidkit.transform("resize_crop", crop_size=112)
    """
    return installed().find(Transform, name)(**options)


def feature_loader(name: str, /, **options: Any) -> FeatureLoader:
    """The feature loader of that name, with those options.

    >>> chosen = vidkit.feature_loader("youtube8m", max_len=300)
    """
    return installed().find(FeatureLoader, name)(**options)


def subtractor(name: str, /, **options: Any) -> BackgroundSubtractor:
    """The background subtractor of that name, with those options.

    >>> chosen = vidkit.subtractor("mog2", history=300)
    """
    return installed().find(BackgroundSubtractor, name)(**options)
