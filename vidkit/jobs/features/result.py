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

from vidkit.errors import UnavailableError, VidkitError, suggest
from vidkit.files import Source, output_path, whole
from vidkit.host.components import FeatureLoader, Progress
from vidkit.host.job import Result
from vidkit.host.records import FeatureRecord
from vidkit.host.registry import describe
from vidkit.host.results import PositionError, checked_position, checked_slice

if TYPE_CHECKING:
    import torch
    from PIL.Image import Image

_NO_LABEL = -1
_MOST_STACKED_BYTES = 8 << 30

#: Gives one record's share of an array, the same in shape and type for every record.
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
    """The arrays by the names that PaddleVideo gives them."""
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
    """Records, indexed by number, and their arrays, by names such as `"rgb_data"`.

    A shard's arrays start with a record axis; those of one record have none. An array is made
    each time it is asked for, so a loop over a shard holds one padded record at a time.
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
        """Multi-hot or ids, as the loader has it; `None` if no record is labelled."""
        return self["labels"] if "labels" in self._columns else None

    @property
    def ids(self) -> list[str]:
        return [record.id for record in self.records]

    @property
    def label_names(self) -> list[list[str]]:
        """Each record's labels. One that the vocabulary lacks is named by its number."""
        return [self._names_of(record) for record in self.records]

    def to_dict(self) -> dict[str, NDArray[Any]]:
        """Every array. For a large shard, take them from one record or a slice at a time."""
        return {name: self[name] for name in self._columns}

    def to_torch(self) -> dict[str, "torch.Tensor"]:
        """`to_dict`, as tensors."""
        try:
            import torch
        except ImportError as error:
            raise UnavailableError("to_torch needs PyTorch: pip install torch") from error
        return {name: torch.from_numpy(array) for name, array in self.to_dict().items()}

    def save(self, path: Source, *, progress: Progress | None = None) -> Path:
        """Write the arrays to a .npz, with `ids`, the `loader` and a `format_version`."""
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
        with whole(path := output_path(path)) as scratch:
            write_npz(scratch, about, self._columns, self.records, shape, progress)
        return path

    def facts(self) -> dict[str, Any]:
        return {
            "loader": self.loader.name,
            "records": len(self),
            "labelled": sum(record.label_ids is not None for record in self.records),
            "shortened": sum(map(_is_shortened, self.records)),
        }

    def summary(self) -> str:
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
        """One record's features and mask over time; for many, lengths and label counts."""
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
