"""Lists with named columns: CSV and TSV files, DataFrames, and `(path, label)` pairs."""

import csv
import os
import re
import shlex
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import timedelta
from functools import cache
from itertools import chain, islice
from numbers import Real
from typing import Any

from vidkit.errors import OptionError, SourceError, VidkitWarning, suggest
from vidkit.lists.rows import (
    SEPARATORS,
    ListFile,
    ListRow,
    Root,
    cells,
    frames_from,
    labels_in,
    names_among,
    whole_number,
)
from vidkit.sources.cells import Cells
from vidkit.sources.entry import Entry, Labels
from vidkit.sources.places import is_readable
from vidkit.sources.places.urls import is_url, split_query
from vidkit.sources.suffixes import VIDEO_SUFFIXES

#: A column's name for each role: a mapping, or text such as "path=video_id,label=verb".
Columns = Mapping[str, str] | str

#: The column names that get each role by default, best first, as `normal_name` spells them.
USUAL_NAMES = {
    "path": (
        "path", "filepath", "videopath", "filename", "file", "video", "source", "folder",
        "videoname", "url", "videourl",
    ),
    "label": (
        "label", "labels", "class", "classname", "category", "labelid", "classid", "target", "tag",
    ),
    "start_seconds": ("startseconds",),
    "end_seconds": ("endseconds",),
    "start_frame": ("startframe",),
    "frame_count": ("framecount",),
}  # fmt: skip
KINETICS_NAMES = ("youtubeid", "timestart", "timeend")

_SECONDS, _FRAMES = {"start_seconds", "end_seconds"}, {"start_frame", "frame_count"}
_START_OR_END = re.compile(
    r"(?:time|frame|clip|segment|seg|event|action|t)?(?:(start|begin|onset)|end|stop|offset)"
    r"(?:time|timestamp|ts|frame|seconds?|secs?|s|ms)?(?:\(\w+\))?"
)

_KINETICS_SUFFIXES = (".mp4", ".mkv", ".webm", ".avi")
_ROWS_ABOVE_HEADER = 10
# These mark a header even where no column is known to hold the paths.
_HEADER_ONLY_NAME = re.compile(r"(video|clip|file|youtube|yt)u?id|(start|end)(seconds|timestamp)")

_INTEGER = re.compile(r"0|-?[1-9]\d{0,17}", re.ASCII)
_FLOAT = re.compile(r"-?((0|[1-9]\d{0,17})(\.\d*)?|\.\d+)([eE][-+]?\d\d?)?|nan|NaN", re.ASCII)
_NOT_AVAILABLE = {"nan", "<NA>", "NaT", "None"}


def normal_name(name: str) -> str:
    """A column's name without case, spaces or underscores."""
    return re.sub(r"[\s_#-]", "", name).lower()


def checked_columns(columns: Any) -> dict[str, str]:
    """The `columns` argument as a mapping from role to column name, or an `OptionError`."""
    if isinstance(columns, str):
        pairs = [re.split("[=:]", each, maxsplit=1) for each in columns.strip("{ }").split(",")]
        if all(len(pair) == 2 for pair in pairs):
            columns = {role.strip(" \"'"): name.strip(" \"'") for role, name in pairs}
    if not isinstance(columns or {}, Mapping):
        raise OptionError(
            f"columns={columns!r:.200} must name a column for each role, like "
            "path=video_id,label=verb.",
            option="columns",
        )
    for role in columns or ():
        if role not in USUAL_NAMES:
            hint = suggest(str(role), USUAL_NAMES)
            raise OptionError(f"columns has no role {role!r}. {hint}", option="columns")
    return {role: str(name) for role, name in (columns or {}).items()}


def as_text(columns: Mapping[str, str]) -> str:
    """`columns` as the command line takes it."""
    return ",".join(f"{role}={name}" for role, name in columns.items())


