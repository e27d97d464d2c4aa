"""Each format as a `Table`: CSV, JSON, Parquet, DataFrames and Hugging Face datasets."""

import csv
import json
import re
from array import array
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path
from typing import Any

from vidkit.errors import OptionError, SourceError
from vidkit.files import unguarded
from vidkit.host.libraries import require
from vidkit.lists.rows import SEPARATORS, ListFile, ListRow, cells
from vidkit.lists.tables import (
    KINETICS_NAMES,
    USUAL_NAMES,
    VERSION_COLUMN,
    Table,
    names_in,
    normal_name,
)
from vidkit.lists.text import PLAIN_HEADER
from vidkit.lists.text_columns import TextColumn
from vidkit.sources.cells import storable
from vidkit.sources.places.urls import is_url
from vidkit.sources.suffixes import JSON_SUFFIXES, VIDEO_SUFFIXES

_ROWS_ABOVE_HEADER = 10
_ROWS_AT_ONCE = 1024
# These mark a header even where no column is known to hold the paths.
_HEADER_ONLY_NAME = re.compile(r"(video|clip|file|youtube|yt)u?id|(start|end)(seconds|timestamp)")
# The columns of a list that vidkit wrote, as someone may have respelt them.
_OWN_NAME = re.compile(r"^(key|in.pack|decision|vidkit.\w+)$", re.I)
_SPACE = re.compile(r"\s*")


def is_table(source: object) -> bool:
    """Whether it is a DataFrame of pandas or Polars, an Arrow table or a Hugging Face dataset."""
    return hasattr(source, "column_names") or (
        hasattr(source, "columns") and hasattr(source, "dtypes")
    )


def table_in_memory(source: Any) -> Table:
    title = f"The {type(source).__name__}"
    if isinstance(source, Mapping):
        message = f"{title} holds the splits {', '.join(source)}. Give one of them."
        raise OptionError(message, option="source")
    if hasattr(source, "dtypes"):
        is_polars = hasattr(source, "iter_columns")
        columns = [e.to_list() for e in source] if is_polars else list(_pandas_columns(source))
        return Table(title, list(map(str, source.columns)), columns)
    if hasattr(source, "with_format"):  # As Arrow, a dataset does not decode its videos.
        return _from_arrow(title, source.with_format("arrow").iter(_ROWS_AT_ONCE))
    return _from_arrow(title, [source])


def _pandas_columns(frame: Any) -> Iterator[list[Any]]:
    """The cells as Parquet gives them: `None` where one is empty, and lists for arrays."""
    for _, series in frame.items():
        values = series.astype(object).where(series.notna(), None)
        yield [each.tolist() if hasattr(each, "tolist") else each for each in values]


def has_column(path: Path, name: str) -> bool:
    """Whether there is a list whose header has that column."""
    with suppress(SourceError):
        return path.is_file() and any(
            name in e.text for e in islice(ListFile(path, None).rows(), 9)
        )
    return False


def table_in_file(file: ListFile, layout: str | None, columns: dict[str, str]) -> Table | None:
    """The table that a list file holds; `None` if it is text without a header."""
    name = file.name.lower()
    if name.endswith(".parquet"):
        return _from_parquet(file)
    if name.endswith(JSON_SUFFIXES):
        return _from_json(file)
    return _from_csv(file, layout, columns) if layout in (None, "kinetics", "csv") else None


def _from_arrow(title: str, batches: Iterable[Any]) -> Table:
    columns: dict[str, list[Any]] = {}
    for batch in batches:
        for name, values in batch.to_pydict().items():
            columns.setdefault(name, []).extend(values)
    return Table(title, list(columns), list(columns.values()))


def _from_parquet(file: ListFile) -> Table:
    require("pyarrow", f"Reading {file.name}")
    from pyarrow import ArrowException, parquet

    try:
        with file.place.open() as data:
            return _from_arrow(file.name, parquet.ParquetFile(data).iter_batches())
    except (ArrowException, OSError, ValueError) as error:
        raise SourceError(f"{file.name} cannot be read as Parquet: {error}") from None


def _from_json(file: ListFile) -> Table:
    """An array of rows, or one row after another. Hugging Face writes the latter as `.json` too."""
    text, decoder = "".join(file.lines()), json.JSONDecoder()
    rows, end = [], 0
    try:
        while (start := _SPACE.match(text, end).end()) < len(text):  # type: ignore[union-attr]
            row, end = decoder.raw_decode(text, start)
            rows.append(row)
    except (ValueError, RecursionError) as error:
        raise SourceError(f"{file.name} is not valid JSON: {error}.") from None
    only = rows[0] if len(rows) == 1 else None
    is_lines = not file.name.lower().endswith(".json")
    if isinstance(only, list) and (not is_lines or dict in map(type, only)):
        rows = only
    elif isinstance(only, dict) and not is_lines and {list, dict} & set(map(type, only.values())):
        raise SourceError(
            f"{file.name} is one object, with the keys {storable(list(only))!r:.200}. A list is an "
            'array of rows, such as [{"path": "a.mp4", "label": 3}], or a row on each line. '
            'pandas writes that with orient="records".'
        )
    for number, row in enumerate(rows):
        if not isinstance(row, dict):
            rows[number] = dict(enumerate(row)) if isinstance(row, list) else {"path": row}
    header = list(dict.fromkeys(chain.from_iterable(rows)))
    columns = [[row.get(name) for row in rows] for name in header]
    return Table(file.name, list(map(str, header)), columns)


