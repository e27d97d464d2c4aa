"""Closing the panels of a notebook cell when that cell runs again, and all of them at exit."""

import atexit
from typing import NamedTuple, Protocol

from IPython.core.getipython import get_ipython


class Closable(Protocol):
    def close(self) -> None: ...


class _Origin(NamedTuple):
    cell: str | None
    execution: str | None


_OPEN: dict[Closable, _Origin] = {}


def opened(panel: Closable) -> None:
    now = _origin()
    for other, origin in list(_OPEN.items()):
        if origin.cell == now.cell and origin.execution != now.execution:
            other.close()
    _OPEN[panel] = now


def closed(panel: Closable) -> None:
    _OPEN.pop(panel, None)


def _origin() -> _Origin:
    kernel = getattr(get_ipython(), "kernel", None)
    request = kernel.get_parent() if kernel else {}
    # A front end that does not name its cells sends the same code again.
    cell = request.get("metadata", {}).get("cellId") or request.get("content", {}).get("code")
    return _Origin(cell, request.get("header", {}).get("msg_id") if cell else None)


@atexit.register
def _close_all() -> None:
    for panel in list(_OPEN):
        panel.close()
