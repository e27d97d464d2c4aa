"""The built-in feature loaders: `youtube8m`, `football_action` and `numpy`."""

import math
import warnings
from abc import abstractmethod
from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import IO, Any, Literal
from zipfile import BadZipFile
from zlib import error as ZlibError

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray
from pydantic import Field

import vidkit
from vidkit.errors import SourceError, VidkitWarning
from vidkit_builtins.features.fields import RecordFields
from vidkit_builtins.features.pickles import mentioned_keys, pickled_records
from vidkit_builtins.features.tfrecords import is_tfrecord, sequence_examples

_YOUTUBE8M_WIDTHS = {"rgb": 1024, "audio": 128}
_YOUTUBE8M_KEYS = {"rgb": "feature", "audio": "audio"}
_YOUTUBE8M_FIELDS = ("video", "nframes", "label", *_YOUTUBE8M_KEYS.values())
_LOW, _HIGH = -2.0, 2.0
# What each 8-bit code stands for. Computed in float64 and rounded once, as for training.
_LEVELS = (np.arange(256) * (_HIGH - _LOW) / 255 + (_HIGH - _LOW) / 512 + _LOW).astype(np.float32)

_FOOTBALL_STREAMS = {"rgb": ("image_feature", 2048), "audio": ("audio_feature", 1024)}
_FOOTBALL_FIELDS = ("image_feature", "audio_feature", "label_info")
_YOUTUBE8M_STREAMS = set(_YOUTUBE8M_KEYS.values())

_NPZ_VERSION = 1
_MOST_NPZ_BYTES = 8 << 30


class _PaddedLoader(vidkit.FeatureLoader):
    max_len: int = Field(512, ge=1, le=65_536)
    """The number of rows that every record is padded to."""
    overflow: Literal["truncate", "subsample", "error"] = "truncate"
    """With more rows than max_len: keep the first and warn, keep evenly spaced ones, or refuse."""
    labels: Literal["optional", "required", "ignored"] = "optional"
    """Read labels where a record has them, refuse a record without, or never read them."""
    any_width: bool = False
    """Take rows of any width, as other extractors write them."""

    @abstractmethod
    def _read(self, path: Path) -> Iterator[tuple[RecordFields, vidkit.FeatureRecord]]:
        """Yield each stored record, with the `FeatureRecord` made from it."""

    def load(self, path: Path) -> Iterator[vidkit.FeatureRecord]:
        path, warned = Path(path), False
        try:
            if not path.stat().st_size:
                raise SourceError(f"{path.name} is empty. Fetch it again.")
            for fields, record in self._read(path):
                warned = _check_length(fields.where, record, self.overflow, warned)
                yield record
        except OSError as error:
            raise SourceError(f"{path} cannot be read: {error.strerror}.") from error

    def _wants_labels(self, fields: RecordFields, field: str) -> bool:
        return self.labels == "required" or (self.labels == "optional" and fields.has(field))

    def _record(self, fields: RecordFields, **content: Any) -> vidkit.FeatureRecord:
        return vidkit.FeatureRecord(
            max_len=self.max_len,
            subsample=self.overflow == "subsample",
            alone=fields.position is None,
            **content,
        )


def _check_length(where: str, record: vidkit.FeatureRecord, overflow: str, warned: bool) -> bool:
    """Refuse a record longer than `max_len`, or warn unless `warned`. Return the new `warned`."""
    name, rows = max(record.streams.items(), key=lambda stream: stream[1].shape[0])
    if rows.shape[0] <= record.max_len or overflow == "subsample" or warned:
        return warned
    problem = f"{where}: {name} has {rows.shape[0]} rows and max_len is {record.max_len}"
    remedy = 'Raise max_len, or set overflow="subsample".'
    if overflow == "error":
        raise SourceError(f"{problem}. {remedy}")
    message = f"{problem}; longer records keep their first {record.max_len}. {remedy}"
    warnings.warn(message, VidkitWarning, stacklevel=3)
    return True


