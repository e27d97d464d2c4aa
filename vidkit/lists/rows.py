"""A list file's rows, and the root that their paths start from."""

import csv
import io
import math
import os
import posixpath
import re
import unicodedata
from collections.abc import Collection, Iterator
from decimal import Decimal
from functools import cache, cached_property, lru_cache
from itertools import starmap
from typing import Any, NamedTuple

from vidkit.errors import OptionError, SourceError
from vidkit.files import Source, absolute, exists
from vidkit.sources.entry import UNREADABLE, Entry, Labels, RootPath
from vidkit.sources.places import Readable, place_of, split_member
from vidkit.sources.places.archives import Member, folder_of, is_archive
from vidkit.sources.places.base import LocalFile, Place
from vidkit.sources.places.remote import Remote
from vidkit.sources.places.urls import is_url, is_web, split_query, without_secrets
from vidkit.sources.suffixes import VIDEO_SUFFIXES

# EPIC-KITCHENS keeps `P01_01` as `P01/videos/P01_01.MP4`.
_DEEPEST_SEARCH = 2
# A relative ASCII path that needs no normalising. Most rows are, and they skip the slow `Path`.
_PLAIN_NAME = r"[\w(-][\w .,'()+&@=#\[\]-]*+"
_is_plain = re.compile(f"(?:{_PLAIN_NAME}/)*+{_PLAIN_NAME}", re.ASCII).fullmatch

_QUERY = re.compile(r"\?[\w.-]+=")

SEPARATORS = "\t;,"

_LARGEST_LIST_BYTES = 1 << 30
_LONGEST_ROW = 32_768
_NOT_TEXT = (
    "This is not a list in UTF-8, UTF-16 or Windows-1252 text, with rows of up to "
    f'{_LONGEST_ROW:,} characters. Save it as "CSV UTF-8", or as a .json or .parquet file.'
)
_BLANKS = f'{SEPARATORS}" '
_NUMBER = re.compile(r"[-+]?\d{1,18}([.,]\d{0,18})?([eE]\+\d\d)?")
# `1.000` could be one or a thousand, so it is refused.
_THOUSANDS = re.compile(r"[.,]\d{3}$")
_DECIMAL = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d\d?)?")
_WORD = re.compile(r"[^\s,;|\[\]]+")
_QUOTED = "'[^']+'|\"[^\"]+\""
_NAMES = re.compile(rf"\[\s*(?:(?:{_QUOTED})[\s,]*)+\]")
_TOTAL = re.compile(
    r"((?:grand |sub)?totals?|sum)\b(?:[\W\d]|\b(?:videos?|files?|clips?|rows?)\b)*", re.I
)


