"""From a run's saved outputs to its review, with the clips, reel and copies that it asks for."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from vidkit.jobs.motion.clock import named_moment
from vidkit.jobs.motion.review.clips import MISHAPS, add_clips, update_reel
from vidkit.jobs.motion.review.footage import Footage, gather
from vidkit.jobs.motion.review.job import REEL, SORTED
from vidkit.jobs.motion.review.report import Review
from vidkit.jobs.motion.review.sorting import sort_sources
from vidkit.jobs.motion.review.written import Written
from vidkit.jobs.motion.settings import MotionSettings
from vidkit.runner.manifest import Record
from vidkit.sources.entry import Entry


def make_review(
    job: MotionSettings,
    folder: Path,
    rows: Sequence[tuple[Entry, Record]],
    saved: Mapping[str, Record],
) -> Review:
    sources, events = gather(job, folder, rows)
    written, reel = Written(folder), None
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


def _about_names(sources: Sequence[Footage]) -> Iterator[str]:
    untimed = (each.entry for each in sources if each.duration_seconds and not each.clock)
    if unsure := [entry.key for entry in untimed if named_moment(entry)]:
        others = f" and {len(unsure) - 1} more" * (len(unsure) > 1)
        yield (
            f"No clock time for {unsure[0]}{others}: the name can be read in more than one way. "
            "Set date_order or start_time, or name files like 2026-12-25_23-58-00."
        )


def _about_others(sources: Sequence[Footage], saved: Mapping[str, Record]) -> Iterator[str]:
    """Those that a recorder has deleted, or that this run did not name."""
    names = saved.keys() - {each.record.name for each in sources}
    # A file gets a new name when it is reached from another folder.
    stamps = {each.record.source_stamp for each in sources}
    gone = (saved[name] for name in sorted(names) if saved[name].source_stamp not in stamps)
    if others := [each.name for each in gone if each.output and each.facts.get("events")]:
        more = f" and {len(others) - 1} more" * (len(others) > 1)
        yield (
            f"The events of {others[0]}{more} are not listed, as only earlier runs had "
            f"{'those sources' if more else 'that source'}. Their folders and clips are kept."
        )