def positions(title: str, header: Sequence[str], named: Mapping[str, str]) -> dict[str, int]:
    """The index of each role's column. Kinetics' three columns can replace a column of paths."""
    names = [normal_name(each) for each in header]
    chosen = {
        role: found
        for role, usual in USUAL_NAMES.items()
        if (found := next((each for each in usual if each in names), None))
    }
    for role, name in named.items():
        if normal_name(name) not in names:
            message = f"{title} has no column {name!r}. {suggest(name, header)}"
            raise OptionError(message, option="columns")
        chosen[role] = normal_name(name)
    if "path" not in chosen and set(KINETICS_NAMES) <= set(names):
        chosen |= {name: name for name in KINETICS_NAMES}
    elif "path" not in chosen:
        raise no_path_column(title, header)
    if named.keys() & _FRAMES and not chosen.keys() >= _FRAMES:
        raise OptionError("start_frame and frame_count only work together.", option="columns")
    if named.keys() & _SECONDS or not chosen.keys() >= _FRAMES:
        chosen = {role: name for role, name in chosen.items() if role not in _FRAMES}
    elif named.keys() & _FRAMES:
        chosen = {role: name for role, name in chosen.items() if role not in _SECONDS}
    for name in chosen.values():
        if names.count(name) > 1:
            raise SourceError(f"{title}: Two columns are named {name}. Rename one.")
    found_at = {role: names.index(name) for role, name in chosen.items()}
    if "path" in chosen:
        _warn_of_unused(title, header, found_at, named)
    return found_at


def no_path_column(title: str, header: Sequence[str]) -> OptionError:
    likely = [each for each in header if re.search("video|file|path|url|clip", normal_name(each))]
    return OptionError(
        f"{title} has no column named path, only {', '.join(header):.300}. Name the one with the "
        f"files: {_columns_hint({'path': (likely or ['NAME'])[0]} | _likely_times(header))}.",
        option="columns",
    )


def _warn_of_unused(
    title: str, header: Sequence[str], used: Mapping[str, int], named: Mapping[str, str]
) -> None:
    """Warn of unused columns that look like times. They may refer to an uncut original."""
    if used.keys() >= _SECONDS or used.keys() >= _FRAMES:
        return
    spare = [each for position, each in enumerate(header) if position not in used.values()]
    times = {role: name for role, name in _likely_times(spare).items() if role not in used}
    half = bool(used.keys() & _SECONDS)
    unused = (
        list(times.values())
        if half
        else [e for e in spare if _START_OR_END.fullmatch(normal_name(e))]
    )
    if half and not unused:
        unused = [each for each in spare if normal_name(each).startswith(("duration", "length"))]
    if not unused:
        return
    remedy = (
        f"If they are times within these files, give {_columns_hint({**named, **times})}."
        if times
        else "Give the columns start_seconds and end_seconds, or start_frame and frame_count."
    )
    effect = "stretches have only one bound" if half else "whole files are used"
    message = f"{title}: {effect}, whatever {' and '.join(unused)} say. {remedy}"
    warnings.warn(message, VidkitWarning, stacklevel=2)


def _likely_times(header: Sequence[str]) -> dict[str, str]:
    times: dict[str, str] = {}
    for name in header:
        if (bound := _START_OR_END.fullmatch(normal_name(name))) and not re.search(
            "frame|ms", normal_name(name)
        ):
            times.setdefault("start_seconds" if bound[1] else "end_seconds", name)
    return times


def _columns_hint(columns: dict[str, str]) -> str:
    return f"columns={columns}, or --columns {shlex.quote(as_text(columns))} to a command"


