"""The `search` command."""

from typing import Annotated

import typer

import vidkit
from vidkit.cli.output import say
from vidkit.errors import OptionError
from vidkit.files import absolute, exists, output_path, whole_table
from vidkit.lists.write import HITS, write_list
from vidkit.sources.entry import Entry

_MOST_SHOWN = 20

_Time = Annotated[
    str | None, typer.Option(metavar="TIME", help="With --like: a stretch of that video.")
]


def search(
    folder: Annotated[str, typer.Argument(metavar="FOLDER", help="An output folder of embed.")],
    out: Annotated[str, typer.Option("--out", "-o", metavar="DIR", help=f"Where {HITS} goes.")],
    text: Annotated[
        str | None, typer.Argument(metavar="TEXT", help="What to look for, in quotes.")
    ] = None,
    like: Annotated[
        str | None, typer.Option(metavar="SOURCE", help="In place of TEXT: a picture or a video.")
    ] = None,
    start_seconds: _Time = None,
    end_seconds: _Time = None,
    top: Annotated[int, typer.Option(metavar="N", help="The most hits.")] = 20,
) -> None:
    """Find moments in embeddings by a sentence, a picture or a video."""
    example: str | Entry | None = like
    if start_seconds or end_seconds:
        if like is None:
            raise OptionError("--start-seconds and --end-seconds are a stretch of --like. Give it.")
        example = Entry(like, start_seconds=start_seconds, end_seconds=end_seconds)
    path = absolute(output_path(out)) / HITS
    if exists(path.parent) and not path.parent.is_dir():
        raise OptionError(f"{path.parent} is a file. Name a folder for {HITS}.")
    hits = vidkit.search(folder, text, top, like=example)
    with whole_table(path, noted := path.with_name(".hits.sha256")) as scratch:
        noted.touch()  # A list that no search wrote is the user's too.
        write_list(scratch, hits, path.parent)
    for hit in hits[:_MOST_SHOWN]:
        score, start, end = (hit.columns[e] for e in ("score", "start_seconds", "end_seconds"))
        say(f"{score:6.3f}  {hit.key}  {start:.2f} to {end:.2f} s")
    say(f"Wrote {len(hits):,} hit{'s' * (len(hits) != 1)} to {path}")
