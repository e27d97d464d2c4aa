"""Lists without a header: a path and numbers on each line, as PaddleVideo and UCF101 have them."""

import fnmatch
import re
import warnings
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import pairwise
from typing import cast

from vidkit.errors import OptionError, SourceError, VidkitWarning
from vidkit.lists.rows import SEPARATORS, ListFile, ListRow, Root, frames_from, whole_number
from vidkit.sources.entry import Entry
from vidkit.sources.places.urls import is_url
from vidkit.sources.suffixes import VIDEO_SUFFIXES

_GAP = f"{SEPARATORS} \xa0"
_WORD = re.compile(f"[^{_GAP}]+")
_COMMENT = re.compile(r"\s#\s.*")
_QUOTED = re.compile(r"""("(?P<double>(?:[^"]|"")+)"|'(?P<single>[^']+)')(?P<rest>$|[\s;,].*)""")
_FILE_THEN_TEXT = re.compile(
    rf"(.+?(?:{'|'.join(map(re.escape, VIDEO_SUFFIXES))}|\.pkl|\.nii|\.nii\.gz))[{_GAP}](.+)", re.I
)
# Two numbers in a row, of which one at least has a fraction or minutes.
_TIMES = re.compile(r"(?<!\S)(\d+[.:][\d.:]+ +[\d.:]+|\d+ +\d+[.:][\d.:]+)(?!\S)")
_WITH_QUERY = re.compile(r"([\w:+]+://[^?\t]*\?|[^?\s;,]*\?[\w.-]+=)[^\s;,]*")
PLAIN_HEADER = re.compile(
    r"#?\s*(path|file|video|folder|clip|name)(_?(path|name))?"
    r"([\s,;]+(offset|count|frames|labels?|class))+",
    re.I,
)
_NUMERIC = re.compile(r"-?\d[\d.:]*(e[-+]?\d+)?", re.I)
_BY_NUMBER = (
    "Give its columns by number, such as columns={'path': 0, 'start_seconds': 1, 'end_seconds': 2, "
    "'label': 3}, or --columns path=0,label=3 to a command. If all are labels, set layout to "
    '"videos".'
)

_NAME = re.compile(r"v_(?P<action>\w+)_g\d\d_c\d\d\.\w+")
_FIRST_CLASS = "applyeyemakeup"


@dataclass(frozen=True, slots=True)
class _ParsedRow:
    row: ListRow
    path: str
    values: tuple[int | str, ...]


def text_entries(file: ListFile, layout: str | None) -> list[Entry]:
    """The entries of a list without a header. With no `layout`, what is on disk decides it."""
    entries: list[Entry | None] = []
    has_warned = False
    unsettled: dict[int, _ParsedRow] = {}
    for row in file.rows():
        if PLAIN_HEADER.fullmatch(row.text) and not file.root.locate(row.text):
            continue
        parsed = _parse(file, row)
        if not layout and _are_columns(parsed.values):
            cause = f"{row} has both numbers and names after the path, and no header. {_BY_NUMBER}"
            raise OptionError(str(file.error(row, cause)), option="columns")
        if not (layout or has_warned) and _are_times(parsed.values):
            has_warned = True
            cause = f"What follows the path in {row} is taken for a label, not times. {_BY_NUMBER}"
            warnings.warn(str(file.error(row, cause)), VidkitWarning, stacklevel=2)
        if layout or len(parsed.values) < 2 or isinstance(parsed.values[0], str):
            entries.append(_entry(file, parsed, layout or "videos"))
        else:
            unsettled[len(entries)] = parsed
            entries.append(None)
    layouts = _layouts_on_disk(file, list(unsettled.values()))
    for position, settled in zip(list(unsettled), layouts, strict=True):
        entries[position] = _entry(file, unsettled.pop(position), settled)
    return cast(list[Entry], entries)


def _parse(file: ListFile, row: ListRow) -> _ParsedRow:
    text = row.text.strip(_GAP)
    path, _, number = text.rpartition(" ")
    if number.isdecimal() and path.endswith(VIDEO_SUFFIXES) and path[0] not in "\"'":
        return _ParsedRow(row, path.strip(), _values(number))  # Fast path for the usual row.
    if quoted := _QUOTED.fullmatch(text):
        inside = quoted["single"] or quoted["double"].replace('""', '"')
        if quoted["rest"]:
            return _ParsedRow(row, inside.strip(), _values(quoted["rest"]))
        text = inside  # A spreadsheet quotes a whole row as readily as a path.
    if signed := _WITH_QUERY.match(text):
        return _ParsedRow(row, file.root.with_root(signed[0]), _values(text[signed.end() :]))
    # Each trailing number is a label or the end of the path, as in `take 2`.
    ends = [len(text)]
    words = list(_WORD.finditer(text))
    while len(words) > 1 and whole_number(words.pop()[0].strip('"')) is not None:
        ends.append(words[-1].end())
    end = ends[-1]
    if not text[:end].lower().endswith(VIDEO_SUFFIXES):
        if found := next((each for each in ends if file.root.locate(text[:each])), None):
            end = found
        elif named := _FILE_THEN_TEXT.fullmatch(text):
            end = named.end(1)
        elif cell := re.search("[\t;]", text) or re.search(r",(?! \D)", text[:end]):
            is_one_name = file.root.locate(file.root.with_ending(text[:end]))
            end = end if is_one_name else cell.start()
    return _ParsedRow(row, text[:end].strip(), _values(text[end:]))


