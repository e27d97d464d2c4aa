"""A dataset of feature records."""

import warnings
from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate

import numpy as np
import torch

from vidkit.errors import OptionError, VidkitWarning
from vidkit.files import Source
from vidkit.host.components import FeatureLoader
from vidkit.host.records import FeatureRecord
from vidkit.host.registry import resolve
from vidkit.jobs.clips.assembly import Randomness
from vidkit.jobs.features import Features, load_features
from vidkit.jobs.features.result import labels_of
from vidkit.lists.find import Sources, find_sources
from vidkit.lists.tables import Columns
from vidkit.training.dataset import BAD_SOURCE, EpochDataset, Item, OnError, Targets


class FeatureDataset(EpochDataset):
    """One item for each record in the files of a list, a folder or a glob.

    An item is a dict of the record's padded tensors, with its `id` and its `index`. With `train`,
    a record longer than the loader's `max_len` gives a new random run of rows each epoch.

    If the list or the class folders label the files, an item also has a `label`, as for
    `ClipDataset`. By default, `multi_label` is whether any file has several.

    Every file is read at the start, to count its records, unless `one_record_per_file` says that
    there is no need. `on_error` is as for `ClipDataset`.
    """

    def __init__(
        self,
        sources: Sources,
        *,
        loader: FeatureLoader | str | None = None,
        root: Source | None = None,
        columns: Columns | None = None,
        classes: int | Sequence[str] | None = None,
        multi_label: bool | None = None,
        one_record_per_file: bool = False,
        train: bool = False,
        seed: int = 0,
        on_error: OnError = "raise",
    ) -> None:
        super().__init__(seed=seed, on_error=on_error)
        self.train = train
        self.entries = find_sources(
            sources, root=root, columns=columns, kind="features", missing="warn"
        )
        is_inferred = multi_label is None
        if multi_label is None:
            multi_label = any(len(entry.labels) > 1 for entry in self.entries)
        try:
            self._targets = Targets(self.entries, classes, multi_label)
        except OptionError as error:
            if classes is not None or not is_inferred:
                raise
            # Nothing asked for these labels, and the files may hold their own.
            warnings.warn(f"The items get no label. {error}", VidkitWarning, stacklevel=2)
            self._targets = Targets([], None, False)
        self._longest = self._most_label_ids = 0
        self._loader = None if loader is None else resolve(FeatureLoader, loader)
        self._shards: dict[int, Features] = {}
        files = range(len(self.entries))
        counts = (1 if one_record_per_file else self._count(file) for file in files)
        self._starts = list(accumulate(counts, initial=0))

    @property
    def classes(self) -> list[str] | int:
        """The classes' names or, without names, their count. Give it to a validation set."""
        return self._targets.names or self._targets.count

    def __len__(self) -> int:
        return self._starts[-1]

    def _count(self, file: int) -> int:
        try:
            features = load_features(self.entries[file], self._loader)
        except BAD_SOURCE as error:
            self._skip_or_raise(error)
            return 0
        self._longest = max(self._longest, features.records[0].max_len)
        if features.records[0].num_classes is None:
            counts = (len(record.label_ids or ()) for record in features.records)
            self._most_label_ids = max(self._most_label_ids, *counts)
        # Shuffling would otherwise read a whole shard for each record.
        if len(features) > 1:
            self._shards[file] = features
        return len(features)

    def _item(self, index: int) -> Item:
        file = bisect_right(self._starts, index) - 1
        entry, position = self.entries[file], index - self._starts[file]
        if file in self._shards:
            features = self._shards[file]
        elif len(features := load_features(entry, self._loader)) > 1:
            raise OptionError(
                f"{entry.key} holds {len(features)} records. Leave one_record_per_file off."
            )
        record = features.records[position].grown(self._longest)
        if self.train:
            rng = Randomness(self.seed, self.epoch, entry.key).for_clip(position)
            record = _run_of_rows(record, rng.random())
        item: Item = replace(features, records=(record,), single=True).to_torch()
        if self._most_label_ids and record.num_classes is None:
            item["labels"] = torch.from_numpy(labels_of(record, self._most_label_ids))
        if self._targets.count:
            item["label"] = self._targets.of(entry)
        return item | {"id": record.id}


def _run_of_rows(record: FeatureRecord, fraction: float) -> FeatureRecord:
    """`max_len` rows of each stream, starting that fraction of the way through its spare ones."""
    streams = {}
    for name, rows in record.streams.items():
        start = int(fraction * (max(rows.shape[0] - record.max_len, 0) + 1))
        streams[name] = np.asarray(rows)[start : start + record.max_len]
    return replace(record, streams=streams)
