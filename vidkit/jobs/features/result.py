"""The features job's result, and the arrays that it saves."""

import json
from collections import Counter
from collections.abc import Callable, Iterator, KeysView, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, overload
from zipfile import ZIP_DEFLATED, ZipFile

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from vidkit.errors import VidkitError, suggest
from vidkit.files import Source, whole
from vidkit.host.components import FeatureLoader, Progress
from vidkit.host.job import Result
from vidkit.host.libraries import require
from vidkit.host.records import FeatureRecord
from vidkit.host.registry import describe
from vidkit.host.results import PositionError, checked_position, checked_slice, npz_path

if TYPE_CHECKING:
    import torch
    from PIL.Image import Image

_NO_LABEL = -1
_MOST_STACKED_BYTES = 8 << 30

#: Makes one record's slice of an array, with the same shape and type for every record.
Column = Callable[[FeatureRecord], NDArray[Any]]

FORMAT_VERSION = 1
_MOST_LABELS_SHOWN = 15


def stacked(column: Column, records: Sequence[FeatureRecord]) -> NDArray[Any]:
    first = column(records[0])
    if len(records) * first.nbytes > _MOST_STACKED_BYTES:
        raise VidkitError(
            f"An array of {len(records):,} padded records would take over 8 GiB. "
            "Loop over the records, take a slice of them, or lower max_len."
        )
    stack = np.empty((len(records), *first.shape), first.dtype)
    stack[0] = first
    for place in range(1, len(records)):
        stack[place] = column(records[place])
    return stack


def columns_of(records: Sequence[FeatureRecord]) -> dict[str, Column]:
    """How to make each array of those records, by the name that PaddleVideo gives it."""
    columns: dict[str, Column] = {}
    for stream in records[0].streams:
        columns[f"{stream}_data"] = partial(FeatureRecord.data, stream=stream)
        columns[f"{stream}_mask"] = partial(FeatureRecord.mask, stream=stream)
        columns[f"{stream}_len"] = partial(_length, stream=stream)
    counts = [len(record.label_ids) for record in records if record.label_ids is not None]
    if counts:
        columns["labels"] = partial(labels_of, most=max(counts))
    if 0 < len(counts) < len(records):
        columns["labelled"] = _labelled
    for extra in dict.fromkeys(extra for record in records for extra in record.extras):
        columns[extra] = partial(_extra, name=extra)
    return columns


def _length(record: FeatureRecord, stream: str) -> NDArray[np.int64]:
    return np.array(record.length(stream), np.int64)


def labels_of(record: FeatureRecord, most: int) -> NDArray[Any]:
    """A record's multi-hot labels or, without `num_classes`, its ids padded with -1 to `most`."""
    ids = list(record.label_ids or ())
    if record.num_classes is None:
        return np.array(ids + [_NO_LABEL] * (most - len(ids)), np.int64)
    hot = np.zeros(record.num_classes, np.float32)
    hot[ids] = 1
    return hot


def _labelled(record: FeatureRecord) -> NDArray[np.bool_]:
    return np.array(record.label_ids is not None)


def _extra(record: FeatureRecord, name: str) -> NDArray[np.float64]:
    return np.array(record.extras.get(name, np.nan), np.float64)


