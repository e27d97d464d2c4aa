"""Drawing the watched and ignored regions on a frame."""

from collections.abc import Callable
from typing import Any

import ipywidgets as ui

from vidkit.jobs.motion import MotionJob
from vidkit.pictures.marks import with_regions
from vidkit.video.frames import Frames
from vidkit.widgets.parts import Figure, Note, box, button
from vidkit.widgets.pointer import Pointer, Points

_HOW = "Drag a box, or click corners and double-click the last"


class RegionEditor:
    """A frame to draw on, and its buttons. `changed` gets a setting's name and its polygons."""

    def __init__(self, changed: Callable[[str, list[Any]], None]) -> None:
        self._changed = changed
        self._polygons: dict[str, list[Any]] = {"watch": [], "ignore": []}
        self._size = (0, 0)
        self.pointer = Pointer("none", self._add)
        self.figure = Figure("Frame", self.pointer)
        self.tools = {
            "watch": ui.ToggleButton(description="Watch", icon="eye", tooltip=_HOW),
            "ignore": ui.ToggleButton(description="Ignore", icon="eye-slash", tooltip=_HOW),
        }
        for tool in self.tools.values():
            tool.observe(self._on_tool, "value")
        self.clear = button("Clear", "eraser", self._clear, "Remove the drawn regions")
        label = Note("caption", "Draw a region").widget
        self.buttons = box("bar", label, *self.tools.values(), self.clear)

    def show(self, frame: Frames, job: MotionJob) -> None:
        self._polygons = {"watch": list(job.watch), "ignore": list(job.ignore)}
        self._size = frame.shape[1], frame.shape[0]
        self.figure.show(with_regions(frame.pixels, job.watch, job.ignore))

    def _on_tool(self, change: Any) -> None:
        for tool in self.tools.values():
            if change.new and tool is not change.owner:
                tool.value = False
        drawing = any(tool.value for tool in self.tools.values())
        self.pointer.tool = "shape" if drawing else "none"
        self.figure.caption.show(_HOW if drawing else "Frame")
        (self.figure.widget.add_class if drawing else self.figure.widget.remove_class)("vk-large")

    def _add(self, points: Points) -> None:
        width, height = self._size
        polygon = [[round(x * width), round(y * height)] for x, y in points]
        for name, tool in self.tools.items():
            if tool.value:
                tool.value = False
                self._changed(name, [*self._polygons[name], polygon])

    def _clear(self) -> None:
        for name in self.tools:
            self._changed(name, [])
