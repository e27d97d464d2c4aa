"""What a person's decisions mean for a review, and how they follow their rows to a new scan."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from vidkit.jobs.motion.review.footage import EventPart, ReviewedEvent, ReviewedSource
from vidkit.jobs.motion.review.numbers import SLACK_SECONDS, Item, Seen, SeenRows
from vidkit.jobs.motion.review.tables import Row, list_cells
from vidkit.lists.decisions import KEEP, REJECT, Decided, Decisions
from vidkit.lists.tables import BURST_COLUMN, FOOTAGE_COLUMN, PARTS_COLUMN

_PLACE = (
    "key",
    "path",
    "in_pack",
    "start_seconds",
    "end_seconds",
    BURST_COLUMN,
    PARTS_COLUMN,
    FOOTAGE_COLUMN,
)


@contextmanager
def decisions_in(folder: Path) -> Iterator[Decided]:
    """To edit. A `decisions.csv` that is some other file of the user's is left alone."""
    if (decisions := Decisions(folder)).is_ours():
        with decisions.editing() as decided:
            yield decided
    else:
        yield {}


def carry_over(
    decided: Decided,
    before: Mapping[str, Seen],
    sources: Sequence[ReviewedSource],
    found: Sequence[ReviewedEvent],
) -> None:
    """Make decisions on the rows as they were `before` hold for the rows as they are."""
    if not decided:
        return
    listed = {each.row for each in (*sources, *found)}
    seen = {name: each for name, each in before.items() if not name.startswith("source")}
    lost = SeenRows((n, each) for n, each in seen.items() if n in decided and n not in listed)
    for item in found:
        now = Seen.of(item)
        if item.row in seen and not seen[item.row].covers(now):
            _withdraw_reject(decided, item)
        # Two events have become one, or a doubt an event.
        earlier = sorted(lost.meeting(now), key=lambda e: _decision(decided, e[0]) != KEEP)
        for name, then, _ in earlier:
            is_kept = _decision(decided, name) == KEEP
            if (
                name in decided
                and not _decision(decided, item.row)
                and (is_kept or _shows(name, then, item))
            ):
                decided[item.row] = decided.pop(name)

    shown = SeenRows((name, each) for name, each in seen.items() if each.is_listed)
    rows_of = _by_source(found)
    for footage in (each for each in sources if _decision(decided, each.row) == REJECT):
        known = [
            item
            for item in rows_of[footage]
            if any(_shows(name, then, item) for name, then, _ in shown.meeting(Seen.of(item)))
        ]
        is_longer = footage.row in before and not before[footage.row].covers(Seen.of(footage))
        if is_longer or len(known) < len(rows_of[footage]):
            for item in known:
                if len(item.parts) == 1 and not _decision(decided, item.row):
                    label = decided.get(item.row, {}).get("label", "")
                    decided[item.row] = decided[footage.row] | {"label": label}
            _withdraw_reject(decided, footage)


def _shows(name: str, then: Seen, item: ReviewedEvent) -> bool:
    """Whether whoever saw that row saw this one. A doubt's picture may be of another corner."""
    return then.covers(Seen.of(item)) and (item.kind == "doubt" or name.startswith("event"))


def _has_grown(row: Row, item: Item) -> bool:
    """Since the table that the person saw, as on a page that was opened before the latest scan."""
    now = {"duration_seconds": (item.duration_seconds or 0) - SLACK_SECONDS}
    if isinstance(item, ReviewedSource):
        now |= {"events": item.event_count, "doubts": len(item.doubts)}
    with suppress(ValueError):  # A spreadsheet has respelt them.
        return any(float(row[name]) < now[name] for name in now if row.get(name) not in ("", None))
    return False


def apply(
    decided: Decided,
    rows: Mapping[str, Seen],
    sources: Sequence[ReviewedSource],
    found: Sequence[ReviewedEvent],
) -> None:
    """Give each row its decision and label, and the verdict that follows."""
    items: list[Item] = [*sources, *found]
    for each in items:
        if each.row in decided and _has_grown(decided[each.row], each):
            _withdraw_reject(decided, each)
        each.decision = _decision(decided, each.row)
        each.label = str(decided.get(each.row, {}).get("label") or "")
    for item in found:
        with_its_sources = all(part.footage.decision == REJECT for part in item.parts)
        if item.decision or with_its_sources:
            item.verdict = "motion" if item.decision == KEEP else "empty"
    # What a person saw is there even if this scan does not find it, until they reject its source.
    by_number = {each.number: each for each in sources}
    for name in [n for n in decided if n in rows and not rows[n].is_listed]:
        for footage in filter(None, (by_number.get(span[0]) for span in rows[name].spans)):
            if _decision(decided, name) != KEEP:
                break
            if footage.decision == REJECT and _when(decided[footage.row]) >= _when(decided[name]):
                decided[name] = decided[name] | {"decision": REJECT}
            else:
                footage.decision = KEEP
                footage.label = footage.label or str(decided[name].get("label") or "")
    rows_of = _by_source(found)
    for footage in sources:
        if ruling := _ruling(footage, rows_of[footage]):
            footage.verdict, footage.reason = ruling


def _when(row: Row) -> str:
    return str(row.get("decided_at") or "")


def _ruling(footage: ReviewedSource, items: Sequence[ReviewedEvent]) -> tuple[str, str] | None:
    """The source's verdict and its reason, if decisions change them."""
    if KEEP in (each.decision for each in (footage, *items)):
        return None if footage.verdict == "motion" else ("motion", f"Kept. {footage.reason}")
    if footage.verdict in ("failed", "empty"):
        return None
    if footage.decision == REJECT:
        is_whole = footage.entry.stretch.is_whole
        return ("empty", "Rejected.") if is_whole else ("doubtful", "Only a stretch is rejected.")
    left = [each for each in items if each.decision != REJECT]
    if len(left) == len(items) or any(each.kind == "event" for each in left):
        return None
    if left:
        return "doubtful", f"Doubts that are not decided: {len(left)}."
    if not footage.is_all_seen:
        return "doubtful", "What was found is rejected, but not every frame was seen."
    return "empty", "All its events and doubts are rejected."


def update_places(
    decided: Decided,
    rows: Mapping[str, Seen],
    sources: Sequence[ReviewedSource],
    found: Sequence[ReviewedEvent],
    folder: Path,
) -> None:
    """Make each decision lead to where its footage is now."""
    items: list[Item] = [*sources, *found]
    listed = {each.row: each for each in items}
    by_number = {each.number: each for each in sources}
    for name, row in decided.items():
        item = listed.get(name)
        if not item and name in rows and all(e[0] in by_number for e in rows[name].spans):
            parts = [EventPart(by_number[number], *ends) for number, *ends in rows[name].spans]
            item = ReviewedEvent(parts, 0, 0, "", None, {}, None)
        if item:
            decided[name] = row | _as_read(list_cells(item, folder), row)


def _as_read(cells: Row, row: Row) -> Row:
    texts = {name: "" if cells.get(name) is None else str(cells[name]) for name in _PLACE}
    return {name: text for name, text in texts.items() if text or name in row}


def _decision(decided: Decided, name: str) -> str:
    return str(decided[name]["decision"]) if name in decided else ""


def _withdraw_reject(decided: Decided, item: Item) -> None:
    if _decision(decided, item.row) == REJECT:
        decided[item.row] = decided[item.row] | {"decision": ""}


def _by_source(found: Sequence[ReviewedEvent]) -> dict[ReviewedSource, list[ReviewedEvent]]:
    rows = defaultdict(list)
    for item in found:
        for part in item.parts:
            rows[part.footage].append(item)
    return rows
