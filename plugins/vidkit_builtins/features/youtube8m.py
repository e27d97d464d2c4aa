"""The `youtube8m` loader."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

import vidkit
from vidkit_builtins.features.fields import Fields
from vidkit_builtins.features.padded import PaddedLoader
from vidkit_builtins.features.pickled import pickled_records
from vidkit_builtins.features.tfrecords import is_tfrecord

_WIDTHS = {"rgb": 1024, "audio": 128}
PICKLED_STREAMS = {"rgb": "feature", "audio": "audio"}
_PICKLED_FIELDS = ("video", "nframes", "label", *PICKLED_STREAMS.values())
_LOW, _HIGH = -2.0, 2.0
# Worked out in float64 and rounded once, like the values that models were trained on.
_LEVELS = (np.arange(256) * (_HIGH - _LOW) / 255 + (_HIGH - _LOW) / 512 + _LOW).astype(np.float32)


class YouTube8MLoader(PaddedLoader):
    """YouTube-8M's frame-level features, from the original TFRecords or PaddleVideo's pickles."""

    name = "youtube8m"
    suffixes = (".pkl", ".pickle", ".tfrecord", ".tfrecords")

    num_classes: int = Field(3862, ge=1, le=1_000_000)
    """The length of the multi-hot labels."""

    def _read(self, path: Path) -> Iterator[tuple[Fields, vidkit.FeatureRecord]]:
        return self._read_tfrecord(path) if is_tfrecord(path) else self._read_pickle(path)

    def _read_pickle(self, path: Path) -> Iterator[tuple[Fields, vidkit.FeatureRecord]]:
        for fields in pickled_records(path, _PICKLED_FIELDS):
            stored = {
                name: fields.rows(field, _WIDTHS[name], any_width=self.any_width)
                for name, field in PICKLED_STREAMS.items()
            }
            count = fields.whole("nframes")
            streams = {
                name: _quantised(fields, PICKLED_STREAMS[name], rows[:count])
                for name, rows in stored.items()
            }
            yield fields, self._labelled(fields, "label", id=fields.id("video"), streams=streams)

    def _read_tfrecord(self, path: Path) -> Iterator[tuple[Fields, vidkit.FeatureRecord]]:
        from vidkit_builtins.features.sequence_examples import sequence_examples

        for fields, on_disk in sequence_examples(path, _WIDTHS):
            for name, width in _WIDTHS.items():
                fields.rows(name, width, any_width=self.any_width)
            # The 2017 release calls the id `video_id`.
            name = fields.id("id", "video_id")
            yield fields, self._labelled(fields, "labels", id=name, streams=on_disk)

    def _labelled(self, fields: Fields, field: str, **content: Any) -> vidkit.FeatureRecord:
        wanted = self._wants_labels(fields, field)
        ids = fields.label_ids(field, self.num_classes) if wanted else None
        return self._record(
            fields, levels=_LEVELS, label_ids=ids, num_classes=self.num_classes, **content
        )


def _quantised(fields: Fields, field: str, rows: NDArray[Any]) -> NDArray[np.uint8]:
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
