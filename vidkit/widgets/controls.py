"""Controls made from declared options.

A control's `value` is what it was given until a person edits it. Widgets round and clamp what they
display, so their own values are never read back except in answer to an edit.
"""

import inspect
import json
import math
from bisect import bisect_left
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Annotated, Any, Generic, TypeVar

import ipywidgets as ui
from pydantic import PydanticUserError, TypeAdapter
from pydantic.fields import FieldInfo
from pydantic_core import to_jsonable_python
from traitlets import TraitError

from vidkit.errors import OptionError, VidkitError
from vidkit.files import printable
from vidkit.host.components import Component
from vidkit.host.flags import parse_typed
from vidkit.host.job import Job
from vidkit.host.options import Options
from vidkit.host.registry import installed
from vidkit.widgets.parts import NOT_SET, Note, box, chosen, close_widgets

# How far past its usual value a slider reaches when the option has no near upper limit.
_SLIDER_REACH = 4
_NUMBERS = ("integer", "number")
# In place of a component's name: the options that were changed while none was chosen.
_AUTOMATIC = ""

Model = TypeVar("Model", bound=Options)
#: Values as they stand, valid or not. A component's options are named like `sampler.tsn.segments`.
State = dict[str, Any]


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


class ComponentChooser(Control):
    """A menu of the components of one kind, above the chosen one's options."""

    def __init__(self, job: Job, field: str, edited: Callable[[], None]) -> None:
        self._job, self._field = job, field
        self._declared = type(job).model_fields[field]
        self._base = job.component_fields()[field]
        self.options: dict[str, OptionControl] = {}
        self._given: Component | None = getattr(job, field)
        self._class: type[Component] | None = None
        self._problem: str | None = None
        # The component whose options are on show, and those of the others that have been.
        self._shown: str | None = None
        self._set_aside: dict[str, dict[str, Any]] = {}
        self._automatic: str | None = None
        #: What the options on show are until they are changed.
        self._usual: dict[str, Any] = {}

        found = installed().of_kind(self._base)
        reasons = {each.component.name: each.unavailable() for each in found}
        if self._given is not None:
            reasons[self._given.name] = None
        self.names = list(reasons)
        menu: list[tuple[str, object]] = [
            (f"{name} (unavailable)" if reason else name, name) for name, reason in reasons.items()
        ]
        if self._declared.default is None:
            menu.insert(0, ("not set", NOT_SET))
        super().__init__(field, "", edited, ui.Dropdown(options=menu))

        missing = [f"{name} is unavailable: {why}" for name, why in reasons.items() if why]
        missing += [f"{each.package} failed to load: {each.error}" for each in installed().failures]
        self.missing = Note("help", "\n".join(missing))
        self._rows = box("options")
        self.widget.children += (self._rows, self.missing.widget)
        self.show(self._given.name if self._given else None)
        self.input.observe(self._on_choice, "value")

    @property
    def value(self) -> Component | None:
        """The chosen component. An error's `option` is the name of the control at fault."""
        if chosen(self.input.value) is None:
            return None
        if self._class is None:
            raise OptionError(str(self._problem), option=self._field)
        return self._make(self._class, self._values())

    @property
    def automatic_options(self) -> dict[str, Any]:
        """While no component is chosen, the changed options of whichever suits the source."""
        return {} if chosen(self.input.value) else self._set_aside.get(_AUTOMATIC, {})

    def automatic(self, name: str) -> Component:
        """The component of that name, with those of the `automatic_options` that it has."""
        return self._make(installed().find(self._base, name), self.automatic_options)

    def _make(self, kind: type[Component], options: Mapping[str, Any]) -> Component:
        fields = kind.model_fields
        given = {
            name: value
            for name, value in options.items()
            if name in fields and (value is not None or not fields[name].is_required())
        }
        try:
            return kind(**given)
        except OptionError as error:
            at = f"{self._field}.{error.option}" if error.option in fields else self._field
            raise OptionError(str(error), option=at) from None

    def show(self, value: str | None) -> None:
        self._name(value)
        self._build(value or self._automatic)

    def show_automatic(self, name: str) -> None:
        """While none is chosen, offer the options of this one."""
        self._automatic = name
        if chosen(self.input.value) is None and name != self._shown:
            self._build(name)

    def state(self, name: str) -> dict[str, Any]:
        choice = chosen(self.input.value)
        options = self._set_aside | ({choice: self._values()} if choice and self._class else {})
        return {name: choice} | {
            f"{name}.{owner}.{option}": value
            for owner, values in options.items()
            for option, value in values.items()
        }

    def restore(self, name: str, state: Mapping[str, Any]) -> None:
        options: dict[str, dict[str, Any]] = {}
        for key, value in state.items():
            if key.startswith(f"{name}."):
                owner, _, option = key.removeprefix(f"{name}.").rpartition(".")
                options.setdefault(owner, {})[option] = value
        choice = state[name]
        if choice and choice not in self.names:  # Its plugin has gone, or its cell has not run yet.
            self.names.append(choice)
            self._name(choice, (*self.input.options, (f"{choice} (missing)", choice)))
        with suppress(TraitError):
            self._name(choice)
        self._set_aside = options
        self._build(chosen(self.input.value) or self._automatic)

    def _values(self) -> dict[str, Any]:
        return {option: control.value for option, control in self.options.items()}

    def _name(self, name: str | None, menu: Sequence[tuple[str, object]] = ()) -> None:
        self._showing = True
        try:
            if menu:
                self.input.options = menu
            self.input.value = name or NOT_SET
        finally:
            self._showing = False

    def _on_choice(self, change: Any) -> None:
        if not self._showing:
            if (left := chosen(change.old)) and self._class:
                self._set_aside[left] = self._values()
            self._build(chosen(change.new) or self._automatic)
            self._edited()

    def _on_option(self) -> None:
        if not chosen(self.input.value):
            options = self.automatic_options | self._values()
            self._set_aside[_AUTOMATIC] = {
                name: value
                for name, value in options.items()
                if value != self._usual.get(name, ...)
            }
        self._edited()

    def _build(self, name: str | None) -> None:
        self._shown = name
        self._class = self._problem = None
        values: Mapping[str, Any] = {}
        if self._given is not None and self._given.name == chosen(self.input.value):
            self._class, values = type(self._given), dict(self._given)
        elif name is not None:
            try:
                self._class = installed().find(self._base, name)
            except VidkitError as error:
                self._problem = str(error)
                if name not in installed().names(self._base):
                    self._problem = (
                        f"The {self._field} {name!r} is missing. If a cell defines it, run that "
                        "cell and then the panel's again. Otherwise, choose another."
                    )
            values = self._job.tuned_options(self._field, name)

        fields = self._class.model_fields if self._class else {}
        aside = self._set_aside
        earlier = aside.get(chosen(self.input.value)) or aside.get(_AUTOMATIC, {})
        options, self._usual = {}, {}
        for option, field in fields.items():
            usual = None if field.is_required() else field.get_default(call_default_factory=True)
            self._usual[option] = usual = values.get(option, usual)
            options[option] = OptionControl(option, field, usual, self._on_option)
            if option in earlier:
                options[option].restore(option, earlier)
        self.options = options
        replaced = self._rows.children
        self._rows.children = [control.widget for control in self.options.values()]
        close_widgets(replaced)
        about = inspect.getdoc(self._class) if self._class else self._declared.description
        self.help.show(" ".join((about or "").split("\n\n")[0].split()))


