"""Copies of the sources, or links to them, in a folder for each verdict."""

import os
import shutil
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import count
from pathlib import Path

from vidkit.jobs.motion.review.clips import MISHAPS
from vidkit.jobs.motion.review.footage import ReviewedSource
from vidkit.jobs.motion.review.written import SORTED, WrittenFiles
from vidkit.sources.entry import UNREADABLE, Entry

# Of a file that is listed in several stretches, the last of these that any has counts.
_VERDICTS = ("empty", "doubtful", "failed", "motion")
_BLOCK_BYTES = 2**20


def sort_sources(
    how: str | None, sources: Sequence[ReviewedSource], written: WrittenFiles
) -> Iterator[str]:
    """Yield what went wrong. What earlier runs sorted follows its verdict even without `how`."""
    earlier = defaultdict(list)
    for name, note in written.notes.items():
        if name.startswith(f"{SORTED}/"):
            earlier[note.source].append(name)
    if not (how or earlier):
        return
    ranked = sorted(sources, key=lambda each: _VERDICTS.index(each.verdict))
    files = {name: (file, each.verdict) for each in ranked for name, file in _files(each)}
    for name, (file, verdict) in files.items():
        try:
            if not _is_sorted_copy(file, written.folder / SORTED):
                _sort(how, file, name, verdict, earlier[name], written)
        except MISHAPS as error:
            yield f"{name} was not sorted into {verdict}: {error}"


def _files(footage: ReviewedSource) -> list[tuple[str, Entry]]:
    entry = footage.entry
    name = footage.record.name.removesuffix(f"@{entry.stretch}")
    if footage.record.source_stamp in (None, UNREADABLE):
        return []
    if not (folder := entry.place.folder()):
        return [(name, entry)]
    inside = (each for each, is_folder in folder.children().items() if not is_folder)
    return [(f"{name}/{each}", Entry(folder.child(each))) for each in inside if each[0] != "."]


def _is_sorted_copy(file: Entry, folder: Path) -> bool:
    """Someone named it as a source, and sources are never moved."""
    path = Path(file.address)
    return any(
        folder.resolve() in each.parents
        for each in (path.resolve(), path.parent.resolve() / path.name)
    )


def _sort(
    how: str | None, file: Entry, name: str, verdict: str, earlier: list[str], written: WrittenFiles
) -> None:
    target = f"{SORTED}/{verdict}/{name}"
    for old in earlier:
        # A copy may be all that is left once the card is wiped, so it never becomes a link.
        before = written.notes[old].made_from.partition(" ")[0]
        how = before if before == "copy" or not how else how
        if written.holds(old, _origin(how, file)):
            if old != target:
                _move_or_remove(old, target, written)
        elif (path := written.folder / old).is_symlink() or _starts_with(file, path):
            written.remove(old)
        else:
            # The card was wiped and the name used again, so this may be the only copy left.
            names = (f"{SORTED}/replaced/{number}/{name}" for number in count(1))
            free = next(each for each in names if not os.path.lexists(written.folder / each))
            written.move(old, free, written.notes[old]._replace(source=""))
    if how and target not in written.notes:
        with written.making(target, name, _origin(how, file)) as path:
            _link(file, path) if how == "link" and file.is_local else _copy(file, path)


def _move_or_remove(old: str, target: str, written: WrittenFiles) -> None:
    """Whatever is in the way, it does not stay under a verdict that no longer holds."""
    try:
        written.move(old, target)
    finally:
        if old in written.notes:
            written.remove(old)


def _origin(how: str, file: Entry) -> str:
    return f"{how} {file.place.look().stamp} {file.address}"


def _starts_with(file: Entry, copy: Path) -> bool:
    with file.open_bytes() as now, copy.open("rb") as then:
        blocks = iter(lambda: then.read(_BLOCK_BYTES), b"")
        return all(now.read(len(block)) == block for block in blocks)


def _link(file: Entry, path: Path) -> None:
    # Windows lets few users make symbolic links, and a memory card holds no links at all.
    for link in (path.symlink_to, path.hardlink_to):
        with suppress(OSError):
            return link(file.address)
    return _copy(file, path)


def _copy(file: Entry, path: Path) -> None:
    with file.open_bytes() as source, path.open("wb") as target:
        shutil.copyfileobj(source, target, _BLOCK_BYTES)
    if file.is_local:
        status = Path(file.address).stat()
        os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
