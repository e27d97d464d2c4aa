"""Lists with a header: Kinetics' CSV, and any CSV or DataFrame with a column of paths."""

import csv
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache
from itertools import chain, islice
from typing import Any

from vidkit.errors import OptionError, SourceError
from vidkit.sources.columns import KINETICS_NAMES, USUAL_NAMES, no_path_column, plain, positions
from vidkit.sources.entry import Entry
from vidkit.sources.places.urls import is_url
from vidkit.sources.roots import Labels, Root
from vidkit.sources.rows import (
    SEPARATORS,
    ListFile,
    Row,
    cells,
    frames_from,
    labels_in,
    whole_number,
)
from vidkit.sources.suffixes import VIDEO_SUFFIXES

_KINETICS_SUFFIXES = (".mp4", ".mkv", ".webm", ".avi")
_ROWS_ABOVE_HEADER = 10
# These mark a header even where no column is known to hold the paths.
_TELLING_NAME = re.compile(r"(video|clip|file|youtube|yt)u?id|(start|end)(seconds|timestamp)")


class Table:
    """Turns a table's rows, as text, into entries."""

    def __init__(
        self, title: str, header: Sequence[str], columns: Mapping[str, str], root: Root
    ) -> None:
        self.at = positions(title, header, columns)
        self._title, self._header, self._root = title, header, root
        self._search = "path" in columns
        self._has_stretch = bool(self.at.keys() - {"path", "label", *KINETICS_NAMES})
        self._kinetics_filing = cache(self._filing)

    def entries(self, records: Iterable[tuple[object, Sequence[Any]]], unit: str) -> list[Entry]:
        """`records` are the number of each row, counted in `unit`, and its cells."""
        entries = []
        for number, values in records:
            try:
                entries.append(self._entry(values))
            except (SourceError, OptionError) as error:
                raise SourceError(f"{self._title}, {unit} {number}: {error}") from None
        return entries

    def _entry(self, values: Sequence[Any]) -> Entry:
        label = values[self.at["label"]] if "label" in self.at else ""
        if "path" in self.at:
            written, labels = self._filled(values, "path"), labels_in(label)
            if isinstance(written, str):
                written = self._root.with_ending(written, search=self._search)
        else:
            written, labels = self._kinetics_row(values, label)
        stretch = self._stretch(values) if self._has_stretch else {}
        return self._root.entry(written, labels, **stretch)

    def _stretch(self, values: Sequence[Any]) -> dict[str, Any]:
        frames = ("start_frame", "frame_count")
        if "start_frame" in self.at and any(values[self.at[role]] for role in frames):
            return {"frame_range": frames_from(*(self._number(values, role) for role in frames))}
        times = (role for role in ("start_seconds", "end_seconds") if role in self.at)
        return {role: values[self.at[role]] or None for role in times}

    def _filled(self, values: Sequence[Any], role: str) -> Any:
        if not (cell := values[self.at[role]]):
            column = self._header[self.at[role]]
            raise SourceError(f"The {column} cell is empty. Fill it, or remove the row.")
        return cell

    def _number(self, values: Sequence[Any], role: str) -> int:
        if (number := whole_number(values[self.at[role]])) is None:
            cell = self._filled(values, role)
            raise SourceError(f"{self._header[self.at[role]]} is {cell!r:.50}, not a whole number.")
        return number

    def _kinetics_row(self, values: Sequence[Any], label: str) -> tuple[str, Labels]:
        start, end = self._number(values, "timestart"), self._number(values, "timeend")
        # Spreadsheets take an id that starts with `-` for a formula, and may guard it.
        video = self._filled(values, "youtubeid").removeprefix("'")
        if video.startswith("#"):
            raise SourceError(f"A spreadsheet has replaced the id with {video}.")
        stem = f"{video}_{start:06}_{end:06}"
        labels, usual_folder, candidates = self._kinetics_filing(label)
        for folder, suffix in candidates:
            if self._root.has(written := f"{folder}{stem}{suffix}"):
                return written, labels
        return f"{usual_folder}{stem}.mp4", labels

    def _filing(self, label: str) -> tuple[Labels, str, list[tuple[str, str]]]:
        """A class's labels, its likeliest folder, and the folders and endings worth a look."""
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


def table_entries(
    file: ListFile, layout: str | None, columns: dict[str, str]
) -> list[Entry] | None:
    """`None` if no header is among the first rows, below any titles."""
    rows = file.rows()
    paths = {plain(columns["path"])} if "path" in columns else set(USUAL_NAMES["path"])
    pathless = None
    for row in islice(rows, _ROWS_ABOVE_HEADER):
        separator, names = split_header(row.text)
        header = cells(row.text, separator)
        is_kinetics = layout != "csv" and set(KINETICS_NAMES) <= set(names)
        has_paths = layout != "kinetics" and not paths.isdisjoint(names)
        # A frame folder may be called `video`: its row has numbers, or is its name alone.
        if (
            any(map(str.isdecimal, names[1:]))
            or names[0].endswith(VIDEO_SUFFIXES)  # And so may a video's class.
            or any(map(is_url, header))
        ):
            continue
        if (is_kinetics or has_paths) and not file.root.locate(row.text):
            if not has_paths:
                header = ["" if plain(each) in paths else each for each in header]
            table = Table(file.name, header, columns, file.root)
            return table.entries(_records(file, rows, row, separator, len(header)), "line")
        if not pathless and names[1:] and (columns or any(map(_TELLING_NAME.fullmatch, names))):
            pathless = header
    if pathless and layout != "kinetics":
        positions(file.name, pathless, columns)  # It may have a better message.
        raise no_path_column(file.name, pathless)
    return None


def _records(
    file: ListFile, rows: Iterator[Row], header: Row, separator: str, width: int
) -> Iterator[tuple[int, list[str]]]:
    taken: list[Row] = []  # Those of the present record; a quoted cell may span several.

    def texts() -> Iterator[str]:
        for row in rows:
            taken.append(row)
            yield f"{row.text}\n"

    # A quote that is never closed swallows the mark of the end.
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
            if row.text != header.text:  # Lists that were joined repeat their header.
                yield row.line, values + [""] * (width - len(values))
    except csv.Error as error:
        raise file.error(taken[0], f"A quote is not closed ({error}).") from None


def split_header(text: str, separators: str = SEPARATORS) -> tuple[str, list[str]]:
    """The separator that gives the most columns, and their names in plain lower case."""
    separator = max(separators, key=lambda each: len(cells(text, each)))
    return separator, [plain(name) for name in cells(text, separator)]
