"""The report on a run: made from its saved outputs, and given as text and as files."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence, Sized
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from vidkit.errors import OptionError
from vidkit.files import Source, output_path, printable, write_csv
from vidkit.host.components import Progress
from vidkit.host.job import Result
from vidkit.host.outcomes import Record
from vidkit.jobs.motion.clock import named_moment
from vidkit.jobs.motion.review.clips import MISHAPS, add_clips, update_reel
from vidkit.jobs.motion.review.footage import ReviewedEvent, ReviewedSource, doubts_of, gather
from vidkit.jobs.motion.review.sorting import sort_sources
from vidkit.jobs.motion.review.tables import Row, event_row, source_row
from vidkit.jobs.motion.review.written import (
    COLUMNS,
    MARKS,
    REEL,
    SORTED,
    WrittenFiles,
    is_report,
)
from vidkit.jobs.motion.settings import MotionSettings
from vidkit.review.page import write_page
from vidkit.sources.entry import Entry

_EVENTS_LISTED, _DOUBTS_LISTED = 200, 10


@dataclass(frozen=True, eq=False, repr=False)
class Review(Result):
    """Every source of a run with its verdict, and every event in order of time."""

    folder: Path
    sources: list[ReviewedSource]
    events: list[ReviewedEvent]
    reel: str | None = None
    notes: list[str] = field(default_factory=list)
    #: What was asked for and could not be done.
    problems: list[str] = field(default_factory=list)

    @cached_property
    def doubts(self) -> list[ReviewedEvent]:
        """The highest score first."""
        return doubts_of(self.sources)

    def tables(self) -> dict[str, list[Row]]:
        """The rows of each table, by its file's name. Each has all of that table's columns."""
        return self._tables

    @cached_property
    def _tables(self) -> dict[str, list[Row]]:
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
        count, verdicts = len(self.events), Counter(each.verdict for each in self.sources)
        told = ", ".join(f"{number} {verdict}" for verdict, number in verdicts.most_common())
        lines = [f"{count} event{'s' * (count != 1)}. Sources: {told}."]
        lines += map(_line, self.events[:_EVENTS_LISTED])
        if count > _EVENTS_LISTED:
            lines.append(f"      and {count - _EVENTS_LISTED} more in events.csv")
        doubtful = [each for each in self.sources if each.verdict == "doubtful"]
        lines += [f"  doubtful: {e.key}: {e.reason}" for e in doubtful[:_DOUBTS_LISTED]]
        lines += _rest(doubtful, "in sources.csv")
        if beside := sum(len(each.doubts) for each in self.sources if each.verdict == "motion"):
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
            write_csv(path, COLUMNS[path.name], self.tables()[path.name])
        elif path.suffix == ".html":
            write_page(path, self.folder, self.tables(), [*filter(None, [self.reel]), *COLUMNS])
        else:
            raise OptionError(f"{path.name} is no part of a review. Use {', '.join(MARKS)}.")
        return path


def _rest(listed: Sized, what: str) -> list[str]:
    return [f"  and {len(listed) - _DOUBTS_LISTED} more {what}"] * (len(listed) > _DOUBTS_LISTED)


def _line(event: ReviewedEvent) -> str:
    when = f"{event.start_time:%Y-%m-%d %H:%M:%S}  " if event.start_time else ""
    number, labels = event.number, ", ".join(event.labels)
    return f"{number:4}  {when}{event.duration_seconds:5.1f} s  {event.where}  {labels}".rstrip()


def make_review(
    job: MotionSettings,
    folder: Path,
    rows: Sequence[tuple[Entry, Record]],
    saved: Mapping[str, Record],
) -> Review:
    sources, events = gather(job, folder, rows)
    written, reel = WrittenFiles(folder), None
    problems = [*sort_sources(job.sort, sources, written)]
    problems += add_clips(job, sources, events, written)
    if job.start_time and not job.join and len(sources) > 1:
        problems.append(
            f"start_time={job.start_time} was not used: it is the start of a single source or of "
            f"a joined recording, and there are {len(sources)} sources. Set join, or leave it out."
        )
    try:
        if job.reel or REEL in written.notes:
            reel = REEL if update_reel(job, events, written) else None
    except MISHAPS as error:
        problems.append(f"{REEL} was not made: {error}")
    written.tidy()
    notes = [*_about_names(sources), *_about_others(sources, saved)]
    if reel:
        notes.append(f"All events are in {folder / REEL}")
    elif REEL in written.notes:
        notes.append(f"{folder / REEL} shows the events of an earlier run, not these.")
    notes += [f"The sources are sorted in {folder / SORTED}"] * bool(job.sort and not problems)
    return Review(folder, sources, events, reel, notes, problems)


def _about_names(sources: Sequence[ReviewedSource]) -> Iterator[str]:
    untimed = (each.entry for each in sources if each.duration_seconds and not each.clock)
    if unsure := [entry.key for entry in untimed if named_moment(entry)]:
        others = f" and {len(unsure) - 1} more" * (len(unsure) > 1)
        yield (
            f"No clock time for {unsure[0]}{others}: the name can be read in more than one way. "
            "Set date_order or start_time, or name files like 2026-12-25_23-58-00."
        )


def _about_others(sources: Sequence[ReviewedSource], saved: Mapping[str, Record]) -> Iterator[str]:
    """Those that a recorder has deleted, or that this run did not name."""
    names = saved.keys() - {each.record.name for each in sources}
    # A file gets a new name when it is reached from another folder.
    stamps = {each.record.source_stamp for each in sources}
    gone = (saved[name] for name in sorted(names) if saved[name].source_stamp not in stamps)
    # A folder of photos that was once one source is now listed as its bursts.
    bursts = [each.record for each in sources if each.is_burst]
    split = {Path(path).parent for each in bursts for path in (each.name, each.source)}
    gone = (each for each in gone if split.isdisjoint(map(Path, (each.name, each.source))))
    if others := [each.name for each in gone if each.output and each.facts.get("events")]:
        more = f" and {len(others) - 1} more" * (len(others) > 1)
        yield (
            f"The events of {others[0]}{more} are not listed, as only earlier runs had "
            f"{'those sources' if more else 'that source'}. Their folders and clips are kept."
        )
