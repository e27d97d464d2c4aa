"""Jobs that save checkpoints, or hand state from one source to the next."""

from abc import abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from vidkit.errors import VidkitError
from vidkit.host.components import Progress
from vidkit.host.job import Job, Result
from vidkit.sources.entry import Entry


@dataclass(kw_only=True)
class StateFiles:
    """Files for a job's state. The runner names, keeps and removes them, and never reads them."""

    #: Whether the source is the first of its chain, or the only one of the run.
    is_first: bool = True
    #: What the source before this one in its chain has left.
    before: Path | None = None
    #: Where to leave state for the next source, if the source is in a chain.
    after: Path | None = None
    #: Where to save unfinished work. One that is there had the same settings and the same `before`.
    checkpoint: Path
    #: Changes when the source does.
    stamp: str
    #: Whether the checkpoint is to outlive the work. The job clears it if the source cannot grow.
    may_grow: bool = False
    #: The job sets this if its result depends on `before`.
    carried_on: bool = False


class UnusableStateError(VidkitError):
    """`StateFiles.before` is damaged or out of date. The runner makes it again."""


class StatefulJob(Job):
    """In a batch, its `run` is also given files to keep state in."""

    @abstractmethod
    def run(
        self, source: Entry, *, progress: Progress | None = None, state: StateFiles | None = None
    ) -> Result: ...

    def chains(self, sources: Sequence[Entry]) -> Iterable[Sequence[Entry]]:
        """The groups of sources that must run in order, each going on from the one before."""
        return ()
