"""A progress bar for callers who bring no way of their own to follow long work."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from vidkit.host.components import Progress

_DELAY_SECONDS = 3


def notebook_style() -> dict[str, Any]:
    """What tqdm needs in a notebook; elsewhere, nothing.

    The bar is text there too, since a closed widget is saved, and comes back as an error.
    """
    ipython = sys.modules.get("IPython")
    if not (ipython and hasattr(ipython.get_ipython(), "kernel")):
        return {}
    return {"file": sys.stdout, "ncols": 100, "disable": False}


@contextmanager
def progress_or_bar(progress: Progress | None, label: str, **style: Any) -> Iterator[Progress]:
    """The caller's `progress`, or else one that draws a bar once the work proves long."""
    if progress:
        yield progress
        return
    from tqdm import tqdm

    style = {"unit": "frame", "delay": _DELAY_SECONDS, **style, **notebook_style()}
    with tqdm(desc=label, leave=False, **style) as bar:

        def show(done: int, total: int) -> None:
            bar.total = total
            bar.update(done - bar.n)

        yield show
