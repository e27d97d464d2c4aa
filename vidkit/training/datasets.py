"""Datasets of clips and of feature records, and the labels and epochs that they share."""

import operator
import os
import warnings
from abc import ABC, abstractmethod
from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate
from typing import Any, Literal

import numpy as np
import torch
from numpy.typing import NDArray
from pydantic import Field, NonNegativeInt
from torch.nn.functional import pad
from torch.utils.data import Dataset, default_collate, get_worker_info

from vidkit.errors import (
    FrameIndexError,
    OptionError,
    SourceError,
    TooShortError,
    VidkitWarning,
    suggest,
)
from vidkit.files import Source
from vidkit.host.components import Decoder, FeatureLoader, Sampler
from vidkit.host.options import Options
from vidkit.host.records import FeatureRecord
from vidkit.host.registry import resolve
from vidkit.host.results import checked_position
from vidkit.jobs.clips.assembly import CallableTransform, Randomness, TransformChoice, as_transform
from vidkit.jobs.clips.job import ClipsJob
from vidkit.jobs.features.job import load_features
from vidkit.jobs.features.result import Features, labels_of
from vidkit.lists.find import Sources, find_sources, listing_of
from vidkit.lists.tables import Columns
from vidkit.sources.entry import Entry
from vidkit.video.video import Video

Item = dict[str, Any]
OnError = Literal["raise", "skip"]

#: What `on_error` may skip. Any other error would hit every source, so it always raises.
_SOURCE_ERRORS = (SourceError, TooShortError, FrameIndexError)

_UNLABELLED = -1
_MOST_MULTI_HOT = 1_000_000


class _DatasetOptions(Options):
    name = "dataset"

    seed: NonNegativeInt
    on_error: OnError


class EpochDataset(Dataset[Item | None], ABC):
    """What both datasets share: the seed, the epoch, the classes and skipping bad sources."""

    _labels: "_LabelEncoder"

    def __init__(self, *, seed: int, on_error: OnError) -> None:
        settings = _DatasetOptions(seed=seed, on_error=on_error)
        self.seed, self.on_error = settings.seed, settings.on_error
        self._epoch = torch.zeros((), dtype=torch.int64)
        self._share_epoch()

    @property
    def classes(self) -> list[str] | int:
        """The classes' names or, without names, their count. Give it to a validation set."""
        return self._labels.names or self._labels.count

    @property
    def epoch(self) -> int:
        """The epoch that was last set; 0 at first."""
        return int(self._epoch)

    def set_epoch(self, epoch: int) -> None:
        """Choose the epoch, and so new random samples. Call it before each epoch's loop.

        It also reaches persistent `DataLoader` workers. Without it, every epoch is the same.

        Args:
            epoch: A whole number from 0.

        Example:
            >>> from vidkit.training import ClipDataset
            >>> dataset = ClipDataset("list.txt", sampler=vidkit.sampler("tsn", train=True))
            >>> first = dataset[0]["indices"]
            >>> dataset.set_epoch(1)
            >>> dataset[0]["indices"].equal(first)
            False
        """
        if not hasattr(epoch, "__index__") or not 0 <= epoch < 2**63:
            raise OptionError(f"epoch={epoch!r} must be a whole number from 0.", option="epoch")
        self._epoch.fill_(operator.index(epoch))

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def _item(self, index: int) -> Item: ...

    def __getitem__(self, index: int) -> Item | None:
        index = checked_position(index, len(self), f"the dataset's {len(self)} items")
        try:
            return self._item(index) | {"index": index}
        except _SOURCE_ERRORS as error:
            self._skip_or_raise(error)
            return None

    def _skip_or_raise(self, error: Exception) -> None:
        if self.on_error == "skip":
            warnings.warn(f"Skipped: {error}", VidkitWarning, stacklevel=3)
            return
        hint = f'{error} To go on without such sources, set on_error="skip".'
        # A plain `for` over a dataset would take an IndexError for its end.
        kind = TooShortError if isinstance(error, TooShortError) else SourceError
        raise kind(hint) from error

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._share_epoch()

    def _share_epoch(self) -> None:
        # Persistent workers keep their copy of the dataset, so only shared memory reaches them.
        self._epoch.share_memory_()  # type: ignore[no-untyped-call]


