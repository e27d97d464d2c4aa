"""The report on a run: made from its saved outputs, and given as text and as files."""

from collections import Counter
from collections.abc import Sized
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from vidkit.errors import OptionError
from vidkit.files import Source, output_path, printable, write_csv
from vidkit.host.components import Progress
from vidkit.host.job import Result
from vidkit.jobs.motion.review.footage import ReviewedEvent, ReviewedSource, doubts_of
from vidkit.jobs.motion.review.megadetector import write_megadetector
from vidkit.jobs.motion.review.tables import Row, event_row, source_row
from vidkit.jobs.motion.review.written import (
    COLUMNS,
    MARKS,
    MEGADETECTOR,
    is_report,
)
from vidkit.review.page import write_page

_EVENTS_LISTED, _DOUBTS_LISTED = 200, 10


@dataclass(frozen=True, eq=False, repr=False)
class Review(Result):
    """Every source of an output folder with its verdict, and every event in order of time."""

    folder: Path
    sources: list[ReviewedSource]
    events: list[ReviewedEvent]
    reel: str | None = None
    notes: list[str] = field(default_factory=list)
    #: What was asked for and could not be done.
    problems: list[str] = field(default_factory=list)
    #: The score from which something is a doubt.
    least_score: float = 0

    @cached_property
    def doubts(self) -> list[ReviewedEvent]:
        """The highest score first."""
        return doubts_of(self.sources)

    @cached_property
    def tables(self) -> dict[str, list[Row]]:
        """The rows of each table, by its file's name. Each has all of that table's columns."""
        tables = {
            "events.csv": (event_row(each, self.folder) for each in self.events),
            "doubts.csv": (event_row(each, self.folder) for each in self.doubts),
            "sources.csv": (source_row(each, self.folder) for each in self.sources),
        }
        return {
            name: [{column: row.get(column) for column in COLUMNS[name]} for row in rows]
            for name, rows in tables.items()
        }

    def errors(self) -> list[str]:
        return self.problems

    def facts(self) -> dict[str, Any]:
        return {"events": len(self.events), **Counter(each.verdict for each in self.sources)}

    def summary(self) -> str:
        """Of this run's sources. The notes tell of the others."""
        sources = [each for each in self.sources if each.is_named]
        events = [e for e in self.events if any(part.footage.is_named for part in e.parts)]
        count, verdicts = len(events), Counter(each.verdict for each in sources)
        told = ", ".join(f"{number} {verdict}" for verdict, number in verdicts.most_common())
        lines = [f"{count} event{'s' * (count != 1)}. Sources: {told or 'none'}."]
        lines += map(_line, events[:_EVENTS_LISTED])
        if count > _EVENTS_LISTED:
            lines.append(f"      and {count - _EVENTS_LISTED} more in events.csv")
        doubtful = [each for each in sources if each.verdict == "doubtful"]
        lines += [f"  doubtful: {e.key}: {e.reason}" for e in doubtful[:_DOUBTS_LISTED]]
        lines += _rest(doubtful, "in sources.csv")
        if beside := sum(len(each.doubts) for each in sources if each.verdict == "motion"):
            lines.append(f"  doubts in sources with events: {beside}, in doubts.csv")
        lines += [f"  error: {each}" for each in self.problems[:_DOUBTS_LISTED]]
        lines += [*_rest(self.problems, "errors"), *self.notes]
        if is_report(page := self.folder / "index.html"):
            lines.append(f"To review them, open {page}")
        return "\n".join(map(printable, lines))

    def save(self, path: Source, *, progress: Progress | None = None) -> Path:
        """Write the file that `path` is named as. Its links hold in the run's output folder."""
        path = output_path(path)
        if path.name in COLUMNS:
            write_csv(path, COLUMNS[path.name], self.tables[path.name])
        elif path.name == MEGADETECTOR:
            found = [*self.events, *self.doubts]
            write_megadetector(path, self.folder, self.sources, found, self.least_score)
        elif path.suffix == ".html":
            write_page(
                path,
                self.folder,
                self.tables,
                [*filter(None, [self.reel]), *COLUMNS, MEGADETECTOR],
            )
        else:
            raise OptionError(f"{path.name} is no part of a review. Use {', '.join(MARKS)}.")
        return path


def _rest(listed: Sized, what: str) -> list[str]:
    return [f"  and {len(listed) - _DOUBTS_LISTED} more {what}"] * (len(listed) > _DOUBTS_LISTED)


def _line(event: ReviewedEvent) -> str:
    when = f"{event.start_time:%Y-%m-%d %H:%M:%S}  " if event.start_time else ""
    labels = ", ".join([event.label] if event.label else event.labels)
    number, labels = event.number, f"{labels}{' (rejected)' * (event.verdict == 'empty')}"
    return f"{number:4}  {when}{event.duration_seconds:5.1f} s  {event.where}  {labels}".rstrip()