class YouTube8MLoader(_PaddedLoader):
    """YouTube-8M's frame-level features, from the original TFRecords or PaddleVideo's pickles."""

    name = "youtube8m"
    suffixes = (".pkl", ".pickle", ".tfrecord", ".tfrecords")

    num_classes: int = Field(3862, ge=1, le=1_000_000)
    """The length of the multi-hot labels."""

    def _read(self, path: Path) -> Iterator[tuple[RecordFields, vidkit.FeatureRecord]]:
        return self._read_tfrecord(path) if is_tfrecord(path) else self._read_pickle(path)

    def _read_pickle(self, path: Path) -> Iterator[tuple[RecordFields, vidkit.FeatureRecord]]:
        for fields in pickled_records(path, _YOUTUBE8M_FIELDS):
            stored = {
                name: fields.rows(field, _YOUTUBE8M_WIDTHS[name], any_width=self.any_width)
                for name, field in _YOUTUBE8M_KEYS.items()
            }
            count = fields.whole("nframes")
            streams = {
                name: _quantised(fields, _YOUTUBE8M_KEYS[name], rows[:count])
                for name, rows in stored.items()
            }
            yield fields, self._labelled(fields, "label", id=fields.id("video"), streams=streams)

    def _read_tfrecord(self, path: Path) -> Iterator[tuple[RecordFields, vidkit.FeatureRecord]]:
        for fields, on_disk in sequence_examples(path, _YOUTUBE8M_WIDTHS):
            for name, width in _YOUTUBE8M_WIDTHS.items():
                fields.rows(name, width, any_width=self.any_width)
            # The 2017 release calls the id `video_id`.
            name = fields.id("id", "video_id")
            yield fields, self._labelled(fields, "labels", id=name, streams=on_disk)

    def _labelled(self, fields: RecordFields, field: str, **content: Any) -> vidkit.FeatureRecord:
        wanted = self._wants_labels(fields, field)
        ids = fields.label_ids(field, self.num_classes) if wanted else None
        return self._record(
            fields, levels=_LEVELS, label_ids=ids, num_classes=self.num_classes, **content
        )


def _quantised(fields: RecordFields, field: str, rows: NDArray[Any]) -> NDArray[np.uint8]:
    if rows.dtype == np.uint8:
        return rows
    with np.errstate(invalid="ignore"):
        codes = rows.astype(np.uint8)
        exact = np.array_equal(codes, rows)
    if not exact:
        raise fields.error(
            field, f"is {rows.dtype} with values other than 0 to 255. It may be dequantised already"
        )
    return codes


class FootballActionLoader(_PaddedLoader):
    """PaddleVideo's FootballAction proposals: image and audio features, a label and an IoU."""

    name = "football_action"
    suffixes = (".pkl", ".pickle")

    @classmethod
    def claims(cls, path: Path) -> bool:
        found = set()
        for key in mentioned_keys(path, (*_FOOTBALL_FIELDS, *_YOUTUBE8M_STREAMS)):
            found.add(key)
            if all(field in found for field, _ in _FOOTBALL_STREAMS.values()):
                return True
            # Without this, a whole shard would be read twice.
            if found >= _YOUTUBE8M_STREAMS and found.isdisjoint(_FOOTBALL_FIELDS):
                return False
        # Claim an incomplete record, to explain what it lacks, unless it is YouTube-8M's.
        return not found.isdisjoint(_FOOTBALL_FIELDS) and _YOUTUBE8M_KEYS["rgb"] not in found

    def _read(self, path: Path) -> Iterator[tuple[RecordFields, vidkit.FeatureRecord]]:
        for fields in pickled_records(path, _FOOTBALL_FIELDS):
            streams = {
                name: fields.rows(field, width, any_width=self.any_width)
                for name, (field, width) in _FOOTBALL_STREAMS.items()
            }
            label = self._label(fields) if self._wants_labels(fields, "label_info") else {}
            yield fields, self._record(fields, id=fields.id(), streams=streams, **label)

    @staticmethod
    def _label(fields: RecordFields) -> dict[str, Any]:
        info = fields.nested("label_info")
        return {
            "label_ids": (info.whole("label"),),
            "extras": {"iou_norm": info.number("norm_iou")},
        }


