"""An audit's copies, as findings, as rows of `duplicates.csv`, and as the list to keep."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import takewhile
from pathlib import Path
from typing import Any

from vidkit.host.components import Decoder
from vidkit.host.outcomes import Record, Records
from vidkit.jobs.audit.alignment import Alignment
from vidkit.jobs.audit.copies import Fingerprinted, find_copies
from vidkit.jobs.audit.findings import FINGERPRINT_FILE, FileAudit, Finding
from vidkit.jobs.audit.pictures import copies_jpeg
from vidkit.jobs.audit.report import AuditReport
from vidkit.sources.entry import Entry

_MOST_NAMED = 3


@dataclass
class _Given:
    """A source as one list or folder gives it."""

    entry: Entry
    record: Record
    group: str
    labels: set[Any] = field(default_factory=set)


def report_with_copies(
    files: Mapping[str, FileAudit], records: Records, folder: Path, decoder: Decoder | None
) -> AuditReport:
    """The report on `files`, which are by their records' names."""
    groups = _groups(records)
    given: dict[str, dict[str, _Given]] = defaultdict(dict)
    for (entry, record), group in zip(records.rows, groups, strict=True):
        given[record.name].setdefault(group, _Given(entry, record, group)).labels |= {*entry.labels}
    firsts = {name: next(iter(each.values())) for name, each in given.items()}
    names = [name for name in given if FINGERPRINT_FILE in firsts[name].record.output_files]
    sources = [_source(firsts[name], files[name], folder) for name in names]
    pairs, kept = find_copies(sources)
    keepers = {names[position]: names[best] for position, best in kept.items()}

    rows = []
    pictures: dict[str, Callable[[], bytes | None]] = {}
    for name, each in given.items():  # One source that two lists name is in both.
        first, *others = each.values()
        rows += [_row(other, first, 0, 1, keepers.get(name)) for other in others]
    for (outer, inner), place in pairs.items():
        if _ranks_higher(inner, outer, place, kept):
            outer, inner, place = inner, outer, place.swapped()
        start = place.start * sources[outer].seconds
        keeper = keepers.get(names[inner]) or keepers.get(names[outer])
        for copy in given[names[inner]].values():
            rows += [
                _row(copy, e, start, place.score, keeper) for e in given[names[outer]].values()
            ]
        one, two = [(firsts[names[e]].entry, sources[e].frames, names[e]) for e in (outer, inner)]
        for position in (outer, inner):
            pictures.setdefault(names[position], partial(copies_jpeg, one, two, place, decoder))
    rows.sort(key=lambda row: (row["source"], row["other_source"]))

    files = dict(files)
    for name, message in _messages(rows, keepers):
        finding = Finding("duplicate", message, pictures.get(name))
        files[name] = replace(files[name], findings=(*files[name].findings, finding))
    keep = [
        entry
        for (entry, record), group in zip(records.rows, groups, strict=True)
        if keepers.get(record.name) == record.name and group == firsts[record.name].group
    ]
    return AuditReport(files.values(), rows, keep, {name: e.entry for name, e in firsts.items()})


def _groups(records: Records) -> list[str]:
    """Each row's list or folder if several were given, or else its top folder."""
    if len(set(records.origins)) > 1:
        return records.origins
    folders = [record.name.split("/")[:-1] for _, record in records.rows]
    depth = len([*takewhile(lambda names: len(set(names)) == 1, zip(*folders, strict=False))])
    return ["".join(parts[depth : depth + 1]) for parts in folders]


def _source(given: _Given, file: FileAudit, folder: Path) -> Fingerprinted:
    measures, start = file.measures, given.record.facts["start_frame"]
    return Fingerprinted(
        fingerprint=folder / str(given.record.output) / FINGERPRINT_FILE,
        file=given.entry.place.identity,
        frames=range(start, start + measures["frames"]),
        fps=measures["fps"] or 1 / measures["duration_seconds"],
        pixels=measures["width"] * measures["height"],
        is_usable=not file.errors(),
    )


def _ranks_higher(inner: int, outer: int, place: Alignment, kept: Mapping[int, int]) -> bool:
    is_kept = [kept.get(each) == each for each in (inner, outer)]
    return is_kept[0] if is_kept[0] != is_kept[1] else place.end - place.start > 1


def _row(
    copy: _Given, other: _Given, start: float, score: float, kept: str | None
) -> dict[str, Any]:
    label, other_label = (";".join(sorted(map(str, each.labels))) for each in (copy, other))
    return {
        "source": copy.record.name,
        "other_source": other.record.name,
        "kept": kept,
        "score": round(score, 3),
        "offset_seconds": round(start, 2) + 0.0,
        "group": copy.group,
        "other_group": other.group,
        "groups_differ": copy.group != other.group,
        "label": label,
        "other_label": other_label,
        "labels_differ": bool(label and other_label and label != other_label),
        "source_path": copy.record.source,
        "other_path": other.record.source,
    }


def _messages(rows: list[dict[str, Any]], keepers: Mapping[str, str]) -> Iterator[tuple[str, str]]:
    by_name = defaultdict(list)
    for row in rows:
        for name in {row["source"], row["other_source"]}:
            by_name[name].append(row)
    for name, own in by_name.items():
        others = _values(own, "source") - {name}
        text = f"It shows the same footage as {_some(others)}." if others else "It is listed twice."
        for column in ("group", "label"):
            if differing := _values([row for row in own if row[f"{column}s_differ"]], column):
                words = "Copies lie in" if column == "group" else "Their labels differ:"
                text += f" {words} {_some({each or 'no folder' for each in differing})}."
        if keeper := keepers.get(name):
            text += f" keep.csv has {'this one' if keeper == name else keeper}."
        yield name, text


def _values(rows: list[dict[str, Any]], column: str) -> set[str]:
    return {row[name] for row in rows for name in (column, f"other_{column}")}


def _some(names: set[str]) -> str:
    *most, last = sorted(names)[:_MOST_NAMED] + [f"{len(names) - _MOST_NAMED} more"] * (
        len(names) > _MOST_NAMED
    )
    return f"{', '.join(most)} and {last}" if most else last
