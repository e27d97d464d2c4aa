"""The motion panel."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache, partial
from typing import Any, ClassVar, cast

import cv2
import numpy as np
from PIL import Image

from vidkit.errors import VidkitError
from vidkit.host.results import Shown
from vidkit.jobs.motion.job import MotionJob
from vidkit.jobs.motion.outputs import Motion
from vidkit.jobs.motion.photos import photo_names
from vidkit.jobs.motion.preview import Preview, preview, read_excerpt
from vidkit.jobs.motion.reading import Excerpt
from vidkit.jobs.motion.widgets import (
    Comparison,
    EventMenu,
    FolderTimeline,
    RegionEditor,
    marked_regions,
)
from vidkit.jobs.motion.window import Window
from vidkit.lab.settings import Settings
from vidkit.pictures.motion import draw_path, overlay
from vidkit.pictures.sheet import fitted
from vidkit.pictures.tracks import AMBER, score_track
from vidkit.runner.summary import BatchSummary
from vidkit.sources.entry import Entry
from vidkit.video.display import Display
from vidkit.video.frames import Frames
from vidkit.widgets.latest import Later
from vidkit.widgets.parts import Figure, Note, box, button, mark, reveal
from vidkit.widgets.player import OpenSource, Player

# A frame is previewed within its block of frames, after a run-up of the block before.
_BLOCK = 32
# About a minute of 720p. A longer video is scanned only on request.
_MOST_PIXELS_UNASKED = 1800 * 1280 * 720
_PATH_FRAMES = 60


class _MaskView:
    """What one job makes of a frame."""

    def __init__(self, css: str) -> None:
        self.overlay, self.background = Figure("Mask"), Figure("Background")
        for figure in (self.overlay, self.background):
            mark(figure.widget, css, True)

    def show(
        self,
        frame: Frames,
        display: Display,
        job: MotionJob,
        seen: Preview | None,
        scan: Motion | None,
        prefix: str,
    ) -> None:
        """`frame` has been through `display`."""
        self.overlay.waiting(seen is None)
        self.background.waiting(seen is None)
        if seen is None:
            return
        index = int(frame.indices)
        place = int(np.searchsorted(seen.indices, index))
        tracked = frame.pixels.copy()
        for track in scan.tracks if scan else ():
            if track.frames[0] <= index <= track.frames[-1]:
                path = track.between(index - _PATH_FRAMES, index)
                draw_path(tracked, path.id, display.placed(path.boxes), path.row_of(index))
        for doubt in scan.doubts if scan else ():
            if doubt.peak_frame == index:
                start, end = display.placed(doubt.peak_box).reshape(2, 2).astype(int).tolist()
                cv2.rectangle(tracked, start, end, AMBER, max(1, tracked.shape[1] // 300))
        marked = np.asarray(marked_regions(tracked, display, job))
        mask = display.shaped(seen.window.source_mask(seen.masks[place]).view(np.uint8))
        tinted = Image.fromarray(overlay(marked, mask))
        self.overlay.show(tinted, f"{prefix}Mask, {seen.scores[place]:.1%}")
        self.background.show_once(seen, lambda: fitted(display(seen.background, seen.window.box)))
        self.background.caption.show(f"{prefix}Background")


class MotionPanel(Player[MotionJob]):
    """Tune a subtractor by eye, draw where to look, and jump between events."""

    job_name = "motion"
    sections: ClassVar = {
        "Subtractor": ["sensitivity", "subtractor"],
        "Clean-up": ["min_object_percent", "smoothing_pixels", "closing_pixels", "fill_holes"],
        "Regions": ["watch", "ignore", "watch_image", "ignore_image"],
        "Events": [
            *["min_event_seconds", "merge_gap_seconds", "max_pause_seconds"],
            *["padding_seconds", "warmup_seconds"],
        ],
        "Stretch": ["start_seconds", "end_seconds"],
        "Outputs": ["event_clips", "overlay_video", "save_masks", "save_model"],
        "Review": [
            *["burst_gap_seconds", "join", "start_time", "time_zone", "date_order"],
            *["review_clips", "reel", "sort"],
        ],
    }

    def build_stage(self) -> list[Any]:
        player = self._build_player()
        self.regions = RegionEditor(self.inputs.change)
        self.current, self.kept = _MaskView("now"), _MaskView("kept")
        self.compare = Comparison(self._valid_job, self.inputs.change, self._on_compare)
        self.events, self.folder = EventMenu(self.scrubber), FolderTimeline(self._visit)
        self.scan = button("Scan the whole video", "search", self._on_scan)
        self.progress = Note("help")
        self._scan_asked = False
        self._last_scan: Motion | None = None
        self._previews: Later[Preview] = self._later(keep=6)
        self._scans: Later[Motion] = self._later(keep=3, whole_job=True)
        self._excerpt: Callable[..., Excerpt] = lru_cache(3)(self._read_excerpt)
        masks = self.current.overlay, self.kept.overlay
        views = (*masks, self.regions.figure, self.current.background, self.kept.background)
        return [
            box("tools", self.regions.buttons, self.compare.toggle),
            self.compare.widget,
            box("trio", *(figure.widget for figure in views)),
            player,
            box("bar", self.events.widget, self.scan, self.progress.widget),
            self.events.verdict.widget,
            self.folder.figure.widget,
            self.about.widget,
        ]

    def _draw_frame(self, job: MotionJob, entry: Entry, footage: OpenSource, frame: Frames) -> bool:
        info, index = footage.info, int(frame.indices)
        if photos := photo_names(footage.video("screen")):
            self.scrubber.readout.show(photos[index])
        display = Display.of(info, footage.video("screen").decoder, as_stored=job.as_stored)
        frame = replace(frame, pixels=display(frame.pixels))
        mark(self._stage, "upright", display.shown.height > display.shown.width)
        # The source that is being drawn: its control may name the next one by now.
        if self.regions.show(frame, display, job, self._valid.source if self._valid else None):
            self.inputs.tell("The regions that you drew were scaled to this video's size.")
            return False
        made_with = (job, self._valid.listing()) if self._valid else None
        self.folder.show(made_with, entry.address, float(info.seconds[index]))
        block, jobs = index // _BLOCK, [job]
        seen = self._preview(job, footage, block)
        prefix = "Now: " if self.compare.job else ""
        self.current.show(frame, display, job, seen, self._scans.peek((entry, job)), prefix)
        if seen and (kept := self.compare.beside(job, (info.width, info.height))):
            try:
                scan = self._scans.peek((entry, kept))
                seen = self._preview(kept, footage, block)
                self.kept.show(frame, display, kept, seen, scan, "Kept: ")
                jobs.append(kept)
            except VidkitError as error:
                self.compare.differences.show(f"The kept settings do not suit this video. {error}")
                self.kept.overlay.show(None)
                self.kept.background.show(None)
        # The neighbouring blocks are made ready, one after the other, so that no step waits.
        for near in (block + 1, block - 1) if seen else ():
            inside = 0 <= near * _BLOCK < info.frame_count
            with suppress(VidkitError):
                if inside and self._preview(job, footage, near) is None:
                    break
        self._draw_scans(jobs, entry, footage, may_start=seen is not None)
        return seen is not None

    def _preview(self, job: MotionJob, footage: OpenSource, block: int) -> Preview | None:
        def compute() -> Preview:
            excerpt_in = partial(self._excerpt, footage, block)
            return preview(job, footage.info, excerpt_in, self._previews.lane.check)

        return self._previews.get((footage, block, job), compute)

    def _read_excerpt(self, footage: OpenSource, block: int, window: Window) -> Excerpt:
        start = max(0, block - 1) * _BLOCK
        video = footage.video("excerpt", self._previews.lane.check)
        return read_excerpt(video, start, start + 2 * _BLOCK, window)

    def _draw_scans(
        self, jobs: list[MotionJob], entry: Entry, footage: OpenSource, *, may_start: bool
    ) -> None:
        info = footage.info
        short = info.frame_count * info.height * info.width <= _MOST_PIXELS_UNASKED
        scans = [self._scans.peek((entry, job)) for job in jobs]
        if None in scans and may_start and (short or self._scan_asked):
            job = jobs[scans.index(None)]
            alone = replace(self.settings, job=job, source=entry)
            self._scans.get((entry, job), lambda: cast(Motion, alone.run(self._tick)))
        self.saving.result = scans[0] or self.saving.result  # So that Save need not scan again.
        reveal(self.scan, not (short or self._scan_asked or all(scans)))
        if all(scans) or self._being_run():
            self._scan_asked = False
            self.progress.show("")

        # Earlier settings' events stay, marked, since a long video takes minutes to scan again.
        motion = self._last_scan = scans[0] or self._last_scan
        outdated = motion is not scans[0]
        if motion and (found := motion.events or motion.doubts) and "at" not in self._view:
            self.scrubber.go(found[0].peak_frame)
        event = self.events.show(motion, outdated=outdated)
        self._cursor.band = self._shares(event.first, event.last + 1) if event else []
        self.timeline.waiting(scans[0] is None)
        if outdated:
            return
        names = ["now", "kept"] if len(jobs) > 1 else ["motion, with its events"]
        curves = [
            (name, scan.scores, [(each.start_seconds, each.end_seconds) for each in scan.events])
            for name, scan in zip(names, scans, strict=True)
            if scan is not None
        ]
        lost = motion.lost_frames if motion else []
        draw = partial(score_track, info.seconds, info.duration_seconds, curves, lost)
        doubts = [(e.start_seconds, e.end_seconds) for e in motion.doubts] if motion else []
        photos = motion.photos if motion else ()
        self.timeline.show_once(scans, lambda: draw(photos=photos, doubts=doubts))

    def _tick(self, done: int, total: int) -> None:
        self._scans.lane.check()
        self.progress.show(f"Scanning the whole video: {done / total:.0%}")

    def _adopt(self, settings: Settings, result: Shown) -> None:
        if isinstance(result, Motion):
            self._scans.put((self._entries(settings)[0], settings.job), result)
        elif isinstance(result, BatchSummary):
            self.folder.take(result, (settings.job, settings.listing()))

    def _on_edit(self) -> None:
        self._scan_asked = False
        self.progress.show("")
        self.regions.follow({name: self.controls[name].value for name in ("watch", "ignore")})
        super()._on_edit()

    def _on_reset(self) -> None:
        self.regions.forget_history()

    def _on_scan(self) -> None:
        self._scan_asked = True
        self.redraw()

    def _valid_job(self) -> MotionJob | None:
        with suppress(VidkitError):
            return self.job
        return None

    def _on_compare(self) -> None:
        kept = self.compare.job
        self._view["kept"] = kept and kept.model_dump(mode="json")
        mark(self._stage, "comparing", kept)
        self._remember()
        self.redraw()

    def _resume(self) -> None:
        if kept := self._view.get("kept"):
            with suppress(VidkitError):
                self.compare.keep(MotionJob(**kept))

    def _visit(self, address: str, frame: int) -> None:
        for entry in self._entries(self._valid) if self._valid else ():
            if entry.address == address:
                self.scrubber.go(frame)
                self._view["at"] = address, frame  # The slider may still be on another video.
                self._choose(entry)
                return

    def _on_replaced(self) -> None:
        self.folder.outdate()
        super()._on_replaced()

    def _release(self) -> None:
        self._excerpt = lru_cache(3)(self._read_excerpt)
        self._scan_asked, self._last_scan = False, None
        self.events.show(None)
        super()._release()
