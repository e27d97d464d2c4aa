"""What the motion job found in one video."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL.Image import Image

from vidkit.files import printable
from vidkit.host.components import BackgroundSubtractor, Decoder, Pixels
from vidkit.host.info import VideoInfo
from vidkit.host.job import Result
from vidkit.jobs.motion.events import Event
from vidkit.jobs.motion.measurements import Highlight
from vidkit.jobs.motion.regions import Box, Size
from vidkit.jobs.motion.settings import MotionSettings
from vidkit.jobs.motion.tracks import Track
from vidkit.jobs.motion.verdict import Doubt, Verdict
from vidkit.pictures.motion import clock_time, heat_picture, overlay, timeline
from vidkit.pictures.sheet import contact_sheet, frame_caption, stacked
from vidkit.sources.entry import Entry
from vidkit.video.display import Display

_EVENTS_LISTED, _HIGHLIGHTS_SHOWN = 10, 4


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Findings(Result):
    """Events, and the measurements behind them. Images and boxes are in the source's pixels."""

    #: `"motion"`, `"doubtful"`, or `"empty"` if the source is safe to delete.
    verdict: Verdict
    #: From 0 to 1: that of its best track.
    score: float
    reason: str
    #: What may be a subject or may have hidden one, in order of time, whatever the verdict.
    doubts: list[Doubt]
    events: list[Event]
    tracks: list[Track]
    #: The share of each frame that is foreground; 0 for a lost frame.
    scores: NDArray[np.float32]
    #: The scene without its foreground, as last learnt.
    background: Pixels
    #: The share of frames in which each pixel was foreground.
    heat_map: NDArray[np.float32]
    #: The frames at which the scene was learnt afresh, after a cut or a great change of light.
    scene_changes: list[int]
    lost_frames: list[int]
    #: Damaged frames that were analysed as the decoder patched them up.
    patched_frames: list[int]
    scanned_frames: range
    job: MotionSettings
    source: Entry
    info: VideoInfo
    #: Each frame's file name, if the source is a camera's photos.
    photos: tuple[str, ...]
    decoder: Decoder
    subtractor: BackgroundSubtractor
    device: str
    analysed_box: Box
    analysed_size: Size
    _highlights: list[Highlight]
    #: Under `join`, the events that begin in an earlier file, in seconds from this one's start.
    _reaching_back: list[dict[str, float]] | None

    @property
    def seconds(self) -> NDArray[np.float64]:
        """When each frame starts."""
        return self.info.seconds

    def facts(self) -> dict[str, Any]:
        return {
            "verdict": self.verdict,
            "score": round(self.score, 4),
            "reason": self.reason,
            "frames": self.info.frame_count,
            "events": len(self.events),
            "doubts": len(self.doubts),
            "labels": sorted({label for event in self.events for label in event.labels}),
            "motion_seconds": round(sum(event.duration_seconds for event in self.events), 3),
            "scene_changes": len(self.scene_changes),
            "lost_frames": len(self.lost_frames),
            "patched_frames": len(self.patched_frames),
            "damage": list(self.info.damage),
            "analysed_size": list(self.analysed_size),
            "decoder": self.decoder.name,
            "subtractor": self.subtractor.name,
            "device": self.device,
            **({} if self._reaching_back is None else {"reaching_back": self._reaching_back}),
        }

    def summary(self) -> str:
        info, count = self.info, len(self.events)
        length = "photos" if self.photos else f"frames ({clock_time(info.duration_seconds)})"
        lines = [
            f"{info.name}: {count} event{'s' * (count != 1)} in {info.frame_count} {length}, "
            f"analysed at {self.analysed_size[0]}x{self.analysed_size[1]} by "
            f"{self.subtractor.name} on {self.device}",
            f"{self.verdict.capitalize()}: {self.reason}",
            *self._listing(),
        ]
        if self.scene_changes:
            lines.append(f"Cuts or great changes of light: {len(self.scene_changes)}.")
        if self.lost_frames:
            lines.append(f"Frames that did not decode: {len(self.lost_frames)}.")
        if self.patched_frames:
            lines.append(f"Damaged frames that were patched up: {len(self.patched_frames)}.")
        return "\n".join([*lines, *(each for each in info.damage if each not in self.reason)])

    def _listing(self) -> list[str]:
        """The first events, and the best doubts that the reason does not tell of."""
        lines = [
            f"{number:4}  {event.span()}  frames {event.start_frame}-{event.end_frame}, "
            + ("" if event.score is None else f"score {event.score:.2f}, ")
            + ", ".join([f"box {event.box}", *(event.labels or ())])
            for number, event in enumerate(self.events[:_EVENTS_LISTED], 1)
        ]
        if len(self.events) > _EVENTS_LISTED:
            lines.append(f"      and {len(self.events) - _EVENTS_LISTED} more")
        doubts = sorted(self.doubts or (), key=lambda doubt: -(doubt.score or 0))[:_EVENTS_LISTED]
        return lines + [f"   ?  {each}" for each in doubts if each.reason not in self.reason]

    def picture(self) -> Image:
        shown, box = self._best_highlights(), self.analysed_box
        display = Display.of(self.info, self.decoder, as_stored=self.job.as_stored)
        cells = [overlay(display(e.frame, box), display.shaped(e.mask, box)) for e in shown]
        captions = [
            printable(self.photos[n]) if self.photos else frame_caption(n, self.seconds[n])
            for n in (each.number for each in shown)
        ]
        background = display(self.background)
        cells += [background, heat_picture(display.shaped(self.heat_map), background)]
        captions += ["background", "where it moved"]
        columns = 2 if len(cells) in (2, 4) else 3
        sheet = contact_sheet(cells, captions, columns=columns, cell_size=900 // columns)
        return stacked([sheet, self.timeline(width=sheet.width)])

    def timeline(self, *, width: int = 1200) -> Image:
        """Draw the foreground over time, `width` pixels wide, with the events marked."""
        spans = [(event.start_seconds, event.end_seconds) for event in self.events]
        lost, photos = self.lost_frames, [*map(printable, self.photos or ())]
        return timeline(
            self.seconds, self.scores, spans=spans, lost_frames=lost, photos=photos, width=width
        )

    def _best_highlights(self) -> list[Highlight]:
        """The busiest frames, from as many different events as can be."""
        events = self.events or self.doubts
        starts = [event.start_frame for event in events]
        taken: list[int] = []
        ranked = []
        for each in sorted(self._highlights, key=lambda each: -self.scores[each.number]):
            event = int(np.searchsorted(starts, each.number, side="right")) - 1
            if event >= 0 and each.number <= events[event].end_frame:
                ranked.append((taken.count(event), each))
                taken.append(event)
        best = [each for _, each in sorted(ranked, key=lambda pair: pair[0])[:_HIGHLIGHTS_SHOWN]]
        return sorted(best, key=lambda each: each.number)
