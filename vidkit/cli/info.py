"""`vidkit info`."""

import json
from typing import Annotated

import typer

from vidkit.cli.output import complain, say, say_fields
from vidkit.cli.sources import ColumnsOption, LayoutOption, RootOption, SourcesArgument
from vidkit.errors import VidkitError
from vidkit.host.components import Decoder
from vidkit.host.registry import resolve
from vidkit.sources.find import find_sources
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
