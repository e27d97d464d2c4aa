"""The pack job, and the function that runs it."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from tempfile import SpooledTemporaryFile
from typing import TYPE_CHECKING, Any, Unpack, cast

from vidkit.errors import OptionError, SourceError, VidkitError
from vidkit.files import Source, exists
from vidkit.host.components import Progress
from vidkit.host.job import stage, with_settings_of
from vidkit.jobs.pack.result import Pack, Part, size_text
from vidkit.jobs.pack.settings import Quality, Storage
from vidkit.jobs.pack.table import TABLE, Row, Table, has_table, row_of
from vidkit.lists.tables import Columns
from vidkit.runner.manifest import Manifest, Record
from vidkit.sources.entry import Entry
from vidkit.sources.places import place_of
from vidkit.sources.places.urls import is_url
from vidkit.sources.suffixes import PART_SUFFIX
from vidkit.video.job import VideoKeywords

if TYPE_CHECKING:
    from vidkit.lists.find import Sources

_MOST_BYTES_IN_MEMORY = 2**27
_SOURCES_TRIED = 12


class PackKeywords(VideoKeywords, total=False):
    short_side: int | None
    quality: Quality
    max_fps: float | None
    sound: bool
    sample_rate: int
    channels: int


class PackJob(Storage):
    """Store a dataset's frames once, in a form that is many times quicker to train from."""

    name = "pack"
    output_suffix = PART_SUFFIX
    report_files = (TABLE,)
    report_is_result = True
    keeps_rows = True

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

    def combine_rows(
        self, folder: Path, rows: Sequence[tuple[Entry, Record]], saved: Mapping[str, Record]
    ) -> Pack:
        """A run that has all the earlier rows sets the order. Any other adds its own at the end."""
        now = dict(_identified([row_of(self._stored(e), record.name) for e, record in rows]))
        earlier = (
            dict(_identified(list(Table(str(folder)).rows()))) if exists(folder / TABLE) else {}
        )
        merged = list((now if now.keys() >= earlier.keys() else earlier | now).values())
        records = {record.name: record for _, record in rows} | dict(saved)
        repeats: dict[str, int] = {}
        for row in merged:
            repeat = repeats[row["key"]] = max(
                repeats.get(row["key"], -1) + 1, row.pop("repeat", 0)
            )
            if repeat:
                row["repeat"] = repeat
            if record := records.get(row["name"]):
                _note_outcome(row, record)
        return Pack(folder, merged, self.model_dump(mode="json"))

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
        with suppress(OptionError, OSError):
            if (Manifest(Path(location)).header() or {}).get("job") == cls.name:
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
        seen[same := (row["name"], row["key"])] += 1
        yield (same, seen[same]), row


def _note_outcome(row: Row, record: Record) -> None:
    for field in ("bytes", "checksum", "error"):
        cast(dict[str, Any], row).pop(field, None)
    if record.output:
        row["bytes"], row["checksum"] = record.output_bytes, record.facts["checksum"]
    else:
        row["error"] = record.error or record.status


@with_settings_of(PackJob)
def pack(
    sources: "Sources",
    out: Source,
    *,
    root: Source | None = None,
    layout: str | None = None,
    columns: Columns | None = None,
    workers: int | None = None,
    scheduler: Any = None,
    overwrite: bool = False,
    progress: bool | Progress = True,
    **settings: Unpack[PackKeywords],
) -> Pack:
    """Pack files, folders, globs or lists into the folder `out`, or add them to the pack there.

    A source that fails does not raise: it keeps its row, and is in the result's `failed`. The
    other arguments before the settings are `run_batch`'s.

    >>> len(vidkit.pack("list.txt", "train.pack", short_side=64, progress=False))
    1
    """
    from vidkit.runner.run import run_batch

    how: dict[str, Any] = {
        "workers": workers,
        "scheduler": scheduler,
        "overwrite": overwrite,
        "progress": progress,
    }
    return cast(
        Pack,
        run_batch(
            PackJob(**settings), sources, out, root=root, layout=layout, columns=columns, **how
        ).report,
    )
