"""Write reference.md from the declared options of the built-in jobs and components.

Given the names of installed packages, print the same page for their plugins instead.
"""

import inspect
import json
import sys
import types
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from pydantic.fields import FieldInfo
from pydantic_core import to_jsonable_python

import vidkit
from vidkit.host.flags import default_choice, default_value, flags_of
from vidkit.host.job import Job
from vidkit.host.options import Options
from vidkit.host.registry import KINDS, installed

PAGE = Path(__file__).with_name("reference.md")
_BOUNDS = {"ge": "≥", "gt": ">", "le": "≤", "lt": "<"}
_TYPE_NAMES = {
    "bool": "true or false",
    "int": "integer",
    "float": "number",
    "str": "text",
    "Path": "path",
    "NoneType": "null",
}
_INTRODUCTION = """\
# Options

This page lists every job's settings and every component's options. It is generated from the code by
`python docs/make_reference.py`. The site that `make docs` builds includes your installed plugins.

A job's setting has the same name in Python and in the notebooks, and a flag on the command line.
Give a component's option like this:

| where | how |
|---|---|
| Python | `vidkit.sampler("uniform", frames_per_clip=8)` |
| notebook parameters | `sampler = "uniform"` and `sampler_options = {"frames_per_clip": 8}` |
| command line | `--sampler uniform --sampler-frames-per-clip 8` |
"""


def reference(packages: Collection[str] = ("vidkit-lab",)) -> str:
    return "\n".join([_INTRODUCTION, *_components(packages)])


def _settings(job: type[Job]) -> Iterator[tuple[str, ...]]:
    components = job.component_fields()
    for flag in flags_of(job):
        if flag.option is not None:
            continue
        field = flag.fields[job.name]
        values, default = _values(field), _code(default_value(job, flag, job.name))
        if flag.setting in components:
            values = f"a {components[flag.setting].kind.replace('_', ' ')}"
            choice = default_choice(job, flag.setting)
            options = [f"{key}={_code(value)}" for key, value in choice.items() if key != "name"]
            default += f" with {', '.join(options)}" if options else ""
        yield f"`{flag.setting}`", f"`{flag.name}`", values, default, field.description or ""


def _components(packages: Collection[str]) -> Iterator[str]:
    for base in (getattr(vidkit, each.base) for each in KINDS.values()):
        ours = [each.component for each in installed().of_kind(base) if each.package in packages]
        if ours:
            yield f"## {base.kind.replace('_', ' ').capitalize()}s\n"
        for component in ours:
            yield from _heading(component)
            if issubclass(component, Job):
                columns, rows = ("setting", "flag"), list(_settings(component))
            else:
                columns, rows = ("option",), list(_options(component))
            if rows:
                yield _table((*columns, "values", "default", "meaning"), rows)


def _options(component: type[Options]) -> Iterator[tuple[str, ...]]:
    for name, field in component.model_fields.items():
        default = ... if field.is_required() else field.get_default(call_default_factory=True)
        yield f"`{name}`", _values(field), _code(default), field.description or ""


def _heading(declared: type[Options]) -> tuple[str, str]:
    return f"### `{declared.name}`\n", f"{inspect.getdoc(declared)}\n"


def _values(field: FieldInfo) -> str:
    bounds = [
        f"{sign} {getattr(rule, name):.10g}"
        for name, sign in _BOUNDS.items()
        for rule in field.metadata
        if getattr(rule, name, None) is not None
    ]
    return ", ".join([_type(field.annotation), *bounds])


def _type(annotation: Any) -> str:
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        return _type(arguments[0])
    if origin is Literal:
        return " or ".join(map(_code, arguments))
    if origin in (Union, types.UnionType):
        return " or ".join(map(_type, arguments))
    if origin in (tuple, list):
        return f"[{', '.join('…' if each is ... else _type(each) for each in arguments)}]"
    return _TYPE_NAMES.get(annotation.__name__, annotation.__name__)


def _code(value: object) -> str:
    if value is ...:
        return "required"
    value = to_jsonable_python(value, fallback=str)
    return f"`{value if isinstance(value, str) else json.dumps(value)}`"


def _table(columns: tuple[str, ...], rows: list[Any]) -> str:
    lines = [
        "| " + " | ".join(" ".join(cell.split()).replace("|", r"\|") for cell in row) + " |\n"
        for row in (columns, *rows)
    ]
    return "".join([lines[0], "|" + "---|" * len(columns) + "\n", *lines[1:]])


if __name__ == "__main__":
    if len(sys.argv) > 1:
        print(reference(sys.argv[1:]))
    else:
        PAGE.write_text(reference(), encoding="utf-8")
