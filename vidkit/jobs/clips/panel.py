"""The clips panel."""

from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from vidkit.jobs.clips.job import ClipsJob
from vidkit.jobs.clips.result import Clips
from vidkit.pictures.sheet import contact_sheet, fitted, frame_caption, spread, with_boxes
from vidkit.pictures.tracks import sampling_track
from vidkit.sources.entry import Entry
from vidkit.video.frames import Frames
from vidkit.widgets.latest import Later
from vidkit.widgets.parts import Figure, Stepper, box
from vidkit.widgets.player import OpenSource, Player

_MOST_IN_STRIP = 32


class ClipsPanel(Player[ClipsJob]):
    """Choose frames and a transform, and see each clip as the model will."""

    job_name = "clips"
    sections: ClassVar = {
        "Sampler": ["sampler"],
        "Transform": ["transform"],
        "Stretch": ["start_seconds", "end_seconds", "frame_range"],
        "Model": [
            *["model", "weights", "onnx_normalizes", "model_output"],
            *["top_k", "class_names", "device", "model_options"],
        ],
    }

    def build_stage(self) -> list[Any]:
        self.source_view, self.model_view = Figure("Source, with the crop"), Figure(lossless=True)
        self.model_view.widget.add_class("vk-model")
        self.strip = Figure(tall=True)
        self.clip = Stepper("clip", self._on_clip)
        self.in_clip = Stepper("frame of the clip", self._on_clip, play=True)
        self._clips: Later[Clips] = self._later(keep=2)
        self._indices: NDArray[np.int64] = np.zeros((1, 1), np.int64)
        return [
            box("views", self.source_view.widget, self.model_view.widget),
            self._build_player(),
            box("bar", self.clip.widget, self.in_clip.widget),
            self.strip.widget,
            self.about.widget,
        ]

    def _on_clip(self) -> None:
        frames = self._indices.take(self.clip.position, axis=0, mode="clip")
        self.scrubber.go(int(frames.take(self.in_clip.position, mode="clip")))
        self.redraw()

    def _draw_frame(self, job: ClipsJob, entry: Entry, footage: OpenSource, frame: Frames) -> bool:
        video, info, index = footage.video("screen"), footage.info, int(frame.indices)
        try:
            self._indices = indices = job.indices(video)
        except Exception:
            self.source_view.show(fitted(frame.pixels))
            raise
        clips, length = indices.shape
        self.clip.span(clips)
        row = self.clip.position
        seconds = info.seconds[indices[row]]
        self.in_clip.span(length, (length - 1) / np.ptp(seconds) if np.ptp(seconds) else 4)
        self.clip.readout.show(f"clip {row + 1} of {clips}")
        place = self.in_clip.position
        there = indices[row, place] == index
        self.in_clip.readout.show(
            f"{place + 1} of its {length}" if there else f"its {length} frames"
        )

        self.source_view.show(with_boxes(frame.pixels, job.regions(video, row)))
        seen = job.assemble(video, np.full((1, length), index), first=row)
        crops = np.hstack([seen.pixels(crop)[0] for crop in range(len(seen.data))])
        size = f"{seen.data.shape[-1]}x{seen.data.shape[-2]}"
        sampled = "" if index in indices[row] else ", if sampled"
        self.model_view.show(Image.fromarray(crops), f"Model's view, {size}{sampled}")
        self.timeline.show_once(
            (footage, indices.tobytes(), indices.shape, row),
            lambda: sampling_track(
                info.seconds, info.duration_seconds, info.keyframes, indices, row
            ),
        )

        key = (footage, entry, row, job)
        check = self._clips.lane.check
        clip = self._clips.get(key, lambda: job.clips(footage.video("clip", check), only=row))
        self.strip.waiting(clip is None)
        if clip is not None:
            shape = (clips * len(clip.data), *clip.data.shape[1:])
            caption = f"Clip {row + 1} as the model sees it. The whole result is "
            caption += f"{clip.data.dtype} {shape}."
            self.strip.show_once(key, lambda: _strip(clip), caption)
        return clip is not None


def _strip(clip: Clips) -> Image.Image:
    shown = spread(clip.indices.shape[1], _MOST_IN_STRIP)
    crops = range(len(clip.data))
    return contact_sheet(
        [frame for crop in crops for frame in clip.pixels(crop)[shown]],
        [frame_caption(clip.indices[0, at], clip.seconds[0, at]) for _ in crops for at in shown],
        cell_size=112,
    )
