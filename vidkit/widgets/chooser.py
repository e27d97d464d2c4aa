"""Choosing a component from the installed plugins, and setting its options."""

import inspect
from collections.abc import Callable
from typing import Any

import ipywidgets as ui

from vidkit.errors import OptionError, VidkitError
from vidkit.host.components import Component
from vidkit.host.job import Job
from vidkit.host.registry import installed
from vidkit.widgets.controls import Control, OptionControl
from vidkit.widgets.parts import NOT_SET, Note, box, chosen, close_widgets


class ComponentChooser(Control):
    """A menu of the components of one kind, above the chosen one's options."""

    def __init__(self, job: Job, field: str, edited: Callable[[], None]) -> None:
        self._field = field
        self._declared = type(job).model_fields[field]
        self._base = job.component_fields()[field]
        self.options: dict[str, OptionControl] = {}
        self._given: Component | None = getattr(job, field)
        self._class: type[Component] | None = None
        self._problem: str | None = None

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
        self.input.value = self._given.name if self._given else NOT_SET

        missing = [f"{name} is unavailable: {why}" for name, why in reasons.items() if why]
        missing += [f"{each.package} failed to load: {each.error}" for each in installed().failures]
        self.missing = Note("help", "\n".join(missing))
        self._rows = box("options")
        self.widget.children += (self._rows, self.missing.widget)
        self._choose(chosen(self.input.value))
        self.input.observe(self._on_choice, "value")

    @property
    def value(self) -> Component | None:
        """The chosen component. An error's `option` is the name of the control at fault."""
        if self._problem:
            raise OptionError(self._problem, option=self._field)
        if self._class is None:
            return None
        fields = self._class.model_fields
        given = {
            name: control.value
            for name, control in self.options.items()
            if control.value is not None or not fields[name].is_required()
        }
        try:
            return self._class(**given)
        except OptionError as error:
            at = f"{self._field}.{error.option}" if error.option in fields else self._field
            raise OptionError(str(error), option=at) from None

    def _on_choice(self, change: Any) -> None:
        self._choose(chosen(change.new))
        self._edited()

    def _choose(self, name: str | None) -> None:
        self._class = self._problem = None
        values: dict[str, Any] = {}
        if self._given is not None and name == self._given.name:
            self._class, values = type(self._given), dict(self._given)
        elif name is not None:
            try:
                self._class = installed().find(self._base, name)
            except VidkitError as error:
                self._problem = str(error)
            default = self._declared.default
            values = default if isinstance(default, dict) and default["name"] == name else {}

        fields = self._class.model_fields if self._class else {}
        self.options = {}
        for option, field in fields.items():
            usual = None if field.is_required() else field.get_default(call_default_factory=True)
            value = values.get(option, usual)
            self.options[option] = OptionControl(option, field, value, self._edited)
        replaced = self._rows.children
        self._rows.children = [control.widget for control in self.options.values()]
        close_widgets(replaced)
        about = inspect.getdoc(self._class) if self._class else self._declared.description
        self.help.show(" ".join((about or "").split("\n\n")[0].split()))
