"""The shots job's settings, running it, and the list of a batch's shots."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import Field

from vidkit.errors import SourceError
from vidkit.host.components import Progress
from vidkit.host.job import Result, stage
from vidkit.host.outcomes import Records
from vidkit.jobs.shots.result import Shots
from vidkit.lists.formats import has_column
from vidkit.lists.tables import VERSION_COLUMN
from vidkit.lists.write import write_list
from vidkit.sources.entry import Entry, Readable, as_entry
from vidkit.video.job import VideoJob

LIST = "shots.csv"
LEAST_THRESHOLD = 0.35


class ShotsJob(VideoJob):
    """Split video into shots at its cuts, dissolves and fades."""

    name = "shots"
    output_suffix = ".shots.json"
    report_files = (LIST,)

    threshold: float = Field(0.5, ge=LEAST_THRESHOLD, le=1)
    """The least score of a transition. Lower finds more jump cuts, and more that is no cut."""

    def run(self, source: Entry, *, progress: Progress | None = None) -> Shots:
        from vidkit.jobs.shots.scan import find_transitions

        with self.open(source, progress) as video:
            found = find_transitions(video, self.threshold, stage(progress, 0, 1))
            info, frames, lost = video.info, video.stretch, len(video.lost_frames)
            if found is None:
                raise SourceError(f"None of the {len(frames):,} frames of {info.name} decodes.")
            start, end = info.span_seconds(frames)
            about = {
                "decoder": video.decoder.name,
                "damage": list(info.damage),
                "lost_frame_count": lost,
            }
            return Shots(source, frames, start, end, tuple(found), about, self.decoder)

    @classmethod
    def load(cls, path: Path) -> Shots | None:
        return Shots.load(path)

    @classmethod
    def owns(cls, folder: Path, name: str) -> bool:
        return name == LIST and has_column(folder / name, VERSION_COLUMN)

    def combine(self, folder: Path, records: Records) -> "ShotList":
        done = [(entry, folder / each.output) for entry, each in records.rows if each.output]
        shots = [shot for entry, path in done for shot in _saved(path).shots_of(entry)]
        return ShotList(folder, shots, len(done))


def _saved(path: Path) -> Shots:
    if (shots := Shots.load(path)) is None:
        raise SourceError(f"{path} is damaged. Delete it and run again.")
    return shots


@dataclass(frozen=True, eq=False, repr=False)
class ShotList(Result):
    folder: Path
    shots: list[Entry]
    source_count: int

    def save(self, path: Path, *, progress: Progress | None = None) -> None:
        write_list(path, self.shots, self.folder)

    def summary(self) -> str:
        shots, sources = len(self.shots), self.source_count
        return (
            f"{LIST} lists {shots:,} shot{'s' * (shots != 1)} "
            f"of {sources:,} source{'s' * (sources != 1)}."
        )


def detect_shots(source: Readable, *, progress: Progress | None = None, **settings: Any) -> Shots:
    """Split one source into shots at its cuts, dissolves and fades.

    A flash or a fast pan is no cut. Memory does not grow with the source's length.

    Args:
        source: A path, a URL, bytes, an open file or an `Entry`, of which only the stretch is read.
        progress: A function that is told `(done, total)`. It may raise to stop the work.
        **settings: Those of the `shots` job, which the reference lists. `threshold` is the least
            score of a transition (0.5): a lower one finds more, rightly and wrongly.

    Example:
        >>> [shot.frame_range for shot in vidkit.detect_shots("video.mp4").shots]
        [range(0, 300)]
    """
    return ShotsJob(**settings).run(as_entry(source), progress=progress)
