"""The motion panel's own controls: regions, a comparison, an event menu and a folder's timeline."""

from collections.abc import Callable
from typing import Any, NamedTuple

import cv2
import ipywidgets as ui
import numpy as np
from PIL.Image import Image

from vidkit.host.components import Pixels
from vidkit.jobs.motion.job import MotionJob
from vidkit.jobs.motion.outputs import Motion
from vidkit.jobs.motion.regions import Polygon, Size
from vidkit.jobs.motion.review.footage import ReviewedEvent, ReviewedSource
from vidkit.jobs.motion.review.report import Review
from vidkit.pictures.sheet import with_regions
from vidkit.pictures.tracks import sources_track
from vidkit.runner.summary import BatchSummary
from vidkit.video.display import Display
from vidkit.video.frames import Frames
from vidkit.widgets.controls import State, state_of
from vidkit.widgets.parts import (
    Figure,
    Note,
    Pointer,
    Points,
    Stepper,
    box,
    button,
    mark,
    offer,
    on_choice,
    reveal,
)

Regions = dict[str, tuple[Polygon, ...]]

_DRAW = "Drag a box, or click corners and double-click the last"
#: Each tool's icon, what the mouse then does, and how to use it.
_TOOLS = {
    "watch": ("eye", "shape", _DRAW),
    "ignore": ("eye-slash", "shape", _DRAW),
    "remove": ("times", "point", "Click the region to remove"),
}

# These are in one video's pixels, and mean nothing in a video of another size.
_OF_ONE_SIZE = ("watch", "ignore", "watch_image", "ignore_image", "resume")

_MOST_OFFERED = 1000

# A click this near an event, as a share of the timeline, means that event.
_SNAP = 0.01


class RegionEditor:
    """A frame to draw on, and its buttons. `changed` gets the polygons of both settings."""

    def __init__(self, changed: Callable[[Regions], None]) -> None:
        self._changed = changed
        self._regions: Regions = {"watch": (), "ignore": ()}
        self._history: list[Regions] = []
        self._size: Size = (0, 0)
        self._aperture = (0, 0, 0, 0)
        self._source: object = None
        self._by_hand: Regions | None = None
        self.pointer = Pointer("none", self._on_pointed)
        self.figure = Figure("Frame", self.pointer)
        self.tools = {
            name: ui.ToggleButton(description=name.title(), icon=icon, tooltip=how)
            for name, (icon, _, how) in _TOOLS.items()
        }
        for tool in self.tools.values():
            tool.observe(self._on_tool, "value")
        self.undo = button("Undo", "undo", self._undo, "Undo the last change of the regions")
        self.undo.disabled = True
        self.clear = button("Clear", "eraser", self._clear, "Remove all the regions")
        self.buttons = box("bar", *self.tools.values(), self.undo, self.clear)

    def show(self, frame: Frames, display: Display, job: MotionJob, source: object) -> bool:
        """Draw. Regions drawn on the source before are scaled to this one; say if they were."""
        size = display.stored.width, display.stored.height
        self._regions = {"watch": job.watch, "ignore": job.ignore}
        scale = np.divide(size, self._size) if self._regions == self._by_hand else np.ones(2)
        carried = source != self._source and any(self._regions.values()) and (scale != 1).any()
        if size != self._size:
            self.forget_history()
        self._size, self._aperture, self._source = size, display.aperture, source
        self.figure.show(marked_regions(frame.pixels, display, job))
        if carried:
            self._set({n: tuple(_scaled(e, scale) for e in r) for n, r in self._regions.items()})
        return bool(carried)

    def follow(self, regions: Regions) -> None:
        """Undo goes back no further than to regions that were set in another way."""
        if regions != self._by_hand:
            self.forget_history()

    def forget_history(self) -> None:
        self._history, self.undo.disabled = [], True

    def _tool(self) -> str | None:
        return next((name for name, tool in self.tools.items() if tool.value), None)

    def _on_tool(self, change: Any) -> None:
        for tool in self.tools.values():
            if change.new and tool is not change.owner:
                tool.value = False
        _, self.pointer.tool, how = _TOOLS.get(self._tool() or "", ("", "none", "Frame"))
        self.figure.caption.show(how)
        mark(self.figure.widget, "large", self._tool())

    def _on_pointed(self, points: Points) -> None:
        name, (left, top, *size) = self._tool(), self._aperture
        corners = tuple((left + x, top + y) for x, y in _scaled(points, size))
        if name in self._regions:
            self._edit({name: (*self._regions[name], corners)})
        elif name and (hit := self._smallest_at(corners[0])):
            name, place = hit
            self._edit({name: self._regions[name][:place] + self._regions[name][place + 1 :]})

    def _smallest_at(self, point: tuple[float, float]) -> tuple[str, int] | None:
        hits = [
            (cv2.contourArea(outline), name, place)
            for name, polygons in self._regions.items()
            for place, outline in enumerate(np.array(each, np.float32) for each in polygons)
            if cv2.pointPolygonTest(outline, point, False) >= 0
        ]
        return min(hits)[1:] if hits else None

    def _clear(self) -> None:
        self._edit({"watch": (), "ignore": ()})

    def _edit(self, changes: Regions) -> None:
        for tool in self.tools.values():
            tool.value = False
        self._history.append(self._regions)
        self._set(self._regions | changes)

    def _undo(self) -> None:
        if self._history:
            self._set(self._history.pop())

    def _set(self, regions: Regions) -> None:
        self._regions = self._by_hand = regions
        self.undo.disabled = not self._history
        self._changed(regions)


