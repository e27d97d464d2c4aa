"""The events of a whole batch on one timeline."""

from collections.abc import Callable
from typing import Any

import numpy as np

from vidkit.jobs.motion.review.footage import Footage, Happening
from vidkit.jobs.motion.review.report import Review
from vidkit.pictures.tracks import sources_track
from vidkit.runner.summary import BatchSummary
from vidkit.widgets.parts import Figure, reveal
from vidkit.widgets.pointer import Pointer, Points

# A click this near an event, as a share of the timeline, means that event.
_SNAP = 0.01


class FolderTimeline:
    """The sources end to end, by camera. `picked` gets a click's address and frame."""

    def __init__(self, picked: Callable[[str, int], None]) -> None:
        self._picked = picked
        self.pointer = Pointer("point", self._on_pointed)
        self.figure = Figure(layer=self.pointer, lossless=True)
        self._sources: list[Footage] = []
        self._events: list[Happening] = []
        self._starts: dict[Footage, float] = {}
        self._edges = np.zeros(1)
        self._made_with: object = None
        self._left_out = 0
        reveal(self.figure.widget, False)

    def take(self, batch: BatchSummary, made_with: object) -> None:
        if not isinstance(review := batch.report, Review):
            return
        sources = [each for each in review.sources if each.duration_seconds]
        self._edges = np.cumsum([0, *(each.duration_seconds or 0 for each in sources)])
        self._starts = dict(zip(sources, self._edges.tolist(), strict=False))
        self._left_out = len(review.sources) - len(sources)
        self._sources, self._events, self._made_with = sources, review.events, made_with

    def outdate(self) -> None:
        self._made_with = None

    def show(self, settings: object, address: str, seconds: float) -> None:
        """Mark the moment on show."""
        sources, edges = self._sources, self._edges
        place = next((n for n, each in enumerate(sources) if each.entry.address == address), None)
        outdated = settings != self._made_with
        reveal(self.figure.widget, sources and (place is not None or not outdated))
        if not sources:
            return
        self.figure.show_once(sources, self._draw)
        self.figure.waiting(outdated)
        caption = f"Events in all {len(sources):,} sources, end to end: {len(self._events):,}"
        caption += f". Failed and left out: {self._left_out:,}" if self._left_out else ""
        self.figure.caption.show(
            "Out of date. Press Run for the whole folder." if outdated else caption
        )
        self.pointer.mark = None if place is None else float((edges[place] + seconds) / edges[-1])

    def _span(self, event: Happening) -> tuple[float, float]:
        start = self._starts[event.footage] + event.start_seconds
        return start, start + event.duration_seconds

    def _draw(self) -> Any:
        verdicts = [each.verdict for each in self._sources]
        return sources_track(self._edges, verdicts, [*map(self._span, self._events)])

    def _on_pointed(self, points: Points) -> None:
        if not self._sources:
            return

        def distance(event: Happening) -> float:
            start, end = self._span(event)
            return max(start - at, at - end)

        at = points[0][0] * float(self._edges[-1])
        event = min(self._events, key=distance, default=None)
        if event and event.peak and distance(event) <= _SNAP * self._edges[-1]:
            source, frame = event.peak
        else:
            source = self._sources[int(self._edges[1:-1].searchsorted(at, "right"))]
            frame = int((at - self._starts[source]) * source.fps)
        self._picked(source.entry.address, frame)
