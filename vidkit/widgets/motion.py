"""The motion panel."""

from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache, partial
from typing import Any, ClassVar, cast

import ipywidgets as ui
import numpy as np
from PIL import Image

from vidkit.errors import VidkitError
from vidkit.host.shown import Shown
from vidkit.jobs.motion import MotionJob
from vidkit.jobs.motion.outputs import Motion
from vidkit.jobs.motion.preview import Preview, preview, read_excerpt
from vidkit.jobs.motion.reading import Excerpt
from vidkit.jobs.motion.window import Window
from vidkit.lab.settings import Settings
from vidkit.pictures.marks import with_regions
from vidkit.pictures.motion import clock_time, overlay
from vidkit.pictures.sheet import fitted
from vidkit.pictures.tracks import score_track
from vidkit.sources.entry import Entry
from vidkit.video.frames import Frames
from vidkit.widgets.controls import OptionControl
from vidkit.widgets.footage import Footage
from vidkit.widgets.latest import Later
from vidkit.widgets.parts import NOT_SET, Figure, Note, box, button, chosen, offer
from vidkit.widgets.player import Player
from vidkit.widgets.regions import RegionEditor

# A frame is previewed within its block of frames, after a run-up of the block before.
_BLOCK = 32
# About a minute of 720p. A longer video is scanned only on request.
_MOST_PIXELS_UNASKED = 1800 * 1280 * 720
_MOST_EVENTS_OFFERED = 1000


