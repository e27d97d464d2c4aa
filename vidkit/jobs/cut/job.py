"""The cut job's settings, its clips, and the list of them."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from vidkit.host.components import Progress
from vidkit.host.job import Result, stage
from vidkit.host.outcomes import Record, Records
from vidkit.lists.formats import has_column
from vidkit.lists.tables import VERSION_COLUMN
from vidkit.lists.write import write_list
from vidkit.sources.entry import Entry
from vidkit.video.job import DisplayJob

LIST = "clips.csv"


class CutJob(DisplayJob):
    """Write each source or stretch as an MP4 with exactly its frames and its sound."""

    name = "cut"
    output_suffix = ".mp4"
    report_files = (LIST,)

    def run(self, source: Entry, *, progress: Progress | None = None) -> "Clip":
        with self.open(source, progress) as video:  # A bad source fails here, and not on saving.
            return Clip(self, video.entry)

    @classmethod
    def owns(cls, folder: Path, name: str) -> bool:
        return name == LIST and has_column(folder / name, VERSION_COLUMN)

    def combine(self, folder: Path, records: Records) -> "ClipList":
        clips = [_listed(folder, entry, record) for entry, record in records.rows if record.output]
        return ClipList(folder, clips)


@dataclass(frozen=True, eq=False, repr=False)
class Clip(Result):
    """Is cut as it is saved, so that no frames are held."""

    job: CutJob
    source: Entry
    _facts: dict[str, Any] = field(default_factory=dict)

    def save(self, path: Path, *, progress: Progress | None = None) -> None:
        from vidkit.video.cutting import Cutter

        def reached(frame: int) -> None:
            stage(progress, 0, 1)(frame - frames.start, len(frames))

        with Cutter(self.job.decoder, reached, self.job.as_stored) as cutter:
            video = cutter.open(self.source)
            frames = video.stretch
            cut = cutter.cut_frames(self.source, frames)
            self._facts.update(
                copied=cutter.write_clip(path, [cut], exact=True),
                frames=[frames.start, frames.stop],
                seconds=video.info.span_seconds(frames),
                sound=cut.sound is not None,
                lost_frame_count=len(video.lost_frames),
            )

    def facts(self) -> dict[str, Any]:
        return self._facts


def _listed(folder: Path, source: Entry, record: Record) -> Entry:
    facts = record.facts
    origin = {
        "original": source.columns.get("shot_of") or source.key,
        "original_start_frame": facts["frames"][0],
        "original_frame_count": facts["frames"][1] - facts["frames"][0],
        "original_start_seconds": round(facts["seconds"][0], 6),
        "original_end_seconds": round(facts["seconds"][1], 6),
    }
    columns = {**source.columns, **origin}
    output = str(record.output)
    return Entry(folder / output, key=output, labels=source.labels, columns=columns)


@dataclass(frozen=True, eq=False, repr=False)
class ClipList(Result):
    folder: Path
    clips: list[Entry]

    def save(self, path: Path, *, progress: Progress | None = None) -> None:
        write_list(path, self.clips, self.folder)

    def summary(self) -> str:
        count = len({each.key for each in self.clips})
        return f"{LIST} lists {count:,} clip{'s' * (count != 1)}."
