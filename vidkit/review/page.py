"""The review page: one HTML file, with every row in it."""

import os
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any
from urllib.parse import quote

from jinja2 import Environment, PackageLoader, StrictUndefined, Template

from vidkit.lists.write import label_cell
from vidkit.review.rows import Lists, Row, entries_in, rows_of
from vidkit.sources.cells import storable

#: Cells that name a file in the output folder.
MEDIA_COLUMNS = ("thumbnail", "picture", "clip")

_UNSHOWN = {"key", "path", "in_pack", "address", "output", "format_version", *MEDIA_COLUMNS}
_UNSHOWN |= {"source_path", "other_path"}


def served_page(title: str, lists: Lists, server: Mapping[str, Any]) -> str:
    """The page that asks `server` for its pictures and clips, and sends it decisions."""
    return _page(title, lists, lambda row: {"clean": bool(row.cells.get("picture"))}, server, [])


def write_page(
    path: Path, folder: Path, tables: Mapping[str, Sequence[Mapping[str, Any]]], links: list[str]
) -> None:
    """Write the page that loads only files, for lists in `folder` whose rows are at hand."""

    def link(target: Path) -> str | None:
        is_there = target.anchor == folder.anchor and target.is_file()
        return _quoted(os.path.relpath(target, folder)) if is_there else None

    def media(row: Row) -> dict[str, Any]:
        cells, first = row.cells, row.parts[0]
        found: dict[str, Any] = {
            name: _quoted(cells[name]) for name in MEDIA_COLUMNS if cells.get(name)
        }
        if "clip" in found:
            return found | {"pieces": [{"url": found.pop("clip")}]}
        if photos := first.place.photos() or cells.get("photos"):
            holder = Path(first.address).parent if first.place.photos() else Path(first.address)
            named = cells["photos"].split(";") if cells.get("photos") else photos
            return found | {"pieces": [{"url": link(holder / e), "photo": True} for e in named]}
        pieces = []
        for part in row.played:
            url = link(part.path) if part.is_local else None
            pieces.append({"url": url, "start": part.start_seconds, "end": part.end_seconds})
        return found | {"pieces": pieces}

    lists = {
        name: rows_of(entries_in(name, rows, folder), folder, folder)
        for name, rows in tables.items()
    }
    page = _page(folder.name, lists, media, None, [(name, _quoted(name)) for name in links])
    path.write_text(page, "utf-8", "backslashreplace")


def _page(
    title: str,
    lists: Lists,
    media: Callable[[Row], dict[str, Any]],
    server: Mapping[str, Any] | None,
    links: list[tuple[str, str]],
) -> str:
    data = [_list_data(name, rows, media) for name, rows in lists.items()]
    return _template().render(title=title, lists=data, server=server, links=links)


def _list_data(
    name: str, rows: Mapping[str, Row], media: Callable[[Row], dict[str, Any]]
) -> dict[str, Any]:
    cells = [_cells(row) for row in rows.values()]
    columns = [
        column
        for column in dict.fromkeys(column for each in cells for column in each)
        if column not in _UNSHOWN and not column.startswith("vidkit_")
    ]
    return {
        "name": name.removesuffix(".csv"),
        "columns": storable(columns),
        "rows": [
            [
                row_id,
                [each.key for each in row.parts],
                row.other and row.other.key,
                media(row),
                [storable(own.get(column)) for column in columns],
            ]
            for (row_id, row), own in zip(rows.items(), cells, strict=True)
        ],
    }


def _cells(row: Row) -> dict[str, Any]:
    first = row.parts[0]
    own = {"start_seconds": first.start_seconds, "end_seconds": first.end_seconds}
    if first.frame_range is not None:
        own = {"start_frame": first.frame_range.start, "frame_count": len(first.frame_range)}
    return own | {**row.cells, "label": label_cell(first.labels)}


def _quoted(path: str) -> str:
    return quote(os.fsencode(Path(path).as_posix()))


@cache
def _template() -> Template:
    loader = PackageLoader(__package__, ".")
    pages = Environment(loader=loader, autoescape=True, undefined=StrictUndefined)
    pages.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    return pages.get_template("page.html")
