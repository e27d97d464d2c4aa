"""The arrays that records give, each described so that it can be filled a record at a time."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vidkit.errors import VidkitError
from vidkit.host.records import FeatureRecord

_NO_LABEL = -1
_MOST_STACKED_BYTES = 8 << 30

#: Gives one record's share of an array, the same in shape and type for every record.
Column = Callable[[FeatureRecord], NDArray[Any]]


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