def collate(items: Sequence[Item | None]) -> Item | None:
    """Make a batch of items, as a `DataLoader`'s `collate_fn`.

    Unlike torch's default, it leaves out skipped items and pads sound with silence.

    Args:
        items: A dataset's items, with `None` for each that was skipped.

    Returns:
        The items' values, stacked along a new first axis; `None` if all were skipped.

    Example:
        >>> from vidkit.training import ClipDataset, collate
        >>> collate([ClipDataset("list.txt")[0], None])["data"].shape
        torch.Size([1, 1, 3, 16, 112, 112])
    """
    kept = [item for item in items if item is not None]
    if kept and "sound_samples" in kept[0]:
        longest = max(item["sound"].shape[-1] for item in kept)
        kept = [
            item | {"sound": pad(item["sound"], (0, longest - item["sound"].shape[-1]))}
            for item in kept
        ]
    return default_collate(kept) if kept else None


class _LabelEncoder:
    """Turns an entry's labels into a class number or a multi-hot vector."""

    def __init__(
        self, entries: Sequence[Entry], classes: int | Sequence[str] | None, multi_label: bool
    ) -> None:
        self.multi_label = multi_label
        labels = {label for entry in entries for label in entry.labels}
        names = sorted(label for label in labels if isinstance(label, str))
        if classes is None and 0 < len(names) < len(labels):
            raise OptionError(
                "Some labels are names and some are numbers. Give classes, the names in order.",
                option="classes",
            )
        if classes is None:
            classes = names or max(map(int, labels), default=-1) + 1
        self.names = None if isinstance(classes, int) else _checked_names(classes)
        self.count = classes if isinstance(classes, int) else len(classes)
        if multi_label and self.count > _MOST_MULTI_HOT:
            raise OptionError(
                f"{self.count:,} classes pass the limit of {_MOST_MULTI_HOT:,} for multi_label.",
                option="classes",
            )
        self._numbers = {name: number for number, name in enumerate(self.names or ())}
        for entry in entries:
            self._numbers_of(entry)

    def encode(self, entry: Entry) -> torch.Tensor:
        numbers = self._numbers_of(entry)
        if not self.multi_label:
            return torch.tensor(numbers[0] if numbers else _UNLABELLED)
        hot = torch.zeros(self.count)
        hot[numbers] = 1
        return hot

    def _numbers_of(self, entry: Entry) -> list[int]:
        if len(entry.labels) > 1 and not self.multi_label:
            raise OptionError(
                f"{entry.key} has {len(entry.labels)} labels. Set multi_label=True.",
                option="multi_label",
            )
        return [self._number(label, entry) for label in entry.labels]

    def _number(self, label: Any, entry: Entry) -> int:
        number = self._numbers.get(label, -1) if isinstance(label, str) else label
        if 0 <= number < self.count:
            return number
        hint = "Give classes as all the names, in order, or for numbered labels as their count."
        if isinstance(label, str) and self.names:
            hint = f"{suggest(label, self.names):.200}"
        raise OptionError(
            f"{entry.key} has the label {label!r}, which is not among the {self.count} classes. "
            + hint,
            option="classes",
        )


def _checked_names(classes: object) -> list[str]:
    if isinstance(classes, Sequence) and not isinstance(classes, str):
        names = list(classes)
        if all(isinstance(name, str) for name in names) and len(set(names)) == len(names):
            return names
    raise OptionError(
        f"classes={classes!r:.200} must be a count, or a list of distinct names.", option="classes"
    )


