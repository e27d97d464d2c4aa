"""A row keeps its number from scan to scan, and no number is given twice."""

import csv
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from vidkit.files import unguarded
from vidkit.jobs.motion.review.footage import ReviewedEvent, ReviewedSource
from vidkit.jobs.motion.review.written import is_report
from vidkit.jobs.motion.tracks import touch
from vidkit.lists.decisions import ROW_COLUMN

Item = ReviewedSource | ReviewedEvent

# Another scan may put the same event's ends a sample or two apart.
SLACK_SECONDS = 0.25


class Seen(NamedTuple):
    """What a row showed."""

    #: For each source, its number, and a start and an end in seconds.
    spans: Sequence[Sequence[Any]]
    #: Of a doubt, since several may be at once.
    box: Sequence[int] = ()
    is_listed: bool = True

    @classmethod
    def of(cls, item: Item) -> "Seen":
        if isinstance(item, ReviewedSource):
            return cls([[item.number, 0, item.duration_seconds or 0]])
        spans = [[footage.number, start, end] for footage, start, end in item.parts]
        return cls(spans, list(item.box) if item.kind == "doubt" else [])

    @property
    def seconds(self) -> float:
        return float(sum(end - start for _, start, end in self.spans))

    def shared_seconds(self, other: "Seen") -> float:
        shared = sum(
            max(0, min(end, stop) - max(start, first))
            for source, start, end in self.spans
            for same, first, stop in other.spans
            if source == same
        )
        if shared and self.box and other.box and not touch(np.array(self.box), np.array(other.box)):
            return 0
        return float(shared)

    def covers(self, other: "Seen") -> bool:
        shared = self.shared_seconds(other)
        return shared >= max(other.seconds - SLACK_SECONDS, other.seconds / 2)


class SeenRows:
    """Some rows, by the sources that they show."""

    def __init__(self, rows: Iterable[tuple[str, Seen]]) -> None:
        self._rows: dict[int, dict[str, Seen]] = defaultdict(dict)
        for name, seen in rows:
            for source, _, _ in seen.spans:
                self._rows[source][name] = seen

    def meeting(self, seen: Seen) -> Iterator[tuple[str, Seen, float]]:
        """Those that overlap it, and for how long."""
        near = {name: each for span in seen.spans for name, each in self._rows[span[0]].items()}
        return (
            (n, each, shared) for n, each in near.items() if (shared := each.shared_seconds(seen))
        )


@dataclass
class Numbers:
    #: Also those that a later scan did not find again.
    rows: dict[str, Seen] = field(default_factory=dict)
    #: The highest number given, by kind.
    last: dict[str, int] = field(default_factory=dict)

    def give(self, sources: Sequence[ReviewedSource], found: Sequence[ReviewedEvent]) -> None:
        """Number those sources that are new, and all events and doubts."""
        self._number_new(sources)
        for kind in ("event", "doubt"):
            self._match([each for each in found if each.kind == kind], kind)
        self._number_new(found)

    def note(self, items: Iterable[Item]) -> None:
        self.rows = {name: each._replace(is_listed=False) for name, each in self.rows.items()}
        self.rows |= {each.row: Seen.of(each) for each in items}

    def keep_to(self, sources: Collection[int]) -> None:
        rows = self.rows.items()
        self.rows = {n: each for n, each in rows if any(span[0] in sources for span in each.spans)}

    def adopt(
        self, folder: Path, sources: Sequence[ReviewedSource], decided: Iterable[str]
    ) -> None:
        """Without a ledger, take over the numbers that the tables and the decisions have."""
        for name in decided:
            with suppress(ValueError):
                self._taken(name)
        # Replaced footage had the name when those tables were written.
        ranked = sorted(sources, key=lambda each: bool(each.record.former_name))
        by_key = {each.record.former_name or each.key: each for each in ranked}
        for row in earlier_table(folder, "sources"):
            if row.get(ROW_COLUMN) and (footage := by_key.get(unguarded(row["source"]))):
                footage.number = self._taken(row[ROW_COLUMN])
                self.rows[footage.row] = Seen.of(footage)
        self._number_new(sources)
        for kind in ("event", "doubt"):
            for row in earlier_table(folder, f"{kind}s"):
                with suppress(KeyError, ValueError, TypeError):
                    self._taken(name := f"{kind} {int(row[kind])}")
                    span = float(row["start_seconds"]), float(row["end_seconds"])
                    box = [
                        int(row[each]) for each in ("left", "top", "right", "bottom") if each in row
                    ]
                    self.rows[name] = Seen([[by_key[unguarded(row["source"])].number, *span]], box)

    def _match(self, items: Sequence[ReviewedEvent], kind: str) -> None:
        """Each takes the number of the earlier row that is most like it."""
        free = {name: each for name, each in self.rows.items() if name.startswith(kind)}
        same = {repr(each): name for name, each in free.items()}
        for item in items:
            if name := same.pop(repr(Seen.of(item)), None):
                item.number = self._taken(name)
                del free[name]
        earlier = SeenRows(free.items())
        pairs = [
            (shared / (item.duration_seconds + then.seconds - shared), then.is_listed, name, item)
            for item in items
            if not item.number
            for name, then, shared in earlier.meeting(Seen.of(item))
        ]
        for *_, name, item in sorted(pairs, key=lambda pair: (-pair[0], not pair[1])):
            if not item.number and name in free:
                del free[name]
                item.number = self._taken(name)

    def _number_new(self, items: Iterable[Item]) -> None:
        for item in items:
            if not item.number:
                item.number = self.last[item.kind] = self.last.get(item.kind, 0) + 1

    def _taken(self, name: str) -> int:
        kind, number = name.split()
        self.last[kind] = max(self.last.get(kind, 0), int(number))
        return int(number)


def earlier_table(folder: Path, name: str) -> list[dict[str, str]]:
    if not is_report(path := folder / f"{name}.csv"):
        return []
    with path.open(newline="", encoding="utf-8-sig", errors="replace") as file:
        return list(csv.DictReader(file))
