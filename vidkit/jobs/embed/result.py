"""What the embed job returns."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self
from zipfile import ZipFile

import numpy as np
from numpy.typing import NDArray

from vidkit.files import Source, printable, whole
from vidkit.host.components import Progress
from vidkit.host.records import FeatureRecord
from vidkit.host.registry import feature_loader
from vidkit.host.results import npz_path, open_npz
from vidkit.jobs.embed.rows import write_rows
from vidkit.jobs.features.result import Features
from vidkit.sources.entry import Entry

if TYPE_CHECKING:
    from PIL.Image import Image

FORMAT_VERSION = 1
_ENDS = ("stop_indices", "end_seconds")


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Embeddings(Features):
    """A video's feature vectors over time, as `vidkit.embed` returns them.

    `features` has a row for each sampled moment. This is also one record of `Features`, with the
    stream `rgb` and, if a sound model ran, `audio`.

    Attributes:
        window_indices: `(rows, T)`: the numbers of the frames that each row was made from.
        seconds: When each row's first frame starts, in seconds from the video's first frame.
        stop_indices: The frame after those that each row stands for: the next row's first, or the
            end of the stretch or of a longer window. `None` in the files of earlier releases.
        end_seconds: When that frame starts; likewise `None`.
        about: The models and their revisions, the device, the decoder and any damage.

    Example:
        >>> result = vidkit.embed("video.mp4", model="timm/resnet18.a1_in1k", fps=0.2)
        >>> result.features.shape, result.seconds.tolist()
        ((2, 512), [0.0, 5.0])
        >>> vidkit.load_result(result.save("video.npz")).indices.tolist()
        [0, 150]
    """

    window_indices: NDArray[np.int64]
    seconds: NDArray[np.float64]
    stop_indices: NDArray[np.int64] | None = None
    end_seconds: NDArray[np.float64] | None = None
    about: Mapping[str, Any]

    @classmethod
    def of(
        cls,
        entry: Entry,
        streams: Mapping[str, NDArray[np.float32]],
        windows: NDArray[np.int64],
        seconds: NDArray[np.float64],
        about: Mapping[str, Any],
        **ends: NDArray[Any],
    ) -> Self:
        """Build the result for an entry, with its key and labels. The embed job calls this."""
        record = FeatureRecord(
            id=entry.key,
            streams=streams,
            max_len=len(windows),
            alone=True,
            label_ids=tuple(each for each in entry.labels if isinstance(each, int)) or None,
            label_names=tuple(entry.label_names),
        )
        return cls._from_record(
            record, window_indices=windows, seconds=seconds, about=about, **ends
        )

    @classmethod
    def _from_record(cls, record: FeatureRecord, **own: Any) -> Self:
        return cls((record,), record.id, feature_loader("numpy"), {}, single=True, **own)

    @classmethod
    def load(cls, path: Path) -> Self | None:
        """Read the `.npz` at `path`, for `vidkit.load_result`; `None` if it is another job's."""
        with open_npz(path, "window_indices", FORMAT_VERSION) as saved:
            if saved is None:
                return None
            return cls._from_record(
                *feature_loader("numpy").load(path),
                window_indices=saved["window_indices"],
                seconds=saved["seconds"],
                about=json.loads(str(saved["about"])),
                **{name: saved[name] for name in _ENDS if name in saved},
            )

    @property
    def features(self) -> NDArray[np.float32]:
        """The feature vectors, float32 `(rows, width)`."""
        return np.asanyarray(self.records[0].streams["rgb"])

    @property
    def audio(self) -> NDArray[np.float32] | None:
        """The sound model's `(rows, width)`, if one ran. A source without sound has no rows."""
        rows = self.records[0].streams.get("audio")
        return None if rows is None else np.asanyarray(rows)

    @property
    def indices(self) -> NDArray[np.int64]:
        """Each row's frame, or for a clip model its first frame."""
        return self.window_indices[:, 0]

    def save(self, path: Source, *, progress: Progress | None = None) -> Path:
        """Write an `.npz` that `vidkit.load_result` and `vidkit.load_features` read.

        Args:
            path: Where to write. No extension is added, and a file that is there is replaced.
            progress: Not used.

        Returns:
            The path that was written.
        """
        record = self.records[0]
        arrays: dict[str, Any] = {
            "format_version": FORMAT_VERSION,
            "about": json.dumps(self.about),
            "ids": record.id,
            "indices": self.indices,
            "window_indices": self.window_indices,
            "seconds": self.seconds,
        }
        arrays |= {name: ends for name in _ENDS if (ends := getattr(self, name)) is not None}
        labels = {"labels": record.label_ids, "label_names": record.label_names}
        arrays |= {name: values for name, values in labels.items() if values}
        arrays |= {f"{stream}_len": rows.shape[0] for stream, rows in record.streams.items()}
        with whole(path := npz_path(path)) as scratch:
            with scratch.open("wb") as file:
                np.savez(file, allow_pickle=False, **arrays)
            with ZipFile(scratch, "a") as archive:
                for stream, rows in record.streams.items():
                    with archive.open(f"{stream}_data.npy", "w", force_zip64=True) as entry:
                        write_rows(entry, np.asanyarray(rows))
        return path

    def facts(self) -> dict[str, Any]:
        """Return each stream's shape and `about`, for a batch's manifest."""
        shapes = {name: list(rows.shape) for name, rows in self.records[0].streams.items()}
        return {"format_version": FORMAT_VERSION, "shapes": shapes, **self.about}

    def summary(self) -> str:
        """Return a few lines on the rows, the models and any damage."""
        about, (rows, width), length = self.about, self.features.shape, self.window_indices.shape[1]
        lines = [
            f"{self.name}: {rows:,} row{'s' * (rows != 1)} of {width}"
            + (f", each from {length} frames" if length > 1 else "")
            + f", at {self.seconds[0]:.2f} to {self.seconds[-1]:.2f} s",
            f"{about['model']} ran on {about['device']}; its revision is {about['revision']}",
        ]
        if self.audio is not None:
            rows, width = self.audio.shape
            lines.append(f"audio: {rows:,} rows of {width}, from {about['sound_model']}")
        lines += [f"Damage: {each}" for each in about["damage"]]
        if lost := about["lost_frame_count"]:
            lines.append(f"Damage: {lost:,} frames do not decode, and their rows are left out.")
        return "\n".join(map(printable, lines))

    def picture(self) -> "Image":
        """The features over time, beside a map of which moments resemble which."""
        from vidkit.pictures.plots import embeddings_picture

        streams = {name: np.asanyarray(rows) for name, rows in self.records[0].streams.items()}
        return embeddings_picture(streams, self.seconds)
