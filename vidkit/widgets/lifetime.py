"""Which notebook cell a panel belongs to. It is closed when that cell runs again, and at exit."""

import atexit
import os
from pathlib import Path
from typing import NamedTuple, Protocol

from IPython.core.getipython import get_ipython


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


def notebook_path() -> Path:
    """The notebook that this kernel serves. Only Jupyter's server tells; others get a stand-in."""
    return Path(os.environ.get("JPY_SESSION_NAME") or "notebook.ipynb").absolute()


def _origin() -> _Origin:
    kernel = getattr(get_ipython(), "kernel", None)
    request = kernel.get_parent() if kernel else {}
    name, content = request.get("metadata", {}).get("cellId"), request.get("content", {})
    # A front end that does not name its cells sends the same code again.
    cell = name or content.get("code")
    execution = request.get("header", {}).get("msg_id") if cell else None
    return _Origin(cell, execution, bool(name and content.get("allow_stdin")))


@atexit.register
def _close_all() -> None:
    for panel in list(_OPEN):
        panel.close()
