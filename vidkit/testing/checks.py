"""The rules for components of every kind, and the means of stating a rule."""

import inspect
import json
import pickle
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from vidkit.errors import VidkitError
from vidkit.host.components import Component
from vidkit.host.registry import C, resolve


class ContractError(VidkitError, AssertionError):
    """A component breaks a rule that vidkit relies on."""


def require(holds: object, rule: str) -> None:
    if not holds:
        raise ContractError(rule)


@contextmanager
def must_work(rule: str) -> Iterator[None]:
    try:
        yield
    except ContractError:
        raise
    except Exception as error:
        raise ContractError(f"{rule} It raised {type(error).__name__}: {error}") from error


@contextmanager
def scratch_folder() -> Iterator[Path]:
    with TemporaryDirectory(prefix="vidkit-contract-") as folder:
        yield Path(folder)


def declared(base: type[C], choice: C | str) -> C:
    """The component, once its declaration is fit for panels, flags and worker processes."""
    component = resolve(base, choice)
    kind = type(component)
    require(isinstance(getattr(kind, "name", None), str), f'{kind.__name__} needs name = "...".')
    require(kind.__doc__, f"{kind.__name__} needs a docstring; it is the help text.")
    # Help text in docstrings is read from the source, which a class typed at a prompt lacks.
    if _has_source(kind):
        for option, field in kind.model_fields.items():
            require(field.description, f"The option {option!r} needs a docstring or description.")
    with must_work("Options must survive JSON, which is how notebooks and batches pass them."):
        again = kind(**json.loads(component.model_dump_json()))
        require(again == component, f"Options changed on their way through JSON: {again!r}.")
    with must_work("A component must pickle, to reach worker processes."):
        pickled(component)
    return component


def pickled(thing: object) -> object:
    """A copy made through pickle. A class defined inside a function has none, and is let off."""
    if "<locals>" in type(thing).__qualname__:
        return thing
    return pickle.loads(pickle.dumps(thing))


def refuses_junk(read: Callable[[Path], object], suffix: str) -> None:
    junk = {"an empty": b"", "a junk": np.random.default_rng(0).bytes(4096)}
    with scratch_folder() as folder:
        for description, content in junk.items():
            path = folder / f"unreadable{suffix}"
            path.write_bytes(content)
            rule = f"Given {description} file, it must raise a VidkitError that names the file."
            with must_work(rule):
                try:
                    read(path)
                except VidkitError as error:
                    require(path.name in str(error), f"{rule} It said: {error}")
                else:
                    raise ContractError(f"{rule} It raised nothing.")


def _has_source(kind: type[Component]) -> bool:
    try:
        inspect.getsource(kind)
    except (OSError, TypeError):
        return False
    return True