@lru_cache(maxsize=4096)  # Most rows end as some other row does.
def _values(rest: str) -> tuple[int | str, ...]:
    rest = _COMMENT.sub("", rest).replace('"', "").strip(_GAP)
    numbers = tuple(whole_number(word) for word in _WORD.findall(rest))
    if None not in numbers:
        return tuple(each for each in numbers if each is not None)
    return tuple(filter(None, map(str.strip, re.split(f"[{SEPARATORS}]", rest))))


@lru_cache(maxsize=4096)
def _are_times(values: tuple[int | str, ...]) -> bool:
    return bool(_TIMES.search(" ".join(each for each in values if isinstance(each, str))))


@lru_cache(maxsize=4096)
def _are_columns(values: tuple[int | str, ...]) -> bool:
    """Whether names stand beside numbers. One number may be part of a name, as in `take 2`."""
    cells = [[bool(_NUMERIC.fullmatch(word)) for word in str(each).split()] for each in values]
    has_numbers = any(all(cell) or any(map(all, pairwise(cell))) for cell in cells)
    return has_numbers and not all(map(all, cells))


def _layouts_on_disk(file: ListFile, rows: list[_ParsedRow]) -> list[str]:
    """Each row's layout: its numbers are labels after a file, but frames after a folder."""
    layouts: list[str | None] = []
    for each in rows:
        if is_url(each.path):
            layouts.append("videos")
        elif located := file.root.locate(file.root.with_ending(each.path)):
            layouts.append("frames" if file.root.is_folder(located) else "videos")
        else:
            layouts.append(None)
    seen = {layout for layout in layouts if layout in ("frames", "videos")}
    if None in layouts and len(seen) != 1:
        first = rows[layouts.index(None)]
        raise _ambiguous(
            file,
            first,
            f"{first.path} is not in {file.root}, so its numbers may be labels or frames. "
            'Set root, or set layout to "videos" (path label...), "frames" (folder count '
            'label...) or "frames_with_offset" (folder offset count label).',
        )
    settled = [layout or next(iter(seen)) for layout in layouts]
    folders = [each for each, layout in zip(rows, settled, strict=True) if layout == "frames"]
    if folders and all(len(each.values) == 3 for each in folders):
        raise _ambiguous(
            file,
            folders[0],
            'Set layout to "frames" (folder count label label) or "frames_with_offset" '
            "(folder offset count label).",
        )
    return settled


def _ambiguous(file: ListFile, parsed: _ParsedRow, choice: str) -> OptionError:
    cause = f"{parsed.row} can be read in more than one way. {choice}"
    return OptionError(str(file.error(parsed.row, cause)), option="layout")


def _entry(file: ListFile, parsed: _ParsedRow, layout: str) -> Entry:
    root, path = file.root, parsed.path
    try:
        match layout, parsed.values:
            case "videos", labels:
                return root.entry(root.with_ending(path), labels)
            case "frames", (int(count), *rest):
                return root.entry(path, tuple(rest), frame_range=frames_from(0, count))
            case "frames_with_offset", (int(offset), int(count), *rest):
                return root.entry(path, tuple(rest), frame_range=frames_from(offset, count))
    except SourceError as error:
        raise file.error(parsed.row, str(error)) from None
    form = "folder count label..." if layout == "frames" else "folder offset count label"
    raise file.error(parsed.row, f"{parsed.row} is not a row of {layout} ({form}).")


def is_ucf101(file: ListFile, entries: list[Entry]) -> bool:
    """Whether the files are UCF101's, with its own numbering."""
    numbers = {}
    for entry in entries:
        name = _NAME.fullmatch(entry.key.rpartition("/")[2])
        if name and len(entry.labels) == 1 and isinstance(entry.labels[0], int):
            numbers[name["action"].lower()] = entry.labels[0]
        elif entry.labels:
            return False
    if not numbers or 0 in numbers.values():
        return False
    official = {name.lower(): number for number, name in _classes(file).items()}
    official.setdefault(_FIRST_CLASS, 1)
    if known := numbers.keys() & official.keys():
        return all(numbers[action] == official[action] for action in known)
    raise OptionError(
        f"{file.name} names UCF101's files, but no classInd.txt beside it tells how its "
        'labels count. Set layout to "ucf101" (from 1) or "videos" (from 0).',
        option="layout",
    )


def counted_from_zero(file: ListFile, entries: list[Entry]) -> list[Entry]:
    """Lower UCF101's labels, which count from 1, and add their names."""
    classes = _classes(file)
    renumbered = []
    for entry in entries:
        numbers = [label for label in entry.labels if isinstance(label, int) and label > 0]
        if len(numbers) < len(entry.labels):
            raise SourceError(
                f"{file.name}: {entry.key} has labels {list(entry.labels)}, but UCF101's are "
                'numbers from 1. Set layout to "videos".'
            )
        names = tuple(classes.get(number, entry.place.parts[-2]) for number in numbers)
        labels = tuple(number - 1 for number in numbers)
        renumbered.append(replace(entry, labels=labels, label_names=names))
    return renumbered


def _classes(file: ListFile) -> dict[int, str]:
    """The class names in the `classInd.txt` beside a list, by number."""
    classes = {}
    beside = Root(file.place.parent() or file.root.folder)
    names = fnmatch.filter(beside.children(""), "*[cC]lass[iI]nd.txt")
    for name_of_index in sorted(names)[:1]:
        index = ListFile(beside.folder.child(name_of_index), None)
        for row in index.rows():
            written, *name = re.split(r"[\s;,]+", row.text.strip(), maxsplit=1)
            number = whole_number(written)
            if number is None or not name:
                raise index.error(row, f"{row} is not a number and a class's name.")
            classes[number] = name[0]
    return classes