class ClipDataset(EpochDataset):
    """A torch dataset that samples clips from videos, with one item for each source.

    An item depends only on the seed, the epoch and its row. It is a dict of:

    - `data`: the clips, `(clips, 3, T, H, W)`;
    - `indices` and `seconds`: the numbers and times of their frames, `(clips, T)`;
    - `label`: the class number, or -1 for none; with `multi_label`, a multi-hot vector;
    - `key` and `index`: the source's path within its list or folder, and its position;
    - with `sound`, also `sound`, `(clips, channels, n)`, and its real lengths, `sound_samples`.

    Args:
        sources: A list file, a folder of class folders, a glob, a pack, an archive, a DataFrame,
            `(path, label)` pairs or entries.
        sampler: What chooses the frames: a name, or `vidkit.sampler(name, **options)`.
        transform: What resizes, crops and normalises them: a name, `vidkit.transform(...)`, or a
            callable. A callable gets each clip as a uint8 tensor `(T, C, H, W)`, and `data` is
            then `(clips, *what it returns)`.
        decoder: What reads the videos. By default it is chosen to suit each one.
        root: The folder that a list's paths start from, as for `vidkit.read_list`.
        layout: The form of a list's rows, as for `vidkit.read_list`.
        columns: A table's column for each role, as for `vidkit.read_list`.
        classes: The class names in order, or their count. By default they are the sources'
            labels, with names in sorted order.
        multi_label: Whether a source may have several labels.
        seed: Seeds the random sampling, crops and flips.
        on_error: `"raise"` for a missing, unreadable or too short source, or `"skip"` to warn and
            give `None`, which `collate` leaves out.
        sound: Whether to add each clip's sound, from its first frame to the end of its last.
        sample_rate: The sound's samples a second.
        channels: The sound's channels, 1 or 2.
        sound_seconds: A fixed length for each clip's sound. It implies `sound`.

    Attributes:
        entries (Sequence[Entry]): Each item's source.

    Raises:
        OptionError: A setting is invalid, or a label does not fit `classes` or `multi_label`.

    Example:
        >>> from vidkit.training import ClipDataset
        >>> item = ClipDataset("list.txt", sampler=vidkit.sampler("tsn", segments=4))[0]
        >>> item["data"].shape, int(item["label"])
        (torch.Size([1, 3, 4, 112, 112]), 3)
    """

    def __init__(
        self,
        sources: Sources,
        *,
        sampler: Sampler | str = "uniform",
        transform: TransformChoice = "r2plus1d",
        decoder: Decoder | str | None = None,
        root: Source | None = None,
        layout: str | None = None,
        columns: Columns | None = None,
        classes: int | Sequence[str] | None = None,
        multi_label: bool = False,
        seed: int = 0,
        on_error: OnError = "raise",
        sound: bool = False,
        sample_rate: int = 16_000,
        channels: int = 1,
        sound_seconds: float | None = None,
    ) -> None:
        super().__init__(seed=seed, on_error=on_error)
        self._job = ClipsJob(sampler=sampler, transform=as_transform(transform), decoder=decoder)
        sound_options = _SoundOptions(
            sample_rate=sample_rate, channels=channels, sound_seconds=sound_seconds
        )
        self._sound = sound_options if sound or sound_seconds else None
        listing = listing_of(sources)
        self.entries: Sequence[Entry] = listing or find_sources(
            sources, root=root, layout=layout, columns=columns, missing="warn"
        )
        examples = listing.label_examples() if listing else self.entries
        self._labels = _LabelEncoder(examples, classes, multi_label)

    def __len__(self) -> int:
        return len(self.entries)

    def _item(self, index: int) -> Item:
        if get_worker_info():
            # Decode on one thread in a worker, as torch computes on one: workers fill the cores.
            os.environ["OMP_NUM_THREADS"] = "1"
        entry = self.entries[index]
        job = self._job.model_copy(update={"seed": self.seed, "epoch": self.epoch})
        with job.open(entry) as video:
            if isinstance(job.transform, CallableTransform):
                assembly = job.assembly(video, job.indices(video), 0)
                data, indices = _stacked(assembly.in_order()), assembly.indices
            else:
                clips = job.clips(video)
                data, indices = torch.from_numpy(clips.data), clips.indices
            return {
                "data": data,
                "indices": torch.from_numpy(indices),
                "seconds": torch.from_numpy(video.info.seconds[indices]),
                "label": self._labels.encode(entry),
                "key": entry.key,
            } | (self._sound.read(video, indices) if self._sound else {})


