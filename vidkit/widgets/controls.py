"""Controls made from declared options.

A control's `value` is what it was given until a person edits it. Widgets round and clamp what they
display, so their own values are never read back except in answer to an edit.
"""

import json
import math
from bisect import bisect_left
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Annotated, Any

import ipywidgets as ui
from pydantic import PydanticUserError, TypeAdapter
from pydantic.fields import FieldInfo
from pydantic_core import to_jsonable_python
from traitlets import TraitError

from vidkit.files import printable
from vidkit.host.flags import parse_typed
from vidkit.widgets.parts import NOT_SET, Note, box, chosen

# How far past its usual value a slider reaches when the option has no near upper limit.
_SLIDER_REACH = 4
_NUMBERS = ("integer", "number")


class Control:
    """A labelled input with its help, and its error when it has one."""

    value: Any

    def __init__(self, name: str, about: str, edited: Callable[[], None], *inputs: Any) -> None:
        self.input = inputs[-1]
        self.help, self.error = Note("help", about), Note("error")
        self.row = box("row", Note("label", name).widget, *inputs)
        self.widget = box("control", self.row, self.error.widget, self.help.widget)
        self._edited, self._showing = edited, False

    def show(self, value: Any) -> None:
        """Take a value, without counting that as an edit."""
        raise NotImplementedError

    def set(self, value: Any) -> None:
        """Take a value as if a person had entered it."""
        self.show(value)
        self._edited()

    def state(self, name: str) -> dict[str, Any]:
        return {name: self.value}

    def restore(self, name: str, state: Mapping[str, Any]) -> None:
        # What an earlier release or plugin allowed, this one's widget may not.
        with suppress(TraitError):
            self.show(state[name])


class OptionControl(Control):
    """A checkbox, a menu, a number with a slider, or text, as the option's type asks."""

    def __init__(self, name: str, field: FieldInfo, value: Any, edited: Callable[[], None]) -> None:
        self._field = field
        self._schema, self._optional = _schema_of(field)
        self._type = self._schema.get("type")
        # A browser moves a slider onto its grid and reports that as an edit. So the slider holds
        # a position among these stops, which is always on the grid.
        self._stops = _stops(self._schema, [field.default, value]) if self._type in _NUMBERS else []
        self.slider = ui.IntSlider(max=len(self._stops) - 1, readout=False) if self._stops else None
        inputs = [each for each in (self.slider, self._make_input()) if each is not None]
        super().__init__(name, " ".join((field.description or "").split()), edited, *inputs)
        self.show(value)
        self.input.observe(self._on_input, "value")
        if self.slider is not None:
            self.slider.observe(self._on_slider, "value")

    def _make_input(self) -> Any:
        if self._type == "boolean" and not self._optional:
            return ui.Checkbox(indent=False)
        if choices := [False, True] if self._type == "boolean" else self._schema.get("enum"):
            menu = [(_spelt(each), each) for each in choices]
            return ui.Dropdown(options=[("not set", NOT_SET)] * self._optional + menu)
        if self._type in _NUMBERS and not self._optional:
            return ui.IntText() if self._type == "integer" else ui.FloatText()
        return ui.Text(placeholder="not set", continuous_update=False)

    def show(self, value: Any) -> None:
        self._showing = True
        try:
            plain = to_jsonable_python(value, fallback=str)
            if isinstance(self.input, ui.Text):
                self.input.value = _spelt(plain)
            elif plain is not None:
                self.input.value = plain
            elif isinstance(self.input, ui.Dropdown):
                self.input.index = 0 if self._optional else None
            self.value = value
            self._move_slider()
        finally:
            self._showing = False

    def _move_slider(self) -> None:
        if self.slider is not None and isinstance(self.value, int | float):
            showing, self._showing = self._showing, True
            self.slider.value = min(bisect_left(self._stops, self.value), self.slider.max)
            self._showing = showing

    def _on_input(self, change: Any) -> None:
        if not self._showing:
            read = self._parsed if isinstance(self.input, ui.Text) else chosen
            self.value = read(change.new)
            self._move_slider()
            self._edited()

    def _on_slider(self, change: Any) -> None:
        if not self._showing:
            self.set(self._stops[change.new])

    def _parsed(self, text: str) -> Any:
        if not text.strip():
            return None if self._optional else [] if self._type == "array" else text
        return parse_typed(text, self._field)


def _schema_of(field: FieldInfo) -> tuple[dict[str, Any], bool]:
    """The JSON schema of a field's type without `None`, and whether `None` is allowed."""
    annotation: Any = field.annotation
    if field.metadata:
        annotation = Annotated[(annotation, *field.metadata)]
    try:
        schema = TypeAdapter(annotation).json_schema()
    except PydanticUserError:
        return {}, True
    forms = schema.get("anyOf", [schema])
    real = [form for form in forms if form.get("type") != "null"]
    only = real[0] if len(real) == 1 else {}
    if "$ref" in only:
        only = schema["$defs"][only["$ref"].rpartition("/")[2]]
    return only, len(real) < len(forms)


def _stops(schema: dict[str, Any], usual_values: list[Any]) -> list[float]:
    """Round values for a slider: the whole allowed range, or the part around the usual values."""
    low = schema.get("minimum", schema.get("exclusiveMinimum"))
    if low is None or "enum" in schema:
        return []
    whole = schema["type"] == "integer"
    usual = max(abs(n) for n in [low, *usual_values] if isinstance(n, int | float)) or 1
    high = schema.get("maximum", schema.get("exclusiveMaximum", math.inf))
    if high > 20 * usual:
        high = min(high, max(_SLIDER_REACH * usual, low + 16 * whole))
    if high <= low:
        return []
    step = 10 ** math.floor(math.log10((high - low) / 30))
    step = max(1, step) if whole else step
    stops = (round(n * step, 12) for n in range(math.ceil(low / step), math.floor(high / step) + 1))
    barred = schema.get("exclusiveMinimum"), schema.get("exclusiveMaximum")
    return [stop for stop in stops if low <= stop <= high and stop not in barred]


def _spelt(value: object) -> str:
    if value is None:
        return ""
    return printable(value, keep="\n\t") if isinstance(value, str) else json.dumps(value)
