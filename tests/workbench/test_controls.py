from enum import StrEnum
from pathlib import Path
from typing import Literal

import ipywidgets as ui
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import Field, create_model

from tests.jobs import JOBS, job_class
from vidkit.host.options import Options
from vidkit.host.registry import installed
from vidkit.widgets.controls import Form
from vidkit.widgets.parts import close_widgets


class Side(StrEnum):
    LEFT = "left"
    RIGHT = "right"


class Everything(Options):
    name = "everything"

    switch: bool = True
    """A <b>switch</b>."""
    maybe: bool | None = None
    mode: Literal["a", "b"] = "b"
    side: Side = Side.LEFT
    count: int = Field(4, ge=1)
    share: float = Field(0.123456, gt=0, lt=1)
    limit: int | None = None
    mean: tuple[float, float, float] = (0.1, 0.2, 0.3)
    pattern: str | None = None
    file: Path | None = None


def test_each_type_gets_its_control():
    form = Form(Everything(), lambda: None)
    kinds = {name: type(control.input) for name, control in form.controls.items()}
    assert kinds == {
        "switch": ui.Checkbox,
        **dict.fromkeys(["maybe", "mode", "side"], ui.Dropdown),
        "count": ui.IntText,
        "share": ui.FloatText,
        **dict.fromkeys(["limit", "mean", "pattern", "file"], ui.Text),
    }
    assert form.controls["switch"].help.widget.value == "A &lt;b&gt;switch&lt;/b&gt;."
    assert form.value() == Everything()


@pytest.mark.parametrize(
    ("name", "entered", "expected"),
    [
        ("maybe", False, False),
        ("side", "right", Side.RIGHT),
        ("limit", " 12 ", 12),
        ("limit", "", None),
        ("mean", "0.5, 0.5, 1e-1", (0.5, 0.5, 0.1)),
        ("pattern", "007", "007"),
        ("file", "2024", Path("2024")),
    ],
)
def test_an_edit_reaches_the_setting(name, entered, expected):
    edits = []
    form = Form(Everything(limit=3), lambda: edits.append(name))
    form.controls[name].input.value = entered
    assert getattr(form.value(), name) == expected
    assert edits == [name]


def test_a_menu_can_go_back_to_not_set():
    form = Form(job_class("clips")(decoder="pyav", onnx_normalizes=True), lambda: None)
    for name in ("decoder", "onnx_normalizes"):
        form.controls[name].input.index = 0
        assert (getattr(form.value(), name), form.controls[name].input.label) == (None, "not set")


def test_a_typed_number_beyond_the_slider_is_kept():
    form = Form(Everything(), lambda: None)
    count = form.controls["count"]
    count.input.value = 5000
    assert (form.value().count, count.slider.value) == (5000, count.slider.max)


@given(
    low=st.floats(-1e3, 1e3),
    span=st.floats(1e-3, 1e6),
    share=st.floats(0.01, 0.99),
    strict=st.booleans(),
)
def test_a_slider_offers_only_allowed_values_and_changes_none(low, span, share, strict):
    value = low + share * span
    limits = {"gt": low, "lt": low + span} if strict else {"ge": low, "le": low + span}
    model = create_model("Model", __base__=Options, x=(float, Field(value, **limits)))
    form = Form(model(), lambda: None)
    control = form.controls["x"]
    assert form.value().x == value
    for position in (control.slider.max, 0):
        control.slider.value = position
        assert form.value().x == control.input.value
    close_widgets([control.widget])


@pytest.mark.parametrize("name", JOBS)
def test_every_installed_component_gives_its_defaults_and_help(name):
    job = job_class(name)
    form = Form(job(), lambda: None)
    assert form.value() == job()
    for field, base in job.component_fields().items():
        for each in installed().of_kind(base):
            if not each.unavailable():
                form.controls[field].input.value = each.component.name
                assert getattr(form.value(), field) == getattr(
                    job(**{field: each.component.name}), field
                )
                assert all(control.help.text for control in form.controls.values())
