"""Copies of the sources, or links to them, in a folder for each verdict."""

import os
import posixpath
import shutil
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache
from itertools import count
from pathlib import Path

from vidkit.files import exists
from vidkit.host.history import is_same_footage, is_still_there
from vidkit.host.outcomes import Record
from vidkit.jobs.motion.review.clips import MISHAPS
from vidkit.jobs.motion.review.footage import ReviewedSource
from vidkit.jobs.motion.review.written import SORTED, WrittenFiles
from vidkit.lists.bursts import is_photo
from vidkit.sources.entry import UNREADABLE, Entry
from vidkit.sources.places.base import LocalFile
from vidkit.sources.places.burst import Burst
from vidkit.sources.suffixes import VIDEO_SUFFIXES

# Of a file that is listed in several stretches, the last of these that any has counts.
_VERDICTS = ("empty", "doubtful", "failed", "motion")
_BLOCK_BYTES = 2**20


def sort_sources(
    how: str | None, sources: Sequence[ReviewedSource], written: WrittenFiles
) -> Iterator[str]:
    """Yield what went wrong. What earlier runs sorted follows its verdict even without `how`."""
    earlier = defaultdict(list)
    for name, note in written.notes.items():
        if name.startswith(f"{SORTED}/") and note.source:
            earlier[note.source].append(name)
    if not (how or earlier):
        return
    ranked = sorted(sources, key=lambda each: _VERDICTS.index(each.verdict))
    companions = cache(_companions)
    verdicts = {each.file_name: each.verdict for each in ranked}
    files = {
        name: (file, verdicts[each.file_name])
        for each in ranked
        if each.is_named
        for name, file in _files(each, companions)
    }
    # A file's name changes with the folder that it is reached from, so its copy may have another.
    unclaimed: dict[str, list[str]] = defaultdict(list)
    given = {Path(file.address) for file, _ in files.values()}
    given |= {path for e in sources for path in (Path(e.entry.address), *e.entry.place.photos())}
    for name in earlier.keys() - files.keys():
        copies = (old for old in earlier[name] if written.folder / old not in given)
        unclaimed[posixpath.basename(name)] += copies
    for name, (file, verdict) in files.items():
        try:
            if not _is_sorted_copy(file, written.folder / SORTED):
                namesakes = sorted(unclaimed[posixpath.basename(name)])
                renamed = [old for old in namesakes if _was_made_from(file, old, written)]
                _sort(how, file, name, verdict, earlier[name] + renamed, written)
        except MISHAPS as error:
            yield f"{name} was not sorted into {verdict}: {error}"
    left = [old for olds in unclaimed.values() for old in olds if old in written.notes]
    yield from _follow(
        [old for old in left if written.notes[old].source not in files], ranked, written
    )


def _follow(
    copies: Sequence[str], ranked: Sequence[ReviewedSource], written: WrittenFiles
) -> Iterator[str]:
    """Move the copies of sources that may be gone, going by their names alone."""
    verdicts: dict[str, str] = {}
    for each in (each for each in ranked if not each.is_named):
        folder = posixpath.dirname(each.file_name)
        stems = [posixpath.join(folder, _stem(photo)) for photo in each.entry.place.photos()]
        verdicts |= dict.fromkeys(stems or [each.file_name], each.verdict)
    for old in copies:
        folder = posixpath.dirname(name := written.notes[old].source)
        is_video = name.lower().endswith(VIDEO_SUFFIXES)
        owners = [name] if is_video else [name, posixpath.join(folder, _stem(Path(name))), folder]
        verdict = next(filter(None, map(verdicts.get, owners)), None)
        if verdict and old != (target := f"{SORTED}/{verdict}/{name}"):
            try:
                written.move(old, target)
            except MISHAPS as error:
                yield f"{name} was not sorted into {verdict}: {error}"


def relocate(sources: Sequence[ReviewedSource], written: WrittenFiles) -> None:
    """Footage that is gone is listed as its sorted copy, and never as what has replaced it."""
    copies = defaultdict(list)
    for name, note in written.notes.items():
        if name.startswith(f"{SORTED}/") and note.made_from.startswith("copy "):
            copies[posixpath.basename(name)].append((written.folder / name, note.source))
    for footage in sources:
        entry, record = footage.entry, footage.record
        own = [path for path, source in copies[entry.name] if source == footage.file_name]
        footage.copy = own[0].relative_to(written.folder).as_posix() if own else None
        if footage.is_named:
            continue
        is_gone = (entry.is_local or footage.is_burst) and not exists(entry.address)
        is_replaced = bool(record.former_name) or is_still_there(record) is False
        paths = own if is_gone else []
        if is_replaced:
            nowhere = (
                written.folder / ("" if record.former_name else "replaced") / footage.file_name
            )
            paths = [*(e for e, _ in copies[entry.name] if _is_copy_of(record, e)), nowhere]
        if paths:
            names = tuple(each.name for each in entry.place.photos())
            burst = Burst(LocalFile(str(paths[0].parent)), names)
            footage.entry = replace(entry, place=burst if names else LocalFile(str(paths[0])))


def _is_copy_of(record: Record, path: Path) -> bool:
    return is_same_footage(record, copy := Entry(path), copy.state().stamp)


def _files(
    footage: ReviewedSource, companions: Callable[[Path], Mapping[str, list[Path]]]
) -> list[tuple[str, Entry]]:
    """A source's files, each with its path below a verdict's folder."""
    entry, name = footage.entry, footage.file_name
    if footage.record.source_stamp in (None, UNREADABLE):
        return []
    if photos := entry.place.photos():
        beside = companions(photos[0].parent)
        paths = [*photos, *(path for each in photos for path in beside.get(_stem(each), ()))]
        return [(posixpath.join(posixpath.dirname(name), each.name), Entry(each)) for each in paths]
    if not (folder := entry.place.folder()):
        return [(name, entry)]
    inside = (each for each, is_folder in folder.children().items() if not is_folder)
    return [(f"{name}/{each}", Entry(folder.child(each))) for each in inside if each[0] != "."]


def _companions(folder: Path) -> dict[str, list[Path]]:
    """By stem, the files that go with a photo of that name, such as its raw file or its XMP."""
    found = defaultdict(list)
    with suppress(OSError):  # Sorting each photo will say what is wrong.
        for path in folder.iterdir():
            is_source = is_photo(path.name) or path.name.lower().endswith(VIDEO_SUFFIXES)
            if not (is_source or path.name.startswith(".")) and path.is_file():
                found[_stem(path)].append(path)
    return found


def _stem(path: Path) -> str:
    """`IMG_1` for `IMG_1.JPG`, for `IMG_1.CR2` and for `IMG_1.JPG.xmp`."""
    return Path(path.stem).stem if is_photo(path.stem) else path.stem


def _was_made_from(file: Entry, name: str, written: WrittenFiles) -> bool:
    """Whether a copy or a link is of this file, which may have moved since."""
    if name not in written.notes:
        return False  # Another file with the same content has taken it.
    _, stamp, address = written.notes[name].made_from.split(" ", 2)
    path, now = written.folder / name, file.place.look()
    if address == file.address:
        return True
    if not path.exists():  # A link to where the card was.
        return stamp == now.stamp
    return path.stat().st_size == now.size_bytes and _starts_with(file, path)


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
                _move_or_remove(old, target, name, written)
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


def _move_or_remove(old: str, target: str, source: str, written: WrittenFiles) -> None:
    """Whatever is in the way, it does not stay under a verdict that no longer holds."""
    try:
        written.move(old, target, written.notes[old]._replace(source=source))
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
