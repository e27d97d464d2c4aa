"""A scan's objects in a file, exactly, whatever attributes they have.

The file is a zip of a JSON tree, the bytes of its arrays, and each background model's own file.
Reading it runs no code that it names: it only sets attributes on this package's classes.
"""

import hashlib
import json
import sys
from array import array
from collections import deque
from datetime import datetime
from enum import Enum
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from zipfile import ZipFile

import numpy as np

from vidkit.files import whole
from vidkit.host.components import BackgroundModel, BackgroundSubtractor
from vidkit.host.stateful import UnusableStateError
from vidkit.jobs.motion.memory import resumed_model
from vidkit.jobs.motion.settings import MotionSettings

_VERSION = 1
_TREE, _ARRAYS = "state.json", "arrays.bin"
_PACKAGE = __name__.rpartition(".")[0]
_COLLECTIONS: dict[str, Any] = {each.__name__: each for each in (list, tuple, set, frozenset)}


def can_save(subtractor: BackgroundSubtractor, model: BackgroundModel) -> bool:
    resumes = type(subtractor).resume is not BackgroundSubtractor.resume
    return resumes and type(model).save is not BackgroundModel.save


def save_snapshot(path: Path, state: object) -> None:
    writer = _Writer()
    tree = {"format_version": _VERSION, "code": _code_digest(), "state": writer.node(state)}
    with whole(path) as made, ZipFile(made, "w") as file:
        file.writestr(_TREE, json.dumps(tree))
        file.writestr(_ARRAYS, b"".join(writer.arrays))
        for name, model in writer.models.items():
            model.save(saved := made.with_name(name))
            file.write(saved, name)


def load_snapshot(path: Path, job: MotionSettings) -> Any:
    try:
        with ZipFile(path) as file:
            tree = json.loads(file.read(_TREE))
            if (tree["format_version"], tree["code"]) != (_VERSION, _code_digest()):
                raise ValueError("another version of vidkit wrote it")
            return _Reader(file, job).value(tree["state"])
    except Exception as error:  # Damage shows as almost any error, and a plugin reads the model.
        raise UnusableStateError(f"{path} cannot be used: {error}") from error


@cache
def _code_digest() -> str:
    """State means something only to the code that made it."""
    files = sorted(Path(__file__).parent.glob("*.py"))
    return hashlib.sha256(b"".join(each.read_bytes() for each in files)).hexdigest()


class _Writer:
    """A node is a JSON scalar, or `[number, kind, *contents]`. A repeat is just `[number]`."""

    def __init__(self) -> None:
        self.arrays: list[bytes] = []
        self.models: dict[str, BackgroundModel] = {}
        # Holding each value keeps its id from being used again.
        self._met: dict[int, tuple[int, object]] = {}

    def node(self, value: Any) -> Any:
        if value is None or type(value) in (bool, int, float, str):
            return value
        if id(value) in self._met:
            return [self._met[id(value)][0]]
        number = len(self._met)
        self._met[id(value)] = number, value
        return [number, *self._contents(value)]

    def _contents(self, value: Any) -> list[Any]:
        kind = type(value)
        if isinstance(value, np.ndarray | np.generic):
            self.arrays.append(value.tobytes())
            return ["numpy", value.dtype.str, value.shape if kind is np.ndarray else None]
        if kind is array:
            return ["array", value.typecode, self.node(np.array(value))]
        if kind in _COLLECTIONS.values():
            return [kind.__name__, *map(self.node, value)]
        if kind is deque:
            return ["deque", self.node(list(value)), value.maxlen]
        if kind is dict:
            return ["dict", *map(self.node, value.items())]
        if kind in (range, slice):
            return [kind.__name__, *map(self.node, (value.start, value.stop, value.step))]
        if kind is datetime:
            return ["datetime", value.isoformat()]
        if isinstance(value, MotionSettings | BackgroundSubtractor):
            return ["job" if isinstance(value, MotionSettings) else "subtractor"]
        if isinstance(value, BackgroundModel):
            self.models[name := f"model-{len(self.models)}.npz"] = value
            return ["model", name]
        _own_class(kind.__module__, kind.__name__)
        if isinstance(value, Enum):
            contents: Any = value.name
        else:
            contents = list(value) if isinstance(value, tuple) else vars(value)
        return ["object", kind.__module__, kind.__name__, self.node(contents)]


class _Reader:
    def __init__(self, file: ZipFile, job: MotionSettings) -> None:
        self._file, self._job = file, job
        self._subtractor = resumed_model(job, job.resume)[0] if job.resume else job.subtractor
        self._bytes, self._offset = file.read(_ARRAYS), 0
        self._met: dict[int, Any] = {}

    def value(self, node: Any) -> Any:
        if not isinstance(node, list):
            return node
        number, *contents = node
        if contents:
            self._met[number] = self._made(*contents)
        return self._met[number]

    def _made(self, kind: str, *contents: Any) -> Any:
        if kind == "numpy":
            return self._array(*contents)
        if kind == "model":
            with TemporaryDirectory() as folder:
                return self._subtractor.resume(self._file.extract(contents[0], folder))
        if kind in ("job", "subtractor"):
            return self._job if kind == "job" else self._subtractor
        values = [self.value(each) for each in contents]
        if kind in _COLLECTIONS or kind == "dict":
            return _COLLECTIONS.get(kind, dict)(values)
        return _MAKERS[kind](*values)

    def _array(self, dtype: str, shape: list[int] | None) -> Any:
        count = int(np.prod(shape or ()))
        flat = np.frombuffer(self._bytes, np.dtype(dtype), count, self._offset)
        self._offset += flat.nbytes
        return flat[0] if shape is None else flat.reshape(shape).copy()


def _own_class(module: str, name: str) -> Any:
    kind = getattr(sys.modules.get(module), name, None)
    if not isinstance(kind, type) or not kind.__module__.startswith(f"{_PACKAGE}."):
        raise TypeError(f"A scan's state holds plain data only, and {module}.{name} is not.")
    return kind


def _object(module: str, name: str, contents: Any) -> Any:
    kind = _own_class(module, name)
    if issubclass(kind, Enum):
        return kind[contents]
    if issubclass(kind, tuple):
        return tuple.__new__(kind, contents)
    made = object.__new__(kind)
    vars(made).update(contents)
    return made


_MAKERS: dict[str, Any] = {
    "array": lambda code, values: array(code, values.tobytes()),
    "datetime": datetime.fromisoformat,
    "deque": deque,
    "object": _object,
    "range": range,
    "slice": slice,
}