def write_npz(
    path: Path,
    arrays: Mapping[str, NDArray[Any]],
    columns: Mapping[str, Column],
    records: Sequence[FeatureRecord],
    leading_shape: tuple[int, ...],
    progress: Progress | None,
) -> None:
    """Write `arrays` whole and `columns` a record at a time, so that no shard is stacked."""
    # Padding and masks shrink to nearly nothing at the fastest level already.
    with ZipFile(path, "w", ZIP_DEFLATED, compresslevel=1) as archive:
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w") as entry:
                np.save(entry, array, allow_pickle=False)
        for place, (name, column) in enumerate(columns.items()):
            first = column(records[0])
            header = {
                "descr": first.dtype.str,
                "fortran_order": False,
                "shape": leading_shape + first.shape,
            }
            with archive.open(f"{name}.npy", "w", force_zip64=True) as entry:
                npy.write_array_header_1_0(entry, header)
                for written, record in enumerate(records, place * len(records) + 1):
                    entry.write(column(record).tobytes())
                    if progress:
                        progress(written // len(columns), len(records))


class ArrayNameError(VidkitError, LookupError):
    """Records have no array of that name."""


@dataclass(frozen=True, eq=False, repr=False)
class Features(Result):
    """Padded feature records, as `vidkit.load_features` returns them.

    A name gives an array: `"rgb_data"`, `"rgb_mask"` and `"rgb_len"` for the stream `rgb`, and
    `"labels"`. A number gives one record, and a slice gives a smaller shard. A shard's arrays
    start with a record axis, and those of one record have none.

    An array is built each time you ask for it, so a loop over a shard holds one padded record at
    a time.

    Attributes:
        records: The records, as they are stored.
        name: The source's name.
        loader: The loader that read them.
        vocabulary: The labels' names by number; empty if none was given.
        single: Whether this is one record, whose arrays have no record axis.

    Example:
        >>> shard = vidkit.load_features("features.pkl")
        >>> len(shard), shard[0]["rgb_data"].shape, shard[:2]["audio_mask"].shape
        (40, (512, 1024), (2, 512, 128))
    """

    records: tuple[FeatureRecord, ...]
    name: str
    loader: FeatureLoader
    vocabulary: Mapping[int, str]
    single: bool

    def __post_init__(self) -> None:
        longest = max(record.max_len for record in self.records)
        vars(self)["records"] = tuple(record.grown(longest) for record in self.records)

    def __len__(self) -> int:
        return len(self.records)

    def __iter__(self) -> Iterator[Self]:
        return (self[place] for place in range(len(self)))

    @overload
    def __getitem__(self, key: str) -> NDArray[Any]: ...
    @overload
    def __getitem__(self, key: int | slice) -> Self: ...
    def __getitem__(self, key: str | int | slice) -> NDArray[Any] | Self:
        if isinstance(key, str):
            return self._array(key)
        among = f"{self.name}'s {len(self)} records"
        if not isinstance(key, slice):
            record = self.records[checked_position(key, len(self), among)]
            return replace(self, records=(record,), single=True)
        if records := self.records[checked_slice(key, among)]:
            return replace(self, records=records, single=False)
        raise PositionError(f"{key!r} selects none of {among}. A shard needs at least one.")

    def __contains__(self, key: object) -> bool:
        return key in self._columns

    def keys(self) -> KeysView[str]:
        """Return the names of the arrays."""
        return self._columns.keys()

    @property
    def data(self) -> dict[str, NDArray[np.float32]]:
        """Each stream's `(max_len, width)` values, padded with zeros."""
        return self._by_stream("data")

    @property
    def masks(self) -> dict[str, NDArray[np.float32]]:
        """Shaped like `data`, and 1 on real rows."""
        return self._by_stream("mask")

    @property
    def lengths(self) -> dict[str, NDArray[np.int64]]:
        """Each stream's number of real rows."""
        return self._by_stream("len")

    @property
    def labels(self) -> NDArray[Any] | None:
        """Multi-hot vectors or class numbers, by the loader; `None` if no record is labelled."""
        return self["labels"] if "labels" in self._columns else None

    @property
    def ids(self) -> list[str]:
        """Each record's id."""
        return [record.id for record in self.records]

    @property
    def label_names(self) -> list[list[str]]:
        """Each record's labels. One that the vocabulary lacks is named by its number."""
        return [self._names_of(record) for record in self.records]

    def to_dict(self) -> dict[str, NDArray[Any]]:
        """Return every array by its name. For a large shard, take a slice of the records first.

        Raises:
            VidkitError: One array would take over 8 GiB.

        Example:
            >>> vidkit.load_features("features.pkl")[0].to_dict()["labels"].shape
            (3862,)
        """
        return {name: self[name] for name in self._columns}

    def to_torch(self) -> dict[str, "torch.Tensor"]:
        """Return the arrays of `to_dict` as tensors.

        Raises:
            UnavailableError: torch is not installed.

        Example:
            >>> vidkit.load_features("features.pkl")[0].to_torch()["rgb_data"].shape
            torch.Size([512, 1024])
        """
        require("torch", "to_torch()")
        import torch

        return {name: torch.from_numpy(array) for name, array in self.to_dict().items()}

    def save(self, path: Source, *, progress: Progress | None = None) -> Path:
        """Write the arrays to a compressed `.npz`, one record at a time.

        Args:
            path: Where to write. No extension is added, and a file that is there is replaced.
            progress: Called with the work done and the total, in records.

        Returns:
            The path that was written.

        Example:
            >>> path = vidkit.load_features("features.pkl")[:2].save("two.npz")
            >>> vidkit.load_result(path).ids
            ['demo00', 'demo01']
        """
        shape = () if self.single else (len(self),)
        about = {
            "format_version": np.array(FORMAT_VERSION),
            "loader": np.array(json.dumps(describe(self.loader))),
            "ids": np.array(self.ids).reshape(shape),
        }
        if self.vocabulary or any(record.label_names for record in self.records):
            names = self.label_names
            most = max(map(len, names))
            padded = [each + [""] * (most - len(each)) for each in names]
            about["label_names"] = np.array(padded, str).reshape((*shape, most))
        with whole(path := npz_path(path)) as scratch:
            write_npz(scratch, about, self._columns, self.records, shape, progress)
        return path

    def facts(self) -> dict[str, Any]:
        """Return the loader and the counts of records, for a batch's manifest."""
        return {
            "loader": self.loader.name,
            "records": len(self),
            "labelled": sum(record.label_ids is not None for record in self.records),
            "shortened": sum(map(_is_shortened, self.records)),
        }

    def summary(self) -> str:
        """Return a few lines on the records' lengths, widths and commonest labels."""
        first = self.records[0]
        what = f"record {first.id}" if len(self) == 1 else f"{len(self):,} records"
        lines = [f"{self.name}: {what}, read by {self.loader.name}"]
        for stream, lengths in self.lengths.items():
            fewest, most = lengths.min(), lengths.max()
            rows = f"{most}" if fewest == most else f"{fewest} to {most}"
            width = first.streams[stream].shape[1]
            lines.append(f"{stream}: {rows} rows of {width}, padded to {first.max_len}")
        if shortened := self.facts()["shortened"]:
            lines.append(f"shortened to max_len: {shortened:,} of {len(self):,}")
        labels = [
            name + (f" ({count:,})" if len(self) > 1 else "")
            for name, count in Counter(chain(*self.label_names)).most_common(_MOST_LABELS_SHOWN + 1)
        ]
        if len(labels) > _MOST_LABELS_SHOWN:
            labels[-1] = "..."
        lines.append(f"labels: {', '.join(labels) or 'none'}")
        if len(self) == 1:
            lines += [f"{name}: {value:g}" for name, value in first.extras.items()]
        return "\n".join(lines)

    def picture(self) -> "Image":
        """Plot one record's features and mask over time, or a shard's lengths and labels."""
        from vidkit.pictures.plots import record_picture, shard_picture

        first = self.records[0]
        counts = self._label_counts().most_common(_MOST_LABELS_SHOWN)
        labels = [(label, self.vocabulary.get(label, ""), count) for label, count in counts]
        if len(self) > 1:
            return shard_picture(self.lengths, first.max_len, labels)
        one = self[0]
        return record_picture(first.id, one.data, one.masks, labels)

    @cached_property
    def _columns(self) -> dict[str, Column]:
        return columns_of(self.records)

    def _array(self, name: str) -> NDArray[Any]:
        if name not in self._columns:
            raise ArrayNameError(f"{self.name} has no {name!r}. {suggest(name, self._columns)}")
        column = self._columns[name]
        return column(self.records[0]) if self.single else stacked(column, self.records)

    def _by_stream(self, part: str) -> dict[str, NDArray[Any]]:
        return {stream: self[f"{stream}_{part}"] for stream in self.records[0].streams}

    def _names_of(self, record: FeatureRecord) -> list[str]:
        if record.label_names and not (self.vocabulary and record.label_ids):
            return list(record.label_names)
        return [self._label_name(each) for each in record.label_ids or ()]

    def _label_name(self, label: int) -> str:
        return self.vocabulary.get(label) or str(label)

    def _label_counts(self) -> Counter[int]:
        return Counter(label for record in self.records for label in record.label_ids or ())


def _is_shortened(record: FeatureRecord) -> bool:
    return any(rows.shape[0] > record.max_len for rows in record.streams.values())
