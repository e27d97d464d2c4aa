"""Reading a dataset's list, in whichever layout it has."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from vidkit.errors import OptionError, SourceError, suggest
from vidkit.files import Source
from vidkit.lists import decisions
from vidkit.lists.formats import is_table, table_in_file, table_in_memory
from vidkit.lists.packs import root_at
from vidkit.lists.rows import ListFile, Root, floats_in, names_among
from vidkit.lists.tables import (
    NAMES_COLUMN,
    Columns,
    Table,
    TableParser,
    checked_columns,
    pair_entries,
)
from vidkit.lists.text import counted_from_zero, is_ucf101, text_entries
from vidkit.sources.entry import Entry, Missing, numbered, settle_missing
from vidkit.sources.places import Readable, is_readable

LAYOUTS = ("videos", "frames", "frames_with_offset", "kinetics", "ucf101", "csv")


def read_list(
    path: Readable | Iterable[Any],
    root: Source | None = None,
    layout: str | None = None,
    *,
    columns: Columns | None = None,
    missing: Missing = "warn",
) -> list[Entry]:
    """Read a dataset's list of sources, with their labels and stretches.

    Args:
        path: A text, CSV, JSON, JSON Lines or Parquet file on disk or at a URL, a DataFrame, a
            Hugging Face `Dataset`, `(path, label)` pairs, or a `{path: label}` mapping.
        root: The folder, URL, archive or pack that relative paths start from. It defaults to the
            list's folder, or to the working folder if the list is not a file.
        layout: The form of a row: `"videos"`, `"frames"`, `"frames_with_offset"`, `"kinetics"`,
            `"ucf101"` or `"csv"`. It is usually recognised, and an error asks for it otherwise.
        columns: The table's column for any of the roles `path`, `label`, `start_seconds`,
            `end_seconds`, `start_frame` and `frame_count`, as in `{"path": "video_id"}`. Columns
            with the usual names are found without it. Without a header, give numbers from 0. The
            path may be made of several columns, as in `"{0}_{1:06}"`.
        missing: What to do about files that do not exist: `"warn"` once and keep them, `"skip"`
            them with a warning, raise an `"error"`, or `"keep"` them without checking.

    Returns:
        One `Entry` for each row, in the list's order. A table's cells are in its `columns`.

    Raises:
        SourceError: The list cannot be read, is empty, or has a bad row, whose line is named.
        OptionError: An argument is invalid, or the list needs `layout` or `columns`.

    Example:
        >>> [(entry.key, entry.labels) for entry in vidkit.read_list("list.txt")]
        [('video.mp4', (3,))]
        >>> vidkit.read_list([("video.mp4", "run")])[0].labels
        ('run',)
    """
    return settle_missing(numbered(listed(path, root, layout, columns)), missing)


def listed(source: Any, root: Source | None, layout: str | None, columns: Any) -> list[Entry]:
    """A list's entries, before repeats are numbered and missing files are checked for."""
    if layout is not None and layout not in LAYOUTS:
        hint = suggest(str(layout), LAYOUTS)
        raise OptionError(f"There is no layout named {layout!r}. {hint}", option="layout")
    columns = checked_columns(columns)
    if is_table(source):
        table = table_in_memory(source)
        title, entries = table.title, _table_entries(table, root_at(root), layout, columns)
    elif isinstance(source, Iterable) and not is_readable(source):
        title, entries = "The sequence", list(pair_entries(source, root_at(root)))
    else:
        file = ListFile(source, None if root is None else root_at(root))
        title, entries = file.name, _entries(file, layout, columns)
    if not entries:
        raise SourceError(f"{title} lists no sources.")
    return (
        entries if NAMES_COLUMN in entries[0].columns else _with_labels_of_one_type(title, entries)
    )


def _table_entries(
    table: Table, root: Root, layout: str | None, columns: dict[str, str]
) -> list[Entry]:
    entries = TableParser(table, root, layout, columns).entries() if any(table.columns) else []
    is_decisions = decisions.VERSION_COLUMN in table.header
    return decisions.kept(table.title, entries) if is_decisions else entries


def _entries(file: ListFile, layout: str | None, columns: dict[str, str]) -> list[Entry]:
    if table := table_in_file(file, layout, columns):
        return _table_entries(table, file.root, layout, columns)
    if layout in ("kinetics", "csv"):
        wanted = "youtube_id, time_start and time_end" if layout == "kinetics" else "a column path"
        raise SourceError(f"{file.name} has no header with {wanted}, which {layout} needs.")
    if columns:
        raise OptionError(
            f"{file.name} is read as rows without a header, so columns={columns} names nothing. "
            "Leave layout out, and give columns by number, such as path=0,label=1.",
            option="columns",
        )
    entries = text_entries(file, "videos" if layout == "ucf101" else layout)
    if layout == "ucf101" or (layout is None and is_ucf101(file, entries)):
        return counted_from_zero(file, entries)
    return entries


def _with_labels_of_one_type(title: str, entries: list[Entry]) -> list[Entry]:
    """Make all labels floats if one is fractional, or names if most are, as for a class `360`.

    A name among numbers, such as `n/a`, is refused.
    """
    counts = Counter(entry.labels for entry in entries if entry.labels)
    floats = {labels: floats_in(labels) for labels in counts}
    is_fractional = any(number % 1 for each in floats.values() for number in each or ())
    named = {
        labels
        for labels in counts
        if (floats[labels] is None if is_fractional else names_among(labels))
    }
    if not (named or is_fractional):
        return entries
    if named and 2 * sum(map(counts.__getitem__, named)) <= counts.total():
        first = next(entry for entry in entries if entry.labels in named)
        raise SourceError(
            f"{title}: the label of {first.key} is {first.labels[0]!r}, where other rows have "
            f"{'' if is_fractional else 'whole '}numbers. Correct it, or leave it empty."
        )
    for position, entry in enumerate(entries):
        labels = tuple(map(str, entry.labels)) if named else floats.get(entry.labels) or ()
        if not named or labels != entry.labels:
            entries[position] = replace(entry, labels=labels, label_names=names_among(labels))
    return entries
