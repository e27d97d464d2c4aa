"""Choosing a component from the installed plugins, and setting its options."""

import inspect
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

import ipywidgets as ui
from traitlets import TraitError

from vidkit.errors import OptionError, VidkitError
from vidkit.host.components import Component
from vidkit.host.job import Job
from vidkit.host.registry import installed
from vidkit.widgets.controls import Control, OptionControl
from vidkit.widgets.parts import NOT_SET, Note, box, chosen, close_widgets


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

    def show(self, value: str | None) -> None:
        self._name(value)
        self._build(value or self._automatic)

    def show_automatic(self, name: str) -> None:
        """While none is chosen, offer the options of this one. Changing an option chooses it."""
        self._automatic = name
        if chosen(self.input.value) is None and name != self._shown:
            self._build(name)

    def state(self, name: str) -> dict[str, Any]:
        choice = chosen(self.input.value)
        options = self._set_aside | ({choice: self._values()} if choice else {})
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
        with suppress(TraitError):  # A plugin may have gone since.
            self._name(state[name])
        self._set_aside = options
        self._build(chosen(self.input.value) or self._automatic)

    def _values(self) -> dict[str, Any]:
        return {option: control.value for option, control in self.options.items()}

    def _name(self, name: str | None) -> None:
        self._showing = True
        try:
            self.input.value = name or NOT_SET
        finally:
            self._showing = False

    def _on_choice(self, change: Any) -> None:
        if not self._showing:
            if left := chosen(change.old):
                self._set_aside[left] = self._values()
            self._build(chosen(change.new) or self._automatic)
            self._edited()

    def _on_option(self) -> None:
        self._name(self._shown)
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
            values = self._job.tuned_options(self._field, name)

        fields = self._class.model_fields if self._class else {}
        # An automatic choice runs with its usual options, so those are what it shows.
        earlier = self._set_aside.get(chosen(self.input.value), {})
        options = {}
        for option, field in fields.items():
            usual = None if field.is_required() else field.get_default(call_default_factory=True)
            options[option] = OptionControl(
                option, field, values.get(option, usual), self._on_option
            )
            if option in earlier:
                options[option].restore(option, earlier)
        self.options = options
        replaced = self._rows.children
        self._rows.children = [control.widget for control in self.options.values()]
        close_widgets(replaced)
        about = inspect.getdoc(self._class) if self._class else self._declared.description
        self.help.show(" ".join((about or "").split("\n\n")[0].split()))
