"""Finding the sources in folders, globs and lists."""

import glob
import os
from collections.abc import Iterable, Iterator
from itertools import takewhile
from pathlib import Path
from typing import Literal, cast

from vidkit.errors import OptionError, SourceError
from vidkit.files import Source, absolute, exists
from vidkit.host.components import Decoder, FeatureLoader
from vidkit.host.registry import claimants, installed
from vidkit.sources.entry import Entry, numbered
from vidkit.sources.lists import read_list
from vidkit.sources.missing import Missing, settle_missing
from vidkit.sources.suffixes import LIST_SUFFIXES, VIDEO_SUFFIXES

Sources = Source | Iterable[Source]
Kind = Literal["video", "features"]

#: A batch keeps its working files in this subfolder, which thereby marks an output folder.
BATCH_FOLDER = ".vidkit-batch"


def find_sources(
    sources: Sources,
    *,
    root: Source | None = None,
    layout: str | None = None,
    kind: Kind = "video",
    missing: Missing = "keep",
) -> list[Entry]:
    """The entries of files, folders, globs and lists. `root` and `layout` apply to lists."""
    several = isinstance(sources, Iterable) and not isinstance(sources, str | bytes)
    finder = _Finder(kind, root, layout)
    entries = [
        entry
        for source in cast(Iterable[Source], sources if several else [sources])
        for entry in finder.expand(source)
    ]
    if not entries:
        raise OptionError("No source was given.", option="source")
    return settle_missing(numbered(entries), missing)


def is_single(source: Sources, kind: Kind = "video") -> bool:
    """Whether `source` is one file or one folder of frames, not a list, a glob or a tree."""
    if not isinstance(source, str | os.PathLike):
        return False
    path = absolute(source)
    if not exists(path):
        return not _is_glob(source)
    return _Finder(kind).is_one_source(path) if path.is_dir() else not _is_list(path)


class _Finder:
    def __init__(self, kind: Kind, root: Source | None = None, layout: str | None = None) -> None:
        self._kind, self._root, self._layout = kind, root, layout
        self._what = "videos or frame folders" if kind == "video" else "feature files"
        self._suffixes: tuple[str, ...] = VIDEO_SUFFIXES
        if kind == "features":
            loaders = installed().of_kind(FeatureLoader)
            self._suffixes = tuple(
                suffix
                for each in loaders
                for suffix in cast(type[FeatureLoader], each.component).suffixes
            )

    def expand(self, source: Source) -> list[Entry]:
        if isinstance(source, Entry):
            return [source]
        if not isinstance(source, str | os.PathLike) or not os.fspath(source):
            raise OptionError(f"source={source!r:.200} is not a path.", option="source")
        path = absolute(source)
        if not exists(path) and _is_glob(source):
            return self._matches(os.fspath(source))
        if _is_list(path):
            return read_list(path, self._root, self._layout, missing="keep")
        if not exists(path) or not path.is_dir() or self.is_one_source(path):
            return [Entry(path=path, key=path.name)]
        if entries := _labelled(self._walk(path), path):
            return entries
        raise SourceError(f"{source} holds no {self._what}. Name files of other kinds directly.")

    def is_one_source(self, path: Path) -> bool:
        return self._kind == "video" and bool(claimants(Decoder, path))

    def _is_wanted_file(self, path: Path) -> bool:
        return path.name.lower().endswith(self._suffixes) or self.is_one_source(path)

    def _walk(self, folder: Path, above: frozenset[str] = frozenset()) -> Iterator[Path]:
        real = os.path.realpath(folder)
        if real in above:  # A link back up the tree.
            return
        try:
            with os.scandir(folder) as listing:
                children = [each for each in listing if not each.name.startswith(".")]
        except OSError:
            yield folder  # It then fails as a source, which tells the user.
            return
        for child in children:
            path = folder / child.name
            if not _is_folder(child):
                if self._is_wanted_file(path):
                    yield path
            elif not exists(path / BATCH_FOLDER):
                yield from [path] if self.is_one_source(path) else self._walk(path, above | {real})

    def _matches(self, pattern: str) -> list[Entry]:
        parts = Path(os.path.expanduser(pattern)).parts  # noqa: PTH111
        fixed = list(takewhile(lambda part: not _is_glob(part), parts))
        # A folder that exists may have brackets in its name.
        while len(fixed) < len(parts) - 1 and exists(Path(*parts[: len(fixed) + 1])):
            fixed.append(parts[len(fixed)])
        top, rest = absolute(Path(*fixed)), Path(*parts[len(fixed) :])
        ending_given = bool(rest.suffix) and not _is_glob(rest.suffix)
        paths: set[Path] = set()
        listed: list[Entry] = []
        for match in sorted(glob.glob(str(rest), root_dir=top, recursive=True)):  # noqa: PTH207
            path = top / match
            below_top = (Path(match), *Path(match).parents[:-1])
            if any(exists(top / each / BATCH_FOLDER) for each in below_top):
                continue
            if path.is_dir():
                paths.update([path] if self.is_one_source(path) else self._walk(path))
            elif ending_given and _is_list(path):
                listed += self.expand(path)
            elif ending_given or self._is_wanted_file(path):
                paths.add(path)
        if entries := listed + _labelled(paths, top):
            return entries
        raise SourceError(f"{pattern} does not exist, and as a pattern it matches no {self._what}.")


def _labelled(paths: Iterable[Path], top: Path) -> list[Entry]:
    """Entries in natural order, labelled by the subfolder of `top` that each is in."""
    from natsort import natsorted

    entries = []
    depth = len(top.parts)
    for path in paths:
        parts = path.parts[depth:] or (path.name,)
        names = parts[:1] if len(parts) > 1 else ()
        entries.append(Entry(path=path, key="/".join(parts), labels=names, label_names=names))
    entries.sort(key=lambda entry: entry.key)  # Settles ties such as `1` and `01`.
    return natsorted(entries, key=lambda entry: entry.key)


def _is_folder(child: os.DirEntry[str]) -> bool:
    try:
        return child.is_dir()
    except OSError:
        return False


def _is_glob(source: Source) -> bool:
    text = os.fspath(source)
    return any(mark in text for mark in "*?[") and "://" not in text


def _is_list(path: Path) -> bool:
    return path.suffix.lower() in LIST_SUFFIXES and not (exists(path) and path.is_dir())
