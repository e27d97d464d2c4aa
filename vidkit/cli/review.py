"""The command `review`."""

from pathlib import Path
from typing import Annotated

import typer

from vidkit.cli.jobs import ColumnsOption, LayoutOption, RootOption
from vidkit.cli.output import say


def review(
    context: typer.Context,
    source: Annotated[
        str, typer.Argument(metavar="DIR_OR_LIST", help="An output folder, a list or any source.")
    ],
    out: Annotated[
        Path | None,
        typer.Option(
            "--out",
            "-o",
            metavar="DIR",
            help="Where decisions.csv is.  [default: the output folder, or NAME.review]",
        ),
    ] = None,
    root: RootOption = None,
    layout: LayoutOption = None,
    columns: ColumnsOption = None,
    ip: Annotated[str, typer.Option(metavar="ADDRESS", help="Where to listen.")] = "127.0.0.1",
    browser: Annotated[bool, typer.Option(help="Open the page in a browser.")] = True,
) -> None:
    """Play a list's rows on a page, and keep, reject or label them.

    Jupyter Server gets any other options, such as --port=8890.
    """
    from vidkit.review.rows import ReviewList
    from vidkit.review.standalone import serve

    listed = ReviewList(source, out, root=root, layout=layout, columns=columns)
    listed.load()

    def tell(address: str) -> None:
        say(f"Review at {address}")
        say(f"Decisions go to {listed.decisions.path}. Press Ctrl-C to stop.")

    serve(listed, [f"--ip={ip}", f"--ServerApp.open_browser={browser}", *context.args], tell)