class TableParser:
    """Turns a table's rows into entries."""

    def __init__(
        self, title: str, header: Sequence[str], columns: Mapping[str, str], root: Root
    ) -> None:
        self.at = positions(title, header, columns)
        self._title, self._header, self._root = title, header, root
        self._search = "path" in columns
        self._has_stretch = bool(self.at.keys() - {"path", "label", *KINETICS_NAMES})
        self._kinetics_folders = cache(self._class_folders)

    def entries(self, records: Iterable[tuple[object, Sequence[Any]]], unit: str) -> list[Entry]:
        """`records` are the number of each row, counted in `unit`, and its cells."""
        entries: list[Entry] = []
        columns: list[list[Any]] = [[] for _ in self._header]
        table = {name: columns[self._header.index(name)] for name in self._header if name}
        at_path = self.at.get("path", -1)
        for number, values in records:
            for column, value in zip(columns, values, strict=False):
                column.append(value)
            try:
                used = {at: _cell(values[at]) for at in self.at.values()}
                entries.append(self._entry(used, Cells(table, len(entries))))
            except (SourceError, OptionError) as error:
                raise SourceError(f"{self._title}, {unit} {number}: {error}") from None
            # Unlike a whole URL's, this secret would not be recognised later.
            if isinstance(path := used.get(at_path), str) and self._root.with_root(path) != path:
                columns[at_path][-1] = split_query(path)[0]
        if unit == "line":
            table |= {name: _typed(column) for name, column in table.items()}
        return entries

    def _entry(self, values: Mapping[int, Any], cells: Cells) -> Entry:
        label = values[self.at["label"]] if "label" in self.at else ""
        if "path" in self.at:
            written, labels = self._filled(values, "path"), labels_in(label)
            if isinstance(written, str):
                written = self._root.with_ending(written, search=self._search)
        else:
            written, labels = self._kinetics_row(values, label)
        stretch = self._stretch(values) if self._has_stretch else {}
        return self._root.entry(written, labels, columns=cells, **stretch)

    def _stretch(self, values: Mapping[int, Any]) -> dict[str, Any]:
        frames = ("start_frame", "frame_count")
        if "start_frame" in self.at and any(values[self.at[role]] for role in frames):
            return {"frame_range": frames_from(*(self._number(values, role) for role in frames))}
        times = (role for role in ("start_seconds", "end_seconds") if role in self.at)
        return {role: values[self.at[role]] or None for role in times}

    def _filled(self, values: Mapping[int, Any], role: str) -> Any:
        if not (cell := values[self.at[role]]):
            column = self._header[self.at[role]]
            raise SourceError(f"The {column} cell is empty. Fill it, or remove the row.")
        return cell

    def _number(self, values: Mapping[int, Any], role: str) -> int:
        if (number := whole_number(values[self.at[role]])) is None:
            cell = self._filled(values, role)
            raise SourceError(f"{self._header[self.at[role]]} is {cell!r:.50}, not a whole number.")
        return number

    def _kinetics_row(self, values: Mapping[int, Any], label: str) -> tuple[str, Labels]:
        start, end = self._number(values, "timestart"), self._number(values, "timeend")
        # Spreadsheets take an id that starts with `-` for a formula, and may guard it.
        video = self._filled(values, "youtubeid").removeprefix("'")
        if video.startswith("#"):
            raise SourceError(f"A spreadsheet has replaced the id with {video}.")
        stem = f"{video}_{start:06}_{end:06}"
        labels, usual_folder, candidates = self._kinetics_folders(label)
        for folder, suffix in candidates:
            if self._root.has(written := f"{folder}{stem}{suffix}"):
                return written, labels
        return f"{usual_folder}{stem}.mp4", labels

    def _class_folders(self, label: str) -> tuple[Labels, str, list[tuple[str, str]]]:
        """A Kinetics class's labels, its likeliest folder, and `(folder, ending)` pairs to try."""
        underscored = label.replace(" ", "_")
        names = dict.fromkeys(filter(None, (label, underscored, re.sub(r"[()']", "", underscored))))
        existing = [f"{each}/" for each in map(self._root.locate, names) if each]
        folders = [*(existing or (f"{name}/" for name in names)), ""]
        candidates = [
            (folder, suffix)
            for suffix in _KINETICS_SUFFIXES
            for folder in folders
            if suffix in map(str.lower, self._root.endings(folder.rstrip("/")))
        ]
        return (label,) if label else (), folders[0], candidates


