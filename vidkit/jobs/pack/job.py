"""The pack job, and the function that runs it."""

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from tempfile import SpooledTemporaryFile
from typing import Any, cast

from vidkit.errors import SourceError, VidkitError
from vidkit.files import Source, exists
from vidkit.host.components import Progress
from vidkit.host.job import ListJob, stage
from vidkit.host.outcomes import Record, Records
from vidkit.jobs.pack.result import Pack, Part, size_text
from vidkit.jobs.pack.settings import Storage
from vidkit.jobs.pack.table import TABLE, Row, Table, has_table, row_of
from vidkit.lists.find import Sources
from vidkit.lists.tables import Columns
from vidkit.runner.manifest import job_in
from vidkit.sources.entry import Entry
from vidkit.sources.places import place_of
from vidkit.sources.places.urls import is_url
from vidkit.sources.suffixes import PART_SUFFIX

_MOST_BYTES_IN_MEMORY = 2**27
_SOURCES_TRIED = 12


class PackJob(ListJob, Storage):
    """Store a dataset's frames once, in a form that is many times quicker to train from."""

    name = "pack"
    output_suffix = PART_SUFFIX
    report_files = (TABLE,)

    def run(self, source: Entry, *, progress: Progress | None = None) -> Part:
        from vidkit.jobs.pack.codec import write_part

        with self.open(source, progress) as video:
            file = SpooledTemporaryFile(_MOST_BYTES_IN_MEMORY)  # noqa: SIM115 - the part's
            frames = self.frames_of(video)
            return Part(file, *write_part(file, video, frames, self, stage(progress, 0, 1)))

    def forecast(self, sources: Sequence[Entry], *, progress: Progress) -> str:
        from vidkit.jobs.pack.trial import estimate_bytes

        # Sources from short to long, so that a few stand for all.
        ordered, count = sorted(sources, key=_rough_length), min(len(sources), _SOURCES_TRIED)
        sizes = []
        for number in range(count):
            source = ordered[(2 * number + 1) * len(ordered) // (2 * count)]
            with suppress(VidkitError), self.open(source, progress) as video:
                sizes.append(estimate_bytes(video, self, progress))
        if not sizes:
            return f"The pack's size is unknown: none of {count} sources that were tried opens."
        total = size_text(sum(sizes) / count * len(sources))
        return f"Packing {len(sources):,} source{'s' * (len(sources) > 1)} will take about {total}."

    def combine(self, folder: Path, records: Records) -> Pack:
        """A run that has all the earlier rows sets the order. Any other adds its own at the end."""
        now = dict(_identified([row_of(self._stored(e), each.name) for e, each in records.rows]))
        stored = Table(str(folder)).rows() if self.append and exists(folder / TABLE) else ()
        earlier = dict(_identified([row for row in stored if row["name"] in records.saved]))
        merged = list((now if now.keys() >= earlier.keys() else earlier | now).values())
        # A part outlives its source, so the folder's record of it counts, not this run's.
        outcomes = {record.name: record for record in records} | dict(records.saved)
        repeats: dict[str, int] = {}
        for row in merged:
            repeat = repeats[row["key"]] = max(
                repeats.get(row["key"], -1) + 1, row.pop("repeat", 0)
            )
            if repeat:
                row["repeat"] = repeat
            if record := outcomes.get(row["name"]):
                _note_outcome(row, record)
        return Pack(folder, merged, self.model_dump(mode="json", exclude={"append"}))

    @classmethod
    def load(cls, path: Path) -> Pack | None:
        folder = path.parent if path.name == TABLE else path
        if not exists(folder / TABLE):
            return None
        table = Table(str(folder))
        return Pack(folder, list(table.rows()), table.settings)

    @classmethod
    def listed_in(cls, location: str) -> Table | None:
        if is_url(location):
            # Asking costs a request, so only where the name could be a folder's.
            ending = Path(place_of(location).name).suffix
            found = ending == ".pack" or (not ending and has_table(location))
            return Table(location) if found else None
        if exists(Path(location, TABLE)):
            return Table(location)
        if job_in(Path(location)) == cls.name:
            raise SourceError(f"The pack {location} is unfinished. Run vidkit pack again.")
        return None

    def _stored(self, entry: Entry) -> Entry:
        return entry.within(self.stretch()) if entry.stretch.is_whole else entry


def _rough_length(source: Entry) -> tuple[float, ...]:
    if source.frame_range is not None:
        return 0, len(source.frame_range)
    if source.end_seconds:
        return 1, source.end_seconds - (source.start_seconds or 0)
    return 2, source.state().size_bytes if source.is_local else 0


def _identified(rows: list[Row]) -> Iterator[tuple[object, Row]]:
    seen: Counter[object] = Counter()
    for row in rows:
        said = json.dumps([row.get("labels"), row.get("columns")], default=int)
        seen[same := (row["name"], row["key"], said)] += 1
        yield (same, seen[same]), row


def _note_outcome(row: Row, record: Record) -> None:
    for field in ("bytes", "checksum", "error"):
        cast(dict[str, Any], row).pop(field, None)
    if record.output:
        row["bytes"], row["checksum"] = record.output_bytes, record.facts["checksum"]
    else:
        row["error"] = record.error or record.status


def pack(
    sources: Sources,
    out: Source,
    *,
    root: Source | None = None,
    layout: str | None = None,
    columns: Columns | None = None,
    workers: int | None = None,
    scheduler: Any = None,
    append: bool = False,
    overwrite: bool = False,
    progress: bool | Progress = True,
    **settings: Any,
) -> Pack:
    """Store a dataset's frames once, in a form that is many times quicker to train from.

    Args:
        sources: Files, folders, URLs, archives, globs, lists or entries. None may lie in `out`.
        out: The pack's folder. Sources that it already holds are not packed again.
        root: Where a list's paths start, as for `read_list`.
        layout: A list's layout, where it is ambiguous.
        columns: A table's columns, by role.
        workers: How many processes work at once. By default, one for each core.
        scheduler: The address or `Client` of a Dask cluster, in place of `workers`.
        append: Keep the pack's rows that `sources` do not name. Without it, they are refused.
        overwrite: First delete all that the pack holds.
        progress: Whether to show a bar, or a function that is told `(sources done, total)`.
        **settings: Those of the `pack` job, which the reference lists: above all `short_side` in
            pixels (256), `quality`, `max_fps` and `sound`.

    Returns:
        The pack, which stands for its folder wherever a source is asked for. A source that fails
        does not raise: it keeps its row, and is in `failed`.

    Example:
        >>> len(vidkit.pack("list.txt", "train.pack", short_side=64, progress=False))
        1
    """
    from vidkit.runner.run import run_batch

    how: dict[str, Any] = {"root": root, "layout": layout, "columns": columns, "workers": workers}
    how |= {"scheduler": scheduler, "overwrite": overwrite, "progress": progress}
    return cast(Pack, run_batch(PackJob(append=append, **settings), sources, out, **how).report)