def _from_csv(file: ListFile, layout: str | None, columns: dict[str, str]) -> Table | None:
    top = list(islice(file.rows(), _ROWS_ABOVE_HEADER))
    if not top:
        return Table(file.name, [], [])
    wanted = [normal_name(each) for each in names_in(columns.get("path", ""))]
    is_by_number = bool(columns) and all(map(str.isdecimal, wanted))
    paths = set(wanted if "path" in columns and not is_by_number else USUAL_NAMES["path"])
    pathless = None
    for number, row in enumerate(top):
        separator, names = split_header(row.text)
        # A folder or a class may be called `video`. A row with numbers or a file is no header.
        if any(map(str.isdecimal, names[1:])) or _names_a_video(row) or file.root.locate(row.text):
            continue
        is_kinetics = layout != "csv" and set(KINETICS_NAMES) <= set(names)
        if is_kinetics or (layout != "kinetics" and not paths.isdisjoint(names)):
            return _delimited(file, row, separator)
        is_header = (
            (columns and not is_by_number)
            or any(map(_HEADER_ONLY_NAME.fullmatch, names))
            or (number == 0 and _heads_videos(file, top, separator))
        )
        if is_header and names[1:] and layout != "kinetics":
            pathless = pathless or (row, separator)
    if pathless:
        return _delimited(file, *pathless)
    if is_by_number:
        separator, names = split_header(top[0].text)
        return _delimited(file, top[0], separator if names[1:] else " ", False)
    return None


def _names_a_video(row: ListRow) -> bool:
    found = cells(row.text, split_header(row.text)[0])
    return any(is_url(each) or each.lower().endswith(VIDEO_SUFFIXES) for each in found)


def _heads_videos(file: ListFile, top: list[ListRow], separator: str) -> bool:
    """Whether the first row, which names no source, has a cell above each of a row that does."""
    first = cells(top[0].text, separator)
    return (
        any(_names_a_video(row) and len(cells(row.text, separator)) == len(first) for row in top)
        and not PLAIN_HEADER.fullmatch(top[0].text)
        and not file.root.locate(file.root.with_ending(first[0]))
    )


def _delimited(file: ListFile, first: ListRow, separator: str, is_header: bool = True) -> Table:
    """As many columns as `first` has cells. Without a header, they are named by number."""
    names = [e if is_header else str(at) for at, e in enumerate(cells(first.text, separator))]
    if normal_name(VERSION_COLUMN) in map(normal_name, names):
        names = [_OWN_NAME.sub(lambda own: re.sub("[ -]", "_", own[0].lower()), e) for e in names]
    columns = [TextColumn(separator) for _ in names]
    lines = array("I")
    records = _records(file, first, separator, len(names), is_header)
    while some := list(islice(records, _ROWS_AT_ONCE)):
        lines.extend(line for line, _ in some)
        for at, column in enumerate(columns):
            texts = [values[at] for _, values in some]
            column.extend(map(unguarded, texts) if VERSION_COLUMN in names else texts)
    return Table(file.name, names, columns, lines)


def _records(
    file: ListFile, first: ListRow, separator: str, width: int, is_header: bool
) -> Iterator[tuple[int, list[str]]]:
    taken: list[ListRow] = []  # Those of the present record; a quoted cell may span several.

    def texts() -> Iterator[str]:
        for row in islice(file.raw_rows(), first.line - 1, None):
            # Concatenated lists repeat their header.
            is_names = is_header and row.text.strip(" \n") == first.text
            if taken or (file.has_content(row.text) and not is_names):
                taken.append(row)
                yield row.text

    # The NUL is a sentinel: if it turns up inside a cell, a quote was never closed.
    reader = csv.reader(chain(texts(), "\0"), delimiter=separator, skipinitialspace=True)
    try:
        for found in reader:
            if not taken:
                return
            row, values = taken[0], list(map(str.strip, found))
            taken.clear()
            if any(values[width:]) or found[-1].endswith("\0"):
                raise file.error(
                    row,
                    f"The row does not fit the table's {width} columns. "
                    f"Put double quotes around a cell that holds {separator!r}.",
                )
            yield row.line, values + [""] * (width - len(values))
    except csv.Error as error:
        raise file.error(taken[0], f"A quote is not closed ({error}).") from None


def split_header(text: str, separators: str = SEPARATORS) -> tuple[str, list[str]]:
    """The separator that gives the most columns, and their names in plain lower case."""
    separator = max(separators, key=lambda each: len(cells(text, each)))
    return separator, [normal_name(name) for name in cells(text, separator)]
