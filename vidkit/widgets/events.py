"""A scan's verdict, and moving among its events."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import ipywidgets as ui
import numpy as np

from vidkit.jobs.motion.events import Event
from vidkit.jobs.motion.outputs import Motion
from vidkit.jobs.motion.verdict import Doubt
from vidkit.pictures.motion import clock_time
from vidkit.widgets.parts import Note, box, button, mark, offer, on_choice
from vidkit.widgets.stepper import Stepper

_MOST_OFFERED = 1000


class Moment(NamedTuple):
    """An event or a doubt, in frames."""

    first: int
    last: int
    peak: int


class EventMenu:
    """The menu's choice is the event that the scrubber is in."""

    def __init__(self, scrubber: Stepper) -> None:
        self._scrubber = scrubber
        self._shown: tuple[Motion | None, bool] | None = None
        self.moments: list[Moment] = []
        self.menu, self.verdict = ui.Dropdown(), Note("text")
        on_choice(self.menu, self._on_choice)
        self.previous = button("", "fast-backward", self._step(-1), "Previous event")
        self.next = button("", "fast-forward", self._step(1), "Next event")
        self.widget = box("events", self.previous, self.next, self.menu)

    def show(self, motion: Motion | None, *, outdated: bool = False) -> Moment | None:
        """Offer a scan's events, or its doubts if it has none. Return the current one."""
        if (motion, outdated) != self._shown:
            self._shown = motion, outdated
            self._fill(motion, outdated=outdated)
        position = self._scrubber.position
        place = next((n for n, m in enumerate(self.moments) if m.first <= position <= m.last), -1)
        self.menu.index = place + 1 if place < _MOST_OFFERED else 0
        return self.moments[place] if place >= 0 else None

    def _fill(self, motion: Motion | None, *, outdated: bool) -> None:
        moments: list[Moment] = []
        heading, verdict, labels = "No scan yet", "", []
        if motion is not None:
            doubts = sorted(motion.doubts, key=lambda each: each.start_seconds)
            found: Sequence[Event | Doubt] = motion.events or doubts
            moments = [Moment(e.start_frame, e.end_frame, e.peak_frame) for e in motion.events]
            for doubt in () if moments else doubts:
                times = [doubt.start_seconds, doubt.end_seconds]
                first, stop = np.searchsorted(motion.seconds, times).tolist()
                moments.append(Moment(first, max(first, stop - 1), (first + stop) // 2))
            kind = "a doubt" if found and not motion.events else "an event"
            heading = f"Jump to {kind} ({len(found)})"
            verdict = f"{motion.verdict.capitalize()}: {motion.reason}"
            labels = [
                f"{n}: {clock_time(each.start_seconds)} to {clock_time(each.end_seconds)}"
                + "".join(f", {label}" for label in getattr(each, "labels", ()))
                for n, each in enumerate(found[:_MOST_OFFERED], 1)
            ]
        if outdated:
            heading = f"Out of date: {heading.lower()}"
            verdict = "Out of date: the events and the timeline are those of earlier settings."
        self.moments = moments
        offer(self.menu, [(label, place) for place, label in enumerate([heading, *labels])])
        self.verdict.show(verdict)
        mark(self.verdict.widget, "notice", outdated)
        self.previous.disabled = self.next.disabled = not moments

    def _on_choice(self) -> None:
        if self.menu.index:
            self._scrubber.go(self.moments[self.menu.index - 1].peak)

    def _step(self, direction: int) -> Callable[[], None]:
        def step() -> None:
            position = self._scrubber.position
            later = [each for each in self.moments if each.first > position]
            earlier = [each for each in self.moments if each.last < position]
            for moment in later[:1] if direction > 0 else earlier[-1:]:
                self._scrubber.go(moment.peak)

        return step