class _MaskView:
    """What one job makes of a frame."""

    def __init__(self) -> None:
        self.overlay, self.background = Figure("Mask"), Figure("Background")

    def show(
        self, frame: Frames, job: MotionJob, shown: tuple[Any, Preview] | None, prefix: str
    ) -> None:
        self.overlay.waiting(shown is None)
        self.background.waiting(shown is None)
        if shown is not None:
            indices, seen = shown
            place = int(np.searchsorted(indices, frame.indices))
            marked = np.asarray(with_regions(frame.pixels, job.watch, job.ignore))
            tinted = Image.fromarray(overlay(marked, seen.window.source_mask(seen.masks[place])))
            self.overlay.show(tinted, f"{prefix}Mask, {seen.scores[place]:.1%}")
            self.background.show_once(seen, lambda: fitted(seen.background))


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
        "Outputs": ["event_clips", "overlay_video", "save_masks", "save_model"],
    }

    def _build_stage(self) -> list[Any]:
        self.regions = RegionEditor(self._set)
        self.current, self.kept = _MaskView(), _MaskView()
        self.compare = ui.ToggleButton(
            description="Compare", icon="columns", tooltip="Keep these settings beside the next"
        )
        self.compare.observe(self._on_compare, "value")
        self.differences = Note("help")
        self._kept_job: MotionJob | None = None
        self._kept_row = box(
            "trio",
            self.kept.overlay.widget,
            self.differences.widget,
            self.kept.background.widget,
        )
        self._kept_row.layout.display = "none"

        self.events = ui.Dropdown()
        self.events.observe(self._on_event, "value")
        self.scan = button("Scan the whole video", "search", self._on_scan)
        self.progress = Note("help")
        self._scan_asked = self._led_to_event = False
        self._previews: Later[tuple[Any, Preview]] = self._later(keep=6)
        self._scans: Later[Motion] = self._later(keep=3)
        self._excerpt: Callable[..., Excerpt] = lru_cache(3)(self._read_excerpt)
        views = (self.current.overlay, self.regions.figure, self.current.background)
        return [
            box("tools", self.regions.buttons, self.compare),
            box("trio", *(figure.widget for figure in views)),
            self._kept_row,
            self._build_player(),
            box("bar", self.events, self.scan, self.progress.widget),
            self.about.widget,
        ]

    def _draw_frame(self, job: MotionJob, entry: Entry, footage: Footage, frame: Frames) -> bool:
        upright = footage.info.height > footage.info.width
        (self._stage.add_class if upright else self._stage.remove_class)("vk-upright")
        self.regions.show(frame, job)
        kept, block = self._kept_job, int(frame.indices) // _BLOCK
        shown = self._preview(job, footage, block)
        self.current.show(frame, job, shown, "Now: " if kept else "")
        if kept and shown:
            self.differences.show(_differences(kept, job))
            shown = self._preview(kept, footage, block)
            self.kept.show(frame, kept, shown, "Kept: ")
        # The neighbouring blocks are made ready, one after the other, so that no step waits.
        for near in (block + 1, block - 1) if shown else ():
            inside = 0 <= near * _BLOCK < footage.info.frame_count
            with suppress(VidkitError):
                if inside and self._preview(job, footage, near) is None:
                    break
        self._draw_scans(
            [job, kept] if kept else [job], entry, footage, may_start=shown is not None
        )
        return shown is not None

    def _preview(self, job: MotionJob, footage: Footage, block: int) -> tuple[Any, Preview] | None:
        def compute() -> tuple[Any, Preview]:
            excerpt_in = partial(self._excerpt, footage, block)
            seen = preview(job, footage.info, excerpt_in, self._previews.lane.check)
            return seen.indices, seen

        return self._previews.get((footage, block, job), compute)

    def _read_excerpt(self, footage: Footage, block: int, window: Window) -> Excerpt:
        start = max(0, block - 1) * _BLOCK
        video = footage.video("excerpt", self._previews.lane.check)
        return read_excerpt(video, start, start + 2 * _BLOCK, window)

    def _draw_scans(
        self, jobs: list[MotionJob], entry: Entry, footage: Footage, *, may_start: bool
    ) -> None:
        info = footage.info
        short = info.frame_count * info.height * info.width <= _MOST_PIXELS_UNASKED
        scans = [self._scans.peek((entry, job)) for job in jobs]
        if None in scans and may_start and (short or self._scan_asked):
            job = jobs[scans.index(None)]
            self._scans.get((entry, job), partial(job.run, entry, progress=self._tick))
        self.scan.layout.display = "none" if short or self._scan_asked or all(scans) else None

        motion = scans[0]
        self.timeline.waiting(motion is None)
        if motion is None and self.timeline.drawn:
            return
        names = ["now", "kept"] if len(jobs) > 1 else ["motion, with its events"]
        curves = [
            (name, scan.scores, [(each.start_seconds, each.end_seconds) for each in scan.events])
            for name, scan in zip(names, scans, strict=True)
            if scan is not None
        ]
        lost = motion.lost_frames if motion else []
        self.timeline.show_once(
            scans, lambda: score_track(info.seconds, info.duration_seconds, curves, lost)
        )
        events = motion.events if motion else []
        menu = [
            (f"{n}: {clock_time(e.start_seconds)} to {clock_time(e.end_seconds)}", e.peak_frame)
            for n, e in enumerate(events[:_MOST_EVENTS_OFFERED], 1)
        ]
        heading = f"Jump to an event ({len(events)})" if motion else "No scan yet"
        offer(self.events, [(heading, NOT_SET), *menu])
        if all(scans):
            self._scan_asked = False
            self.progress.show("")
        if events and not self._led_to_event:
            self._led_to_event = True
            if self.scrubber.position == 0:
                self.scrubber.go(events[0].peak_frame)

    def _tick(self, done: int, total: int) -> None:
        self._scans.lane.check()
        self.progress.show(f"Scanning the whole video: {done / total:.0%}")

    def _adopt(self, settings: Settings, result: Shown) -> None:
        if isinstance(result, Motion):
            self._scans.put((self._entries(settings)[0], settings.job), result)

    def _on_edit(self) -> None:
        self._scan_asked = False
        self.progress.show("")
        super()._on_edit()

    def _on_scan(self) -> None:
        self._scan_asked = True
        self.redraw()

    def _on_event(self, change: Any) -> None:
        if chosen(change.new) is not None:
            self.scrubber.go(change.new)
            self.events.index = 0

    def _on_compare(self, change: Any) -> None:
        self._kept_job = cast(MotionJob, self._valid.job) if change.new and self._valid else None
        self._kept_row.layout.display = None if self._kept_job else "none"
        self.redraw()

    def _set(self, name: str, value: Any) -> None:
        cast(OptionControl, self.controls[name]).set(value)

    def _release(self) -> None:
        self._excerpt = lru_cache(3)(self._read_excerpt)
        self._scan_asked = self._led_to_event = False
        self.timeline.show(None)
        super()._release()


def _differences(kept: MotionJob, now: MotionJob) -> str:
    before, after = _flat(kept), _flat(now)
    lines = [
        f"{name}: {value} (now {after[name]})"
        for name, value in before.items()
        if name in after and value != after[name]
    ]
    return "\n".join(["Kept settings", *(lines or ["The same so far. Change one to compare."])])


def _flat(job: MotionJob) -> dict[str, Any]:
    flat = job.parameters()
    for name in job.component_fields():
        flat |= {f"{name}.{key}": value for key, value in flat.pop(f"{name}_options").items()}
    return flat
