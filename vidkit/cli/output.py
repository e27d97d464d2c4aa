"""Printing text that may hold any file's name."""

from collections.abc import Mapping

import typer

from vidkit.files import printable


def say(text: str, *, to_errors: bool = False) -> None:
    """Print, with control characters and undecodable bytes spelt out."""
    typer.echo(printable(text, keep="\n"), err=to_errors)


def complain(level: str, message: object) -> None:
    say(f"{level}: {' '.join(str(message).splitlines())}", to_errors=True)


def say_fields(fields: Mapping[str, object]) -> None:
    """Print the values that say something, in two columns."""
    told = {name: value for name, value in fields.items() if value not in (None, [], {}, "")}
    width = max(map(len, told), default=0)
    for name, value in told.items():
        say(f"  {name.replace('_', ' '):{width}}  {_in_words(value)}")


def _in_words(value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        return f"{value:.6g}"
    if isinstance(value, list):
        return ", ".join(map(_in_words, value))
    if isinstance(value, dict):
        return ", ".join(f"{name} {_in_words(each)}" for name, each in value.items())
    return str(value)