def marked_regions(shown: Pixels, display: Display, job: MotionJob) -> Image:
    """A frame that has been through `display`, with the job's regions drawn on it."""
    watch, ignore = ([display.placed(e).tolist() for e in each] for each in (job.watch, job.ignore))
    return with_regions(shown, watch, ignore)


def _scaled(polygon: Any, scale: Any) -> Polygon:
    return tuple((round(x * scale[0]), round(y * scale[1])) for x, y in polygon)


class Comparison:
    """`toggle` keeps the job that `current` gives. `take` gets the kept settings, if preferred."""

    def __init__(
        self,
        current: Callable[[], MotionJob | None],
        take: Callable[[State], None],
        changed: Callable[[], None],
    ) -> None:
        self._current, self._take, self._changed = current, take, changed
        self.job: MotionJob | None = None
        self._size: tuple[int, int] | None = None
        self.toggle = ui.ToggleButton(
            description="Compare", icon="columns", tooltip="Keep these settings beside the next"
        )
        self.toggle.observe(self._on_toggle, "value")
        self.take_now = button("Take Now", "check", lambda: self.keep(None))
        self.take_kept = button("Take Kept", "check", self._on_take_kept)
        self.differences = Note("help")
        saved = Note("notice", "Now is what will be saved.")
        bar = box("tools", self.take_now, saved.widget, self.take_kept)
        self.widget = box("comparison", bar, self.differences.widget)
        reveal(self.widget, False)

    def keep(self, job: MotionJob | None) -> None:
        self.job, self.toggle.value = job, job is not None
        reveal(self.widget, job)
        self._changed()

    def beside(self, now: MotionJob, size: tuple[int, int]) -> MotionJob | None:
        """The kept job, for a video of that size."""
        kept, resized, self._size = self.job, self._size not in (None, size), size
        if kept is not None:
            if resized:
                self.job = kept = kept.model_copy(update={n: getattr(now, n) for n in _OF_ONE_SIZE})
            self.differences.show(_differences(kept, now))
        return kept

    def _on_toggle(self, _: object) -> None:
        if self.toggle.value != (self.job is not None):
            self.keep(self._current() if self.toggle.value else None)

    def _on_take_kept(self) -> None:
        if (kept := self.job) is not None:
            self.keep(None)
            self._take(state_of(kept))


def _differences(kept: MotionJob, now: MotionJob) -> str:
    before, after = state_of(kept), state_of(now)
    lines = [
        f"{name.rpartition('.')[2]}: {value!s:.60} (now {after[name]!s:.60})"
        for name, value in before.items()
        if name in after and value != after[name]
    ]
    return f"Kept has {'; '.join(lines)}" if lines else "The same so far. Change a setting."


class MenuEntry(NamedTuple):
    """An event or a doubt, in frames."""

    first: int
    last: int
    peak: int
    #: A doubt's.
    reason: str


