"""Jobs whose outputs outlive their sources, and whether a file is still the same footage."""

import hashlib
import os
from contextlib import suppress
from pathlib import Path
from typing import Annotated

from vidkit.errors import SourceError
from vidkit.host.job import REPORT_ONLY, Job
from vidkit.host.outcomes import Record
from vidkit.sources.entry import UNREADABLE, Entry

_BLOCKS, _BLOCK_BYTES = 16, 4096


class HistoryJob(Job):
    """An output that cannot be made again stays in its folder, whatever `overwrite` says.

    If other footage takes its source's name, it moves to `replaced/`.
    """

    forget: Annotated[bool, REPORT_ONLY] = False
    """Delete all that the output folder has of sources that are gone, or not in this run."""


def fingerprint(source: Entry) -> str:
    """By which to know a local source again after it has grown or been touched."""
    with suppress(OSError, SourceError):
        if path := _first_file(source):
            status = path.stat()
            return f"{status.st_size}:{status.st_mtime_ns}:{_sampled(path, status.st_size)}"
    return ""


def has_fingerprint(source: Entry, mark: str) -> bool | None:
    """`None` if there is no mark, or no local file to compare."""
    with suppress(OSError, SourceError, ValueError):
        if mark and (path := _first_file(source)):
            size, time, digest = mark.split(":")
            status = path.stat()
            is_untouched = (status.st_size, status.st_mtime_ns) == (int(size), int(time))
            return is_untouched or _sampled(path, int(size)) == digest
    return None


def is_same_footage(record: Record, source: Entry, stamp: str | None) -> bool:
    """Whether `source`, which has that stamp now, is what the record was made from."""
    if stamp in (None, UNREADABLE) or stamp == record.source_stamp:
        return stamp not in (None, UNREADABLE)
    if (is_same := has_fingerprint(source, record.fingerprint)) is not None:
        return is_same
    # Of a remote source, or one that an earlier release read, only the size is known.
    return str(stamp).partition(":")[0] == str(record.source_stamp).partition(":")[0]


def is_still_there(record: Record, rival: str | None = None) -> bool | None:
    """Whether its footage is where it was; `None` if nothing can be read there.

    `rival` is the address of other footage that has taken its name.
    """
    if not is_on_disk(record):
        return None
    if rival == record.source or not record.fingerprint:
        return rival != record.source
    source = Entry(record.source)
    stamp = source.state().stamp
    return None if stamp == UNREADABLE else is_same_footage(record, source, stamp)


def is_on_disk(record: Record) -> bool:
    return os.path.isabs(record.source) and os.path.exists(record.source)  # noqa: PTH110, PTH117


def _first_file(source: Entry) -> Path | None:
    if not (source.is_local or source.place.photos()):
        return None
    path = Path(source.address)
    if not path.is_dir():
        return path if path.is_file() else None
    return min((e for e in path.iterdir() if e.name[0] != "." and e.is_file()), default=None)


def _sampled(path: Path, size: int) -> str:
    """Of the file's first `size` bytes, but not of the header, which a recorder fills in last."""
    digest = hashlib.blake2b(digest_size=8)
    with path.open("rb") as file:
        for start in range(size // 4, size, size * 3 // 4 // _BLOCKS + 1):
            file.seek(start)
            digest.update(file.read(min(_BLOCK_BYTES, size - start)))
    return digest.hexdigest()
