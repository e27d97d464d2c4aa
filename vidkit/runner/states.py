"""The files in which a job keeps its state, each named after its source and all it depends on."""

import hashlib
import shutil
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Literal

from vidkit.files import exists
from vidkit.runner.manifest import Record

#: How many of each kind are left to sources that only earlier runs named.
_MOST_OF_OTHERS = {".state": 128, ".scan": 16}


def digest(*parts: object) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:16]


class States:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        folder.mkdir(exist_ok=True)
        #: By the digest of a source's name, the files that it has or may be given.
        self._files: dict[str, set[Path]] = defaultdict(set)
        for path in folder.iterdir():
            if path.is_dir():
                shutil.rmtree(path, ignore_errors=True)  # A killed run was writing it.
            else:
                self._files[path.name.partition("-")[0]].add(path)

    def path(self, name: str, key: str, kind: Literal[".state", ".scan"]) -> Path:
        owner = digest(name)
        self._files[owner].add(path := self._folder / f"{owner}-{key}{kind}")
        return path

    def remove(self, name: str, keep: Iterable[object] = ()) -> None:
        paths = self._files.get(digest(name), set())
        for path in paths.difference(keep):
            path.unlink(missing_ok=True)
            paths.remove(path)

    def tidy(self, names: Collection[str], records: Mapping[str, Record]) -> None:
        """Thin out the files of all sources but those named."""
        for name, record in records.items():
            if name not in names and self._files.get(digest(name)) and not exists(record.source):
                self.remove(name)
        others = [p for o in self._files.keys() - set(map(digest, names)) for p in self._files[o]]
        others.sort(key=lambda path: -path.stat().st_mtime_ns)
        for kind, most in _MOST_OF_OTHERS.items():
            for path in [each for each in others if each.suffix == kind][most:]:
                path.unlink()
        with suppress(OSError):
            self._folder.rmdir()
