"""The events of a whole batch on one timeline."""

import json
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
from natsort import natsorted

from vidkit.jobs.motion.memory import REPORT_FILE
from vidkit.pictures.tracks import sources_track
from vidkit.runner.summary import BatchSummary
from vidkit.widgets.parts import Figure, reveal
from vidkit.widgets.pointer import Pointer, Points

# A click this near an event, as a share of the timeline, means that event.
_SNAP = 0.01


class _Scanned(NamedTuple):
    address: str
    verdict: str
    frame_count: int
    duration_seconds: float
    events: list[dict[str, Any]]


class FolderTimeline:
    """The sources end to end, by name. `picked` gets a click's address and frame."""

    def __init__(self, picked: Callable[[str, int], None]) -> None:
        self._picked = picked
        self.pointer = Pointer("point", self._on_pointed)
        self.figure = Figure(layer=self.pointer, lossless=True)
        self._sources: list[_Scanned] = []
        self._edges = np.zeros(1)
        self._made_with: object = None
        self._left_out = 0
        reveal(self.figure.widget, False)

    def take(self, batch: BatchSummary, made_with: object) -> None:
        sources = []
        for record in natsorted(batch.done + batch.already_done, key=lambda each: each.name):
            with suppress(OSError, ValueError, KeyError):  # It is then counted as left out.
                report = json.loads((batch.folder / str(record.output) / REPORT_FILE).read_bytes())
                length = report["video"]["frame_count"], report["video"]["duration_seconds"]
                verdict = record.facts.get("verdict", "doubtful")
                sources.append(_Scanned(record.source, verdict, *length, report["events"]))
        self._edges = np.cumsum([0, *(each.duration_seconds for each in sources)])
        self._left_out = sum(batch.counts().values()) - len(sources)
        self._sources, self._made_with = sources, made_with

    def outdate(self) -> None:
        self._made_with = None

    def show(self, settings: object, address: str, seconds: float) -> None:
        """Mark the moment on show."""
        sources, edges = self._sources, self._edges
        place = next((n for n, each in enumerate(sources) if each.address == address), None)
        outdated = settings != self._made_with
        reveal(self.figure.widget, sources and (place is not None or not outdated))
        if not sources:
            return
        self.figure.show_once(sources, self._draw)
        self.figure.waiting(outdated)
        count = sum(len(each.events) for each in sources)
        caption = f"Events in all {len(sources):,} sources, end to end: {count:,}"
        caption += f". Failed and left out: {self._left_out:,}" if self._left_out else ""
        self.figure.caption.show(
            "Out of date. Press Run for the whole folder." if outdated else caption
        )
        self.pointer.mark = None if place is None else float((edges[place] + seconds) / edges[-1])

    def _draw(self) -> Any:
        spans = [
            (start + event["start_seconds"], start + event["end_seconds"])
            for start, each in zip(self._edges, self._sources, strict=False)
            for event in each.events
        ]
        return sources_track(self._edges, [each.verdict for each in self._sources], spans)

    def _on_pointed(self, points: Points) -> None:
        if not self._sources:
            return
        at, edges = points[0][0] * self._edges[-1], self._edges
        place = int(edges[1:-1].searchsorted(at, "right"))
        source, seconds = self._sources[place], at - edges[place]
        near = [
            (
                max(each["start_seconds"] - seconds, seconds - each["end_seconds"]),
                each["peak_frame"],
            )
            for each in source.events
        ]
        distance, frame = min(near, default=(np.inf, 0))
        if distance > _SNAP * edges[-1]:
            frame = int(source.frame_count * seconds / source.duration_seconds)
        self._picked(source.address, frame)
