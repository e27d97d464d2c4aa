"""Paths that users give, and files that are written whole or not at all."""

import csv
import os
import re
import shutil
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from vidkit.errors import OptionError, SourceError

Source = str | os.PathLike[str]

#: Unfinished work sits in folders whose names start with this.
PARTIAL_PREFIX = ".partial-"
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n")
# Control characters, marks that reorder or break a line, and a name's bytes that are not UTF-8.
_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def absolute(path: Source) -> Path:
    """One spelling of a path. Links are kept, so that outputs mirror the tree as users see it."""
    if not isinstance(path, str | os.PathLike) or not os.fspath(path):
        given = "Empty text" if isinstance(path, str) else f"A {type(path).__name__}"
        raise OptionError(f"{given} is not a path. Give the file's path.", option="source")
    expanded = Path(os.path.expanduser(path)).absolute()  # noqa: PTH111 - leaves `~name.mp4` alone
    if ".." not in expanded.parts:
        return expanded
    after = len(expanded.parts) - expanded.parts[::-1].index("..")
    return Path(os.path.realpath(Path(*expanded.parts[:after])), *expanded.parts[after:])


def exists(path: str | Path) -> bool:
    """Unlike `Path.exists`, false for a name that is too long or may not be looked up."""
    return os.path.exists(path)  # noqa: PTH110


def existing_path(source: Source) -> Path:
    """The absolute path of a file or folder that is there."""
    path = absolute(source)
    try:
        found, regular = path.exists(), path.is_file() or path.is_dir()
    except OSError as error:
        raise SourceError(f"{source} cannot be read: {error.strerror}.") from error
    if not found:
        raise SourceError(f"{source} does not exist.")
    if not regular:
        raise SourceError(f"{source} is a pipe or a device, not a file. Save it to a file first.")
    return path


@contextmanager
def whole(path: Path) -> Iterator[Path]:
    """Yield a scratch path of the same name; the file or folder made there then becomes `path`."""
    path.parent.mkdir(parents=True, exist_ok=True)
    stage = Path(tempfile.mkdtemp(prefix=PARTIAL_PREFIX, dir=path.parent))
    try:
        made = stage / path.name
        yield made
        if path.exists() and made.is_dir() != path.is_dir():
            there, wanted = ("folder", "file") if path.is_dir() else ("file", "folder")
            raise OptionError(f"{path} is a {there}, and the output is a {wanted}. Name another.")
        if path.is_dir():
            path.rename(stage / ("old" if path.name != "old" else "older"))
        made.replace(path)
    finally:
        shutil.rmtree(stage, ignore_errors=True)


def printable(text: object, *, keep: str = "") -> str:
    r"""Text that is safe in a terminal and in JSON. Characters in `keep` are not escaped.

    >>> from vidkit.support import printable
    >>> print(printable("two\nlines.mp4"))
    two\nlines.mp4
    """
    return _UNPRINTABLE.sub(lambda c: c[0] if c[0] in keep else ascii(c[0])[1:-1], str(text))


def write_csv(path: Path, columns: Sequence[str], rows: Iterable[Mapping[str, object]]) -> None:
    """Write rows so that a spreadsheet takes no text in them for a formula."""
    with path.open("w", newline="", encoding="utf-8", errors="backslashreplace") as file:
        writer = csv.writer(file)
        writer.writerow(columns)
        writer.writerows([_as_text(row.get(column)) for column in columns] for row in rows)


def _as_text(cell: object) -> object:
    if isinstance(cell, str) and cell.lstrip(" ").startswith(_FORMULA_STARTS):
        return f"'{cell}"
    return cell
