"""The dataset of precomputed features."""

import warnings
from bisect import bisect_right
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import accumulate
from typing import Self

import numpy as np
import torch

from vidkit.errors import OptionError, VidkitWarning
from vidkit.files import Source
from vidkit.host.components import FeatureLoader
from vidkit.host.records import FeatureRecord
from vidkit.host.registry import resolve
from vidkit.jobs.clips.assembly import Randomness
from vidkit.jobs.features.job import load_features
from vidkit.jobs.features.result import Features, labels_of
from vidkit.lists.find import Sources, find_sources
from vidkit.lists.tables import Columns
from vidkit.training.batches import Item
from vidkit.training.dataset import SOURCE_ERRORS, EpochDataset, OnError
from vidkit.training.labels import LabelEncoder
from vidkit.training.splits import Rows


class FeatureDataset(EpochDataset):
    """A torch dataset of precomputed features, with one item for each record.

    An item is a dict of the record's padded tensors, such as `rgb_data`, `rgb_mask` and `rgb_len`,
    with its `id` and `index`. Labels stored in the file are in `labels`. If a list or class
    folders label the files, the item also has a `label`, as in `ClipDataset`.

    Args:
        sources: Feature files, or a list, a folder or a glob of them.
        loader: What reads them: a name, or `vidkit.feature_loader(name, **options)`. By default it
            is chosen by each file's content.
        root: The folder that a list's paths start from, as for `vidkit.read_list`.
        columns: A table's column for each role, as for `vidkit.read_list`.
        keep_columns: The table's columns to put in each item, by name.
        classes: The class names in order, or their count, for `label`.
        multi_label: Whether `label` is multi-hot. By default it is if any file has several labels.
        one_record_per_file: Skip reading every file at the start to count its records.
        train: Whether a record of more than `max_len` rows gives a random run of them, drawn as
            `ClipDataset` draws. The item's `epoch` then gives it again, through `set_epoch`.
        seed: Takes part in those draws.
        on_error: `"raise"` for a file that cannot be read, or `"skip"` to warn and leave it out.

    Attributes:
        entries (Sequence[Entry]): The files. `split` divides these, and not their records.

    Example:
        >>> from vidkit.training import FeatureDataset
        >>> dataset = FeatureDataset("features.pkl")
        >>> len(dataset), dataset[0]["id"], dataset[0]["rgb_data"].shape
        (40, 'demo00', torch.Size([512, 1024]))
    """

    def __init__(
        self,
        sources: Sources,
        *,
        loader: FeatureLoader | str | None = None,
        root: Source | None = None,
        columns: Columns | None = None,
        keep_columns: Iterable[str] = (),
        classes: int | Sequence[str] | None = None,
        multi_label: bool | None = None,
        one_record_per_file: bool = False,
        train: bool = False,
        seed: int = 0,
        on_error: OnError = "raise",
    ) -> None:
        super().__init__(seed=seed, on_error=on_error, keep_columns=keep_columns)
        self.train = train
        self.entries = find_sources(
            sources, root=root, columns=columns, kind="features", missing="warn"
        )
        self._check_columns()
        is_inferred = multi_label is None
        if multi_label is None:
            multi_label = any(len(entry.labels) > 1 for entry in self.entries)
        try:
            self._labels = LabelEncoder(self.entries, classes, multi_label)
        except OptionError as error:
            if classes is not None or not is_inferred:
                raise
            # The user did not ask for the list's labels, and the files may hold their own.
            warnings.warn(f"The items get no label. {error}", VidkitWarning, stacklevel=2)
            self._labels = LabelEncoder([], None, False)
        self._longest = self._most_label_ids = 0
        self._loader = None if loader is None else resolve(FeatureLoader, loader)
        self._shards: dict[int, Features] = {}
        files = range(len(self.entries))
        counts = (1 if one_record_per_file else self._count(file) for file in files)
        self._starts = list(accumulate(counts, initial=0))

    def __len__(self) -> int:
        return self._starts[-1]

    def _with_rows(self, rows: Rows) -> Self:
        part, files = super()._with_rows(rows), rows.rows.tolist()
        part._shards = {n: self._shards[f] for n, f in enumerate(files) if f in self._shards}
        part._starts = list(accumulate(np.diff(self._starts)[files].tolist(), initial=0))
        return part

    def _count(self, file: int) -> int:
        try:
            features = load_features(self.entries[file], self._loader)
        except SOURCE_ERRORS as error:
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
        drawn = {"epoch": self._draw()} if self.train else {}
        if drawn:
            rng = Randomness(self.seed, drawn["epoch"], entry.key).for_clip(position)
            record = _temporal_crop(record, rng.random())
        item: Item = replace(features, records=(record,), single=True).to_torch()
        if self._most_label_ids and record.num_classes is None:
            item["labels"] = torch.from_numpy(labels_of(record, self._most_label_ids))
        if self._labels.count or self._labels.width:
            item["label"] = self._labels.encode(entry)
        return self._with_columns(item | drawn | {"id": record.id}, entry)


def _temporal_crop(record: FeatureRecord, fraction: float) -> FeatureRecord:
    """Cut each stream to `max_len` consecutive rows. `fraction`, in [0, 1), picks the start."""
    streams = {}
    for name, rows in record.streams.items():
        start = int(fraction * (max(rows.shape[0] - record.max_len, 0) + 1))
        streams[name] = np.asarray(rows)[start : start + record.max_len]
    return replace(record, streams=streams)
