"""The files that reviews have put in an output folder. No others are replaced or removed."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from vidkit.errors import OptionError
from vidkit.files import BATCH_FOLDER, whole
from vidkit.host.results import check_version
from vidkit.lists.decisions import ROW_COLUMN
from vidkit.lists.tables import BURST_COLUMN, FOOTAGE_COLUMN, PARTS_COLUMN, VERSION_COLUMN

FORMAT_VERSION = 1
#: What a review may make in an output folder, besides its tables and its page.
CLIPS, REEL, SORTED = "event-clips", "all-events.mp4", "by-verdict"

_EVENT = (
    *("source", "start_seconds", "end_seconds", "start_time", "end_time", "duration_seconds"),
    *("event", "camera", "time_from", "last_source", "peak_score", "labels", "label_scores"),
    *("thumbnail", "clip", "score", "photos"),
)
_SOURCE = (
    *("source", "verdict", "reason", "events", "camera", "start_time", "end_time", "time_from"),
    *("duration_seconds", "follows", "output", "address", "score", "doubts"),
)
_DOUBT = (
    *("source", "start_seconds", "end_seconds", "start_time", "end_time", "doubt", "camera"),
    *("score", "reason", "left", "top", "right", "bottom", "thumbnail", "photos"),
)
_STRETCH = ("start_frame", "frame_count", "start_seconds", "end_seconds")
_LIST = (
    *("picture", "decision", "key", "label", "path", "in_pack"),
    *(ROW_COLUMN, BURST_COLUMN, PARTS_COLUMN, FOOTAGE_COLUMN, VERSION_COLUMN),
)
COLUMNS = {
    "events.csv": (*_EVENT, "verdict", "reason", *_LIST),
    "doubts.csv": (*_DOUBT, "duration_seconds", "clip", "verdict", *_LIST),
    "sources.csv": (*_SOURCE, *_STRETCH, "thumbnail", "clip", *_LIST),
}
_EARLIER_COLUMNS: dict[str, list[tuple[str, ...]]] = {
    "events.csv": [_EVENT, _EVENT[:-2]],
    "doubts.csv": [_DOUBT],
    "sources.csv": [_SOURCE, _SOURCE[:-2]],
}
GENERATOR = '<meta name="generator" content="vidkit">'
MEGADETECTOR, DETECTOR = "megadetector.json", "vidkit motion"
#: What each report file has near its start.
MARKS = {
    name: [",".join(each) + "\r\n" for each in (columns, *_EARLIER_COLUMNS[name])]
    for name, columns in COLUMNS.items()
} | {"index.html": [GENERATOR], MEGADETECTOR: [f'"detector": "{DETECTOR}"']}


def is_report(path: Path) -> bool:
    """Whether a file is one of a review's, and not something of the user's with that name."""
    if path.name not in MARKS:
        return False
    try:
        with path.open("rb") as file:
            start = file.read(512)
    except OSError:
        return False
    return any(mark.encode() in start for mark in MARKS[path.name])


class WrittenFile(NamedTuple):
    #: The name of the source that the file is of.
    source: str
    #: Differs if the file would.
    made_from: str
    size_bytes: int


class WrittenFiles:
    """Kept as a line for each file, which is written before the file appears. The last counts."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._list = folder / BATCH_FOLDER / "review.jsonl"
        self.notes: dict[str, WrittenFile] = {}
        for line in self._list.read_bytes().splitlines() if self._list.exists() else ():
            try:
                stored = json.loads(line)
                version, name = stored.pop("format_version"), stored.pop("name")
            except (ValueError, KeyError):
                continue  # Cut off by a kill.
            check_version(self._list, version, FORMAT_VERSION)
            with suppress(TypeError):
                self.notes[name] = WrittenFile(**stored)
        self.notes = {name: note for name, note in self.notes.items() if self._is_there(name, note)}

    def holds(self, name: str, made_from: str) -> bool:
        return name in self.notes and self.notes[name].made_from == made_from

    @contextmanager
    def making(self, name: str, source: str, made_from: str) -> Iterator[Path]:
        """Yield a scratch path, at which to make the file."""
        path = self._room_for(name)
        # The runner empties this folder, also after a kill.
        scratch = self.folder / BATCH_FOLDER / "staging" / "review"
        scratch.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield scratch
            self._put(scratch, path, name, WrittenFile(source, made_from, scratch.lstat().st_size))
        finally:
            scratch.unlink(missing_ok=True)

    def move(self, name: str, to: str, note: WrittenFile | None = None) -> None:
        self._put(self.folder / name, self._room_for(to), to, note or self.notes[name])
        self.remove(name)

    def remove(self, name: str) -> None:
        """Also the folders that this leaves empty."""
        (self.folder / name).unlink(missing_ok=True)
        self._append(name, self.notes.pop(name)._replace(size_bytes=-1))
        with suppress(OSError):
            for parent in Path(name).parents[:-1]:
                (self.folder / parent).rmdir()

    def tidy(self) -> None:
        if self._list.exists():
            with whole(self._list) as scratch:
                scratch.write_text("".join(_line(*each) for each in self.notes.items()))

    def _is_there(self, name: str, note: WrittenFile) -> bool:
        try:
            is_inside = not Path(name).anchor and ".." not in Path(name).parts
            return is_inside and (self.folder / name).lstat().st_size == note.size_bytes
        except (OSError, ValueError):
            return False

    def _room_for(self, name: str) -> Path:
        if os.path.lexists(path := self.folder / name) and name not in self.notes:
            raise OptionError(f"{path} is not as vidkit wrote it, so it is kept. Move it away.")
        return path

    def _put(self, made: Path, path: Path, name: str, note: WrittenFile) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        self._append(name, note)
        made.replace(path)
        self.notes[name] = note

    def _append(self, name: str, note: WrittenFile) -> None:
        with self._list.open("a") as file:
            file.write(f"\n{_line(name, note)}")


def _line(name: str, note: WrittenFile) -> str:
    return json.dumps({"format_version": FORMAT_VERSION, "name": name, **note._asdict()}) + "\n"
