"""Whether a source is safe to delete, and if not, why."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from vidkit.jobs.motion.events import Event
from vidkit.jobs.motion.judging import Ruling
from vidkit.pictures.motion import clock_time

Verdict = Literal["motion", "doubtful", "empty"]

_HIGHER = "A higher sensitivity would show it"
_MAYBE = "A higher sensitivity may show it"
#: By cause: what happened, and what would show it. The likeliest subjects come first.
_CAUSES = {
    "warmup": ("something moved during the warm-up", "warmup_seconds=0 would show it"),
    Ruling.BRIEF.name: ("something was in view too briefly", "min_event_seconds=0 would show it"),
    "covered": ("a cut, a flash or something close hid the scene", "Look at those frames"),
    Ruling.SMALL.name: ("something too small moved", f"{_HIGHER}, as would watch"),
    Ruling.FAINT.name: ("something as faint as a shadow moved", _HIGHER),
    Ruling.HIDDEN.name: ("something may have moved among leaves or weather", _HIGHER),
    Ruling.STILL.name: ("something came, went or stirred without going anywhere", _MAYBE),
    "stirring": (
        "something that was there from the start stirred",
        f"{_MAYBE}. If it is a plant, give its place to ignore",
    ),
    "blank": ("the picture was too dark or too bright to see", "No setting helps"),
    "lost": ("frames were lost to damage", "Look at what the recording has of them"),
}
_MOST_DOUBTS_A_CAUSE, _DOUBTS_TOLD = 20, 3
_SAME_DOUBT_SECONDS = 1


class Doubt(NamedTuple):
    """A time at which a subject may have been missed."""

    cause: str
    start_seconds: float
    end_seconds: float

    def __str__(self) -> str:
        happened, remedy = _CAUSES[self.cause]
        times = f"From {clock_time(self.start_seconds)} to {clock_time(self.end_seconds)}"
        return f"{times}, {happened}. {remedy}."


@dataclass
class Doubts:
    """The first few doubts of each cause, with those that follow each other joined."""

    by_cause: dict[str, list[Doubt]] = field(default_factory=dict)

    def add(self, cause: str, start: float, end: float) -> None:
        known = self.by_cause.setdefault(cause, [])
        if known and start <= (last := known[-1]).end_seconds + _SAME_DOUBT_SECONDS:
            known[-1] = Doubt(cause, min(start, last.start_seconds), max(end, last.end_seconds))
        elif len(known) < _MOST_DOUBTS_A_CAUSE:
            known.append(Doubt(cause, start, end))

    def ranked(self) -> list[Doubt]:
        return [doubt for cause in _CAUSES for doubt in self.by_cause.get(cause, ())]


def verdict_of(
    events: Sequence[Event], doubts: Sequence[Doubt], unseen: Sequence[str]
) -> tuple[Verdict, str]:
    """The verdict and its reason. `unseen` says in sentences what was not looked at."""
    if events:
        count, start = len(events), clock_time(events[0].start_seconds)
        return "motion", f"1 event, at {start}." if count == 1 else f"{count} events from {start}."
    told = [*map(str, doubts[:_DOUBTS_TOLD]), *unseen]
    if len(doubts) > _DOUBTS_TOLD:
        told.append("There are more such moments.")
    if told:
        return "doubtful", " ".join(told)
    return "empty", "Every frame was seen, and nothing moved but leaves, weather or light."
