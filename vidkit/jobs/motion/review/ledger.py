"""What a folder's reviews remember from run to run: each source, and the number of each row."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timezone
from pathlib import Path
from typing import Any

from vidkit.errors import SourceError, VidkitError
from vidkit.files import BATCH_FOLDER, exists, unguarded, whole
from vidkit.host.history import is_on_disk, is_same_footage
from vidkit.host.outcomes import Record
from vidkit.host.results import check_version
from vidkit.jobs.motion.clock import Clock
from vidkit.jobs.motion.memory import REPORT_FILE
from vidkit.jobs.motion.review.footage import ReviewedSource
from vidkit.jobs.motion.review.numbers import Numbers, Seen, earlier_table
from vidkit.jobs.motion.stored import source_of
from vidkit.sources.entry import UNREADABLE, Entry
from vidkit.sources.places.base import LocalFile, Place
from vidkit.sources.places.burst import Burst

FORMAT_VERSION = 1
_RECORD = ("name", "source", "status", "output", "source_stamp", "fingerprint")


class _Elsewhere(LocalFile):
    """Stands in for a source that is not a local file. It is listed, and never read."""

    def __init__(self, address: str, pack: str | None) -> None:
        super().__init__(address)
        self._pack = pack

    @property
    def pack(self) -> str | None:
        return self._pack


@dataclass
class Ledger:
    folder: Path
    #: What the last run's report depended on.
    settings: dict[str, Any] = field(default_factory=dict)
    reel: str | None = None
    #: By number. One that has left the tables stays, as `overwrite` may bring it back.
    sources: dict[int, dict[str, Any]] = field(default_factory=dict)
    numbers: Numbers = field(default_factory=Numbers)

    @classmethod
    def of(cls, folder: Path) -> "Ledger":
        if not (path := folder / BATCH_FOLDER / "history.json").exists():
            return cls(folder)
        try:
            stored = json.loads(path.read_bytes())
            check_version(path, stored["format_version"], FORMAT_VERSION)
            rows = {name: Seen(*each) for name, each in stored["rows"].items()}
            sources = {int(number): each for number, each in stored["sources"].items()}
            numbers = Numbers(rows, stored["last"])
            return cls(folder, stored["settings"], stored["reel"], sources, numbers)
        except VidkitError:
            raise
        except (ValueError, KeyError, TypeError):
            raise SourceError(
                f"{path} is damaged. Delete it and run again: the tables have the numbers too."
            ) from None

    def save(self) -> None:
        stored = {
            "format_version": FORMAT_VERSION,
            "settings": self.settings,
            "reel": self.reel,
            "sources": self.sources,
            **vars(self.numbers),
        }
        with whole(self.folder / BATCH_FOLDER / "history.json") as path:
            path.write_text(json.dumps(stored))

    def sources_for(
        self, rows: Iterable[tuple[Entry, Record]], saved: Mapping[str, Record]
    ) -> list[ReviewedSource]:
        """Those of earlier runs that the folder still holds, and then the run's own."""
        named = {
            record.name: ReviewedSource(entry, record, "", is_named=True)
            for entry, record in rows
            if record.source_stamp not in (None, UNREADABLE)
            or not self._holds(saved.get(record.name))
        }
        # A failure is history only while its file is there, or until the next run.
        failed = {
            e["record"]["name"] for e in self.sources.values() if e["is_listed"] and not named
        }
        others = [
            each
            for name, each in saved.items()
            if name not in named
            and (self._holds(each) if each.output else name in failed or is_on_disk(each))
        ]
        numbers = self._numbers(named, others)
        earlier = [self._recalled(numbers[e.name], e) for e in others if e.name in numbers]
        places = {number: place for place, number in enumerate(self.sources)}
        earlier.sort(key=lambda each: places[each.number])
        for name, each in named.items():
            each.number = numbers.get(name, 0)
        sources = [*earlier, *named.values()]
        sources[:0] = self._strangers([e for e in others if e.name not in numbers], sources[:])
        return self._linked(sources) if self.sources else self._as_tabled(sources)

    def remember(self, sources: Sequence[ReviewedSource], *, alone: bool) -> None:
        """`alone` forgets all others."""
        others = {} if alone else {n: e | {"is_listed": False} for n, e in self.sources.items()}
        listed = {each.number: self._stored(each) for each in sources}
        self.sources = {n: each for n, each in others.items() if n not in listed} | listed
        self.numbers.keep_to(self.sources)

    def _holds(self, record: Record | None) -> bool:
        return bool(record and record.output and exists(self.folder / record.output / REPORT_FILE))

    def _numbers(
        self, named: Mapping[str, ReviewedSource], others: Sequence[Record]
    ) -> dict[str, int]:
        """By their present names, the sources that are known. Footage may have changed its name."""
        known = {number: Record(**each["record"]) for number, each in self.sources.items()}
        by_name = {each.name: number for number, each in known.items()}
        numbers = {}
        for each in others:
            name = each.former_name if each.name not in by_name else each.name
            then = known.get(by_name.get(name, 0))
            if then and (then.source == each.source or then.source_stamp == each.source_stamp):
                numbers[each.name] = by_name.pop(name)
        for name, footage in named.items():
            if name in by_name and _is_of(known[by_name[name]], footage):
                numbers[name] = by_name[name]
        taken = {numbers[each.name] for each in others if each.former_name and each.name in numbers}
        taken |= {numbers[name] for name in named.keys() & numbers}
        moved = {
            mark: number
            for number, each in known.items()
            if number not in taken
            for mark in (each.source_stamp, (each.source, *self.sources[number]["stretch"]))
        }
        for name, footage in named.items():
            marks = footage.record.source_stamp, (footage.record.source, *_stretch(footage.entry))
            for number in (moved[each] for each in marks if each in moved):
                is_free = name not in numbers and number not in taken
                if is_free and known[number].output and _is_of(known[number], footage):
                    if numbers.get(known[number].name) == number:
                        del numbers[known[number].name]
                    numbers[name] = number
                    taken.add(number)
        return numbers

    def _strangers(
        self, records: Sequence[Record], listed: Sequence[ReviewedSource]
    ) -> Iterator[ReviewedSource]:
        """Outputs that no report has listed since the ledger began, unless they are repeats."""
        # A file gets a new name when it is reached from another folder.
        marks: set[object] = {each.record.source_stamp for each in listed}
        marks |= {each.record.source for each in listed if not each.record.former_name}
        # A folder of photos that was once one source is now listed as its bursts.
        bursts = [each.record for each in listed if each.is_burst]
        split = {Path(path).parent for each in bursts for path in (each.name, each.source)}
        for each in records:
            own = {each.source_stamp, each.former_name or each.source}
            is_split = split & {Path(each.name), Path(each.source)}
            if own & marks or is_split:
                continue
            marks |= own
            entry = Entry(place=_Elsewhere(each.source, None))
            with suppress(OSError, ValueError, KeyError, VidkitError):
                entry = source_of(
                    json.loads((self.folder / str(each.output) / REPORT_FILE).read_text())
                )
            yield ReviewedSource(replace(entry, key=each.name, labels=each.labels), each, "")

    def _recalled(self, number: int, record: Record) -> ReviewedSource:
        stored = self.sources[number]
        path = self.folder / stored["path"]
        place: Place = LocalFile(str(path))
        if stored["photos"]:
            place = Burst(LocalFile(str(path.parent)), tuple(stored["photos"]))
        elif not stored["is_local"]:
            place = _Elsewhere(record.source, stored["pack"])
        first, stop, start, end = stored["stretch"]
        entry = Entry(
            place=place,
            key=record.name if record.former_name else stored["key"],
            labels=stored["labels"],
            frame_range=None if first is None else (first, stop),
            start_seconds=start,
            end_seconds=end,
        )
        return ReviewedSource(entry, record, "", number=number, clock=_clock(stored["clock"]))

    def _linked(self, sources: list[ReviewedSource]) -> list[ReviewedSource]:
        """Each gets the file that it followed, and the camera that it had."""
        by_number = {each.number: each for each in sources if each.number}
        for number, each in by_number.items():
            each.previous = by_number.get(self.sources[number]["previous"])
            each.camera_path = self.sources[number]["camera"]
        return sources

    def _as_tabled(self, sources: list[ReviewedSource]) -> list[ReviewedSource]:
        """Without a ledger, `sources.csv` has their clocks and the files that they followed."""
        rows = {unguarded(each["output"]): each for each in earlier_table(self.folder, "sources")}
        tabled: dict[str, tuple[ReviewedSource, str]] = {}
        for footage in sorted(sources, key=lambda each: not each.record.former_name):
            record = footage.record
            output = f"{record.former_name}{Path(record.output or '').suffix}"
            if row := rows.pop(output if record.former_name else str(record.output), None):
                tabled[row["source"]] = footage, row["follows"]
                with suppress(ValueError):
                    footage.clock = Clock(
                        datetime.fromisoformat(row["start_time"]), row["time_from"]
                    )
        for footage, follows in tabled.values():
            footage.previous = tabled[follows][0] if follows in tabled else None
        return sources

    def _stored(self, footage: ReviewedSource) -> dict[str, Any]:
        entry, record, clock = footage.entry, footage.record, footage.clock
        path = Path(entry.address)
        # Footage that lies in the folder moves with it.
        path = path.relative_to(self.folder) if path.is_relative_to(self.folder) else path
        return {
            "is_listed": True,
            "record": {name: getattr(record, name) for name in _RECORD},
            "key": entry.key,
            "labels": entry.labels,
            "path": str(path),
            "is_local": entry.is_local,
            "pack": entry.place.pack,
            "photos": [each.name for each in entry.place.photos()],
            "stretch": _stretch(entry),
            "camera": footage.camera_path,
            "previous": footage.previous and footage.previous.number,
            "clock": clock and [clock.start.isoformat(), clock.start.tzinfo is UTC, *clock[1:]],
        }


def _is_of(record: Record, footage: ReviewedSource) -> bool:
    """A source that could not be read has only its name to go by."""
    stamp = footage.record.source_stamp
    is_unread = {stamp, record.source_stamp} & {None, UNREADABLE}
    return bool(is_unread) or is_same_footage(record, footage.entry, stamp)


def _stretch(entry: Entry) -> list[Any]:
    frames = entry.frame_range
    ends = (None, None) if frames is None else (frames.start, frames.stop)
    return [*ends, entry.start_seconds, entry.end_seconds]


def _clock(stored: Sequence[Any] | None) -> Clock | None:
    if not stored:
        return None
    start, is_utc = datetime.fromisoformat(stored[0]), stored[1]
    if not is_utc and (offset := start.utcoffset()) is not None:
        start = start.replace(tzinfo=timezone(offset, "local"))
    return Clock(start, *stored[2:])
