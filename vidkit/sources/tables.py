"""Lists with a header: Kinetics' CSV, and any CSV with a column of paths."""

import csv
import re
import warnings
from collections.abc import Iterator
from dataclasses import dataclass

from vidkit.errors import VidkitWarning
from vidkit.sources.entry import Entry
from vidkit.sources.rows import SEPARATORS, ListFile, Row, cells, whole_number
from vidkit.sources.suffixes import VIDEO_SUFFIXES

# Column names in order of preference, without case, spaces or underscores.
PATH_COLUMNS = (
    "path", "filepath", "videopath", "filename", "file", "video", "source", "folder", "videoname",
)  # fmt: skip
_LABEL_COLUMNS = (
    "label", "labels", "class", "classname", "category", "labelid", "classid", "target", "tag",
)  # fmt: skip
_KINETICS_COLUMNS = ("youtubeid", "timestart", "timeend")
_RANGE_COLUMN = re.compile(r"(time|frame)?(start|end|stop)(time|frame|seconds)?|offset")
_KINETICS_SUFFIXES = (".mp4", ".mkv", ".webm", ".avi")
_ROWS_ABOVE_HEADER = 10

Cells = dict[str, str]


@dataclass(frozen=True)
class Table:
    file: ListFile
    header_place: int
    separator: str
    columns: list[str]

    @classmethod
    def find(cls, file: ListFile) -> "Table | None":
        """The table whose header is among the first rows, below any titles."""
        for place, row in enumerate(file.rows[:_ROWS_ABOVE_HEADER]):
            table = cls(file, place, *split_header(row.text))
            # A frame folder may be called `video`: its row has numbers, or is its name alone.
            if (table.is_kinetics or table.path_column) and not (
                any(map(str.isdecimal, table.columns[1:]))
                or table.columns[0].endswith(VIDEO_SUFFIXES)  # And so may a video's class.
                or file.locate(row.text)
            ):
                return table
        return None

    @property
    def is_kinetics(self) -> bool:
        return set(_KINETICS_COLUMNS) <= set(self.columns)

    @property
    def path_column(self) -> str | None:
        return self._first_of(PATH_COLUMNS)

    def kinetics_entries(self) -> list[Entry]:
        entries = []
        for row, values in self._records():
            start, end = (self._number(row, values, name) for name in _KINETICS_COLUMNS[1:])
            # Spreadsheets take an id that starts with `-` for a formula, and may guard it.
            video = self._filled(row, values, "youtubeid").removeprefix("'")
            if video.startswith("#"):
                raise self.file.error(row, f"A spreadsheet has replaced the id with {video}.")
            label = values.get("label", "")
            written = self._kinetics_path(label, f"{video}_{start:06}_{end:06}")
            entries.append(self.file.entry(written, (label,) if label else ()))
        return entries

    def plain_entries(self) -> list[Entry]:
        path_column, label_column = self.path_column or "", self._first_of(_LABEL_COLUMNS) or ""
        has_range = {"startframe", "framecount"} <= set(self.columns)
        if not has_range and (unused := list(filter(_RANGE_COLUMN.fullmatch, self.columns))):
            warnings.warn(
                f"{self.file.path.name}: whole files are used, whatever {' and '.join(unused)} "
                "say. To select frames, give the columns start_frame and frame_count.",
                VidkitWarning,
                stacklevel=3,
            )
        entries = []
        for row, values in self._records():
            frames = None
            if has_range and (values.get("startframe") or values.get("framecount")):
                bounds = (self._number(row, values, name) for name in ("startframe", "framecount"))
                frames = self.file.frames(row, *bounds)
            labels = _labels(values.get(label_column, "")) if label_column else ()
            entries.append(self.file.entry(self._filled(row, values, path_column), labels, frames))
        return entries

    def _first_of(self, names: tuple[str, ...]) -> str | None:
        return next((name for name in names if name in self.columns), None)

    def _records(self) -> Iterator[tuple[Row, Cells]]:
        rows = self.file.rows[self.header_place + 1 :]
        header = self.file.rows[self.header_place]
        for name in {self.path_column, self._first_of(_LABEL_COLUMNS), *_KINETICS_COLUMNS}:
            if name and self.columns.count(name) > 1:
                raise self.file.error(header, f"Two columns are named {name}. Rename one.")
        texts = (f"{row.text}\n" for row in rows)
        reader = csv.reader(texts, delimiter=self.separator, skipinitialspace=True)
        first = 0
        try:
            for found in reader:
                row, first = rows[first], reader.line_num
                values = [cell.strip() for cell in found]
                if any(values[len(self.columns) :]) or (
                    first == len(rows) and found[-1].endswith("\n")
                ):
                    raise self.file.error(
                        row,
                        f"The row does not fit the header's {len(self.columns)} columns. "
                        f"Put double quotes around a cell that holds {self.separator!r}.",
                    )
                if row.text != header.text:  # Lists that were joined repeat their header.
                    yield row, dict(zip(self.columns, values, strict=False))
        except csv.Error as error:
            raise self.file.error(rows[first], f"A quote is not closed ({error}).") from None

    def _filled(self, row: Row, values: Cells, column: str) -> str:
        if not values.get(column):
            raise self.file.error(row, f"The {column} cell is empty. Fill it, or remove the row.")
        return values[column]

    def _number(self, row: Row, values: Cells, column: str) -> int:
        number = whole_number(self._filled(row, values, column))
        if number is None:
            raise self.file.error(row, f"{column} is {values[column]!r}, not a whole number.")
        return number

    def _kinetics_path(self, label: str, stem: str) -> str:
        underscored = label.replace(" ", "_")
        bare = re.sub(r"[()']", "", underscored)
        folders = [f"{each}/" for each in dict.fromkeys((label, underscored, bare)) if each]
        for suffix in _KINETICS_SUFFIXES:
            for folder in (*folders, ""):
                if located := self.file.locate(f"{folder}{stem}{suffix}"):
                    return located
        existing = (each for each in folders if self.file.locate(each))
        return f"{next(existing, folders[0] if folders else '')}{stem}.mp4"


def split_header(text: str, separators: str = SEPARATORS) -> tuple[str, list[str]]:
    """The separator that gives the most columns, and their names in plain lower case."""
    separator = max(separators, key=lambda each: len(cells(text, each)))
    return separator, [re.sub(r"[\s_#-]", "", name).lower() for name in cells(text, separator)]


def _labels(cell: str) -> tuple[int | str, ...]:
    """Several numbers, or one name."""
    numbers = [whole_number(word) for word in re.findall(r"[^\s,;|\[\]]+", cell)]
    return (
        (" ".join(cell.split()),)
        if None in numbers
        else tuple(each for each in numbers if each is not None)
    )
