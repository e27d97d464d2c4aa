"""From a table of any format to entries: the role of each column, and a row's source."""

import json
import os
import re
import shlex
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import timedelta
from functools import cache
from numbers import Real
from typing import Any, NamedTuple

from vidkit.errors import OptionError, SourceError, VidkitWarning, suggest
from vidkit.host.history import has_fingerprint
from vidkit.lists.packs import root_at
from vidkit.lists.rows import Root, frames_from, labels_in, names_among, whole_number
from vidkit.sources.cells import Cells, storable
from vidkit.sources.entry import Entry, Labels
from vidkit.sources.places import is_readable, place_of
from vidkit.sources.places.base import LocalFile
from vidkit.sources.places.burst import Burst
from vidkit.sources.places.urls import without_secrets

#: A column's name or number for each role: a mapping, or text such as "path=video_id,label=verb".
Columns = Mapping[str, str | int] | str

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
#: Marks a list that vidkit wrote, whose columns `key` and `in_pack` then count.
VERSION_COLUMN, LIST_VERSION = "vidkit_list", 1
#: In such a list: the photos of a row that is a burst, and the files of one that spans several.
BURST_COLUMN, PARTS_COLUMN = "vidkit_burst", "vidkit_parts"
#: By each path of the row, the fingerprint of its footage and the path of a copy, as JSON.
FOOTAGE_COLUMN = "vidkit_footage"
#: With this column, all labels are names, even those that look like numbers.
NAMES_COLUMN = "vidkit_names"

_SECONDS, _FRAMES = {"start_seconds", "end_seconds"}, {"start_frame", "frame_count"}
_START_OR_END = re.compile(
    r"(?:time|frame|clip|segment|seg|event|action|t)?(?:(start|begin|onset|from|in)|end|stop|offset|to|out)"
    r"(?:time|timestamp|ts|point|frame|seconds?|secs?|s|ms)?(?:\(\w+\))?"
)

_KINETICS_SUFFIXES = (".mp4", ".mkv", ".webm", ".avi")
# A column within a pattern of paths, such as `{0}_{1:06}`, and the width to pad it to.
_FIELD = re.compile(r"\{([^{}:]+)(?::0(\d\d?)d?)?\}")

_NOT_AVAILABLE = {"nan", "<NA>", "NaT", "None"}


class Table(NamedTuple):
    """What each format is read into."""

    title: str
    header: list[str]
    #: The cells under each name: a list, or a CSV's `TextColumn`.
    columns: list[Any]
    #: Each row's line, in a CSV.
    lines: Sequence[int] | None = None


def normal_name(name: str) -> str:
    """A column's name without case, spaces or underscores."""
    return re.sub(r"[\s_#-]", "", name).lower()


def checked_columns(columns: Any) -> dict[str, str]:
    """The `columns` argument as a mapping from role to column name, or an `OptionError`."""
    if isinstance(columns, str):
        inside = re.sub(r"^\s*\{(.*)\}\s*$", r"\1", columns)
        pairs = [re.split("[=:]", each, maxsplit=1) for each in inside.split(",")]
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


def names_in(pattern: str) -> list[str]:
    """The columns that a role is made of."""
    return [name for name, _ in _FIELD.findall(pattern)] or [pattern]


def _position(table: Table, name: str) -> int:
    """Which column has that name, in any spelling, or else that number."""
    found = [at for at, each in enumerate(table.header) if normal_name(each) == normal_name(name)]
    if len(found) > 1:
        raise SourceError(f"{table.title}: Two columns are named {name}. Rename one.")
    if not (found or (name.isdecimal() and int(name) < len(table.header))):
        message = f"{table.title} has no column {name!r}. {suggest(name, table.header)}"
        raise OptionError(message, option="columns")
    return found[0] if found else int(name)


