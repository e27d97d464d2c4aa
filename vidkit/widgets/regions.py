"""Drawing and removing the watched and ignored regions on a frame."""

from collections.abc import Callable
from typing import Any

import cv2
import ipywidgets as ui
import numpy as np

from vidkit.jobs.motion import MotionJob
from vidkit.jobs.motion.regions import Polygon, Size
from vidkit.pictures.marks import with_regions
from vidkit.video.frames import Frames
from vidkit.widgets.parts import Figure, box, button, mark
from vidkit.widgets.pointer import Pointer, Points

Regions = dict[str, tuple[Polygon, ...]]

_DRAW = "Drag a box, or click corners and double-click the last"
#: Each tool's icon, what the mouse then does, and how to use it.
_TOOLS = {
    "watch": ("eye", "shape", _DRAW),
    "ignore": ("eye-slash", "shape", _DRAW),
    "remove": ("times", "point", "Click the region to remove"),
}


class RegionEditor:
    """A frame to draw on, and its buttons. `changed` gets the polygons of both settings."""

    def __init__(self, changed: Callable[[Regions], None]) -> None:
        self._changed = changed
        self._regions: Regions = {"watch": (), "ignore": ()}
        self._history: list[Regions] = []
        self._size: Size = (0, 0)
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

    def show(self, frame: Frames, job: MotionJob, source: object) -> bool:
        """Draw. Regions drawn on the source before are scaled to this one; say if they were."""
        size = frame.shape[1], frame.shape[0]
        self._regions = {"watch": job.watch, "ignore": job.ignore}
        scale = np.divide(size, self._size) if self._regions == self._by_hand else np.ones(2)
        carried = source != self._source and any(self._regions.values()) and (scale != 1).any()
        self._size, self._source = size, source
        self.figure.show(with_regions(frame.pixels, job.watch, job.ignore))
        if carried:
            self._history = []
            self._set({n: tuple(_scaled(e, scale) for e in r) for n, r in self._regions.items()})
        return bool(carried)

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
        name, corners = self._tool(), _scaled(points, self._size)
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


def _scaled(polygon: Any, scale: Any) -> Polygon:
    return tuple((round(x * scale[0]), round(y * scale[1])) for x, y in polygon)
