"""A list file's text, and the paths in it."""

import csv
import os
import re
import unicodedata
from dataclasses import dataclass
from decimal import Decimal
from functools import lru_cache
from pathlib import Path

from vidkit.errors import OptionError, SourceError
from vidkit.files import Source, absolute, existing_path, exists
from vidkit.sources.entry import Entry

SEPARATORS = "\t;,"

_LARGEST_LIST_BYTES = 1 << 30
_LONGEST_ROW = 32_768
_NUMBER = re.compile(r"[-+]?\d{1,18}([.,]\d{0,18})?([eE]\+\d\d)?")
# `1.000` is one or a thousand.
_THOUSANDS = re.compile(r"[.,]\d{3}$")


@dataclass(frozen=True, slots=True)
class Row:
    line: int
    text: str


class ListFile:
    """The rows that hold something, and the folder that their paths start from."""

    def __init__(self, source: Source, root: Source | None) -> None:
        self.path = absolute(existing_path(source))
        self.root = self.path.parent if root is None else absolute(root)
        if not (exists(self.root) and self.root.is_dir()):
            raise OptionError(f"root={os.fspath(self.root)!r} is not a folder.", option="root")
        self._prefix = os.path.join(self.root, "")  # noqa: PTH118 - ends with a separator
        # Lists that were joined have a byte-order mark where each began.
        lines = enumerate(self._text().replace("\n\ufeff", "\n").split("\n"), 1)
        self.rows = [Row(line, text.strip(" ")) for line, text in lines if self._has_content(text)]
        for row in self.rows:
            if len(row.text) > _LONGEST_ROW or "\0" in row.text:
                raise self.error(row, "This is not a list of sources saved as UTF-8 text.")

    def error(self, row: Row, cause: str) -> SourceError:
        return SourceError(f"{self.path.name}, line {row.line}: {cause}")

    def locate(self, written: str) -> str | None:
        """The spelling of a path that exists. Other systems write slashes and accents otherwise."""
        if exists(self._joined(written)):
            return written
        slashed = written.replace("\\", "/")
        forms = (slashed, *(unicodedata.normalize(form, slashed) for form in ("NFC", "NFD")))
        others = (each for each in forms if each != written)
        return next((each for each in others if exists(self._joined(each))), None)

    def is_folder(self, located: str) -> bool:
        return os.path.isdir(self._joined(located))  # noqa: PTH112 - a Path costs more than the look

    def entry(
        self,
        written: str,
        labels: tuple[int | str, ...] = (),
        frame_range: range | None = None,
    ) -> Entry:
        if "\\" in written or not written.isascii():
            written = self.locate(written) or written.replace("\\", "/")
        joined = self._joined(written)
        path = absolute(joined) if ".." in written else Path(joined)
        full = str(path)
        inside = full.startswith(self._prefix)
        key = full[len(self._prefix) :] if inside else os.path.relpath(full, self.root)
        return Entry(
            path=path,
            key=path.name if key == "." else key.replace(os.sep, "/"),
            labels=labels,
            label_names=tuple(label for label in labels if isinstance(label, str)),
            frame_range=frame_range,
        )

    def frames(self, row: Row, offset: int, count: int) -> range:
        if offset < 0 or count < 0:
            raise self.error(row, f"{min(offset, count)} is not a number of frames.")
        return range(offset, offset + count)

    def _joined(self, written: str) -> str:
        return os.path.join(self._prefix, os.path.expanduser(written))  # noqa: PTH111, PTH118

    def _has_content(self, text: str) -> bool:
        text = text.strip().strip(f'{SEPARATORS}" ')
        # A file's name may start with `#`, but hardly with `# `.
        return bool(text) and not text.startswith("# ") and text != "#"

    def _text(self) -> str:
        try:
            if self.path.stat().st_size > _LARGEST_LIST_BYTES:
                raise SourceError(f"{self.path.name} is over 1 GB, too large for a list. Split it.")
            return self.path.read_text(encoding="utf-8-sig")
        except UnicodeDecodeError as error:
            raise SourceError(
                f"{self.path.name} is not UTF-8 text (byte {error.start}). If it is a list, "
                'save it as UTF-8 ("CSV UTF-8" in a spreadsheet).'
            ) from None
        except OSError as error:
            raise SourceError(f"{self.path.name} cannot be read: {error.strerror}.") from error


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
