"""`vidkit run` and `vidkit lab`."""

from pathlib import Path
from typing import Annotated

import typer

from vidkit.cli.output import say
from vidkit.errors import OptionError
from vidkit.sources.places.urls import without_secrets


def run(
    notebook: Annotated[
        str, typer.Argument(metavar="NOTEBOOK", help="A job's name, such as clips, or a path.")
    ],
    source: Annotated[
        str | None, typer.Argument(metavar="SOURCE", help="Short for -p source SOURCE.")
    ] = None,
    out: Annotated[
        str | None, typer.Option("--out", "-o", metavar="DIR", help="Short for -p output_dir DIR.")
    ] = None,
    parameters: Annotated[
        list[str] | None,
        typer.Option("--parameter", "-p", metavar="NAME VALUE", help="Set a parameter."),
    ] = None,
    parameters_file: Annotated[
        Path | None,
        typer.Option("--parameters-file", "-f", metavar="FILE", help="YAML; -p wins over it."),
    ] = None,
    executed: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Where to keep the notebook; by default in output_dir."),
    ] = None,
    html: Annotated[bool, typer.Option("--html", help="Also write an HTML report.")] = False,
) -> None:
    """Run a notebook unattended, and keep it with its pictures."""
    from vidkit.lab import run_notebook

    given = dict(each.split("\0") for each in parameters or ())
    for name, value in {"source": source, "output_dir": out}.items():
        if value is not None and given.setdefault(name, value) != value:
            first, second = without_secrets([value, given[name]])
            raise OptionError(f"{name} is given twice, as {first} and as {second}.")
    written = run_notebook(
        notebook, given, parameters_file=parameters_file, executed=executed, html=html
    )
    for path in written:
        say(str(path))


def pair_parameters(words: list[str]) -> list[str]:
    """Join the two words after each `-p`: Typer has no repeatable option of two values."""
    paired = []
    rest = iter(words)
    for word in rest:
        paired.append(word)
        if word in ("-p", "--parameter"):
            name, value = next(rest, None), next(rest, None)
            if name is None or value is None or name.startswith("-") or "=" in name:
                raise OptionError(f"{word} takes a name and a value, as in {word} seed 1.")
            paired.append(f"{name}\0{value}")
        elif word.startswith(("-p", "--parameter=")):
            raise OptionError("-p takes a name and a value as two words, as in -p seed 1.")
    return paired


def lab(
    context: typer.Context,
    folder: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Where the notebooks are, or are copied to.")
    ] = None,
) -> None:
    """Open the notebooks in JupyterLab. It gets any other options, such as --no-browser."""
    from vidkit.lab import start_lab

    raise typer.Exit(start_lab(folder, context.args))
