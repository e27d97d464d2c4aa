"""Files that give labels their names."""

import csv
import io
import json
import re
from collections.abc import Iterable
from itertools import islice

from vidkit.errors import SourceError
from vidkit.files import Source, existing_path, printable
from vidkit.lists.formats import split_header

_MOST_BYTES = 64 << 20
_NUMBER_COLUMNS = ("index", "labelid", "id")
_NAME_COLUMNS = ("name", "labelname", "displayname")
# A spreadsheet or pandas may write 3 as 3.0.
_NUMBER = re.compile(r"\s*(\d+)(?:\.0+)?\s*")
_JSON_START = re.compile(r'\s*[\[{]\s*"')
_NUMBERED_LINE = re.compile(r"(\d+)[\s,;]+(.*)")


def read_vocabulary(source: Source) -> dict[int, str]:
    """Names by label, from a table with a header, from JSON, or from a name on each line."""
    path = existing_path(source)
    try:
        if path.stat().st_size > _MOST_BYTES:
            raise ValueError("it is larger than 64 MiB")
        text = path.read_text(encoding="utf-8-sig")
        if path.suffix.lower() == ".json" or _JSON_START.match(text):
            return _numbered(_from_json(text))
        table = _from_table(text)
        if table is None and path.suffix.lower() in (".csv", ".tsv"):
            raise ValueError("it needs a header with the columns Index and Name")
        return _numbered(_from_lines(text) if table is None else table)
    except UnicodeDecodeError:
        raise SourceError(f"{path.name} is not UTF-8 text. Save it as UTF-8.") from None
    except (OSError, ValueError, RecursionError, csv.Error) as error:
        raise SourceError(f"{path.name} cannot be read as a vocabulary: {error}.") from error


def _from_json(text: str) -> Iterable[tuple[object, object]]:
    names = json.loads(text)
    if not isinstance(names, dict | list):
        raise ValueError("it must be a list of names, or map numbers to names")
    return names.items() if isinstance(names, dict) else enumerate(names)


def _from_table(text: str) -> list[tuple[str, str]] | None:
    lines = io.StringIO(text)
    for line in islice(lines, 10):  # A title may stand above the header.
        separator, header = split_header(line, ",;\t|")
        number = next((header.index(each) for each in _NUMBER_COLUMNS if each in header), None)
        name = next((header.index(each) for each in _NAME_COLUMNS if each in header), None)
        if number is not None and name is not None:
            rows = csv.reader(lines, delimiter=separator, skipinitialspace=True)
            filled = (row + [""] * len(header) for row in rows if "".join(row).strip())
            return [(row[number], row[name]) for row in filled]
    return None


def _from_lines(text: str) -> Iterable[tuple[object, object]]:
    lines = [line.strip() for line in text.split("\n") if line.strip()]
    numbered = [match for line in lines if (match := _NUMBERED_LINE.fullmatch(line))]
    if len(numbered) == len(lines):
        return [(match[1], match[2]) for match in numbered]
    # Taken for a name, a title above numbered lines would shift every label.
    if len(numbered) > max(1, len(lines) / 2):
        odd = next(line for line in lines if not _NUMBERED_LINE.fullmatch(line))
        raise ValueError(
            f"most lines start with a number, but {odd!r:.60} does not. "
            "Remove that line or, if the numbers are part of the names, give a JSON list"
        )
    return enumerate(lines)


def _numbered(pairs: Iterable[tuple[object, object]]) -> dict[int, str]:
    names: dict[int, str] = {}
    for number, name in pairs:
        digits = _NUMBER.fullmatch(str(number))
        if not digits or not isinstance(name, str):
            raise ValueError(f"{number!r:.60} and {name!r:.60} are not a label's number and name")
        label, name = int(digits[1]), printable(" ".join(name.split()))
        if names.setdefault(label, name) != name:
            raise ValueError(f"label {label} is both {names[label]!r:.60} and {name!r:.60}")
    if not any(names.values()):
        raise ValueError("it names no labels")
    return names
