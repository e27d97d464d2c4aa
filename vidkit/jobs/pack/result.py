"""What packing gives: a part for each source, and the pack of them all."""

import shutil
import weakref
from dataclasses import dataclass
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

from tqdm import tqdm

from vidkit.host.components import Progress
from vidkit.host.job import Result
from vidkit.jobs.pack.index import FORMAT_VERSION, Index
from vidkit.jobs.pack.table import Row, write_table

if TYPE_CHECKING:
    from PIL.Image import Image

_MOST_FAILURES_NAMED = 10


def size_text(size_bytes: float) -> str:
    return tqdm.format_sizeof(size_bytes, "B")


class Part(Result):
    """One source's frames, waiting in a temporary file."""

    def __init__(self, file: IO[bytes], index: Index, checksum: int) -> None:
        self._file, self._index, self._checksum = file, index, checksum
        weakref.finalize(self, file.close)

    def save(self, path: Path, *, progress: Progress | None = None) -> None:
        self._file.seek(0)
        with path.open("wb") as target:
            shutil.copyfileobj(self._file, target)

    def facts(self) -> dict[str, Any]:
        index = self._index
        return {
            "format_version": FORMAT_VERSION,
            "checksum": self._checksum,
            "frames": len(index.stored),
            "width": index.info.width,
            "height": index.info.height,
            "sound": not isinstance(index.sound, str),
            "lost_frame_count": len(index.lost),
            "damage": list(index.info.damage),
        }


@dataclass(frozen=True, eq=False, repr=False)
class Pack(Result):
    """A pack's rows, from all runs. It stands for its folder wherever a source is asked for."""

    folder: Path
    rows: list[Row]
    settings: dict[str, Any]

    def __len__(self) -> int:
        return len(self.rows)

    def __fspath__(self) -> str:
        return str(self.folder)

    @property
    def size_bytes(self) -> int:
        return sum({row["name"]: row.get("bytes", 0) for row in self.rows}.values())

    @property
    def failed(self) -> dict[str, str]:
        """Why each source that has no part has none."""
        return {row["name"]: row["error"] for row in self.rows if "error" in row}

    def save(self, path: Path, *, progress: Progress | None = None) -> None:
        """Write the table."""
        write_table(path, self.rows, self.settings)

    def summary(self) -> str:
        rows, failed = f"{len(self):,} row{'s' * (len(self) != 1)}", list(self.failed.items())
        lines = [f"The pack {self.folder} holds {rows} in {size_text(self.size_bytes)}."]
        lines += [f"  Not packed: {name}: {why}" for name, why in failed[:_MOST_FAILURES_NAMED]]
        if len(failed) > _MOST_FAILURES_NAMED:
            lines.append(f"  and {len(failed) - _MOST_FAILURES_NAMED:,} more")
        return "\n".join(lines)

    def picture(self) -> "Image":
        from vidkit.pictures.sheet import share_bar

        failed = sum("error" in row for row in self.rows)
        return share_bar({"done": len(self) - failed, "failed": failed})
