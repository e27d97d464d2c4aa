"""Writing entries as a list that every command reads back."""

import json
import os
import warnings
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

from vidkit.errors import VidkitWarning
from vidkit.files import write_csv
from vidkit.lists.rows import floats_in
from vidkit.lists.tables import (
    BURST_COLUMN,
    LIST_VERSION,
    NAMES_COLUMN,
    PARTS_COLUMN,
    VERSION_COLUMN,
    normal_name,
)
from vidkit.sources.cells import storable
from vidkit.sources.entry import Entry, Labels

#: What a search writes. Other lists are named by their jobs.
HITS = "hits.csv"
#: Holds a second row as JSON, which the review page shows beside this one.
OTHER_COLUMN = "vidkit_other"

_FIRST = ("key", "label", "start_frame", "frame_count", "start_seconds", "end_seconds")
_PREFIX = "vidkit_"
_OWN = set(map(normal_name, (*_FIRST, "path", "in_pack")))

Row = Mapping[str, Any]


def write_list(path: Path, entries: Iterable[Entry], folder: Path | None = None) -> None:
    """Write each entry's place, key, labels, stretch and columns as a row of a CSV.

    Args:
        path: The file to write.
        entries: An entry with a `frame_range` may give its times in the columns `start_seconds`
            and `end_seconds`. They are for people, since the frames decide.
        folder: Where the list will lie. Paths below it are relative, so that it can be moved.
    """
    entries = list(entries)
    write_rows(path, [list_row([entry], folder) for entry in entries])
    for entry in entries:
        if entry.place.has_secrets or entry.address.startswith(("bytes://", "stream://")):
            warnings.warn(
                f"{path.name} has sources that it cannot lead back to, such as {entry.key}: a list "
                "keeps no URL's password or query, and no video from memory. To use those rows, "
                "put the whole URL or a file in their path cells.",
                VidkitWarning,
                stacklevel=2,
            )
            break


def write_rows(path: Path, rows: Sequence[Row], **marks: int) -> None:
    """Write what `list_row` gives, with `marks` in every row. Columns for machines come last."""
    rows = [{**row, **marks, VERSION_COLUMN: LIST_VERSION} for row in rows]
    names = dict.fromkeys(chain(_FIRST, *rows, ["path"], marks, [VERSION_COLUMN]))
    if not any(row.get("in_pack") for row in rows):
        names.pop("in_pack", None)
    last = ("path", "in_pack")
    write_csv(path, sorted(names, key=lambda e: (e.startswith(_PREFIX), e in last)), rows)


def list_row(
    parts: Sequence[Entry], folder: Path | None = None, top: Path | None = None
) -> dict[str, Any]:
    """The cells of a row that reads back as these entries, with the first's labels and columns.

    Args:
        parts: One entry or, as for an event that spans files, several in seconds.
        folder: Where the list will lie.
        top: Paths below this are relative to `folder`. By default it is `folder`.
    """
    entry, places = parts[0], [place_cells(each, folder, top or folder) for each in parts]
    cells = storable(entry.columns)
    row = {
        name: _spelt(cell)
        for name, cell in cells.items()
        if normal_name(name) not in _OWN and not name.startswith(_PREFIX)
    }
    row |= places[0] | {"label": label_cell(entry.labels)}
    if (frames := entry.frame_range) is not None:
        row |= {"start_frame": frames.start, "frame_count": len(frames)}
        row |= {name: cells.get(name) for name in ("start_seconds", "end_seconds")}
    if any(isinstance(e, str) and floats_in((e,)) is not None for e in entry.labels):
        row[NAMES_COLUMN] = 1
    if len(parts) > 1:
        row[PARTS_COLUMN] = _spelt(places)
    return row | {VERSION_COLUMN: LIST_VERSION}


def place_cells(entry: Entry, folder: Path | None, top: Path | None) -> dict[str, Any]:
    path, photos = entry.address, entry.place.photos()
    if top and (entry.is_local or photos) and Path(path).is_relative_to(top):
        path = Path(os.path.relpath(path, folder)).as_posix()
    cells: dict[str, Any] = {"key": entry.key, "path": path, "in_pack": entry.place.pack}
    cells |= {BURST_COLUMN: "/".join(each.name for each in photos)} if photos else {}
    return cells | {"start_seconds": entry.start_seconds, "end_seconds": entry.end_seconds}


def label_cell(labels: Labels) -> object:
    return _spelt(list(labels)) if len(labels) > 1 else next(iter(labels), None)


def _spelt(cell: object) -> object:
    return json.dumps(cell, ensure_ascii=False) if isinstance(cell, list | dict) else cell
