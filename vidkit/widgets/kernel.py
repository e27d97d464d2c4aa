"""A panel in its kernel: its cell, its messages, and the edits that outlive a restart."""

import atexit
import hashlib
import json
import os
import threading
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import zmq
from IPython.core.getipython import get_ipython
from pydantic_core import to_jsonable_python

from vidkit.files import whole
from vidkit.sources.places.urls import without_secrets
from vidkit.widgets.controls import State

_MOST_WAITING_MESSAGES = 100_000

_VERSION = 1


class Closable(Protocol):
    def close(self) -> None: ...


class _Origin(NamedTuple):
    cell: str | None
    execution: str | None
    #: Whether a person ran the cell. papermill and nbclient name no cell, and take no input.
    attended: bool


_OPEN: dict[Closable, _Origin] = {}


def opened(panel: Closable) -> str | None:
    """Note a new panel. If a person made it, return a name that it has in every later run too."""
    now = _origin()
    for other, origin in list(_OPEN.items()):
        if origin.cell == now.cell and origin.execution != now.execution:
            other.close()
    _OPEN[panel] = now
    return f"{now.cell} {list(_OPEN.values()).count(now)}" if now.attended else None


def closed(panel: Closable) -> None:
    _OPEN.pop(panel, None)


def attended() -> bool:
    return _origin().attended


def is_headless() -> bool:
    """Whether a program such as papermill runs this cell: those take no input."""
    content = _request().get("content")
    return bool(content) and not content.get("allow_stdin")


def notebook_path() -> Path:
    """The notebook that this kernel serves. Only Jupyter's server tells; others get a stand-in."""
    return Path(os.environ.get("JPY_SESSION_NAME") or "notebook.ipynb").absolute()


def _request() -> Any:
    kernel = getattr(get_ipython(), "kernel", None)
    return kernel.get_parent() if kernel else {}


def _origin() -> _Origin:
    request = _request()
    name, content = request.get("metadata", {}).get("cellId"), request.get("content", {})
    # A front end that does not name its cells sends the same code again.
    cell = name or content.get("code")
    execution = request.get("header", {}).get("msg_id") if cell else None
    return _Origin(cell, execution, bool(name and content.get("allow_stdin")))


@atexit.register
def _close_all() -> None:
    for panel in list(_OPEN):
        panel.close()


def make_room_for_bursts() -> None:
    """Lengthen the kernel's outgoing queue, which silently drops what exceeds 1,000 messages.

    Opening a panel sends about that many at once, and one lost message leaves it blank.
    """
    sender = getattr(getattr(get_ipython(), "kernel", None), "iopub_thread", None)
    if sender is not None and isinstance(sender.socket, zmq.Socket):
        # A socket may be touched only by the thread that owns it.
        sender.schedule(lambda: sender.socket.setsockopt(zmq.SNDHWM, _MOST_WAITING_MESSAGES))


class Memory:
    """The edits to a panel that started from `given`, its cell's parameters.

    They are among Jupyter's checkpoints, which move with the folder and which git is told to
    ignore. The file has the notebook's name, and holds its inode, which a rename leaves as it is.
    """

    def __init__(self, notebook: Path, panel_name: str, given: State) -> None:
        self._notebook, self._given = notebook, given
        self._ending = f"-panel-{hashlib.sha256(ascii(panel_name).encode()).hexdigest()[:12]}.json"
        self._path = notebook.parent / ".ipynb_checkpoints" / f"{notebook.stem}{self._ending}"
        # A kernel is not told of a rename. If its notebook has gone, it may be any in the folder.
        self._inodes = (
            _inodes([notebook])
            or _inodes_in(self._path)
            or _inodes(notebook.parent.glob("*.ipynb"))
        )
        self._marks = without_secrets(_plain(dict(given)), marked=True)
        self._kept: State = {}
        self._is_in_place = True
        self._shortened: list[str] = []
        self._lock = threading.Lock()

    def recall(self) -> State:
        """The edits, but for those whose parameter has changed since."""
        try:
            path = self._newest()
            stored = json.loads(path.read_bytes())
            if stored["format_version"] != _VERSION:
                return {}
            self._kept = dict(stored["edits"])
            self._is_in_place = (path, stored.get("inodes")) == (self._path, self._inodes)
            changed = [n for n, mark in self._marks.items() if stored["given"].get(n) != mark]
            # A changed option also brings back the component that it belongs to.
            lost = {*changed, *(name.split(".")[0] for name in changed)}
            self._shortened = list(stored["shortened"])
        except (OSError, ValueError, KeyError, TypeError, AttributeError):
            return {}
        return {name: value for name, value in self._kept.items() if name not in lost}

    def _newest(self) -> Path:
        """Of the files that were kept for this notebook, under any of its names."""
        own, files = _inodes([self._notebook]), self._path.parent.glob(f"*{self._ending}")
        found = [each for each in files if own and own[0] in _inodes_in(each)]
        if self._path.exists():
            # Inodes are reused, so only a certain rename counts for more than the name.
            renamed = (each for each in found if _inodes_in(each) == own and self._is_orphan(each))
            found = [self._path, *renamed]
        return max(found, key=os.path.getmtime, default=self._path)

    def _is_orphan(self, path: Path) -> bool:
        return not self._notebook.with_stem(path.name.removesuffix(self._ending)).exists()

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
            if value is not (given := self._given.get(name, ...))
            if (plain := _plain(value)) != _plain(given)
        }
        with self._lock:
            if edits == self._kept and self._is_in_place:
                return
            safe = without_secrets(edits)
            shortened = [
                name
                for name, value in edits.items()
                if value != safe[name]
                or (name in self._shortened and value == self._kept.get(name))
            ]
            stored = {"given": self._marks, "edits": safe, "shortened": shortened}
            stored["inodes"] = self._inodes
            with whole(self._path) as scratch:
                scratch.write_text(json.dumps({"format_version": _VERSION} | stored, indent=1))
            self._kept, self._shortened, self._is_in_place = edits, shortened, True


def _inodes(paths: Iterable[Path]) -> list[int]:
    found = []
    for path in paths:
        with suppress(OSError):
            found.append(path.stat().st_ino)
    return [each for each in found if each]  # Some file systems have none, and say 0.


def _inodes_in(path: Path) -> list[int]:
    try:
        return list(json.loads(path.read_bytes())["inodes"])
    except (OSError, ValueError, KeyError, TypeError):
        return []


def _plain(value: object) -> Any:
    def convert(part: object) -> Any:
        if isinstance(part, Path | bytes):  # Neither need be UTF-8.
            return str(part) if isinstance(part, Path) else f"{len(part)} bytes"
        return to_jsonable_python(part, fallback=str)

    return json.loads(json.dumps(value, default=convert))
