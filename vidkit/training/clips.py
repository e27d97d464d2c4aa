"""A dataset of clips."""

import os
from collections.abc import Sequence
from typing import Any

import torch
from torch.utils.data import default_collate, get_worker_info

from vidkit.files import Source
from vidkit.host.components import Decoder, Sampler
from vidkit.jobs.clips import ClipsJob
from vidkit.jobs.clips.called import Called, TransformChoice, as_transform
from vidkit.sources.columns import Columns
from vidkit.sources.entry import Entry
from vidkit.sources.find import Sources, find_sources
from vidkit.sources.listed import listing_of
from vidkit.training.dataset import EpochDataset, Item, OnError
from vidkit.training.labels import Targets
from vidkit.training.sound import Hearing


class ClipDataset(EpochDataset):
    """One item for each source of a list, a folder, a glob or a pack, or for each entry given.

    An item is a dict: `data` `(clips, 3, T, H, W)`, `indices` and `seconds` `(clips, T)`, `label`,
    `key` and `index`. It depends on the seed, the epoch and the row, and on nothing else.

    A callable as `transform` gets each clip as a uint8 tensor `(T, C, H, W)`, and `data` is then
    `(clips, *what it returns)`. With `sound`, an item has `sound` `(clips, channels, n)`: as long
    as its clips, or `sound_seconds`.

    `classes` is the names in order, or a count; by default it is what the sources hold. `label`
    is a class number (-1 for none), or a multi-hot vector with `multi_label`. With
    `on_error="skip"`, a bad source warns and gives `None`, which `collate` leaves out.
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
        hearing = Hearing(sample_rate=sample_rate, channels=channels, sound_seconds=sound_seconds)
        self._hearing = hearing if sound or sound_seconds else None
        listing = listing_of(sources)
        self.entries: Sequence[Entry] = listing or find_sources(
            sources, root=root, layout=layout, columns=columns, missing="warn"
        )
        examples = listing.label_examples() if listing else self.entries
        self._targets = Targets(examples, classes, multi_label)

    @property
    def classes(self) -> list[str] | int:
        """The classes' names or, without names, their count. Give it to a validation set."""
        return self._targets.names or self._targets.count

    def __len__(self) -> int:
        return len(self.entries)

    def _item(self, index: int) -> Item:
        if get_worker_info():
            # Workers already share out the cores; torch holds its own threads to one there too.
            os.environ["OMP_NUM_THREADS"] = "1"
        entry = self.entries[index]
        job = self._job.model_copy(update={"seed": self.seed, "epoch": self.epoch})
        with job.open(entry) as video:
            if isinstance(job.transform, Called):
                assembly = job.assembly(video, job.indices(video), 0)
                data, indices = _stacked(assembly.in_order()), assembly.indices
            else:
                clips = job.clips(video)
                data, indices = torch.from_numpy(clips.data), clips.indices
            return {
                "data": data,
                "indices": torch.from_numpy(indices),
                "seconds": torch.from_numpy(video.info.seconds[indices]),
                "label": self._targets.of(entry),
                "key": entry.key,
            } | (self._hearing.of(video, indices) if self._hearing else {})


def _stacked(clips: list[Any]) -> Any:
    if len(clips) == 1 and isinstance(clips[0], torch.Tensor):
        return clips[0].as_subclass(torch.Tensor)[None]  # No copy.
    return default_collate(clips)
