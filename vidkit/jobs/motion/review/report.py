"""The report on a run, as text and as files."""

from collections import Counter
from collections.abc import Iterator, Sized
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Any

from vidkit.errors import OptionError
from vidkit.files import Source, output_path, printable, write_csv
from vidkit.host.components import Progress
from vidkit.host.job import Result
from vidkit.jobs.motion.review.footage import Footage, Happening
from vidkit.jobs.motion.review.page import GENERATOR, write_page
from vidkit.pictures.motion import clock_time

_EVENT_COLUMNS = (
    *("source", "start_seconds", "end_seconds", "start_time", "end_time", "duration_seconds"),
    *("event", "camera", "time_from", "last_source", "peak_score", "labels", "label_scores"),
    *("thumbnail", "clip"),
)
_SOURCE_COLUMNS = (
    *("source", "verdict", "reason", "events", "camera", "start_time", "end_time", "time_from"),
    *("duration_seconds", "follows", "output", "address"),
)
_MARKS = {
    "events.csv": ",".join(_EVENT_COLUMNS) + "\r\n",
    "sources.csv": ",".join(_SOURCE_COLUMNS) + "\r\n",
    "index.html": GENERATOR,
}
_EVENTS_LISTED, _DOUBTS_LISTED = 200, 10


def is_ours(path: Path) -> bool:
    """Whether a file with a report's name is one, and not something of the user's."""
    try:
        with path.open("rb") as file:
            return _MARKS[path.name].encode() in file.read(512)
    except OSError:
        return False


@dataclass(frozen=True, eq=False, repr=False)
class Review(Result):
    """Every source of a run with its verdict, and every event in order of time."""

    folder: Path
    sources: list[Footage]
    events: list[Happening]
    reel: str | None = None
    notes: list[str] = field(default_factory=list)
    #: What was asked for and could not be done.
    problems: list[str] = field(default_factory=list)

    @property
    def ok(self) -> bool:
        return not self.problems

    def facts(self) -> dict[str, Any]:
        return {"events": len(self.events), **Counter(each.verdict for each in self.sources)}

    def summary(self) -> str:
        count, verdicts = len(self.events), Counter(each.verdict for each in self.sources)
        told = ", ".join(f"{number} {verdict}" for verdict, number in verdicts.most_common())
        lines = [f"{count} event{'s' * (count != 1)}. Sources: {told}."]
        lines += [_line(*each) for each in enumerate(self.events[:_EVENTS_LISTED], 1)]
        if count > _EVENTS_LISTED:
            lines.append(f"      and {count - _EVENTS_LISTED} more in events.csv")
        doubtful = [each for each in self.sources if each.verdict == "doubtful"]
        lines += [f"  doubtful: {e.entry.key}: {e.reason}" for e in doubtful[:_DOUBTS_LISTED]]
        lines += _rest(doubtful, "in sources.csv")
        lines += [f"  error: {each}" for each in self.problems[:_DOUBTS_LISTED]]
        lines += [*_rest(self.problems, "errors"), *self.notes]
        if is_ours(page := self.folder / "index.html"):
            lines.append(f"To review them, open {page}")
        return "\n".join(map(printable, lines))

    def save(self, path: Source, *, progress: Progress | None = None) -> Path:
        """Write the file that `path` is named as. Its links hold in the run's output folder."""
        path = output_path(path)
        if path.name == "events.csv":
            write_csv(path, _EVENT_COLUMNS, self._event_rows())
        elif path.name == "sources.csv":
            write_csv(path, _SOURCE_COLUMNS, map(_source_row, self.sources))
        elif path.suffix == ".html":
            write_page(path, self.folder, self.sources, self.events, self.reel)
        else:
            raise OptionError(f"{path.name} is no part of a review. Use {', '.join(_MARKS)}.")
        return path

    def _event_rows(self) -> Iterator[dict[str, object]]:
        for number, event in enumerate(self.events, 1):
            footage, labels = event.footage, sorted(event.labels.items(), key=lambda e: -e[1])
            yield {
                "source": footage.entry.key,
                "start_seconds": round(event.start_seconds, 6),
                "end_seconds": round(event.start_seconds + event.duration_seconds, 6),
                "start_time": _iso(event.start_time),
                "end_time": _iso(event.end_time),
                "duration_seconds": round(event.duration_seconds, 6),
                "event": number,
                "camera": footage.camera,
                "time_from": footage.clock and footage.clock.origin,
                "last_source": event.parts[-1].footage.entry.key,
                "peak_score": event.peak_score,
                "labels": ";".join(label for label, _ in labels),
                "label_scores": ";".join(str(score) for _, score in labels),
                "thumbnail": event.thumbnail,
                "clip": event.clip,
            }


def _source_row(footage: Footage) -> dict[str, object]:
    return {
        "source": footage.entry.key,
        "verdict": footage.verdict,
        "reason": footage.reason,
        "events": footage.event_count,
        "camera": footage.camera,
        "start_time": _iso(footage.start_time),
        "end_time": _iso(footage.end_time),
        "time_from": footage.clock and footage.clock.origin,
        "duration_seconds": footage.duration_seconds and round(footage.duration_seconds, 6),
        "follows": footage.previous and footage.previous.entry.key,
        "output": footage.record.output,
        "address": footage.entry.address,
    }


def _rest(listed: Sized, what: str) -> list[str]:
    return [f"  and {len(listed) - _DOUBTS_LISTED} more {what}"] * (len(listed) > _DOUBTS_LISTED)


def _iso(time: datetime | None) -> str | None:
    return time.isoformat(timespec="milliseconds") if time else None


def _line(number: int, event: Happening) -> str:
    when = f"{event.start_time:%Y-%m-%d %H:%M:%S}  " if event.start_time else ""
    where = f"{event.footage.entry.key} at {clock_time(event.start_seconds)}"
    line = f"{number:4}  {when}{event.duration_seconds:5.1f} s  {where}  {', '.join(event.labels)}"
    return line.rstrip()
