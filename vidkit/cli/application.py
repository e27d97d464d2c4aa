"""The commands together, and what becomes of their errors."""

import io
import sys
import warnings
from importlib.metadata import version
from typing import Annotated

import typer

from vidkit.cli import commands, jobs, review, search
from vidkit.cli.output import complain
from vidkit.errors import OptionError, VidkitError, VidkitWarning
from vidkit.host.job import Job
from vidkit.host.registry import installed
from vidkit.workers.spare import drop_spares

_FAILED, _MISUSED = 1, 2


def run(words: list[str]) -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper) and not stream.isatty():
            # Redirected on Windows, it would be in a code page that lacks most characters.
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    with warnings.catch_warnings():
        warnings.simplefilter("always", VidkitWarning)
        warnings.showwarning = lambda message, *_: complain("warning", message)
        try:
            chosen = words[0] if words else None
            words = commands.pair_parameters(words) if chosen == "run" else words
            _application(chosen)(words, prog_name="vidkit")
        except (VidkitError, OSError) as error:
            complain("error", error)
            sys.exit(_MISUSED if isinstance(error, OptionError) else _FAILED)
        finally:
            drop_spares()


def _application(chosen: str | None) -> typer.Typer:
    application = typer.Typer(
        no_args_is_help=True,
        add_completion=False,
        rich_markup_mode=None,  # Plugins' help is text, and long flags are not cut short.
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
    )
    application.callback()(_vidkit)
    for each in installed().of_kind(Job):
        jobs.add_command(application, each.component, with_flags=each.component.name == chosen)
    application.command(no_args_is_help=True)(search.search)
    application.command()(commands.info)
    application.command()(commands.plugins)
    application.command()(commands.run)
    passing_on = {"allow_extra_args": True, "ignore_unknown_options": True}
    application.command(context_settings=passing_on)(commands.lab)
    application.command(context_settings=passing_on)(review.review)
    return application


def _show_version(asked: bool) -> None:
    if asked:
        typer.echo(f"vidkit {version('vidkit-lab')}")
        raise typer.Exit


def _vidkit(
    _: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version and exit.")
    ] = False,
) -> None:
    """Turn video into clips, motion and features."""