class EventMenu:
    """The menu's choice is the event that the scrubber is in."""

    def __init__(self, scrubber: Stepper) -> None:
        self._scrubber = scrubber
        self._shown: tuple[Motion | None, bool] | None = None
        self.moments: list[MenuEntry] = []
        self._verdict, self._picked = "", -1
        self.menu, self.verdict = ui.Dropdown(), Note("text")
        on_choice(self.menu, self._on_choice)
        self.previous = button("", "fast-backward", self._step(-1), "Previous event or doubt")
        self.next = button("", "fast-forward", self._step(1), "Next event or doubt")
        self.widget = box("events", self.previous, self.next, self.menu)

    def show(self, motion: Motion | None, *, outdated: bool = False) -> MenuEntry | None:
        """Offer a scan's events and doubts. Return the current one."""
        if (motion, outdated) != self._shown:
            self._shown = motion, outdated
            self._fill(motion, outdated=outdated)
        position = self._scrubber.position
        here = [n for n, m in enumerate(self.moments) if m.first <= position <= m.last]
        # A doubt may lie within an event, and even have its peak in the same frame.
        peaking = [n for n in here if self.moments[n].peak == position]
        place = self._picked if self._picked in peaking else [*peaking, *here, -1][0]
        self.menu.index = place + 1 if place < _MOST_OFFERED else 0
        moment = self.moments[place] if place >= 0 else None
        is_untold = moment and not outdated and moment.reason not in self._verdict
        self.verdict.show(
            self._verdict + (f"\nDoubt: {moment.reason}" if moment and is_untold else "")
        )
        return moment

    def _fill(self, motion: Motion | None, *, outdated: bool) -> None:
        moments: list[MenuEntry] = []
        heading, verdict, labels = "No scan yet", "", []
        if motion is not None:
            found = [*motion.events, *motion.doubts]
            moments = [
                MenuEntry(e.start_frame, e.end_frame, e.peak_frame, getattr(e, "reason", ""))
                for e in found
            ]
            kinds = [("an event", len(motion.events)), ("a doubt", len(motion.doubts))]
            kinds = [each for each in kinds if each[1]] or kinds[:1]
            heading = "Jump to " + " or ".join(f"{kind} ({count})" for kind, count in kinds)
            verdict = f"{motion.verdict.capitalize()}: {motion.reason}"
            numbers = {id(event): number for number, event in enumerate(motion.events, 1)}
            labels = [
                ", ".join([f"{numbers.get(id(each), 'Doubt')}: {each.span()}", *each.labels])
                for each in found[:_MOST_OFFERED]
            ]
        if outdated:
            heading = f"Out of date: {heading.lower()}"
            verdict = "Out of date: the events and the timeline are those of earlier settings."
        self.moments, self._verdict, self._picked = moments, verdict, -1
        offer(self.menu, [(label, place) for place, label in enumerate([heading, *labels])])
        mark(self.verdict.widget, "notice", outdated)
        self.previous.disabled = self.next.disabled = not moments

    def _on_choice(self) -> None:
        if self.menu.index:
            self._picked = self.menu.index - 1
            peak = self.moments[self._picked].peak
            if self._shown and peak == self._scrubber.position:  # No redrawing will follow.
                self.show(self._shown[0], outdated=self._shown[1])
            self._scrubber.go(peak)

    def _step(self, direction: int) -> Callable[[], None]:
        def step() -> None:
            position = self._scrubber.position
            # By peaks, so that what lies within the current event is not passed over.
            others = (m for n, m in enumerate(self.moments, 1) if n != self.menu.index)
            peaks = [each.peak for each in others if (each.peak - position) * direction > 0]
            if peaks:
                self._scrubber.go(min(peaks) if direction > 0 else max(peaks))

        return step


class FolderTimeline:
    """The sources end to end, by camera. `picked` gets a click's address and frame."""

    def __init__(self, picked: Callable[[str, int], None]) -> None:
        self._picked = picked
        self.pointer = Pointer("point", self._on_pointed)
        self.figure = Figure(layer=self.pointer, lossless=True)
        self._sources: list[ReviewedSource] = []
        self._events: list[ReviewedEvent] = []
        self._starts: dict[ReviewedSource, float] = {}
        self._edges = np.zeros(1)
        self._made_with: object = None
        reveal(self.figure.widget, False)

    def take(self, batch: BatchSummary, made_with: object) -> None:
        if not isinstance(review := batch.report, Review):
            return
        has_length = any(each.duration_seconds for each in review.sources)
        sources = list(review.sources) if has_length else []
        self._edges = np.cumsum([0, *(each.duration_seconds or 0 for each in sources)])
        self._starts = dict(zip(sources, self._edges.tolist(), strict=False))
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
        self.figure.caption.show(
            "Out of date. Press Run for the whole folder." if outdated else caption
        )
        self.pointer.mark = None if place is None else float((edges[place] + seconds) / edges[-1])

    def _span(self, event: ReviewedEvent) -> tuple[float, float]:
        start = self._starts[event.footage] + event.start_seconds
        return start, start + event.duration_seconds

    def _draw(self) -> Any:
        verdicts = [each.verdict for each in self._sources]
        return sources_track(self._edges, verdicts, [*map(self._span, self._events)])

    def _on_pointed(self, points: Points) -> None:
        if not self._sources:
            return

        def distance(event: ReviewedEvent) -> float:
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