def _positions(table: Table, named: Mapping[str, str], layout: str | None) -> dict[str, int]:
    """The index of each role's column. Kinetics' three columns can replace a column of paths."""
    title, header = table.title, table.header
    names = [normal_name(each) for each in header]
    chosen = {
        role: found
        for role, usual in USUAL_NAMES.items()
        if (found := next((each for each in usual if each in names), None))
    }
    for name, column in zip(names, table.columns, strict=True):
        if name in USUAL_NAMES["path"] and table.lines is None and _is_embedded(column[0]):
            chosen["path"] = name  # The videos themselves, rather than where they came from.
    chosen |= {role: names_in(name)[0] if role == "path" else name for role, name in named.items()}
    if set(KINETICS_NAMES) <= set(names) and (layout == "kinetics" or "path" not in chosen):
        chosen.pop("path", None)
        chosen |= {name: name for name in KINETICS_NAMES}
    elif "path" not in chosen:
        raise _no_path_column(title, storable(header))
    if "path" not in named and {"status", "problems", "lostframes"} <= set(names) and table.lines:
        raise SourceError(
            f"{title} is an audit's report, which has the bad files too, and no labels. Give the "
            "keep.csv that the audit writes, which has the usable rows. To read every file "
            f"that it names, give {_columns_hint({'path': 'path'})}."
        )
    if named.keys() & _FRAMES and not chosen.keys() >= _FRAMES:
        raise OptionError("start_frame and frame_count only work together.", option="columns")
    if named.keys() & _SECONDS or not chosen.keys() >= _FRAMES:
        chosen = {role: name for role, name in chosen.items() if role not in _FRAMES}
    elif named.keys() & _FRAMES:
        chosen = {role: name for role, name in chosen.items() if role not in _SECONDS}
    found_at = {role: _position(table, name) for role, name in chosen.items()}
    if "path" in chosen and VERSION_COLUMN not in header:
        _warn_of_unused(title, header, found_at, named)
    return found_at


