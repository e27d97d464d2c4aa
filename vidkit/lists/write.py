"""Writing entries as a list that every command reads back."""

import json
import warnings
from collections.abc import Iterable
from itertools import chain
from pathlib import Path
from typing import Any

from vidkit.errors import VidkitWarning
from vidkit.files import write_csv
from vidkit.lists.tables import LIST_VERSION, VERSION_COLUMN, normal_name
from vidkit.sources.cells import storable
from vidkit.sources.entry import Entry, Labels

_FIRST = ("key", "label", "start_frame", "frame_count", "start_seconds", "end_seconds")
_LAST = ("path", "in_pack", VERSION_COLUMN)
_OWN = set(map(normal_name, _FIRST + _LAST))


def write_list(path: Path, entries: Iterable[Entry], folder: Path | None = None) -> None:
    """Write each entry's place, key, labels, stretch and columns as a row of a CSV.

    Args:
        path: The file to write.
        entries: An entry with a `frame_range` may give its times in the columns `start_seconds`
            and `end_seconds`. They are for people, since the frames decide.
        folder: Where the list will lie. Paths below it are relative, so that it can be moved.
    """
    entries = list(entries)
    rows = [_row(entry, folder) for entry in entries]
    others = (name for name in dict.fromkeys(chain(*rows)) if name not in _FIRST + _LAST)
    last = (name for name in _LAST if name != "in_pack" or any(row[name] for row in rows))
    write_csv(path, [*_FIRST, *others, *last], rows)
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


def _row(entry: Entry, folder: Path | None) -> dict[str, Any]:
    cells = storable(entry.columns)
    row = {name: _spelt(cell) for name, cell in cells.items() if normal_name(name) not in _OWN}
    is_inside = folder and entry.is_local and entry.path.is_relative_to(folder)
    row["path"] = (
        entry.path.relative_to(folder).as_posix() if folder and is_inside else entry.address
    )
    row |= {"key": entry.key, "label": _label(entry.labels), "in_pack": entry.place.pack}
    if (frames := entry.frame_range) is None:
        row |= {"start_seconds": entry.start_seconds, "end_seconds": entry.end_seconds}
    else:
        row |= {"start_frame": frames.start, "frame_count": len(frames)}
        row |= {name: cells.get(name) for name in ("start_seconds", "end_seconds")}
    return row | {VERSION_COLUMN: LIST_VERSION}


def _label(labels: Labels) -> object:
    return _spelt(list(labels)) if len(labels) > 1 else next(iter(labels), None)


def _spelt(cell: object) -> object:
    return json.dumps(cell, ensure_ascii=False) if isinstance(cell, list | dict) else cell
