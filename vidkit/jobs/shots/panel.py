"""The shots panel."""

from dataclasses import replace
from functools import partial
from typing import Any, ClassVar

from vidkit.jobs.shots.job import LEAST_THRESHOLD, ShotsJob
from vidkit.jobs.shots.pictures import sides, timeline
from vidkit.jobs.shots.result import Shots
from vidkit.jobs.shots.transition import Transition
from vidkit.pictures.sheet import fitted
from vidkit.sources.entry import Entry
from vidkit.video.frames import Frames
from vidkit.widgets.latest import Later
from vidkit.widgets.parts import Figure, Note, box, button
from vidkit.widgets.player import OpenSource, Player


class ShotsPanel(Player[ShotsJob]):
    """Step from one transition to the next, and see the frames on each side of it."""

    job_name = "shots"
    sections: ClassVar = {"Shots": ["threshold"]}
    _demo = "edit"

    def build_stage(self) -> list[Any]:
        self.source_view, self.sides = Figure("Source"), Figure(tall=True)
        self.summary = Note("help")
        self.previous = button("Previous cut", "backward", partial(self._jump, -1))
        self.next = button("Next cut", "forward", partial(self._jump, 1))
        self._scans: Later[Shots] = self._later()
        self._sheets: Later[Any] = self._later()
        self._transitions: tuple[Transition, ...] = ()
        return [
            box("views", self.source_view.widget),
            self._build_player(),
            box("bar", self.previous, self.next),
            self.summary.widget,
            self.sides.widget,
            self.about.widget,
        ]

    def _draw_frame(self, job: ShotsJob, entry: Entry, footage: OpenSource, frame: Frames) -> bool:
        self.source_view.show(fitted(frame.pixels))
        # One scan serves every threshold.
        keen = job.model_copy(update={"threshold": LEAST_THRESHOLD})
        scan = partial(keen.run, entry, progress=self._scans.lane.check)
        found = self._scans.get((keen, entry), scan)
        if found is None:
            self.summary.show("Looking for cuts...")
            return False

        kept = self._transitions = tuple(t for t in found.transitions if t.score >= job.threshold)
        self.summary.show(replace(found, transitions=kept).summary())
        track = partial(timeline, footage.info, found.frame_range, kept)
        self.timeline.show_once((found, kept), track)
        if not kept:
            self.sides.show(None, "")
            return True
        nearest = min(kept, key=lambda each: abs(each.frame - int(frame.indices)))
        sheet = self._sheets.get(nearest, lambda: sides(footage.video("sides"), [nearest], 440))
        self.sides.waiting(sheet is None)
        if sheet is not None:
            caption = (
                f"Transition {kept.index(nearest) + 1:,} of {len(kept):,}: a {nearest.kind} at "
                f"frame {nearest.frame}, {nearest.seconds:.2f} s, with score {nearest.score:.2f}"
            )
            self.sides.show_once(caption, lambda: sheet, caption)
        return sheet is not None

    def _jump(self, direction: int) -> None:
        frames = (each.frame for each in self._transitions[::direction])
        here = self.scrubber.position
        self.scrubber.go(next((each for each in frames if (each - here) * direction > 0), here))

    def _release(self) -> None:
        super()._release()
        self._transitions = ()
        self.sides.show(None, "")
