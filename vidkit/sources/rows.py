"""A list file's rows, and the numbers and labels in them."""

import csv
import io
import re
from collections.abc import Iterator
from decimal import Decimal
from functools import lru_cache
from typing import NamedTuple

from vidkit.errors import SourceError
from vidkit.files import Source
from vidkit.sources.places import Readable, place_of
from vidkit.sources.places.base import LocalFile
from vidkit.sources.places.urls import without_secrets
from vidkit.sources.roots import Labels, Root

SEPARATORS = "\t;,"

_LARGEST_LIST_BYTES = 1 << 30
_LONGEST_ROW = 32_768
_BLANKS = f'{SEPARATORS}" '
_NUMBER = re.compile(r"[-+]?\d{1,18}([.,]\d{0,18})?([eE]\+\d\d)?")
# `1.000` is one or a thousand.
_THOUSANDS = re.compile(r"[.,]\d{3}$")
_QUOTED = "'[^']+'|\"[^\"]+\""
_NAMES = re.compile(rf"\[\s*(?:(?:{_QUOTED})[\s,]*)+\]")
_TOTAL = re.compile(
    r"((?:grand |sub)?totals?|sum)\b(?:[\W\d]|\b(?:videos?|files?|clips?|rows?)\b)*", re.I
)


class Row(NamedTuple):
    line: int
    text: str

    def __str__(self) -> str:
        """As a message quotes it."""
        return f"{' '.join(map(without_secrets, self.text.split(' ')))!r:.200}"


class ListFile:
    """The rows that hold something, read as they are needed, and where their paths start."""

    def __init__(self, source: Readable, root: Source | None) -> None:
        self.place = place_of(source)
        self.name = self.place.name
        if isinstance(self.place, LocalFile):
            self.place.local_path()  # Refuses a pipe.
        if self.place.look().size_bytes > _LARGEST_LIST_BYTES:
            raise SourceError(f"{self.name} is over 1 GB, too large for a list. Split it.")
        folder = self.place.parent() if root is None else None
        self.root = Root(folder) if folder else Root.named(root)

    def error(self, row: Row, cause: str) -> SourceError:
        return SourceError(f"{self.name}, line {row.line}: {cause}")

    def rows(self) -> Iterator[Row]:
        try:
            with io.TextIOWrapper(self.place.open(), encoding="utf-8") as lines:
                for line, text in enumerate(lines, 1):
                    # Lists that were joined have a byte-order mark where each began.
                    row = Row(line, text.removeprefix("\ufeff").strip(" \n"))
                    if len(row.text) > _LONGEST_ROW or "\0" in text:
                        raise self.error(row, "This is not a list of sources saved as UTF-8 text.")
                    if self._has_content(row.text):
                        yield row
        except UnicodeDecodeError as error:
            raise SourceError(
                f"{self.name} is not UTF-8 text ({error.object[error.start :][:12]!r}). If it is a "
                'list, save it as UTF-8 ("CSV UTF-8" in a spreadsheet).'
            ) from None
        except OSError as error:
            raise SourceError(f"{self.name} cannot be read: {error.strerror}.") from error

    def _has_content(self, text: str) -> bool:
        text = text.strip().strip(_BLANKS)
        # A file's name may start with `#`, but hardly with `# `.
        if not text or text == "#" or text.startswith(("# ", "```", "~~~")):
            return False
        # A folder of frames may be called `total`.
        total = _TOTAL.fullmatch(text)
        return not total or any(map(self.root.has, (total[1], re.split(r"[\s;,]", text)[0])))


def cells(text: str, separator: str) -> list[str]:
    found = next(csv.reader([text], delimiter=separator, skipinitialspace=True))
    return [cell.strip() for cell in found]


@lru_cache(maxsize=4096)
def whole_number(text: str) -> int | None:
    """The integer that `text` spells, also as spreadsheets and NumPy write it (`3.0`, `3e+00`)."""
    if not _NUMBER.fullmatch(text) or _THOUSANDS.search(text):
        return None
    number = Decimal(text.replace(",", "."))
    return int(number) if number == int(number) else None


@lru_cache(maxsize=4096)
def labels_in(cell: str) -> Labels:
    """Several numbers, one name, or names as Python and JSON write a list of them."""
    names = [each[1:-1] for each in re.findall(_QUOTED, cell)] if _NAMES.fullmatch(cell) else None
    numbers = [whole_number(word) for word in names or re.findall(r"[^\s,;|\[\]]+", cell)]
    if None in numbers:
        return tuple(" ".join(name.split()) for name in names or [cell])
    return tuple(each for each in numbers if each is not None)


def frames_from(offset: int, count: int) -> range:
    if offset < 0 or count < 0:
        raise SourceError(f"{min(offset, count)} is not a number of frames.")
    return range(offset, offset + count)
