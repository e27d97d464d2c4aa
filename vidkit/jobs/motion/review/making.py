"""Making a review from all that an output folder holds: after a run, and after a decision."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from vidkit.host.outcomes import Records
from vidkit.jobs.motion.clock import named_moment
from vidkit.jobs.motion.review.clips import MISHAPS, add_clips, update_reel
from vidkit.jobs.motion.review.decided import apply, carry_over, decisions_in, update_places
from vidkit.jobs.motion.review.footage import ReviewedSource, doubts_of, gather
from vidkit.jobs.motion.review.ledger import Ledger
from vidkit.jobs.motion.review.report import Review
from vidkit.jobs.motion.review.sorting import relocate, sort_sources
from vidkit.jobs.motion.review.written import REEL, SORTED, WrittenFiles
from vidkit.jobs.motion.settings import MotionSettings


def make_review(job: MotionSettings, folder: Path, records: Records, *, forget: bool) -> Review:
    ledger, written = Ledger.of(folder), WrittenFiles(folder)
    sources = ledger.sources_for(records.rows, records.saved)
    events = gather(job, folder, sources)
    found = [*events, *doubts_of(sources)]
    notes = [*_about_names(sources), *_about_history(sources, ledger)]

    numbers = ledger.numbers
    with decisions_in(folder) as decided:
        if not numbers.last:
            numbers.adopt(folder, sources, decided)
        numbers.give(sources, found)
        carry_over(decided, before := numbers.rows, sources, found)
        numbers.note([*sources, *found])
        ledger.remember(sources, alone=forget)
        for name in before.keys() - numbers.rows.keys():
            decided.pop(name, None)
    ledger.settings = job.model_dump(mode="json", include={"sensitivity", "time_zone"})
    ledger.save()

    problems = [*add_clips(job, sources, found, written, forget=forget)]
    if job.start_time and not job.join and (count := len(records)) > 1:
        problems.append(
            f"start_time={job.start_time} was not used: it is the start of a single source or of "
            f"a joined recording, and there are {count} sources. Set join, or leave it out."
        )
    reel = None if records else ledger.reel
    try:
        if records and (job.reel or REEL in written.notes):
            reel = REEL if update_reel(job, [e for e in events if e.is_named], written) else None
    except MISHAPS as error:
        problems.append(f"{REEL} was not made: {error}")
    if reel != ledger.reel:
        ledger.reel = reel
        ledger.save()

    # Read again, as cutting may have taken minutes.
    with decisions_in(folder) as decided:
        apply(decided, numbers.rows, sources, found)
    problems += sort_sources(job.sort, sources, written)
    written.tidy()
    relocate(sources, written)
    with decisions_in(folder) as decided:
        update_places(decided, numbers.rows, sources, found, folder)

    if reel:
        notes.append(f"All events are in {folder / REEL}")
    elif REEL in written.notes:
        notes.append(f"{folder / REEL} shows the events of an earlier run, not these.")
    notes += [f"The sources are sorted in {folder / SORTED}"] * bool(job.sort and not problems)
    return Review(folder, sources, events, reel, notes, problems, job.thresholds.doubt)


def _about_names(sources: Sequence[ReviewedSource]) -> Iterator[str]:
    untimed = (e.entry for e in sources if e.is_named and e.duration_seconds and not e.clock)
    if unsure := [entry.key for entry in untimed if named_moment(entry)]:
        others = f" and {len(unsure) - 1} more" * (len(unsure) > 1)
        yield (
            f"No clock time for {unsure[0]}{others}: the name can be read in more than one way. "
            "Set date_order or start_time, or name files like 2026-12-25_23-58-00."
        )


def _about_history(sources: Sequence[ReviewedSource], ledger: Ledger) -> Iterator[str]:
    earlier = [each for each in sources if not each.is_named]
    known = {each["record"]["name"] for each in ledger.sources.values()}
    if new := [e.record for e in earlier if e.record.former_name and e.record.name not in known]:
        more = f" and {len(new) - 1} more" * (len(new) > 1)
        yield (
            f"Other footage has replaced {new[0].former_name}{more}. What was found before is "
            f"kept, as {new[0].name}."
        )
    if earlier:
        events = sum(each.event_count for each in earlier)
        yield (
            f"The tables also have {len(earlier)} source{'s' * (len(earlier) != 1)} of earlier "
            f"runs, with {events} event{'s' * (events != 1)}. Set forget to delete those results "
            "and the decisions on them."
        )
