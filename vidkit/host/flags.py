"""A job's settings as command-line flags, and back. Both come from the declared options."""

import json
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import yaml
from pydantic import ConfigDict, TypeAdapter, ValidationError
from pydantic.fields import FieldInfo
from pydantic_core import to_jsonable_python

from vidkit.errors import OptionError, suggest
from vidkit.files import Source
from vidkit.host.job import Job
from vidkit.host.options import ADDS_UP, Options
from vidkit.host.registry import installed
from vidkit.host.shell import shell_line
from vidkit.host.typed_yaml import load_yaml


@dataclass(frozen=True)
class Flag:
    """`--setting`, or `--setting-option` for an option of the component in that setting."""

    setting: str
    option: str | None
    #: The declaration in the job, or in each component that has the option, by name.
    fields: dict[str, FieldInfo]

    @property
    def name(self) -> str:
        return _flag_name(self.setting, self.option)

    @property
    def is_switch(self) -> bool:
        """Whether it is `--name` or `--no-name`, without a value."""
        return all(
            field.annotation is bool or (field.annotation == bool | None and field.default is None)
            for field in self.fields.values()
        )

    @property
    def adds_up(self) -> bool:
        """Whether it may be given again for more items."""
        return self.option is None and any(ADDS_UP in f.metadata for f in self.fields.values())


def flags_of(job: type[Job]) -> list[Flag]:
    """Every flag of a job, with those of all the installed components that it can hold."""
    flags = []
    components = job.component_fields()
    for setting, field in job.model_fields.items():
        flags.append(Flag(setting, None, {job.name: field}))
        options: dict[str, dict[str, FieldInfo]] = {}
        for each in installed().of_kind(components[setting]) if setting in components else ():
            for option, declared in each.component.model_fields.items():
                options.setdefault(option, {})[each.component.name] = declared
        flags += [Flag(setting, option, fields) for option, fields in options.items()]
    return flags


def default_choice(job: type[Job], setting: str) -> dict[str, Any]:
    """The name and options of a setting's default component; empty if it is chosen by source."""
    default = job.model_fields[setting].default
    return {"name": default} if isinstance(default, str) else dict(default or {})


def default_value(job: type[Job], flag: Flag, owner: str) -> Any:
    """What holds when the flag is not given, as JSON data; `...` if it must be given."""
    choice = default_choice(job, flag.setting) if flag.setting in job.component_fields() else None
    if choice is not None and flag.option is None:
        return choice.get("name")
    if flag.option and flag.option in (tuned := job.tuned_options(flag.setting, owner)):
        return to_jsonable_python(tuned[flag.option])
    field = flag.fields[owner]
    if field.is_required() or field.default_factory_takes_validated_data:
        return ...
    return to_jsonable_python(field.get_default(call_default_factory=True), fallback=str)


def job_from_flags(job: type[Job], given: Mapping[str, Any]) -> Job:
    """Make a job from flags' names and their values as typed: a list, if the flag adds up."""
    flags = {flag.name: flag for flag in flags_of(job)}
    components = job.component_fields()
    settings: dict[str, Any] = {}
    for name, text in given.items():
        flag = flags[name]
        if flag.setting not in components:
            settings[flag.setting] = (
                [item for each in text for item in _validated(job, flag.setting, each)]
                if isinstance(text, list)
                else parse_typed(text, flag.fields[job.name])
            )
            continue
        chooser = _flag_name(flag.setting, None)
        chosen = given.get(chooser) or default_choice(job, flag.setting).get("name")
        choice = settings.setdefault(flag.setting, {"name": chosen})
        if flag.option is None:
            continue
        if chosen not in flag.fields:
            remedy = f"Add {chooser} {' or '.join(flag.fields)}."
            if chosen:
                options = installed().find(components[flag.setting], str(chosen)).model_fields
                own = suggest(name, (_flag_name(flag.setting, option) for option in options))
                remedy = f"{chosen} has no such option. {own} Or use {remedy.removeprefix('Add ')}"
            raise OptionError(f"{name} belongs to another {flag.setting}. {remedy}")
        choice[flag.option] = parse_typed(text, flag.fields[str(chosen)])
    return job(**settings)


def _validated(job: type[Job], setting: str, text: str) -> Any:
    alone: dict[str, Any] = {setting: parse_typed(text, job.model_fields[setting])}
    return getattr(job(**alone), setting)


def job_flags(job: Job) -> list[str]:
    """The words that give these settings on a command line. Defaults are left out."""
    return [word for flag in flags_of(type(job)) for word in _words(job, flag)]


def command_line(
    job: Job,
    source: Source | Sequence[Source],
    out: Source,
    more: Sequence[str] = (),
    program: str = "vidkit",
) -> str:
    """The shell command that runs `job` on `source`, with `more` words at its end."""
    sources = [source] if isinstance(source, str | os.PathLike) else source
    paths = [*map(_as_path_word, sources), "--out", _as_path_word(out)]
    return shell_line([program, job.name, *paths, *job_flags(job), *more])


def _words(job: Job, flag: Flag) -> Iterator[str]:
    owner: Options | None = job
    held = getattr(job, flag.setting)
    if flag.option is not None:
        owner = held
    if owner is None or owner.name not in flag.fields:
        return
    if flag.option is None and flag.setting in job.component_fields():
        if held is not None and held.name != default_value(type(job), flag, job.name):
            yield from (flag.name, held.name)
        return
    option = flag.option or flag.setting
    value = owner.model_dump(mode="json", include={option}).get(option)
    if value == default_value(type(job), flag, owner.name):
        return
    if flag.is_switch:
        yield flag.name if value else f"--no-{flag.name[2:]}"
    elif isinstance(value, str) and parse_typed(value, flag.fields[owner.name]) == value:
        yield from (flag.name, value)
    else:
        yield from (flag.name, json.dumps(value, ensure_ascii=False))


def parse_typed(text: str | bool, field: FieldInfo) -> Any:
    """The first reading of `text` that suits the field's type; else the text, for its validator."""
    if isinstance(text, bool):
        return text
    adapter: TypeAdapter[Any] = TypeAdapter(
        list[field.annotation],  # type: ignore[name-defined]  # in a list, any type takes a config
        config=ConfigDict(arbitrary_types_allowed=True),
    )
    for reading in _readings(text):
        try:
            adapter.validate_python([reading])
        except ValidationError:
            continue
        return reading
    return text


def _readings(text: str) -> Iterator[Any]:
    with suppress(ValueError, RecursionError):
        yield json.loads(text)
    yield text
    if text.lower() == "none":
        yield None
    for written in (text, f"[{text.strip('()')}]"):
        try:
            parsed = load_yaml(written)
        except (yaml.YAMLError, ValueError, RecursionError):
            continue
        if isinstance(parsed, list | dict):
            yield parsed
    yield [each.strip() for each in text.split(",")]  # Such as names, of which one is `007`.


def _flag_name(setting: str, option: str | None) -> str:
    return f"--{setting}{f'-{option}' if option else ''}".replace("_", "-")


def _as_path_word(path: Source) -> str:
    text = os.fspath(path)
    return f"./{text}" if text.startswith("-") else text
