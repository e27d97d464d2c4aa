"""A progress bar for callers who bring no way of their own to follow long work."""

from collections.abc import Iterator
from contextlib import contextmanager

from vidkit.jobs.job import Progress

_DELAY_SECONDS = 3


@contextmanager
def progress_or_bar(progress: Progress | None, label: str) -> Iterator[Progress]:
    """The caller's `progress`, or else one that draws a bar once the work proves long."""
    if progress:
        yield progress
        return
    from tqdm.auto import tqdm

    with tqdm(desc=label, unit="frame", delay=_DELAY_SECONDS, leave=False) as bar:

        def show(done: int, total: int) -> None:
            bar.total = total
            bar.update(done - bar.n)

        yield show