def _no_path_column(title: str, header: Sequence[str]) -> OptionError:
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
        self, table: Table, root: Root, layout: str | None, columns: Mapping[str, str]
    ) -> None:
        self.at = _positions(table, columns, layout)
        self._table, self._root, self._path = table, root, columns.get("path", "")
        self._fields = {name: _position(table, name) for name, _ in _FIELD.findall(self._path)}
        self._has_stretch = bool(self.at.keys() - {"path", "label", *KINETICS_NAMES})
        self._kinetics_folders, self._packs = cache(self._class_folders), cache(root_at)

    def entries(self) -> list[Entry]:
        title, header, columns, lines = self._table
        named = {name: columns[header.index(name)] for name in header if name}
        used = [(at, columns[at]) for at in {*self.at.values(), *self._fields.values()}]
        if lines and "label" in self.at and columns[self.at["label"]].has_decimal_commas:
            message = f"{title}: a label like 1,5 is read as two. Write 1.5, or 1 5 for two."
            warnings.warn(message, VidkitWarning, stacklevel=2)
        at_path, entries = self.at.get("path"), []
        for row in range(len(columns[0])):
            values = {at: each.text(row) if lines else _cell(each[row]) for at, each in used}
            try:
                entry = self._entry(values, cells := Cells(named, row))
                if PARTS_COLUMN in named and cells[PARTS_COLUMN]:
                    entries += self._parts(entry)
                    continue
            except (SourceError, OptionError) as error:
                where = f"line {lines[row]}" if lines else f"row {row}"
                raise SourceError(f"{title}, {where}: {error}") from None
            # The entry alone holds a video's bytes, or the query that a relative path came with.
            if at_path is not None and (
                not isinstance(path := values[at_path], str)
                or self._root.with_root(path) != path
                or (not lines and _is_embedded(columns[at_path][row]))
            ):
                entry = replace(entry, columns={**entry.columns, header[at_path]: entry.key})
            entries.append(entry)
        return entries

    def _entry(self, values: Mapping[int, Any], cells: Cells) -> Entry:
        label = values[self.at["label"]] if "label" in self.at else ""
        if not isinstance(label, str):
            raise SourceError(f"A label is a number or a name, not a {type(label).__name__}.")
        if "path" in self.at:
            written, labels = self._filled(values, "path"), labels_in(label, NAMES_COLUMN in cells)
            if self._fields:
                written = _FIELD.sub(
                    lambda field: str(values[self._fields[field[1]]]).zfill(int(field[2] or 0)),
                    self._path,
                )
            if isinstance(written, str):
                written = self._root.with_ending(written, search=bool(self._path))
        else:
            written, labels = self._kinetics_row(values, label)
        stretch = self._stretch(values) if self._has_stretch else {}
        if VERSION_COLUMN in cells:
            return self._own_entry(written, labels, cells, columns=cells, **stretch)
        return self._root.entry(written, labels, columns=cells, **stretch)

    def _own_entry(
        self, written: Any, labels: Labels, cells: Mapping[str, Any], **fields: Any
    ) -> Entry:
        """A row of a list that vidkit wrote, which a person may have edited."""
        if isinstance(version := cells.get(VERSION_COLUMN), int) and version > LIST_VERSION:
            raise SourceError(
                f"It has format version {version}; this vidkit reads up to {LIST_VERSION}. "
                "Upgrade vidkit."
            )
        root = self._packs(cells["in_pack"]) if cells.get("in_pack") else self._root
        entry = root.entry(written, labels, **fields)
        # A card may have been wiped or filled again since.
        with suppress(ValueError, KeyError, TypeError):
            mark, copy = json.loads(fields["columns"][FOOTAGE_COLUMN])[written]
            is_same = has_fingerprint(entry, mark)
            if is_same is False or (copy and is_same is None):
                entry = root.entry(copy or f"{written} (replaced)/{entry.name}", labels, **fields)
        place = entry.place
        if photos := cells.get(BURST_COLUMN):
            place = Burst(LocalFile(str(entry.path.parent)), tuple(photos.split("/")))
        return replace(entry, key=str(cells.get("key") or entry.key), place=place)

    def _parts(self, row: Entry) -> list[Entry]:
        try:
            return [
                self._own_entry(
                    part["path"],
                    row.labels,
                    part,
                    columns=row.columns,
                    start_seconds=part["start_seconds"],
                    end_seconds=part["end_seconds"],
                )
                for part in json.loads(row.columns[PARTS_COLUMN])
            ]
        except (ValueError, KeyError, TypeError):
            raise SourceError(f"{PARTS_COLUMN} is not as vidkit wrote it. Empty it.") from None

    def _stretch(self, values: Mapping[int, Any]) -> dict[str, Any]:
        frames = ("start_frame", "frame_count")
        if "start_frame" in self.at and any(values[self.at[role]] for role in frames):
            return {"frame_range": frames_from(*(self._number(values, role) for role in frames))}
        times = (role for role in ("start_seconds", "end_seconds") if role in self.at)
        return {role: values[self.at[role]] or None for role in times}

    def _filled(self, values: Mapping[int, Any], role: str) -> Any:
        if not (cell := values[self.at[role]]):
            column = self._table.header[self.at[role]]
            raise SourceError(f"The {column} cell is empty. Fill it, or remove the row.")
        return cell

    def _number(self, values: Mapping[int, Any], role: str) -> int:
        if (number := whole_number(values[self.at[role]])) is None:
            cell = self._filled(values, role)
            column = self._table.header[self.at[role]]
            raise SourceError(f"{column} is {storable(cell)!r:.50}, not a whole number.")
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


def _is_embedded(cell: object) -> bool:
    """Whether it is a file as Hugging Face stores one."""
    return isinstance(cell, dict) and bool(cell) and cell.keys() <= {"path", "bytes"}


def is_pair(source: object) -> bool:
    return isinstance(source, tuple | list) and len(source) == 2 and is_readable(source[0])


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
            f"A label is a number, a name or several of them, not a {type(label).__name__}.",
            option="source",
        )
    return labels_in(_cell(label))


def _cell(value: Any) -> Any:
    """A value as a CSV would spell it, so that both are read alike. Bytes and files are kept."""
    if isinstance(value, str):
        return value.strip()
    if _is_embedded(value):
        name = without_secrets(value.get("path") or "").rpartition("/")[2]
        return place_of(value["bytes"], name) if value.get("bytes") else _cell(value.get("path"))
    if isinstance(value, Entry) or (is_readable(value) and not isinstance(value, os.PathLike)):
        return value
    if isinstance(value, timedelta):
        value = value.total_seconds()
    elif hasattr(value, "tolist") or hasattr(value, "to_list"):
        value = value.tolist() if hasattr(value, "tolist") else value.to_list()
    text = str([*map(str, value)] or "") if isinstance(value, list | tuple) else str(value)
    return "" if text in _NOT_AVAILABLE else {"True": "1", "False": "0"}.get(text, text)
