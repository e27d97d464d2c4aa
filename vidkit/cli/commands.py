"""The commands that are no job: `info`, `plugins`, `run` and `lab`."""

import json
from pathlib import Path
from typing import Annotated

import typer

import vidkit
from vidkit.cli.jobs import ColumnsOption, LayoutOption, RootOption, SourcesArgument
from vidkit.cli.output import complain, say, say_fields
from vidkit.errors import OptionError, VidkitError
from vidkit.host.components import Decoder
from vidkit.host.registry import KINDS, installed, resolve
from vidkit.lists.find import find_sources
from vidkit.sources.places.urls import without_secrets
from vidkit.video.video import Video

FORMAT_VERSION = 1


def info(
    sources: SourcesArgument,
    decoder: Annotated[
        str | None, typer.Option(metavar="NAME", help="By default, the one that suits the source.")
    ] = None,
    pattern: Annotated[
        str | None, typer.Option(metavar="GLOB", help="Which images of a folder are its frames.")
    ] = None,
    root: RootOption = None,
    layout: LayoutOption = None,
    columns: ColumnsOption = None,
    as_json: Annotated[bool, typer.Option("--json", help="One JSON object a line.")] = False,
) -> None:
    """Show a video's real frame count, size and rate."""
    choice = {"name": decoder or "images", "pattern": pattern} if pattern else decoder
    component = resolve(Decoder, choice) if choice else None
    failed = False
    entries = find_sources(sources, root=root, layout=layout, columns=columns)
    for entry in entries:
        # Among many sources, a file's name alone may not say which is meant.
        place = (
            f"{entry.place.parent() if entry.is_local else entry.address}: "
            if len(entries) > 1
            else ""
        )
        try:
            with Video(entry, component) as video:
                keyframes = video.info.keyframes
                facts = video.info.to_dict() | {
                    "keyframe_count": None if keyframes is None else len(keyframes),
                    "decoder": video.decoder.name,
                }
        except VidkitError as error:
            complain("error", error if entry.address in str(error) else f"{place}{error}")
            failed = True
            continue
        if as_json:
            stored = {"format_version": FORMAT_VERSION, "source": entry.address} | facts
            typer.echo(json.dumps(stored))
        else:
            say(place + video.summary())
            say_fields(facts | {"name": None})
    if failed:
        raise typer.Exit(1)


def plugins() -> None:
    """List the installed components, and any that are broken."""
    registry = installed()
    name_width = max((len(each.component.name) for each in registry.registrations), default=0)
    package_width = max((len(each.package) for each in registry.registrations), default=0)
    for kind, (_, base) in KINDS.items():
        say(f"{kind.replace('_', ' ').capitalize()}s")
        known = registry.of_kind(getattr(vidkit, base))
        for each in known:
            name = each.component.name
            purpose = (each.component.__doc__ or "").strip().partition("\n")[0]
            say(f"  {name:{name_width}}  {each.package:{package_width}}  {purpose}".rstrip())
            if reason := each.unavailable():
                say(f"    unavailable: {reason}")
            rivals = [o.package for o in known if o.component.name == name and o is not each]
            if rivals:
                say(f"    name collision with {' and '.join(rivals)}: uninstall or rename one")
    if registry.failures:
        say("Broken plugins")
        for failure in registry.failures:
            say(f"  {failure.package} ({failure.plugin}): {failure.error}")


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
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Short for -p overwrite True.")
    ] = False,
    html: Annotated[bool, typer.Option("--html", help="Also write an HTML report.")] = False,
) -> None:
    """Run a notebook unattended, and keep it with its pictures."""
    from vidkit.lab import run_notebook

    given = dict(each.split("\0") for each in parameters or ())
    shorts = {"source": source, "output_dir": out, "overwrite": "True" if overwrite else None}
    for name, value in shorts.items():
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