def _stacked(clips: list[Any]) -> Any:
    if len(clips) == 1 and isinstance(clips[0], torch.Tensor):
        return clips[0].as_subclass(torch.Tensor)[None]  # No copy.
    return default_collate(clips)


class _SoundOptions(Options):
    name = "dataset"

    sample_rate: int = Field(ge=1, le=768_000)
    channels: int = Field(ge=1, le=2)
    sound_seconds: float | None = Field(gt=0, le=3600)

    def read(self, video: Video, indices: NDArray[np.int64]) -> Item:
        """Each clip's sound from its first frame on, within the stretch and padded with silence."""
        rate, limit = self.sample_rate, video.info.span_seconds(video.stretch)[1]
        spans = [video.info.span_seconds(range(row.min(), row.max() + 1)) for row in indices]
        samples = {}
        for start, end in set(spans):
            stop = min(start + self.sound_seconds, limit) if self.sound_seconds else end
            samples[start, end] = (
                video.sound(start, stop, rate, self.channels).samples
                if start < stop
                else np.zeros((self.channels, 0), np.float32)
            )
        longest = max(each.shape[1] for each in samples.values())
        length = round(self.sound_seconds * rate) if self.sound_seconds else longest
        clips = [samples[span][:, :length] for span in spans]
        padded = np.stack([np.pad(each, [(0, 0), (0, length - each.shape[1])]) for each in clips])
        counts = torch.tensor([each.shape[1] for each in clips])
        return {"sound": torch.from_numpy(padded), "sound_samples": counts}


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
        classes: The class names in order, or their count, for `label`.
        multi_label: Whether `label` is multi-hot. By default it is if any file has several labels.
        one_record_per_file: Skip reading every file at the start to count its records.
        train: Whether a record of more than `max_len` rows gives a new random run of them in each
            epoch.
        seed: Seeds those runs.
        on_error: `"raise"` for a file that cannot be read, or `"skip"` to warn and leave it out.

    Attributes:
        entries (list[Entry]): The files.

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
            self._labels = _LabelEncoder(self.entries, classes, multi_label)
        except OptionError as error:
            if classes is not None or not is_inferred:
                raise
            # The user did not ask for the list's labels, and the files may hold their own.
            warnings.warn(f"The items get no label. {error}", VidkitWarning, stacklevel=2)
            self._labels = _LabelEncoder([], None, False)
        self._longest = self._most_label_ids = 0
        self._loader = None if loader is None else resolve(FeatureLoader, loader)
        self._shards: dict[int, Features] = {}
        files = range(len(self.entries))
        counts = (1 if one_record_per_file else self._count(file) for file in files)
        self._starts = list(accumulate(counts, initial=0))

    def __len__(self) -> int:
        return self._starts[-1]

    def _count(self, file: int) -> int:
        try:
            features = load_features(self.entries[file], self._loader)
        except _SOURCE_ERRORS as error:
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
            record = _temporal_crop(record, rng.random())
        item: Item = replace(features, records=(record,), single=True).to_torch()
        if self._most_label_ids and record.num_classes is None:
            item["labels"] = torch.from_numpy(labels_of(record, self._most_label_ids))
        if self._labels.count:
            item["label"] = self._labels.encode(entry)
        return item | {"id": record.id}


def _temporal_crop(record: FeatureRecord, fraction: float) -> FeatureRecord:
    """Cut each stream to `max_len` consecutive rows. `fraction`, in [0, 1), picks the start."""
    streams = {}
    for name, rows in record.streams.items():
        start = int(fraction * (max(rows.shape[0] - record.max_len, 0) + 1))
        streams[name] = np.asarray(rows)[start : start + record.max_len]
    return replace(record, streams=streams)
