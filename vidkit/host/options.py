"""Declared options: the base of components and of jobs."""

from typing import Any, ClassVar

from pydantic import BaseModel, ConfigDict, ValidationError

from vidkit.errors import OptionError, suggest
from vidkit.sources.places.urls import secrets_in, without_secrets

#: In a setting's annotation: it holds items, and its flag may be given again for more.
ADDS_UP = "adds up"


class Options(BaseModel):
    """Frozen, validated settings. A field's description or docstring is its help text."""

    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        allow_inf_nan=False,
        use_attribute_docstrings=True,
        defer_build=True,
    )

    name: ClassVar[str]

    def __init__(self, /, **options: Any) -> None:
        try:
            super().__init__(**options)
        except ValidationError as error:
            raise _explain(type(self), error) from None


def _explain(model: type[Options], error: ValidationError) -> OptionError:
    first = error.errors()[0]
    owner = getattr(model, "name", model.__name__)
    option = str(first["loc"][0]) if first["loc"] else None
    cause = first.get("ctx", {}).get("error")
    if isinstance(cause, OptionError):
        return OptionError(str(cause), option=option or cause.option)
    if first["type"] == "extra_forbidden":
        message = f"{owner} has no option {option!r}. {suggest(str(option), model.model_fields)}"
    elif first["type"] == "missing" and len(first["loc"]) == 1:
        message = f"{owner} needs the option {option!r}."
    else:
        rule = str(cause or first["msg"]).rstrip(".")
        place = "".join(f"[{part}]" for part in first["loc"][1:] if isinstance(part, int))
        given = without_secrets(first["input"]) if secrets_in(first["input"]) else first["input"]
        value = f"{option}{place}={given!r:.200} is not allowed. " if option else ""
        message = f"{owner}: {value}{rule}."
    return OptionError(message, option=option)
