"""Clips as folders of JPEGs, and the list of them that MMAction2's `RawframeDataset` reads."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from vidkit.host.components import Pixels, Progress
from vidkit.host.job import Result
from vidkit.host.outcomes import Record

FOLDER_SUFFIX = ".rawframes"
LIST, CLASSES = "rawframes.txt", "rawframes-classes.txt"
_JPEG_QUALITY = 95


def clip_folders(count: int) -> list[str]:
    """Within a source's folder. A lone clip lies in that folder itself."""
    return [f"/clip_{number + 1:05}" for number in range(count)] if count > 1 else [""]


def write_frames(folder: Path, frames: Pixels) -> None:
    from PIL import Image

    folder.mkdir(parents=True, exist_ok=True)
    for number, frame in enumerate(frames, start=1):
        Image.fromarray(frame).save(folder / f"img_{number:05}.jpg", quality=_JPEG_QUALITY)


@dataclass(frozen=True, eq=False, repr=False)
class FrameList(Result):
    """Rows of `folder count label...`, and the names of labels that had no numbers."""

    rows: list[str]
    names: list[str]
    #: Outputs that MMAction2 would misread, because it splits a row at every space.
    spaced: list[str]

    @classmethod
    def of(cls, records: Sequence[Record]) -> "FrameList":
        names = sorted({n for each in records for n in each.labels if isinstance(n, str)})
        numbers: dict[float | str, int] = {name: number for number, name in enumerate(names)}
        rows: list[str] = []
        for record in (each for each in records if each.output):
            count, _, length, _, _ = record.facts["shape"]
            labels = "".join(f" {numbers.get(each, each)}" for each in record.labels)
            rows += (f"{record.output}{clip} {length}{labels}" for clip in clip_folders(count))
        spaced = [each.output for each in records if each.output and len(each.output.split()) > 1]
        return cls(rows, names, spaced)

    def save(self, path: Path, *, progress: Progress | None = None) -> None:
        lines = self.names if path.name == CLASSES else self.rows
        path.write_text("".join(f"{each}\n" for each in lines), "utf-8", "surrogateescape")

    def summary(self) -> str:
        text = f"{LIST} lists {len(self.rows):,} folder{'s' * (len(self.rows) != 1)} of frames."
        if self.spaced:
            text += (
                f" MMAction2 cannot read names with spaces, such as {self.spaced[0]!r}. "
                "Rename those sources."
            )
        return text
