"""How each source of a run ended, as jobs' reports and the manifest see it."""

import json
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

from vidkit.sources.entry import Entry, Labels

Status = Literal["done", "failed", "missing", "crashed", "hung"]


@dataclass(frozen=True, slots=True, kw_only=True)
class Record:
    """How one source ended: its line in the manifest."""

    name: str
    source: str
    status: Status
    labels: Labels = ()
    error: str | None = None
    warnings: tuple[str, ...] = ()
    #: Relative to the output folder.
    output: str | None = None
    output_bytes: int = field(default=0, repr=False)
    source_stamp: str | None = field(default=None, repr=False)
    #: The files that were written, if the output is a folder.
    output_files: tuple[str, ...] = field(default=(), repr=False)
    #: The settings that made the output, where they are not those of the manifest's first line.
    draft_settings: dict[str, Any] | None = field(default=None, repr=False)
    #: In a chain of sources: a digest of each earlier one that the job used, nearest first.
    link: tuple[str, ...] = field(default=(), repr=False)
    #: Whether the job read frames as a player shows them. No job of earlier releases did.
    displayed: bool = field(default=False, repr=False)
    #: For a job that `records_rows`: the key, columns and pack of the source, as JSON.
    row_json: str = field(default="", repr=False)
    #: For a `HistoryJob`: what tells the source from other footage, though it may have grown.
    fingerprint: str = field(default="", repr=False)
    #: The name that it had, if other footage has taken that.
    former_name: str = field(default="", repr=False)
    #: Kept as text, which takes a tenth of the memory.
    facts_json: str = field(default="{}", repr=False)

    @property
    def facts(self) -> dict[str, Any]:
        """What the job reported: counts, damage, and what it chose automatically."""
        facts: dict[str, Any] = json.loads(self.facts_json)
        return facts


class Records(list[Record]):
    """The record of each source of a run, in order of name."""

    def __init__(
        self,
        named: Mapping[str, Record] = {},
        saved: Mapping[str, Record] = {},
        given: Callable[[], Iterable[tuple[Entry, str]]] = tuple,
        origins: Callable[[], Iterable[str]] = tuple,
    ) -> None:
        super().__init__(named[name] for name in sorted(named))
        #: All that the output folder holds, also from earlier runs, by name.
        self.saved = saved
        self._named, self._given, self._origins = named, given, origins

    @cached_property
    def rows(self) -> list[tuple[Entry, Record]]:
        """The sources as they were given, in order and with repeats, each with its record."""
        return [(entry, self._named[name]) for entry, name in self._given()]

    @cached_property
    def origins(self) -> list[str]:
        """For each of `rows`, the list or folder that it came from, if several were given."""
        return list(self._origins())
