"""The `numpy` loader."""

import math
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
from vidkit.errors import SourceError
from vidkit_builtins.features.padded import check_length

_FORMAT_VERSION = 1
_MOST_BYTES = 8 << 30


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
                warned = check_length(path.name, record, self.overflow, warned)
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
        if (version := int(saved["format_version"])) > _FORMAT_VERSION:
            raise SourceError(
                f"{path.name} has format version {version}; this vidkit reads up to "
                f"{_FORMAT_VERSION}. Upgrade vidkit."
            )
        alone, allowance = not saved["ids"].ndim, _MOST_BYTES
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
                    stream: _first(rows, columns[f"{stream}_len"][place])
                    for stream, rows in whole.items()
                }
                if (allowance := allowance - sum(rows.nbytes for rows in real.values())) < 0:
                    raise SourceError(f"{path.name} holds over 8 GiB. Save it in smaller shards.")
                own = {key: column[place] for key, column in columns.items() if column.ndim}
                longest = max(map(len, whole.values()))
                yield self._record(longest, id=str(name), streams=real, alone=alone, **_labels(own))

    def _record(self, rows: int, **content: Any) -> vidkit.FeatureRecord:
        return vidkit.FeatureRecord(
            max_len=self.max_len or max(rows, 1),
            may_grow=self.max_len is None,
            subsample=self.overflow == "subsample",
            **content,
        )


def _matrices(file: IO[bytes]) -> Iterator[NDArray[Any]]:
    """The records of a .npy, one at a time. All of a padded shard may not fit in memory."""
    npy.read_magic(file)
    shape, fortran_order, dtype = npy.read_array_header_1_0(file)
    size = math.prod(shape[-2:]) * dtype.itemsize
    if fortran_order or dtype.kind != "f" or size > _MOST_BYTES:
        raise ValueError(shape)
    while True:
        yield np.frombuffer(file.read(size), dtype).reshape(shape[-2:])


def _first(rows: NDArray[Any], count: int) -> NDArray[Any]:
    # A view would keep the padding in memory.
    return rows if count == len(rows) else rows[:count].copy()


def _labels(own: Mapping[str, Any]) -> dict[str, Any]:
    """The labels and further numbers among one record's arrays."""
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
