"""The `search` command."""

import hashlib
from pathlib import Path
from typing import Annotated

import typer

import vidkit
from vidkit.cli.output import say
from vidkit.errors import OptionError
from vidkit.files import absolute, exists, output_path, whole
from vidkit.lists.write import write_list
from vidkit.sources.entry import Entry

_LIST = "hits.csv"
# The list's digest, by which a later search knows that replacing it loses nobody's work.
_DIGEST = ".hits.sha256"
_MOST_SHOWN = 20

_Time = Annotated[
    str | None, typer.Option(metavar="TIME", help="With --like: a stretch of that video.")
]


def search(
    folder: Annotated[str, typer.Argument(metavar="FOLDER", help="An output folder of embed.")],
    out: Annotated[str, typer.Option("--out", "-o", metavar="DIR", help=f"Where {_LIST} goes.")],
    text: Annotated[
        str | None, typer.Argument(metavar="TEXT", help="What to look for, in quotes.")
    ] = None,
    like: Annotated[
        str | None, typer.Option(metavar="SOURCE", help="In place of TEXT: a picture or a video.")
    ] = None,
    start_seconds: _Time = None,
    end_seconds: _Time = None,
    top: Annotated[int, typer.Option(metavar="N", help="The most hits.")] = 20,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help=f"Replace {_LIST} even if it has been edited.")
    ] = False,
) -> None:
    """Find moments in embeddings by a sentence, a picture or a video."""
    example: str | Entry | None = like
    if start_seconds or end_seconds:
        if like is None:
            raise OptionError("--start-seconds and --end-seconds are a stretch of --like. Give it.")
        example = Entry(like, start_seconds=start_seconds, end_seconds=end_seconds)
    path = absolute(output_path(out)) / _LIST
    _check_room(path, overwrite)
    hits = vidkit.search(folder, text, top, like=example)
    _check_room(path, overwrite)  # Loading a model leaves time for an edit.
    with whole(path) as scratch:
        write_list(scratch, hits)
        digest = _digest(scratch)
    with whole(path.with_name(_DIGEST)) as scratch:
        scratch.write_bytes(digest)
    for hit in hits[:_MOST_SHOWN]:
        score, start, end = (hit.columns[e] for e in ("score", "start_seconds", "end_seconds"))
        say(f"{score:6.3f}  {hit.key}  {start:.2f} to {end:.2f} s")
    say(f"Wrote {len(hits):,} hit{'s' * (len(hits) != 1)} to {path}")


def _check_room(path: Path, overwrite: bool) -> None:
    if exists(path.parent) and not path.parent.is_dir():
        raise OptionError(f"{path.parent} is a file. Name a folder for {_LIST}.")
    noted = path.with_name(_DIGEST)
    if overwrite or not path.is_file() or (exists(noted) and noted.read_bytes() == _digest(path)):
        return
    raise OptionError(
        f"{path} is not as a search wrote it, and would be replaced. Move it, choose another "
        "output folder, or add --overwrite."
    )


def _digest(path: Path) -> bytes:
    return hashlib.sha256(path.read_bytes()).hexdigest().encode()
