"""A model's declared options as controls."""

from collections.abc import Callable
from typing import Any, Generic, TypeVar

from vidkit.host.components import Component
from vidkit.host.job import Job
from vidkit.host.options import Options
from vidkit.widgets.chooser import ComponentChooser
from vidkit.widgets.controls import Control, OptionControl

Model = TypeVar("Model", bound=Options)
#: Values as they stand, valid or not. A component's options are named like `sampler.tsn.segments`.
State = dict[str, Any]


class Form(Generic[Model]):
    """One control for each field of a job, or of other options."""

    def __init__(self, initial: Model, edited: Callable[[], None]) -> None:
        self._class = type(initial)
        self.fields: dict[str, ComponentChooser | OptionControl] = {
            name: ComponentChooser(initial, name, edited)
            if isinstance(initial, Job) and name in initial.component_fields()
            else OptionControl(name, field, getattr(initial, name), edited)
            for name, field in self._class.model_fields.items()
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
