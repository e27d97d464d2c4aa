"""The mouse on a picture, which ipywidgets alone cannot report."""

from collections.abc import Callable
from typing import Any

import anywidget
import traitlets

from vidkit.widgets.parts import asset

#: Corners as `(x, y)`, each from 0 to 1 across the picture.
Points = list[tuple[float, float]]


class Pointer(anywidget.AnyWidget):
    """A clear layer over a picture. It reports a clicked point, or a drawn shape's corners."""

    _esm = asset("pointer.js")
    tool = traitlets.Enum(["none", "point", "shape"]).tag(sync=True)
    #: Where an upright line stands, from 0 to 1.
    mark = traitlets.Float(None, allow_none=True).tag(sync=True)
    #: From and to, likewise: the part that is not shaded, and one that is outlined.
    stretch = traitlets.List(traitlets.Float(), [0.0, 1.0]).tag(sync=True)
    band = traitlets.List(traitlets.Float()).tag(sync=True)

    def __init__(self, tool: str, pointed: Callable[[Points], None]) -> None:
        super().__init__(tool=tool)
        self.pointed = pointed
        self.add_class("vk-pointer")
        self.on_msg(self._on_message)

    def _on_message(self, _: object, content: dict[str, Any], __: object) -> None:
        self.pointed([(x, y) for x, y in content["points"]])
