"""The options of every command that takes sources."""

from typing import Annotated

import typer

SourcesArgument = Annotated[
    list[str],
    typer.Argument(metavar="SOURCE", help="Files, folders, URLs, archives, quoted globs or lists."),
]
RootOption = Annotated[
    str | None,
    typer.Option(
        metavar="DIR", help="Where a list's paths start.  [default: beside it]", show_default=False
    ),
]
LayoutOption = Annotated[
    str | None,
    typer.Option(
        metavar="NAME",
        help="A list's layout, where it is ambiguous: videos, frames, frames_with_offset, "
        "kinetics, ucf101 or csv.",
        show_default=False,
    ),
]
ColumnsOption = Annotated[
    str | None,
    typer.Option(
        metavar="ROLE=NAME,...",
        help="A table's columns for any of path, label, start_seconds, end_seconds, start_frame "
        "and frame_count, such as path=video_id,start_seconds=start.",
        show_default=False,
    ),
]
