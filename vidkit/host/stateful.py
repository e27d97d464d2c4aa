"""Jobs that save checkpoints, or read on from the sources before their own."""

from abc import abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from vidkit.host.components import Progress
from vidkit.host.job import Job, Result
from vidkit.sources.entry import Entry


@dataclass(kw_only=True)
class SourceContext:
    """What a run knows about a source besides its entry."""

    #: Whether the source is the first of its chain, or the only one of the run.
    is_first: bool = True
    #: The sources before it in its chain, nearest first.
    earlier: tuple[Entry, ...] = ()
    #: The job sets this to how many of those it asked for, which may be one more than there are.
    #: The source is done again when one of them changes.
    earlier_used: int = 0
    #: Where to save unfinished work. The runner names, keeps and removes it, and never reads it.
    checkpoint: Path
    #: Changes when the source does.
    stamp: str
    #: Whether the checkpoint is to outlive the work. The job clears it if the source cannot grow.
    may_grow: bool = False


class StatefulJob(Job):
    """In a batch, its `run` is also given the source's context."""

    @abstractmethod
    def run(
        self,
        source: Entry,
        *,
        progress: Progress | None = None,
        context: SourceContext | None = None,
    ) -> Result: ...

    def chains(self, sources: Sequence[Entry]) -> Iterable[Sequence[Entry]]:
        """The groups of sources in which each goes on from the one before."""
        return ()