class Form(Generic[Model]):
    """One control for each field of a job, or of other options. Those `left_out` are defaults."""

    def __init__(self, initial: Model, edited: Callable[[], None], *left_out: str) -> None:
        self._class = type(initial)
        self.fields: dict[str, ComponentChooser | OptionControl] = {
            name: ComponentChooser(initial, name, edited)
            if isinstance(initial, Job) and name in initial.component_fields()
            else OptionControl(name, field, getattr(initial, name), edited)
            for name, field in self._class.model_fields.items()
            if name not in left_out
        }

    @property
    def controls(self) -> dict[str, Control]:
        """Every control by name; a component's options are named like `sampler.clips`."""
        found: dict[str, Control] = dict(self.fields)
        for name, control in self.fields.items():
            if isinstance(control, ComponentChooser):
                found |= {f"{name}.{option}": each for option, each in control.options.items()}
        return found

    def value(self) -> Model:
        """What the controls describe. An error's `option` is its control's name."""
        return self._class(**{name: control.value for name, control in self.fields.items()})


def state_of(options: Options) -> State:
    """The state of a form that shows those options."""
    state: State = {}
    for name, value in options:
        if isinstance(value, Component):
            state |= {f"{name}.{value.name}.{option}": each for option, each in value}
        state[name] = value.name if isinstance(value, Component) else value
    return state


def is_for_automatic(key: str) -> bool:
    """Whether that key of a state is an option that was changed while no component was chosen."""
    return f".{_AUTOMATIC}." in key
