"""Reading a dataset's list, in whichever layout it has."""

from dataclasses import replace

from vidkit.errors import OptionError, SourceError
from vidkit.files import Source
from vidkit.host.options import suggest
from vidkit.sources import ucf101
from vidkit.sources.entry import Entry, numbered
from vidkit.sources.missing import Missing, settle_missing
from vidkit.sources.numbered import numbered_entries
from vidkit.sources.rows import ListFile
from vidkit.sources.tables import Table

LAYOUTS = ("videos", "frames", "frames_with_offset", "kinetics", "ucf101", "csv")


def read_list(
    path: Source,
    root: Source | None = None,
    layout: str | None = None,
    *,
    missing: Missing = "warn",
) -> list[Entry]:
    """One entry per row, with its `path`, `labels` and any `frame_range`.

    Paths start from `root`, by default the list's folder. `layout` is needed only where neither
    the rows nor the files settle it. Missing files are reported together: `missing` is "warn",
    "skip" (warn and leave them out), "error", or "keep" (do not look).

    >>> [(entry.key, entry.labels) for entry in vidkit.read_list("list.txt")]
    [('video.mp4', (3,))]
    """
    if layout is not None and layout not in LAYOUTS:
        hint = suggest(str(layout), LAYOUTS)
        raise OptionError(f"There is no layout named {layout!r}. {hint}", option="layout")
    file = ListFile(path, root)
    entries = _with_labels_of_one_type(file, _entries(file, layout))
    if not entries:
        raise SourceError(f"{file.path.name} lists no sources.")
    return settle_missing(numbered(entries), missing)


def _entries(file: ListFile, layout: str | None) -> list[Entry]:
    table = Table.find(file) if layout in (None, "kinetics", "csv") else None
    if table and table.path_column and layout != "kinetics":
        return table.plain_entries()
    if table and table.is_kinetics and layout != "csv":
        return table.kinetics_entries()
    if layout in ("kinetics", "csv"):
        columns = "youtube_id, time_start and time_end" if layout == "kinetics" else "a column path"
        raise SourceError(f"{file.path.name} has no header with {columns}, which {layout} needs.")
    entries = numbered_entries(file, "videos" if layout == "ucf101" else layout)
    if layout == "ucf101" or (layout is None and ucf101.is_ucf101(file, entries)):
        return ucf101.counted_from_zero(file, entries)
    return entries


def _with_labels_of_one_type(file: ListFile, entries: list[Entry]) -> list[Entry]:
    """Among names, `360` is a name. Among numbers, `n/a` is a mistake."""
    named = [entry for entry in entries if any(isinstance(each, str) for each in entry.labels)]
    numbered = sum(any(isinstance(each, int) for each in entry.labels) for entry in entries)
    if not (named and numbered):
        return entries
    if numbered >= len(named):
        raise SourceError(
            f"{file.path.name}: the label of {named[0].key} is {named[0].labels[0]!r}, where other "
            "rows have whole numbers. Correct it, or leave it empty."
        )
    names = [tuple(map(str, entry.labels)) for entry in entries]
    return [replace(e, labels=n, label_names=n) for e, n in zip(entries, names, strict=True)]
