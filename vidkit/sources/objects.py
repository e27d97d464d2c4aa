"""Lists that are Python objects: `(path, label)` pairs, and DataFrames."""

import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from datetime import timedelta
from numbers import Real
from typing import Any

from vidkit.errors import OptionError
from vidkit.sources.entry import Entry
from vidkit.sources.places import is_readable
from vidkit.sources.roots import Labels, Root, names_among
from vidkit.sources.rows import labels_in
from vidkit.sources.tables import Table

_NOT_AVAILABLE = {"nan", "<NA>", "NaT", "None"}


def is_frame(source: object) -> bool:
    """Whether it is a DataFrame, of pandas or Polars."""
    return hasattr(source, "columns") and hasattr(source, "dtypes")


def is_pair(source: object) -> bool:
    return isinstance(source, tuple | list) and len(source) == 2 and is_readable(source[0])


def frame_entries(frame: Any, columns: dict[str, str], root: Root) -> list[Entry]:
    names = list(frame.columns)
    table = Table("The DataFrame", [str(each) for each in names], columns, root)
    used = set(table.at.values())
    cells: list[Iterable[Any]] = [
        map(_cell, frame[name]) if position in used else [""] * len(frame)
        for position, name in enumerate(names)
    ]
    return table.entries(enumerate(zip(*cells, strict=True)), "row")


def pair_entries(pairs: Iterable[Any], root: Root) -> Iterator[Entry]:
    for position, pair in enumerate(pairs.items() if isinstance(pairs, Mapping) else pairs):
        path, label = pair if is_pair(pair) else (pair, None)
        if not (is_readable(path) and path):
            raise OptionError(
                f"Row {position} must be a path or a (path, label) pair, not this "
                f"{type(pair).__name__}. For more columns, give a DataFrame or entries.",
                option="source",
            )
        labels = _labels(label)
        if isinstance(path, Entry):
            yield (
                path
                if label is None
                else replace(path, labels=labels, label_names=names_among(labels))
            )
        else:
            written = _cell(path)
            yield root.entry(
                root.with_ending(written) if isinstance(written, str) else written, labels
            )


def _labels(label: Any) -> Labels:
    label = label.tolist() if hasattr(label, "tolist") else label
    if isinstance(label, list | tuple):
        return tuple(one for each in label for one in _labels(each))
    if not isinstance(label, str | Real | None):
        raise OptionError(
            f"A label is a whole number, a name or several of them, not a {type(label).__name__}.",
            option="source",
        )
    return labels_in(_cell(label))


def _cell(value: Any) -> Any:
    """As a CSV would have it, so that both are read alike. Bytes and open files stay."""
    if isinstance(value, str):
        return value.strip()
    if isinstance(value, Entry) or (is_readable(value) and not isinstance(value, os.PathLike)):
        return value
    if isinstance(value, timedelta):
        value = value.total_seconds()
    elif hasattr(value, "tolist") or hasattr(value, "to_list"):
        value = value.tolist() if hasattr(value, "tolist") else value.to_list()
    text = str([*map(str, value)] or "") if isinstance(value, list | tuple) else str(value)
    return "" if text in _NOT_AVAILABLE else {"True": "1", "False": "0"}.get(text, text)
