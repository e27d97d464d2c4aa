"""What a person has changed in a panel, kept on disk for the next time its cell runs."""

import hashlib
import json
import threading
from pathlib import Path
from typing import Any

from pydantic_core import to_jsonable_python

from vidkit.files import whole
from vidkit.sources.places.urls import is_url, query_mark, without_secrets
from vidkit.widgets.form import State

_VERSION = 1
# Consent to replace one day's outputs does not hold for the next day's.
_NEVER_KEPT = ("overwrite",)


def memory_file(notebook: Path, panel_name: str) -> Path:
    """Among Jupyter's checkpoints, which move with the folder and which git is told to ignore."""
    digest = hashlib.sha256(ascii(panel_name).encode()).hexdigest()[:12]
    return notebook.parent / ".ipynb_checkpoints" / f"{notebook.stem}-panel-{digest}.json"


class Memory:
    """The edits to a panel that started from `given`, its cell's parameters."""

    def __init__(self, path: Path, given: State) -> None:
        self._path, self._given = path, given
        self._marks = {name: _mark(_plain(value)) for name, value in given.items()}
        self._kept: State = {}
        self._shortened: list[str] = []
        self._lock = threading.Lock()

    def recall(self) -> State:
        """The edits, but for those whose parameter has changed since."""
        try:
            stored = json.loads(self._path.read_bytes())
            if stored["format_version"] != _VERSION:
                return {}
            self._kept = dict(stored["edits"])
            changed = [n for n, mark in self._marks.items() if stored["given"].get(n) != mark]
            # A changed option also brings back the component that it belongs to.
            lost = {*changed, *(name.split(".")[0] for name in changed), *_NEVER_KEPT}
            self._shortened = list(stored["shortened"])
        except (OSError, ValueError, KeyError, TypeError, AttributeError):
            return {}
        return {name: value for name, value in self._kept.items() if name not in lost}

    def describe(self, edits: State) -> str:
        """What to tell the person whose edits were recalled."""
        names = ", ".join(dict.fromkeys(name.split(".")[0] for name in edits))
        told = [f"As you left it: {names}. Reset goes back to the cell's parameters."] * bool(edits)
        told += [
            f"The URL in {name} was kept without its password and query. Paste it again."
            for name in edits
            if name in self._shortened
        ]
        return "\n".join(told)

    def keep(self, state: State) -> None:
        edits = {
            name: plain
            for name, value in state.items()
            if name not in _NEVER_KEPT and value is not (given := self._given.get(name, ...))
            if (plain := _plain(value)) != _plain(given)
        }
        with self._lock:
            if edits == self._kept:
                return
            safe = without_secrets(edits)
            shortened = [
                name
                for name, value in edits.items()
                if value != safe[name]
                or (name in self._shortened and value == self._kept.get(name))
            ]
            stored = {"given": self._marks, "edits": safe, "shortened": shortened}
            with whole(self._path) as scratch:
                scratch.write_text(json.dumps({"format_version": _VERSION} | stored, indent=1))
            self._kept, self._shortened = edits, shortened


def _plain(value: object) -> Any:
    def convert(part: object) -> Any:
        if isinstance(part, Path | bytes):  # Neither need be UTF-8.
            return str(part) if isinstance(part, Path) else f"{len(part)} bytes"
        return to_jsonable_python(part, fallback=str)

    return json.loads(json.dumps(value, default=convert))


def _mark(value: Any) -> Any:
    """What tells a value from another, without a URL's secrets."""
    if isinstance(value, list):
        return [_mark(each) for each in value]
    return without_secrets(value) + query_mark(value) if is_url(value) else without_secrets(value)
