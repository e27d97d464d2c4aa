"""The `football_action` loader."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import vidkit
from vidkit_builtins.features.fields import Fields
from vidkit_builtins.features.padded import PaddedLoader
from vidkit_builtins.features.pickled import mentioned_keys, pickled_records
from vidkit_builtins.features.youtube8m import PICKLED_STREAMS

_STREAMS = {"rgb": ("image_feature", 2048), "audio": ("audio_feature", 1024)}
_FIELDS = ("image_feature", "audio_feature", "label_info")
_YOUTUBE8M_STREAMS = set(PICKLED_STREAMS.values())


class FootballActionLoader(PaddedLoader):
    """PaddleVideo's FootballAction proposals: image and audio features, a label and an IoU."""

    name = "football_action"
    suffixes = (".pkl", ".pickle")

    @classmethod
    def claims(cls, path: Path) -> bool:
        found = set()
        for key in mentioned_keys(path, (*_FIELDS, *_YOUTUBE8M_STREAMS)):
            found.add(key)
            if all(field in found for field, _ in _STREAMS.values()):
                return True
            # Without this, a whole shard would be read twice.
            if found >= _YOUTUBE8M_STREAMS and found.isdisjoint(_FIELDS):
                return False
        # An incomplete record is ours to explain, unless it has YouTube-8M's frames.
        return not found.isdisjoint(_FIELDS) and PICKLED_STREAMS["rgb"] not in found

    def _read(self, path: Path) -> Iterator[tuple[Fields, vidkit.FeatureRecord]]:
        for fields in pickled_records(path, _FIELDS):
            streams = {
                name: fields.rows(field, width, any_width=self.any_width)
                for name, (field, width) in _STREAMS.items()
            }
            label = self._label(fields) if self._wants_labels(fields, "label_info") else {}
            yield fields, self._record(fields, id=fields.id(), streams=streams, **label)

    @staticmethod
    def _label(fields: Fields) -> dict[str, Any]:
        info = fields.nested("label_info")
        return {
            "label_ids": (info.whole("label"),),
            "extras": {"iou_norm": info.number("norm_iou")},
        }