class NumpyLoader(vidkit.FeatureLoader):
    """The .npz files that embed and features save, and .npy files of shape (rows, width)."""

    name = "numpy"
    suffixes = (".npz", ".npy")
    fallback = True

    max_len: int | None = Field(None, ge=1, le=10_000_000)
    """The number of rows that every record is padded to. Not set: that of the longest."""
    overflow: Literal["truncate", "subsample", "error"] = "truncate"
    """With more rows than max_len: keep the first and warn, keep evenly spaced ones, or refuse."""

    @classmethod
    def claims(cls, path: Path) -> bool:
        return path.suffix.lower() in cls.suffixes

    def load(self, path: Path) -> Iterator[vidkit.FeatureRecord]:
        path, warned = Path(path), False
        try:
            for record in self._read(path):
                warned = _check_length(path.name, record, self.overflow, warned)
                yield record
        except OSError as error:
            raise SourceError(f"{path} cannot be read: {error.strerror or error}.") from error
        except (BadZipFile, EOFError, LookupError, TypeError, ValueError, ZlibError) as error:
            raise SourceError(
                f"{path.name} is damaged, or is not a NumPy file of numbers. Save it again."
            ) from error

    def _read(self, path: Path) -> Iterator[vidkit.FeatureRecord]:
        # Mapping checks the size that a header claims against the file's.
        saved = np.load(path, "r", allow_pickle=False)
        if not isinstance(saved, np.ndarray):
            with saved:
                yield from self._read_saved(path, saved)
            return
        if saved.ndim not in (1, 2) or saved.dtype.kind not in "fiub" or not saved.shape[-1]:
            raise SourceError(
                f"{path.name} holds {saved.dtype} {saved.shape}; features are numbers of shape "
                "(rows, width). Reshape it."
            )
        rows = np.array(saved, ndmin=2)
        yield self._record(len(rows), id=path.stem, streams={"rgb": rows}, alone=True)

    def _read_saved(self, path: Path, saved: Any) -> Iterator[vidkit.FeatureRecord]:
        streams = [name.removesuffix("_data") for name in saved if name.endswith("_data")]
        if not streams or not {"format_version", "ids"} <= set(saved):
            raise SourceError(
                f"{path.name} holds {', '.join(saved) or 'nothing':.100}, so neither embed nor "
                "features saved it. Save its rows alone, as a .npy file."
            )
        if (version := int(saved["format_version"])) > _NPZ_VERSION:
            raise SourceError(
                f"{path.name} has format version {version}; this vidkit reads up to "
                f"{_NPZ_VERSION}. Upgrade vidkit."
            )
        alone, allowance = not saved["ids"].ndim, _MOST_NPZ_BYTES
        small = (name for name in saved if not name.endswith(("_data", "_mask")))
        columns = {name: saved[name][None] if alone else saved[name] for name in small}
        with ExitStack() as stack:
            padded = {
                name: _matrices(stack.enter_context(saved.zip.open(f"{name}_data.npy")))
                for name in streams
            }
            for place, name in enumerate(columns["ids"]):
                whole = {stream: next(matrices) for stream, matrices in padded.items()}
                real = {
                    stream: _first_rows(rows, columns[f"{stream}_len"][place])
                    for stream, rows in whole.items()
                }
                if (allowance := allowance - sum(rows.nbytes for rows in real.values())) < 0:
                    raise SourceError(f"{path.name} holds over 8 GiB. Save it in smaller shards.")
                own = {key: column[place] for key, column in columns.items() if column.ndim}
                longest = max(map(len, whole.values()))
                yield self._record(
                    longest, id=str(name), streams=real, alone=alone, **_labels_and_extras(own)
                )

    def _record(self, rows: int, **content: Any) -> vidkit.FeatureRecord:
        return vidkit.FeatureRecord(
            max_len=self.max_len or max(rows, 1),
            may_grow=self.max_len is None,
            subsample=self.overflow == "subsample",
            **content,
        )


def _matrices(file: IO[bytes]) -> Iterator[NDArray[Any]]:
    """Yield the records of a .npy one at a time, as a padded shard may not fit in memory."""
    npy.read_magic(file)
    shape, fortran_order, dtype = npy.read_array_header_1_0(file)
    size = math.prod(shape[-2:]) * dtype.itemsize
    if fortran_order or dtype.kind != "f" or size > _MOST_NPZ_BYTES:
        raise ValueError(shape)
    while True:
        yield np.frombuffer(file.read(size), dtype).reshape(shape[-2:])


def _first_rows(rows: NDArray[Any], count: int) -> NDArray[Any]:
    # A view would keep the padding in memory.
    return rows if count == len(rows) else rows[:count].copy()


def _labels_and_extras(own: Mapping[str, Any]) -> dict[str, Any]:
    """Return the `FeatureRecord` arguments for the labels and scalars among a record's arrays."""
    found: dict[str, Any] = {
        "label_names": tuple(str(name) for name in own.get("label_names", ()) if name),
        "extras": {
            name: float(value)
            for name, value in own.items()
            if isinstance(value, np.float64) and not np.isnan(value)
        },
    }
    if (labels := own.get("labels")) is not None:
        is_hot = labels.dtype.kind == "f"
        ids = np.flatnonzero(labels) if is_hot else labels[labels >= 0]
        found["num_classes"] = len(labels) if is_hot else None
        found["label_ids"] = tuple(ids.tolist()) if own.get("labelled", True) else None
    return found


@vidkit.hookimpl
def vidkit_feature_loaders() -> list[type[vidkit.FeatureLoader]]:
    return [YouTube8MLoader, FootballActionLoader, NumpyLoader]