class Root:
    """The folder that a list's paths start from: on disk, at a URL or in an archive."""

    def __init__(self, folder: Place, *, implied: bool = False) -> None:
        self.folder = folder
        #: Whether no root was given, so that this is the working folder by default.
        self._implied = implied
        self._is_local = isinstance(folder, LocalFile)
        self._prefix = RootPath(os.path.join(folder.address, ""))  # noqa: PTH118 - ends in a slash
        self.children, self.endings = cache(self._list), cache(self._endings)

    @classmethod
    def named(cls, root: Source | None) -> "Root":
        place = place_of("." if root is None else root)
        # A web server need not have a page for the folder.
        folder = place if is_web(place.address) and not is_archive(place) else folder_of(place)
        if folder is None:
            raise OptionError(f"root={place.address!r} is not a folder.", option="root")
        return cls(folder, implied=root is None)

    def __str__(self) -> str:
        return self.folder.address

    def with_root(self, written: str) -> str:
        """The whole URL for a path that has a query string, under a URL. Any other is kept."""
        if "?" not in written or not isinstance(self.folder, Remote) or is_url(written):
            return written
        path, query = split_query(written)
        return self.folder.joined(path, query).url if query else written

    def has(self, written: str) -> bool:
        """Whether a path exists below the root, exactly as it is written."""
        if self._is_local and _is_plain(written):
            return exists(self._prefix + written)
        if is_url(written):
            return False  # Asking a server about each guess would take too long.
        if self._is_on_disk(written):
            return exists(self._joined(written))
        folder, _, name = posixpath.normpath(written).rpartition("/")
        if children := self.children(folder):
            return name in children
        return self._has_no_index and self.folder.child(written).state().stamp not in (
            None,
            UNREADABLE,
        )

    def is_folder(self, located: str) -> bool:
        return self._is_on_disk(located) and os.path.isdir(self._joined(located))  # noqa: PTH112

    def locate(self, written: str) -> str | None:
        """A path's existing spelling, allowing for other systems' slashes and accents."""
        if self.has(written):
            return written
        slashed = written.replace("\\", "/")
        accented = (unicodedata.normalize(form, slashed) for form in ("NFC", "NFD"))
        forms = (slashed, *accented, slashed.replace("\xa0", " "))
        return next((each for each in forms if each != written and self.has(each)), None)

    def with_ending(self, written: str, *, search: bool = False) -> str:
        """Add the video extension that a path leaves out. `search` also looks in subfolders."""
        if written.lower().endswith(VIDEO_SUFFIXES) or is_url(self.with_root(written)):
            return written
        endings = self.endings(written.replace("\\", "/").rpartition("/")[0])
        if not (endings or search) or self.locate(written):
            return written
        found = [each for ending in endings if (each := self.locate(written + ending))]
        found = found or (self._by_stem.get(written, []) if search else [])
        if len({each.lower() for each in found}) > 1:
            raise SourceError(f"{written} may be {found[0]} or {found[1]}. Write which one.")
        return found[0] if found else written

    def entry(self, written: Any, labels: Labels = (), **fields: Any) -> Entry:
        """The entry for a row's path."""
        where, key = self._resolve(written) if isinstance(written, str) else (written, None)
        return Entry(where, key=key, labels=labels, label_names=names_among(labels), **fields)

    def _resolve(self, written: str) -> tuple[RootPath | Place, str]:
        if self._is_local and _is_plain(written):
            return self._prefix, written
        if is_url(url := self.with_root(written)):
            return self._resolve_url(url)
        # As a missing file, its token would be in every message and in the manifest.
        if (query := _QUERY.search(written)) and not self.has(written):
            name = written[: query.start()]
            raise SourceError(
                f"{name} has a query string, so set root to the URL that it is under."
            )
        if "\\" in written or not written.isascii():
            written = self.locate(written) or written.replace("\\", "/")
        if not self._is_on_disk(written):
            key = posixpath.normpath(written)
            return self.folder.child(key), key
        path = absolute(self._joined(written))
        key = path.name
        if self._is_local and not (self._implied and os.path.isabs(written)):  # noqa: PTH117
            try:
                key = os.path.relpath(path, self._prefix).replace(os.sep, "/")
            except ValueError:  # It is on another drive.
                key = path.name
        if str(path) == self._prefix + key:
            return self._prefix, key
        return LocalFile(str(path)), path.name if key == "." else key

    def _resolve_url(self, url: str) -> tuple[Place, str]:
        if member := split_member(url):
            where, key = self._resolve(member[1])
            place: Place = Member(Entry(where, key=key).place, member[0])
            return place, f"{key}/{posixpath.normpath(member[0]).lstrip('/')}"
        place = place_of(url)
        top, parts = self.folder.parts, place.parts
        below = parts[len(top) :] if parts[: len(top)] == top else parts[2:]  # Drop the host.
        return place, "/".join(below) or place.name

    def _is_on_disk(self, written: str) -> bool:
        return self._is_local or os.path.isabs(written)  # noqa: PTH117

    def _joined(self, written: str) -> str:
        return os.path.join(self._prefix, os.path.expanduser(written))  # noqa: PTH111, PTH118

    def _list(self, folder: str) -> dict[str, bool]:
        try:
            on_disk = self._is_on_disk(folder)
            place = LocalFile(self._joined(folder)) if on_disk else self.folder.child(folder)
            return place.children()
        except SourceError:
            return {}

    @cached_property
    def _has_no_index(self) -> bool:
        """Whether this is a server that does not list its files."""
        return not (self._is_local or self.children(""))

    def _endings(self, folder: str) -> Collection[str]:
        """The video extensions that occur in a folder, so that no others need be tried."""
        children = self._list(folder) if self._is_local else self.children(folder)
        endings = {name[name.rfind(".") :] for name in children}
        found = sorted(each for each in endings if each.lower() in VIDEO_SUFFIXES)
        return found or ([".mp4"] if self._has_no_index else [])

    @cached_property
    def _by_stem(self) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        folders = [""]
        for _ in range(_DEEPEST_SEARCH + 1):
            listed, folders = folders, []
            for folder in listed:
                for name, is_folder in sorted(self._list(folder).items()):
                    if is_folder and not name.startswith("."):
                        folders.append(f"{folder}{name}/")
                    elif name.lower().endswith(VIDEO_SUFFIXES):
                        found.setdefault(name.rpartition(".")[0], []).append(folder + name)
        return found