def _typed(column: list[str]) -> list[Any]:
    """A column of text as numbers, if all of it is. An id such as `007` is no number."""
    distinct = set(column) - {""}
    for pattern, convert in ((_INTEGER, int), (_FLOAT, float)):
        if distinct and all(map(pattern.fullmatch, distinct)):
            return list(map({each: convert(each) for each in distinct}.get, column))
    return column


def table_entries(
    file: ListFile, layout: str | None, columns: dict[str, str]
) -> list[Entry] | None:
    """The entries of a list with a header; `None` if its first rows hold no header."""
    rows = file.rows()
    paths = {normal_name(columns["path"])} if "path" in columns else set(USUAL_NAMES["path"])
    pathless = None
    for row in islice(rows, _ROWS_ABOVE_HEADER):
        separator, names = split_header(row.text)
        header = cells(row.text, separator)
        is_kinetics = layout != "csv" and set(KINETICS_NAMES) <= set(names)
        has_paths = layout != "kinetics" and not paths.isdisjoint(names)
        # A folder or a class may be called `video`. A row with numbers or a file is no header.
        if (
            any(map(str.isdecimal, names[1:]))
            or names[0].endswith(VIDEO_SUFFIXES)
            or any(map(is_url, header))
        ):
            continue
        if (is_kinetics or has_paths) and not file.root.locate(row.text):
            if not has_paths:
                header = ["" if normal_name(each) in paths else each for each in header]
            table = TableParser(file.name, header, columns, file.root)
            return table.entries(_records(file, rows, row, separator, len(header)), "line")
        if not pathless and names[1:] and (columns or any(map(_HEADER_ONLY_NAME.fullmatch, names))):
            pathless = header
    if pathless and layout != "kinetics":
        positions(file.name, pathless, columns)  # It may have a better message.
        raise no_path_column(file.name, pathless)
    return None


def _records(
    file: ListFile, rows: Iterator[ListRow], header: ListRow, separator: str, width: int
) -> Iterator[tuple[int, list[str]]]:
    taken: list[ListRow] = []  # Those of the present record; a quoted cell may span several.

    def texts() -> Iterator[str]:
        for row in rows:
            taken.append(row)
            yield f"{row.text}\n"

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
                    f"The row does not fit the header's {width} columns. "
                    f"Put double quotes around a cell that holds {separator!r}.",
                )
            if row.text != header.text:  # Concatenated lists repeat their header.
                yield row.line, values + [""] * (width - len(values))
    except csv.Error as error:
        raise file.error(taken[0], f"A quote is not closed ({error}).") from None


def split_header(text: str, separators: str = SEPARATORS) -> tuple[str, list[str]]:
    """The separator that gives the most columns, and their names in plain lower case."""
    separator = max(separators, key=lambda each: len(cells(text, each)))
    return separator, [normal_name(name) for name in cells(text, separator)]


def is_frame(source: object) -> bool:
    """Whether it is a DataFrame, of pandas or Polars."""
    return hasattr(source, "columns") and hasattr(source, "dtypes")


def is_pair(source: object) -> bool:
    return isinstance(source, tuple | list) and len(source) == 2 and is_readable(source[0])


def frame_entries(frame: Any, columns: dict[str, str], root: Root) -> list[Entry]:
    names = list(frame.columns)
    table = TableParser("The DataFrame", [str(each) for each in names], columns, root)
    series = frame.iter_columns() if hasattr(frame, "iter_columns") else dict(frame).values()
    cells = [each.to_list() for each in series]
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
    """A value as a CSV would spell it, so that both are read alike. Bytes and files are kept."""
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
