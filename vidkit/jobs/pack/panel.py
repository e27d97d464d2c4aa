"""The pack panel."""

from typing import Any, ClassVar

from PIL import Image

from vidkit.jobs.pack.job import PackJob
from vidkit.jobs.pack.trial import PackedFrame, compare
from vidkit.sources.entry import Entry
from vidkit.video.frames import Frames
from vidkit.widgets.latest import Later
from vidkit.widgets.parts import Figure, Note, box
from vidkit.widgets.player import OpenSource, Player


class PackPanel(Player[PackJob]):
    """Choose a pack's size and quality, with each original frame beside the packed one."""

    job_name = "pack"
    sections: ClassVar = {
        "Frames": ["short_side", "quality", "max_fps"],
        "Sound": ["sound", "sample_rate", "channels"],
    }
    _gives_report = True

    def build_stage(self) -> list[Any]:
        self.original, self.packed = Figure(lossless=True), Figure(lossless=True)
        self.size = Note("text")
        self._compared: Later[PackedFrame] = self._later()
        self._forecast: Later[str] = self._later()
        views = box("views", self.original.widget, self.packed.widget)
        return [views, self._build_player(), self.size.widget, self.about.widget]

    def draw(self, job: PackJob, entries: list[Entry]) -> None:
        super().draw(job, entries)
        check = self._forecast.lane.check
        said = self._forecast.get((job, entries), lambda: job.forecast(entries, progress=check))
        self.size.show("Estimating the size..." if said is None else said)

    def _draw_frame(self, job: PackJob, entry: Entry, footage: OpenSource, frame: Frames) -> bool:
        index, check = int(frame.indices), self._compared.lane.check
        found = self._compared.get(
            (footage, job, index), lambda: compare(footage.video("trial", check), job, index)
        )
        self.packed.waiting(found is None)
        if found is not None:
            height, width = found.packed.shape[:2]
            quality = "identical" if job.quality == "lossless" else f"PSNR {found.psnr_db:.1f} dB"
            caption = f"Original frame {found.index}, at {width}x{height}"
            self.original.show(Image.fromarray(found.original), caption)
            self.packed.show(Image.fromarray(found.packed), f"Packed, {quality}")
        return found is not None
