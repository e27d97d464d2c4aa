"""Paths that users give, and files that are written whole or not at all."""

import csv
import errno
import hashlib
import os
import re
import secrets
import shutil
import warnings
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

from vidkit.errors import OptionError, OutputError, SourceError, VidkitWarning

Source = str | os.PathLike[str]

#: Unfinished work sits in folders whose names start with this.
PARTIAL_PREFIX = ".partial-"
#: A batch keeps its working files in this subfolder, which thereby marks an output folder.
BATCH_FOLDER = ".vidkit-batch"
FULL_DISK = (errno.ENOSPC, errno.EDQUOT)
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n")
# A `Path` keeps only one of a URL's two slashes.
_SCHEME = re.compile(r"([a-z][\w+.-]+):/", re.I)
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


def output_path(path: Source) -> Path:
    """Where to write, with `~` expanded. A URL would become a folder named `s3:`."""
    absolute(path)  # Refuses what is no path at all.
    if scheme := _SCHEME.match(os.fspath(path)):
        raise OptionError(
            f"vidkit cannot write to {scheme[1]}:// addresses. Name a place on disk, "
            "and copy the outputs from there.",
            option="out",
        )
    return Path(os.path.expanduser(path))  # noqa: PTH111 - leaves `~name.npz` alone


def exists(path: str | Path) -> bool:
    """Unlike `Path.exists`, false for a name that is too long or may not be looked up."""
    try:
        return os.access(path, os.F_OK)  # Half the cost of a stat, which long lists feel.
    except ValueError:
        return False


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
def whole(path: Path, written: Collection[str] = ()) -> Iterator[Path]:
    """Yield a scratch path of the same name; the file or folder made there then becomes `path`.

    Of a folder that is already there, only the files `written` by an earlier save are removed.
    """
    with writing(path):
        # Not `tempfile`'s: on Windows, what is made in its folders stays private after a move.
        stage = path.parent / f"{PARTIAL_PREFIX}{secrets.token_hex(6)}"
        stage.mkdir(parents=True)
        try:
            yield (made := stage / path.name)
            check_room(made, path, written)
            if made.is_dir():
                remove_output(path, written)
            move_in(made, path)
        finally:
            shutil.rmtree(stage, ignore_errors=True)


@contextmanager
def whole_table(path: Path, noted: Path | None = None) -> Iterator[Path]:
    """As `whole`, but a table that was edited is first set aside. `noted` keeps its digest."""
    with whole(path) as scratch:
        yield scratch
        noted = noted or _digest_file(path)
        set_aside_if_edited(path, noted)
        noted.parent.mkdir(exist_ok=True)
        noted.write_bytes(_digest(scratch))


def set_aside_if_edited(path: Path, noted: Path | None = None) -> None:
    noted = noted or _digest_file(path)
    if path.is_file() and noted.is_file() and _digest(path) != noted.read_bytes():
        names = (path.with_stem(f"{path.stem}.edited-{number}") for number in count(1))
        aside = path.rename(next(each for each in names if not exists(each)))
        told = f"{path} had been edited, so that version is kept as {aside.name}."
        warnings.warn(told, VidkitWarning, stacklevel=2)


def _digest_file(report: Path) -> Path:
    return report.parent / BATCH_FOLDER / f"{report.name}.sha256"


def _digest(path: Path) -> bytes:
    return hashlib.sha256(path.read_bytes()).hexdigest().encode()


@contextmanager
def writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OutputError:
        raise
    except OSError as error:
        message = (
            f"{path} cannot be written: {error.strerror or error}. Mend that, or save elsewhere."
        )
        raise OutputError(error.errno, message) from error


def files_in(folder: Path) -> list[str]:
    """The files below a folder, relative to it."""
    return sorted(
        each.relative_to(folder).as_posix() for each in folder.rglob("*") if each.is_file()
    )


def check_room(made: Path, path: Path, written: Collection[str]) -> None:
    """Raise if making `made` the output at `path` would cost anyone a file of their own."""
    if exists(path) and made.is_dir() != path.is_dir():
        there, wanted = ("folder", "file") if path.is_dir() else ("file", "folder")
        raise OptionError(f"{path} is a {there}, and the output is a {wanted}. Name another.")
    for name in sorted(set(files_in(made)).difference(written)):
        if os.path.lexists(path / name):
            raise OptionError(
                f"{path / name} would be replaced, and vidkit did not write it. "
                "Move it, or save elsewhere."
            )


def remove_output(path: Path, written: Collection[str]) -> None:
    """Remove a file or, of a folder, the files `written` and the folders that this empties."""
    if not os.path.isdir(path):  # noqa: PTH112 - false for a name that is too long
        if os.path.lexists(path):
            path.unlink()
        return
    # Only what is found inside the folder, so that no stored name leads outside it.
    ours = [Path(name) for name in set(written).intersection(files_in(path))]
    for name in ours:
        (path / name).unlink()
    for folder in sorted({folder for name in ours for folder in name.parents}, reverse=True):
        with suppress(OSError):
            (path / folder).rmdir()


def move_in(made: Path, path: Path) -> None:
    """In one step, unless a folder that holds someone's own files is there."""
    if path.is_dir():
        for each in list(made.iterdir()):
            move_in(each, path / each.name)
    else:
        made.replace(path)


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
        writer.writerow(map(_as_text, columns))
        writer.writerows([_as_text(row.get(column)) for column in columns] for row in rows)


def _as_text(cell: object) -> object:
    if isinstance(cell, str) and cell.lstrip(" '").startswith(_FORMULA_STARTS):
        return f"'{cell}"
    return cell


def unguarded(cell: str) -> str:
    """A cell's text as `write_csv` was given it."""
    return cell[1:] if cell.startswith("'") and _as_text(cell[1:]) == cell else cell