def names_among(labels: Labels) -> tuple[str, ...]:
    """The labels that are names, not numbers."""
    if len(labels) == 1 and isinstance(labels[0], str):
        return labels  # type: ignore[return-value]  # Sharing it saves memory in a long list.
    return tuple(label for label in labels if isinstance(label, str))


class ListRow(NamedTuple):
    """One line of a list file, with its number from 1."""

    line: int
    text: str

    def __str__(self) -> str:
        """As a message quotes it."""
        words = (split_query(without_secrets(each))[0] for each in self.text.split(" "))
        return f"{' '.join(words)!r:.200}"


class ListFile:
    """A list file: its rows, without blanks, comments and totals, and the root of its paths."""

    def __init__(self, source: Readable, root: Root | None) -> None:
        self.place = place_of(source)
        self.name = self.place.name
        if isinstance(self.place, LocalFile):
            self.place.local_path()  # Refuses a pipe.
        if self.place.look().size_bytes > _LARGEST_LIST_BYTES:
            raise SourceError(f"{self.name} is over 1 GB, too large for a list. Split it.")
        folder = self.place.parent()
        self.root = root or (Root(folder) if folder else Root.named(None))

    def error(self, row: ListRow, cause: str) -> SourceError:
        return SourceError(f"{self.name}, line {row.line}: {cause}")

    def lines(self) -> Iterator[str]:
        try:
            with io.TextIOWrapper(self.place.open(), self._encoding) as lines:
                # Concatenated lists have a byte-order mark at the start of each part.
                yield from (text.removeprefix("\ufeff") for text in lines)
        except UnicodeError:
            raise SourceError(f"{self.name}: {_NOT_TEXT}") from None
        except OSError as error:
            raise SourceError(f"{self.name} cannot be read: {error.strerror}.") from error

    def raw_rows(self) -> Iterator[ListRow]:
        """Every line as it is, since spaces and blank lines count within a CSV's quotes."""
        for row in starmap(ListRow, enumerate(self.lines(), 1)):
            if len(row.text) > _LONGEST_ROW or "\0" in row.text:
                raise self.error(row, _NOT_TEXT)
            yield row

    def rows(self) -> Iterator[ListRow]:
        for line, text in self.raw_rows():
            if self.has_content(text):
                yield ListRow(line, text.strip(" \n"))

    @cached_property
    def _encoding(self) -> str:
        from charset_normalizer import from_bytes

        # Paths are too unlike prose to be judged by looks: that takes some UTF-8 for Windows-1252.
        # With one character to judge, and no limit, the first encoding that is valid wins.
        with self.place.open() as file:
            match = from_bytes(
                file.read(),
                steps=1,
                chunk_size=1,
                threshold=math.inf,
                cp_isolation=["utf_8", "utf_16", "cp1252"],
                preemptive_behaviour=False,
            ).best()
        if match is None:
            raise UnicodeError
        return match.encoding

    def has_content(self, text: str) -> bool:
        text = text.strip().strip(_BLANKS)
        # A file's name may start with `#`, but hardly with `# `.
        if not text or text in ("#", "sep=") or text.startswith(("# ", "```", "~~~")):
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
def labels_in(cell: str, are_names: bool = False) -> Labels:
    """The labels in a cell: numbers, one name, or a Python or JSON list of names."""
    names = [each[1:-1] for each in re.findall(_QUOTED, cell)] if _NAMES.fullmatch(cell) else None
    numbers = [whole_number(word) for word in names or _WORD.findall(cell)]
    if None in numbers or (are_names and cell):
        return tuple(" ".join(name.split()) for name in names or [cell])
    return tuple(each for each in numbers if each is not None)


def floats_in(labels: Labels) -> tuple[float, ...] | None:
    """The numbers that labels are or spell; `None` if one is a name."""
    words = _WORD.findall(" ".join(map(str, labels)))
    return tuple(map(float, words)) if all(map(_DECIMAL.fullmatch, words)) else None


def frames_from(offset: int, count: int) -> range:
    if offset < 0 or count < 0:
        raise SourceError(f"{min(offset, count)} is not a number of frames.")
    return range(offset, offset + count)
